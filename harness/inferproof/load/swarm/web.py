"""Additions to Locust's web UI: a panel of token metrics, the choice of scenario, and the report."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Response, abort, before_render_template, jsonify, request, send_from_directory
from locust.web import WebUI

from inferproof.load.flags import WORKLOAD_FLAGS
from inferproof.load.swarm.master import Master
from inferproof.load.workload.choosing import choose_scenario, shipped_scenarios
from inferproof.load.workload.planning import expected_spend
from inferproof.target import is_loopback
from inferproof_base.errors import ConfigError

_PANEL = Path(__file__).with_name("panel")
_NOT_FROM_THE_FORM = ("out", "prompts", "metrics_url", "budget_tokens", "budget_requests")
_TAGS = '<link rel="stylesheet" href="inferproof/panel.css"><script defer src="inferproof/panel.js"></script></head>'


def extend_web_ui(web_ui: WebUI, master: Master) -> None:
    app: Any = web_ui.app
    options: Any = web_ui.environment.parsed_options
    base, out = f"{options.web_base_path}/inferproof", Path(options.out).absolute()
    scenarios = list(dict.fromkeys([options.scenario, *shipped_scenarios()]))

    def route(path: str, view: Any) -> None:
        app.add_url_rule(f"{base}/{path}", path, web_ui.auth_required_if_enabled(view))

    route("live", lambda: jsonify(_live(master, out)))
    route("report", lambda: send_from_directory(out, "report.html", max_age=0))
    route("<name>", lambda name: send_from_directory(_PANEL, name))

    def guard() -> None:
        """A run sends the key to whichever host the form names, so no other site may submit it."""
        origin = request.headers.get("Origin")
        foreign_name = is_loopback(web_ui.host) and not is_loopback(urlsplit(f"//{request.host}").hostname)
        if (foreign_name and not web_ui.web_login) or (origin and urlsplit(origin).netloc != request.host):
            abort(403)
        if any(name in request.form for name in _NOT_FROM_THE_FORM):
            abort(400)  # Locust would take any option from the form, not only those that it shows

    def check_form() -> Response | None:
        if request.endpoint == "locust.swarm":
            if request.form.get("scenario", options.scenario) not in scenarios:
                abort(400)  # a file is named on the command line only
            if not request.form.get("run_time"):
                options.run_time = None  # Locust keeps that of the run before
            try:
                choose_scenario({flag.name: request.form.get(flag.name) for flag in WORKLOAD_FLAGS if flag.in_form})
            except ConfigError as error:
                return jsonify(success=False, message=str(error))
        return None

    def add_panel(response: Response) -> Response:
        if request.endpoint == "locust.index" and response.status_code == 200:
            response.set_data(response.get_data(as_text=True).replace("</head>", _TAGS, 1))
        return response

    def fill_form(_: Any, context: dict[str, Any], **__: Any) -> None:
        for name, field in context.get("template_args", {}).get("extra_options", {}).items():
            field["default_value"] = getattr(options, name)
            if name == "scenario":
                field |= {"choices": scenarios, "help_text": None}

    app.before_request(guard)
    app.before_request(check_form)
    app.after_request(add_panel)
    app.jinja_env.policies["json.dumps_kwargs"] = {}  # unsorted, the form's fields keep their order
    before_render_template.connect(fill_form, app, weak=False)


def _live(master: Master, out: Path) -> dict[str, Any]:
    director, summary = master.director, master.summary
    result = summary.result if summary else director and director.result(final=False)
    live: dict[str, Any] = {"problems": summary.problems if summary else [], "running": bool(director and not summary)}
    if director and result:
        oldest = [report["oldest_s"] for report in director.record.reports.values() if report["oldest_s"] is not None]
        hidden: Any = {"checks": {"__all__": {"finding": {"exchanges", "facts", "curl"}}}, "settings": True}
        live |= {
            "load": director.target.redactor.data(result.model_dump(mode="json", exclude_none=True, exclude=hidden)),
            "spend": expected_spend(director.plan, director.target),
            "in_flight": director.record.in_flight,
            "settled_s": min(oldest, default=result.duration_s),  # tokens after it are still on their way
            "report": bool(summary) and (out / "report.html").exists(),
        }
    return live
