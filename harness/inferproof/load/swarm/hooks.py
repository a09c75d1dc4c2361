"""What locustfile.py installs: the user, the command line's options, and the master's and worker's parts."""

import contextlib
import gc
import logging
import os
import signal
from pathlib import Path
from typing import Any, ClassVar

import gevent
from locust import User, events, task
from locust.env import Environment
from locust.runners import LocalRunner, MasterRunner, WorkerRunner

from inferproof.api.routes import ROUTES
from inferproof.load.flags import WORKLOAD_FLAGS
from inferproof.load.handover import FOLDER_VARIABLE, Handover
from inferproof.load.open_files import raise_file_limit
from inferproof.load.swarm.hosts import HeadlessHost, find_target
from inferproof.load.swarm.master import Master
from inferproof.load.swarm.worker import Worker
from inferproof.load.workload.choosing import DEFAULT_SCENARIO, choose_scenario
from inferproof_base.errors import InferproofError


class LlmUser(User):
    """In a closed loop, one caller. In an open loop the arrivals come on their own schedule, and users only wait."""

    worker: ClassVar[Worker | None] = None

    @task
    def call(self) -> None:
        if LlmUser.worker and LlmUser.worker.generator:
            LlmUser.worker.generator.be_a_user()
        gevent.sleep(3600)


def install() -> None:
    logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each URL, and a query can hold a key
    events.init_command_line_parser.add_listener(_add_options)
    events.init.add_listener(_on_init)


def _add_options(parser: Any) -> None:
    parser.set_defaults(web_host="127.0.0.1", master_bind_host="127.0.0.1")
    for flag in WORKLOAD_FLAGS:
        default = DEFAULT_SCENARIO if flag.name == "scenario" else ""
        parser.add_argument(
            flag.option, metavar=flag.metavar, default=default, help=flag.help, include_in_web_ui=flag.in_form
        )
    parser.add_argument("--model", metavar="NAME", default="", help="needed where several are served")
    hidden = {"include_in_web_ui": False}
    parser.add_argument("--route", choices=list(ROUTES), help="default: the first that is offered", **hidden)
    parser.add_argument("--out", metavar="DIR", default="reports/latest", help="where the report goes", **hidden)
    parser.add_argument("--seed", type=int, metavar="N", help="repeat an earlier run's choices", **hidden)
    parser.add_argument("--budget-tokens", type=int, metavar="N", help="hard limit on tokens in each run", **hidden)
    parser.add_argument("--budget-requests", type=int, metavar="N", help="hard limit on requests in each run", **hidden)
    parser.add_argument("--fail-on", choices=("fail", "warn", "inconclusive"), default="fail", **hidden)


def _on_init(environment: Environment, runner: Any, web_ui: Any = None, **_: Any) -> None:
    raise_file_limit()
    gc.freeze()
    gc.enable()
    # A KeyboardInterrupt would end whichever greenlet it hit, and its calls would go uncounted.
    gevent.signal_handler(signal.SIGINT, os.kill, os.getpid(), signal.SIGTERM)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        gevent.signal_handler(signal.SIGHUP, os.kill, os.getpid(), signal.SIGTERM)
    handover = Handover(Path(folder)) if (folder := os.environ.get(FOLDER_VARIABLE)) else None
    if isinstance(runner, LocalRunner | WorkerRunner):
        worker = LlmUser.worker = Worker(runner, find_target, handover.spend_writer() if handover else None)
        environment.events.quitting.add_listener(lambda **_: worker.quit())
    if isinstance(runner, LocalRunner | MasterRunner):
        if handover:
            master = Master(environment, runner, HeadlessHost(handover))
        else:
            master = _by_hand(environment, runner, web_ui)
        environment.events.quitting.add_listener(lambda **_: master.quit())


def _by_hand(environment: Environment, runner: LocalRunner | MasterRunner, web_ui: Any) -> Master:
    """Its imports are slow, and `inferproof load` and the workers do without them."""
    from inferproof.load.swarm.interactive_host import InteractiveHost

    host = InteractiveHost()
    master = Master(environment, runner, host)
    _default_users(environment.parsed_options)
    if web_ui:
        from inferproof.load.swarm.web.routes import extend_web_ui

        extend_web_ui(web_ui, master, host)
    return master


def _default_users(options: Any) -> None:
    from inferproof.load.workload.planning import DEFAULT_USERS

    if options.num_users is None:
        options.num_users = DEFAULT_USERS
        with contextlib.suppress(InferproofError):  # the run itself reports it
            options.num_users = choose_scenario({"scenario": options.scenario}).users or DEFAULT_USERS
    options.spawn_rate = options.spawn_rate or max(options.num_users, 100)
