"""`python -m locust`, without the part of its start-up that a load has no use for: about half."""

import gc
import sys
from types import SimpleNamespace

if __name__ == "__main__":
    gc.disable()  # imports make no garbage; swarm.hooks turns it on again
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # httpx's own command, with rich and pygments
    if "--headless" in sys.argv:
        sys.modules["locust.web"] = SimpleNamespace(WebUI=None)  # type: ignore[assignment]  # with Flask

    import gevent.events

    # gevent would read the metadata of every installed package, for each module that it patches.
    gevent.events.notify_and_call_entry_points = gevent.events.notify

    gevent.config.track_greenlet_tree = False  # it would walk the stack for each call

    from locust.main import main

    main()
