"""The routes that we add to Locust's web UI, and those of its own that we answer."""

from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Response, abort, before_render_template, jsonify, request, send_file, send_from_directory
from locust.web import WebUI

from inferproof.load.swarm.interactive_host import InteractiveHost
from inferproof.load.swarm.master import Master
from inferproof.load.swarm.web.controls import Controls
from inferproof.load.swarm.web.figures import RecentCalls, figures_csv, locust_rows
from inferproof.load.swarm.web.form import FIELDS, LOCUST_FIELDS, in_form_words, scenario_choices
from inferproof.load.swarm.web.runs import listed_runs
from inferproof.load.workload.description import expected_spend
from inferproof.report.digest import Digest
from inferproof.report.pages import report_html
from inferproof.results.load import LoadResult
from inferproof.results.stored import load_report
from inferproof.target import is_loopback

_PANEL = Path(__file__).with_name("panel")
_TAGS = '<link rel="stylesheet" href="inferproof/panel.css"><script defer src="inferproof/panel.js"></script></head>'
_SHOWN_OF_A_CHECK = {"id": True, "verdict": True, "stage": True, "finding": {"got"}}
_NO_RUN = "There are no figures yet. Start a test first."


def extend_web_ui(web_ui: WebUI, master: Master, host: InteractiveHost) -> None:
    app: Any = web_ui.app
    views = _Views(web_ui, master, host)
    added = {
        "live": views.live,
        "report": views.report,
        "runs/<run>.<any(html, json):kind>": views.earlier_report,
        "<name>": lambda name: send_from_directory(_PANEL, name),
    }
    for path, view in added.items():
        app.add_url_rule(
            f"{views.options.web_base_path}/inferproof/{path}", path, web_ui.auth_required_if_enabled(view)
        )
    replaced = {
        "swarm": views.swarm,
        "stop": views.stop,
        "reset_stats": views.reset,
        "request_stats": views.stats,
        "request_stats_csv": views.csv,
        "stats_report": views.report,
    }
    for name, view in replaced.items():
        app.view_functions[f"locust.{name}"] = web_ui.auth_required_if_enabled(view)
    app.before_request(views.guard)
    app.after_request(_add_panel)
    app.jinja_env.policies["json.dumps_kwargs"] = {}  # unsorted, the form's fields keep their order
    before_render_template.connect(views.fill_form, app, weak=False)


def _add_panel(response: Response) -> Response:
    if request.endpoint == "locust.index" and response.status_code == 200:
        response.set_data(response.get_data(as_text=True).replace("</head>", _TAGS, 1))
    return response


