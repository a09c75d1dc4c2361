"""The stored sample report, and ways to alter it."""

import json
from pathlib import Path

from inferproof.results.migration import migrated
from inferproof.results.report import Report
from inferproof.rules.catalogue import all_rules

SAMPLE = Path(__file__).parents[1] / "samples" / "report" / "v1.json"
FAILED_RULE, WARNED_RULE = "usage.ends-at-stop", "errors.request-id"
HOSTILE = (
    "\"'></textarea></pre></title></style>]]><img src=//evil.example/a onerror=alert(1)><script>alert(2)</script>"
    " | [link](javascript:alert(3)) ![](https://evil.example/b) www.evil.example {{ 7*7 }} [bold red]x **b** `a`` "
    "\n```\n# heading\n::error::injected\r\x1b]0;title\x07\x1b[2J\x00\x0b\ud800\uffff\u202e " + "W" * 150
)
_NAMES_FROM_A_LIST = {
    *("area", "level", "verdict", "basis", "ending", "encoding", "key", "link", "setup", "cause", "bound"),
    *("ended_by", "fail_on", "started", "required", "narrowed", "format_version"),
}


def sample():
    return migrated(json.loads(SAMPLE.read_text()))


def report_of(data):
    return Report.model_validate(data)


def rule(data, rule_id):
    return next(result for result in data["checks"] if result["id"] == rule_id)


def accept(result):
    for one in (result, *result["breaches"]):
        one["known_failure"] = True


def saved(data, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return str(path)


def altered(value, change, name=""):
    """A copy in which `change(name, value)` has replaced each value, apart from the names that must be from a list."""
    if name in _NAMES_FROM_A_LIST:
        return value
    if isinstance(value, dict):
        fixed = {"stage": value["stage"]} if "statement" in value else {}
        return {key: altered(item, change, key) for key, item in value.items()} | fixed
    return [altered(item, change, name) for item in value] if isinstance(value, list) else change(name, value)


def eventful():
    """The sample with what its run did not meet: a problem, failed calls, a capacity search, a mishandled fault."""
    data = sample()
    load, failed = data["load"], rule(data, FAILED_RULE)
    figures = {name: load[name] for name in ("requests", "errors", "output_tokens", "ttft_ms", "itl_ms")}
    figures |= {"requests_per_s": 1.0, "output_tokens_per_s": 2.0}
    steps = [figures | {"rate": 2.0, "met": True}, figures | {"rate": 4.0, "met": False, "missed": ["Too slow."]}]
    steps[1]["requests_per_s"] = 3.0
    load["capacity"] = {"rate": 2.0, "bounded": True, "summary": "It holds 2 calls a second.", "steps": steps}
    load["kinds"] = [figures | {"name": "short"}]
    load["failures"] = [{"cause": "rate-limit", "stage": "gateway", "count": 2, "first_s": 1.0, "example": "HTTP 429"}]
    load["notes"] = ["A note."]
    data["problems"] = [{"part": "stages", "message": "It stopped answering."}]
    finding = failed["breaches"][0] | {"tolerance": "late-block"}
    cut = failed | {"id": "streaming.cut-shows", "area": "streaming", "breaches": [finding]}
    data["faults"][0] |= {"verdict": "fail", "findings": [cut], "scenario_toml": 'name = "shrunk"'}
    return data


def add_passes(data, prefix):
    """The sample has only some rules."""
    for one in all_rules().values():
        if one.id.startswith(prefix) and all(result["id"] != one.id for result in data["checks"]):
            names = ("id", "area", "level", "statement", "why", "source", "stage")
            data["checks"].append({name: getattr(one, name) for name in names} | {"verdict": "pass", "held": 1})
    return data


def breach(data, rule_id, *changes, verdict="fail"):
    """Breaks a rule of the sample, once for each of `changes` to a finding."""
    model = rule(sample(), FAILED_RULE)["breaches"][0] | {"verdict": verdict, "route": "chat", "kind": "a kind"}
    found = [model | change for change in changes or [{}]]
    rule(add_passes(data, rule_id), rule_id).update(verdict=verdict, breaches=found, broken=len(found))


def troubled():
    """Six broken rules with five causes, a gateway that names itself, and a client that a warning breaks."""
    data, error = sample(), {"got": "HTTP 500: the tool parser is not loaded"}
    data["target"]["server"] = {"name": "LiteLLM 1.2.3"}
    breach(data, "stop.excluded", {"route": "messages"}, {})
    breach(data, "tools.no-crash", error)
    breach(data, "errors.legal-request", error)
    breach(data, "tools.arguments-once", verdict="warn")
    broken = {"route": "responses", "verdict": "breaks", "rules": ["tools.arguments-once"]}
    data["clients"] = [{"id": "codex", "name": "Codex 1.0"} | broken]
    return data


def hostile():
    return altered(eventful(), lambda name, value: value + HOSTILE if isinstance(value, str) else value)
