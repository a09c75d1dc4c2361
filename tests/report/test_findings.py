"""What a finding says, and in which order findings come."""

import json

import pytest

from inferproof.api.exchange import Request
from inferproof.chaos.invariants import all_invariants
from inferproof.cli import main
from inferproof.report.digest import Digest
from inferproof.report.harms import Harm, meaning, meanings
from inferproof.report.output import publish
from inferproof.report.pages import bug_report, report_markdown
from inferproof.report.stage_tables import claim_words, queueing_summary
from inferproof.results.clients import LEFT_OUT
from inferproof.results.server import server_of
from inferproof.results.stages import Claim, Queueing
from inferproof.results.upstream import Origin
from inferproof.rules.catalogue import all_rules
from inferproof.wire.recording import StoredRequest
from tests.support.reports import FAILED_RULE, breach, report_of, rule, sample, saved, troubled

CHAT = {"messages": [{"role": "user", "content": "Hi"}]}


def sent(body=CHAT, status=200, legal=True):
    request = StoredRequest.of(Request.post("/chat/completions", body, legal=legal)).model_dump(mode="json")
    return {"request": request, "started_s": 0, "ended_s": 1, "ending": "complete", "status": status}


def finding(data, rule_id):
    return next(one for one in Digest(report_of(data)).broken if one.result.id == rule_id)


def test_each_rule_has_a_harm_and_a_short_sentence():
    rules = all_rules() | all_invariants()
    assert not meanings().keys() - rules.keys(), "harms.toml names a rule that is gone"
    unlisted = rules.keys() - meanings().keys()  # these fall back on their area and their statement
    assert len(unlisted) <= 10, f"Add these to report/harms.toml: {sorted(unlisted)}"
    assert all(meaning(one).harm in Harm and meaning(one).sentence.endswith(".") for one in rules.values())
    assert all(len(one.sentence) <= 80 for one in meanings().values())


def test_every_format_has_the_same_order_of_harm(tmp_path, capsys):
    publish(report_of(troubled()), tmp_path)
    sentences = [
        "gets a server error",
        "past the stop sequence",
        "arguments are missing",
        "contains its stop",
        "no request id",
    ]
    for text in (capsys.readouterr().out, *((tmp_path / name).read_text() for name in ("report.md", "report.html"))):
        places = [text.index(words) for words in sentences]
        assert places == sorted(places)


def test_a_warning_of_a_leak_stands_among_the_failures_and_a_dialect_does_not():
    data = sample()
    breach(data, "auth.key-not-echoed", verdict="warn")
    breach(data, "auth.enforced", {"tolerance": "key-ignored"}, verdict="warn")
    order = [one.result.id for one in Digest(report_of(data)).findings]
    assert order[:3] == ["auth.key-not-echoed", FAILED_RULE, "auth.enforced"]


def test_one_breach_on_several_routes_is_one_and_names_them():
    data = sample()
    breach(data, "stop.excluded", {"route": "messages"}, {"route": "completions"}, {}, {"kind": "other"})
    found = finding(data, "stop.excluded")
    assert found.name == "chat, messages, completions: a kind" and [one.name for one in found.others] == ["chat: other"]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        (
            "HTTP 500: no parser for item 3 (5 times, while a plain one was served)",
            "HTTP 500: no parser for item 7",
            1,
        ),
        ("HTTP 500: no parser for this item", "HTTP 500: no template for this item", 2),
        ("HTTP 500: litellm said: Internal Server Error", "HTTP 500: litellm said: Internal Server Error", 2),
        ("none at all in it", "none at all in it", 2),
    ],
)
def test_rules_are_one_finding_only_for_the_same_particular_error(first, second, count):
    data = sample()
    breach(data, "errors.legal-request", {"got": first})
    breach(data, "tools.no-crash", {"got": second})
    assert sum(one.harm is Harm.CRASH for one in Digest(report_of(data)).findings) == count