class _Views:
    def __init__(self, web_ui: WebUI, master: Master, host: InteractiveHost) -> None:
        self._web_ui, self._master, self._host = web_ui, master, host
        assert web_ui.environment.parsed_options
        self.options = web_ui.environment.parsed_options
        self._controls = Controls(web_ui.environment, master)
        self._out, self._scenarios = Path(self.options.out).absolute(), scenario_choices(self.options)
        self._locust_stats: Any = web_ui.app.view_functions["locust.request_stats"]  # type: ignore[union-attr]
        self._recent: RecentCalls | None = None

    def guard(self) -> None:
        """A run sends the key to whichever host the form names, so no other site may submit it."""
        origin, web_ui = request.headers.get("Origin"), self._web_ui
        foreign_name = is_loopback(web_ui.host) and not is_loopback(urlsplit(f"//{request.host}").hostname)
        if (foreign_name and not web_ui.web_login) or (origin and urlsplit(origin).netloc != request.host):
            abort(403)

    def fill_form(self, _: Any, context: dict[str, Any], **__: Any) -> None:
        arguments = context.get("template_args", {})
        run_time = self.options.run_time or self._scenarios[self.options.scenario]["run_time"]
        arguments |= {"state": self._controls.state, "run_time": run_time, "user_count": self.options.num_users}
        fields = arguments.get("extra_options", {})
        arguments["extra_options"] = {name: fields[name] for name in FIELDS if name in fields}
        for name, field in fields.items():
            field["default_value"] = getattr(self.options, name)
            if name == "scenario":
                field |= {"choices": list(self._scenarios), "help_text": None}

    def swarm(self) -> Response:
        form = request.form
        if set(form) - {*FIELDS, *LOCUST_FIELDS} or form.get("scenario", self.options.scenario) not in self._scenarios:
            abort(400)  # files, folders and budgets are named on the command line only
        return jsonify(self._controls.submit(form))

    def stop(self) -> Response:
        self._controls.stop()
        return jsonify(success=True, message="Test stopped")

    def reset(self) -> str:
        self._controls.reset()
        return "ok"

    def _load(self) -> LoadResult | None:
        director, summary = self._master.director, self._master.summary
        load = summary.result if summary else director and director.result(final=False)
        if not (director and load):
            return None
        return LoadResult.model_validate(director.target.redactor.data(load.model_dump(exclude={"settings"})))

    def _recent_calls(self) -> RecentCalls | None:
        director = self._master.director
        if not (director and self._master.running):
            return None
        if not (self._recent and self._recent.director is director):
            self._recent = RecentCalls(director)
        return self._recent

    def stats(self) -> Response:
        self._locust_stats.clear_cache()  # the page keeps the first answer after a run for good
        data = self._locust_stats().get_json() | {"state": self._controls.state}
        if (load := self._load()) and self._master.director:
            sizes = {row["name"]: row["avg_content_length"] for row in data["stats"]}
            rows = locust_rows(load, self._master.director.plan.kind_names, self._recent_calls())
            data["stats"] = [row | {"avg_content_length": sizes.get(row["name"], 0)} for row in rows]
            data |= {name: value for name, value in rows[-1].items() if name.endswith(("_rps", "_per_sec"))}
        return jsonify(data)

    def csv(self) -> Response:
        if not ((load := self._load()) and self._master.director):
            return Response(_NO_RUN, 404, mimetype="text/plain")
        text = figures_csv(load, self._master.director.plan.kind_names)
        return Response(text, mimetype="text/csv", headers={"content-disposition": "attachment; filename=load.csv"})

    def report(self) -> Response:
        if not (director := self._master.director):
            return Response(_NO_RUN, 404, mimetype="text/plain")
        report = self._host.report or self._host.report_of(director.summary(), interrupted=True)
        return Response(report_html(Digest(report)), mimetype="text/html")

    def earlier_report(self, run: str, kind: str) -> Response:
        """The page is made again, since a stored one could hold any script, and this site can start a load."""
        path = next((path for path, row in listed_runs(self._out).items() if row["id"] == run), None) or abort(404)
        if kind == "json":
            return send_file(path, as_attachment=True, max_age=0)
        return Response(report_html(Digest(load_report(path))), mimetype="text/html")

    def live(self) -> Response:
        director, summary, controls = self._master.director, self._master.summary, self._controls
        problems = [*(summary.problems if summary else []), *filter(None, [controls.refusal])]
        live: dict[str, Any] = {
            "problems": list(map(in_form_words, problems)),
            "running": controls.busy,
            "resets": controls.resets,
            "scenarios": self._scenarios,
            "runs": list(listed_runs(self._out).values()),
        }
        if director and (load := self._load()):
            oldest = [one["oldest_s"] for one in director.record.reports.values() if one["oldest_s"] is not None]
            shown: Any = dict.fromkeys(LoadResult.model_fields, True) | {"checks": {"__all__": _SHOWN_OF_A_CHECK}}
            recent, report = self._recent_calls(), self._host.report
            live |= {
                "load": load.model_dump(mode="json", exclude_none=True, include=shown),
                "gaps": [in_form_words(str(gap)) for gap in load.gaps],
                "outcome": report and Digest(report).outcome,
                "spend": expected_spend(director.plan, director.target),
                "recent": recent and recent.rates()._asdict(),
                "in_flight": director.record.in_flight,
                "settled_s": min(oldest, default=load.duration_s),  # tokens after it are still on their way
            }
        return jsonify(live)
