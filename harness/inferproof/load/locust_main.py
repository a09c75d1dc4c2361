"""`python -m locust`, without the part of its start-up that a load has no use for."""

import gc
import os
import sys
from types import ModuleType

# Its web UI, its HTML report and its own HTTP clients.
_NOT_FOR_A_HEADLESS_LOAD = (
    *("locust.web", "locust.html", "locust.clients", "locust.contrib.fasthttp"),
    *("requests", "requests.exceptions", "urllib3", "geventhttpclient.useragent"),
)


class _Absent(ModuleType):
    """Any name can be imported from it, and caught."""

    def __getattr__(self, name: str) -> type[Exception]:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (Exception,), {})


if __name__ == "__main__":
    gc.disable()  # imports make no garbage; swarm.hooks turns it on again
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # httpx's own command, with rich and pygments
    os.environ["LOCUST_SKIP_URLLIB3_PATCH"] = "1"

    import gevent.events

    # gevent would read the metadata of every installed package, for each module that it patches.
    gevent.events.notify_and_call_entry_points = gevent.events.notify

    gevent.config.track_greenlet_tree = False  # it would walk the stack for each call

    absent = _NOT_FOR_A_HEADLESS_LOAD if "--headless" in sys.argv else ()
    sys.modules.update({name: _Absent(name) for name in absent})
    from locust.main import main

    for name in absent:
        del sys.modules[name]  # a tokenizer may need the real one
    main()