def test_the_example_is_the_most_ordinary_request_and_its_features_give_the_areas():
    data, tools = sample(), CHAT | {"tools": [{"type": "function"}]}
    blank = {"messages": [{"role": "user", "content": ""}]}
    cases = {
        "empty": sent({}, legal=False),
        "blank": sent(blank),
        "illegal": sent(legal=False),
        "ordinary": sent(tools),
    }
    breach(data, "errors.shape", *({"kind": kind, "exchanges": [one]} for kind, one in cases.items()))
    assert finding(data, "errors.shape").finding.kind == "ordinary"
    [area] = [one for one in Digest(report_of(data)).areas if one.area == "tools"]
    assert [one.result.id for one in area.related] == ["errors.shape"]


@pytest.mark.parametrize(
    ("rule_id", "expected", "got", "statuses", "labels"),
    [
        ("errors.legal-request", "an answer", "HTTP 500: no", [500, 200], ["failure (HTTP 500)", "control (HTTP 200)"]),
        ("auth.enforced", "HTTP 401", "served", [200, 401], ["failure (HTTP 200)", "control (HTTP 401)"]),
        ("stop.near-miss", "'a'", "'b'", [200, 200], ["control (HTTP 200)", "failure (HTTP 200)"]),
        ("rate-limit.requests", "HTTP 429", "3", [200, 429], ["failure, request 1 of 2", "failure, request 2 of 2"]),
    ],
)
def test_each_curl_line_is_the_failure_or_its_control(rule_id, expected, got, statuses, labels):
    data = sample()
    exchanges = [sent(CHAT | {"seed": n}, status) for n, status in enumerate(statuses)]
    breach(data, rule_id, {"expected": expected, "got": got, "exchanges": exchanges, "curl": ["curl a", "curl b"]})
    commands = finding(data, rule_id).commands(100)
    assert all(label in one.label for label, one in zip(labels, commands, strict=True))


def test_the_page_has_a_long_command_and_explains_a_must_that_only_warns(tmp_path):
    data, line = sample(), "curl " + "x" * 600_000
    breach(data, "errors.shape", {"tolerance": "flat-error", "curl": [line]}, verdict="warn")
    publish(report_of(data), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.count(line) == 1 and "known dialect, which only warns. The error&#39;s fields stand at the top" in page
    assert finding(data, "errors.shape").harm is Harm.NONSTANDARD


def test_all_that_was_not_tested_has_a_reason_and_a_remedy():
    data = {name: value for name, value in sample().items() if name not in ("load", "faults")} | {"narrowed": ["stop"]}
    data["routes"] = {"chat": "tested", "responses": "tested", "completions": LEFT_OUT, "messages": "HTTP 404"}
    rule(data, "stop.forms").update(verdict="inconclusive", reason="No window (It is off. Set x.). Set context_window.")
    rule(data, FAILED_RULE)["routes"] = {"responses": {"verdict": "unsupported", "reason": "It has no stop."}}
    listed = {name: one for one in Digest(report_of(data)).not_tested for name in one.subjects}
    assert all(one.reason and one.remedy for one in listed.values())
    assert listed["stop.forms"][2:] == ("No window (It is off. Set x.).", "Set context_window.")
    assert "inferproof load" in listed["Behaviour under load"].remedy and "--only" in listed["stop"].remedy
    assert all(f"--route {name}" in listed[f"The route {name}"].remedy for name in ("completions", "messages"))
    assert listed[f"{FAILED_RULE} on responses"].reason == "It has no stop."


@pytest.mark.parametrize(
    ("headers", "fingerprint", "owner", "name", "behind"),
    [
        ({"server": "uvicorn"}, "vllm-0.35.0-3a1c3fcd", "vllm", "vLLM 0.35.0", None),
        ({"Server": "llama.cpp"}, "b1-3c585b3", "llamacpp", "llama.cpp b1-3c585b3", None),
        ({"server": "uvicorn", "x-litellm-version": "1.2"}, "fp_ollama", "openai", "LiteLLM 1.2", "Ollama"),
        ({"server": "nginx/1.25"}, None, "sglang", "nginx/1.25", "SGLang"),
        ({}, "fp_44709d6fcb", {"odd": 1}, None, None),
    ],
)
def test_the_server_is_named_by_its_own_word(headers, fingerprint, owner, name, behind):
    server = server_of(headers.items(), [json.dumps({"system_fingerprint": fingerprint})], [owner])
    assert (server.name, server.behind) == (name, behind)


@pytest.mark.parametrize(
    ("totals", "queues_from", "words"),
    [
        (
            [1146, 1651, 1819, 3075],
            8,
            "rises from 2 calls at once: a call takes 1,146 ms alone, 1,651 ms among 2",
        ),
        ([1000, 1300, 1010, 1500], None, "rises from 8 calls"),
        ([1000, 1010, 1020, 1100], None, "does not clearly rise up to 8"),
    ],
)
def test_there_is_one_answer_to_where_latency_rises(totals, queues_from, words):
    rest = {"samples": 3, "failed": 0, "wait": {"ms": 0, "low_ms": 0, "high_ms": 0}, "client_ms": 5}
    steps = [rest | {"concurrency": 2**n, "total_ms": total} for n, total in enumerate(totals)]
    assert words in queueing_summary(Queueing(steps=steps, queues_from=queues_from, summary=""))


def test_a_fast_first_token_does_not_read_as_a_failure():
    claim = Claim(id="first-token", claim="It takes about 400 ms.", verdict="does not hold", evidence="")
    assert claim_words(claim, report_of(sample()).latency) == "faster here"


def test_the_parts_that_call_few_routes_name_them():
    data = sample() | {"called_route": "messages"}
    data["load"]["settings"]["calls"] = [{"route": name} for name in ("responses", "embeddings", "responses")]
    facts = Digest(report_of(data)).facts
    assert facts["Routes under load"] == "responses, embeddings alone"
    assert facts["Route of faults and stages"] == "messages alone"


@pytest.mark.parametrize(
    ("origin", "words"),
    [
        (None, "Not traced, but this rule is usually broken in the API layer"),
        (Origin.UNKNOWN, "Not traced"),
        (Origin.CAUSED, "In the gateway."),
        (Origin.PASSED_ON, "In the engine behind the gateway"),
    ],
)
def test_a_gateway_is_blamed_only_where_its_engine_was_tested(origin, words):
    data = sample()
    breach(data, "errors.legal-request", {"origin": origin})
    digest = Digest(report_of(data))
    assert f"**Where to look:** {words}" in bug_report(digest, digest.findings[0])


def test_a_warning_that_breaks_many_clients_is_among_the_worst_and_beside_a_pass(tmp_path):
    data, cause = sample(), "tools.definitions-counted"
    breach(data, cause, verdict="warn")
    data["clients"] = [{"id": name, "route": "chat", "verdict": "breaks", "rules": [cause]} for name in ("a", "b")]
    rule(data, FAILED_RULE).update(verdict="pass", breaches=[])
    path = saved(data, tmp_path / "report.json")
    main(["report", path])
    main(["compare", path, path, "--out", str(tmp_path)])
    for name in ("report.md", "report.html", "compare.md", "compare.html"):
        text = (tmp_path / name).read_text()
        assert "Passed" in text and "2 of 2 agent clients will break, which fails a run only if" in text

    for rule_id in ("tools.round-trip", "tools.call-shape", "streaming.done", "stop.excluded"):
        breach(data, rule_id)
    assert cause in [one.result.id for one in Digest(report_of(data)).worst(3)]


def test_a_long_list_of_findings_does_not_push_the_areas_down_the_markdown():
    data = sample()
    for rule_id in [name for name in all_rules() if name.startswith("tools.")][:15]:
        breach(data, rule_id)
    digest = Digest(report_of(data))
    top, rest = report_markdown(digest).split("## The evidence")[0].split("## Areas")
    assert top.count("(fail)") == 8
    assert all((top + rest).count(f"`{one.result.id}`") == 1 for one in digest.findings)
