import json
import random
import re

import pytest

from inferproof.cli import main
from inferproof.load.stats.distribution import Distribution
from inferproof.report.compare.noise import percentile_interval
from inferproof.report.untested import brief_reason
from inferproof.results.checks import MASKED
from tests.support.reports import FAILED_RULE, SAMPLE, add_passes, breach, eventful, rule, sample, saved

RULE = "usage.adds-up"


def timings(typical_ms, count=400, seed=0):
    rng, times = random.Random(seed), Distribution()
    for _ in range(count):
        times.add(typical_ms * rng.lognormvariate(0, 0.3))
    return times.percentiles()


def run(*, ttft_ms=100, count=400, seed=0, **target):
    data = sample()
    data["load"]["ttft_ms"] = timings(ttft_ms, count, seed).model_dump()
    data["load"]["generator"]["saturated"] = False
    name = target.pop("name", None)
    data["target"] |= target | {"name": name or "host:port"}
    data["target"]["profile"]["name"] = name
    return data


@pytest.fixture
def compare(tmp_path, capsys):
    def compared(*reports, flags=()):
        paths = [saved(data, tmp_path / f"run-{position}.json") for position, data in enumerate(reports)]
        return main(["compare", *paths, *map(str, flags)]), "".join(capsys.readouterr())

    return compared


@pytest.mark.parametrize("second", [{}, {"model": "larger"}, {"name": "other", "base_url": "https://two.example/v1"}])
def test_only_the_user_switches_the_gate_off(second, compare):
    reports = run(name="first"), run(ttft_ms=375, **second)
    status, said = compare(*reports)
    assert status == 1 and "load: First token p50" in said
    assert compare(*reports, flags=["--as", "side-by-side"])[0] == 0


def test_replies_of_one_token_are_neither_an_improvement_nor_a_pass(compare):
    old, new = run(), run()
    old["load"]["e2e_ms"], new["load"]["e2e_ms"] = timings(2000).model_dump(), timings(100).model_dump()
    assert "improved" in compare(old, new)[1]
    new["load"]["output_tokens"] = new["load"]["requests"]
    status, said = compare(old, new)
    assert status == 3 and "improved" not in said and "tokens to 1," in said
    buffered = run()
    del buffered["load"]["itl_ms"]
    assert compare(run(), buffered)[0] == 3


def test_starved_rules_are_no_regression_and_no_pass(compare):
    starved = json.loads(SAMPLE.read_text())
    rule(starved, RULE)["verdict"] = "unsupported"
    rule(starved, "stop.excluded").update(verdict="inconclusive", reason="The budget of 300 tokens is too small.")
    for reports in ((sample(), starved), (starved, sample())):
        status, said = compare(*reports)
        assert status == 3 and "regressed" not in said and "300 tokens" in said


def test_a_new_breach_or_a_lost_route_does_not_hide_behind_an_unchanged_verdict(compare):
    def with_breaches(*changes):
        data = run()
        result = rule(data, FAILED_RULE)
        result["breaches"] = [result["breaches"][0] | {"kind": "old"} | change for change in ({}, *changes)]
        return data

    for change, status in (
        ({"kind": "new"}, 1),
        ({"route": "messages"}, 1),
        ({"kind": "new", "known_failure": True}, 0),
    ):
        assert compare(with_breaches(), with_breaches(change))[0] == status
    assert compare(with_breaches({"kind": "new"}), with_breaches())[0] == 0
    assert compare(run(), with_breaches())[0] == 0  # format 1 did not name its breaches
    old, new = run(), run()
    for data, verdict in ((old, "pass"), (new, "unsupported")):
        rule(data, RULE)["routes"] = {"chat": {"verdict": "pass"}, "responses": {"verdict": verdict}}
    status, said = compare(old, new)
    assert status == 1 and f"{RULE} [responses]" in said


def test_a_figure_regresses_only_beyond_noise_and_the_threshold(compare):
    assert compare(run(), run(ttft_ms=140, seed=1))[0] == 1
    assert compare(run(count=8), run(ttft_ms=140, count=8, seed=1))[0] == 0
    assert compare(run(), run(ttft_ms=140, seed=1), flags=["--threshold", 60])[0] == 0
    assert compare(run(ttft_ms=1), run(ttft_ms=3))[0] == 0
    status, said = compare(run(ttft_ms=200), run())
    assert status == 0 and "improved" in said


@pytest.mark.parametrize("count", [10, 100, 1000])
def test_the_intervals_of_like_runs_overlap(count):
    runs = [timings(100, count, seed) for seed in range(20)]
    for share in (0.5, 0.9, 0.99):
        lows, highs = zip(*(percentile_interval(times, share, 1) for times in runs), strict=True)
        assert max(lows) < min(highs)


def test_a_heavier_load_or_a_late_generator_excuses_a_slower_figure(compare):
    heavier, late = run(ttft_ms=200), run(ttft_ms=200)
    heavier["load"]["users"] *= 4
    late["load"]["generator"] |= {"saturated": True, "lag_ms": timings(200).model_dump()}
    status, said = compare(run(), heavier)
    assert status == 3 and "The loads differ, so these are not judged" in said
    assert compare(run(), late)[0] == 0


def test_a_slower_stage_more_errors_and_less_capacity_are_regressions(compare):
    slower, failing = run(), run()
    gateway = next(stage for stage in slower["stages"] if stage["name"] == "gateway")
    gateway.update({name: gateway[name] + 40 for name in ("ms", "low_ms", "high_ms")})
    failing["load"]["errors"] = failing["load"]["requests"] // 4
    weaker, stronger = (eventful() | {"problems": []} for _ in range(2))
    stronger["load"]["capacity"]["rate"] = 8.0
    for before, after, name in ((run(), slower, "gateway"), (run(), failing, "Failed"), (stronger, weaker, "Capacity")):
        status, said = compare(before, after)
        assert status == 1 and f": {name}" in said and "1 regression." in said


@pytest.mark.parametrize(
    ("before", "after", "flags", "status"),
    [
        ("pass", "fail", [], 1),
        ("warn", "fail", [], 1),
        ("pass", "unsupported", [], 1),
        ("pass", "warn", [], 0),
        ("pass", "warn", ["--fail-on", "warn"], 1),
        ("pass", "inconclusive", [], 0),
        ("pass", "inconclusive", ["--fail-on", "inconclusive"], 1),
        ("inconclusive", "fail", [], 0),
        ("fail", "pass", [], 0),
        ("pass", "error", [], 3),
    ],
)
def test_a_changed_verdict_is_named_and_judged(before, after, flags, status, compare):
    old, new = run(), run()
    rule(old, RULE)["verdict"], rule(new, RULE)["verdict"] = before, after
    got, said = compare(old, new, flags=flags)
    assert got == status and f"{RULE}: {before} -> {after}" in said


def test_faults_and_load_findings_regress_too_unless_they_are_known(compare):
    faulty, loaded, known = run(), run(), run()
    faulty["faults"][0]["verdict"] = "fail"
    loaded["load"]["checks"].append(rule(sample(), FAILED_RULE) | {"id": RULE})
    rule(known, RULE).update(verdict="fail", known_failure=True)
    assert [compare(run(), after)[0] for after in (faulty, loaded, known, run())] == [1, 1, 0, 0]


def test_a_gate_with_nothing_to_judge_does_not_pass(compare):
    bare = {"format_version": 1, "target": run()["target"], "seed": 1}
    assert compare(run(), bare | {"problems": [{"part": "check", "message": "Cannot connect."}]})[0] == 3
    assert compare(bare | {"checks": run()["checks"]}, bare | {"faults": run()["faults"]})[0] == 2
    assert compare(run())[0] == compare(run(), run(), run(), flags=["--as", "before-after"])[0] == 2


def test_vendors_show_the_tokens_and_the_price_of_the_same_text(compare, tmp_path):
    vendors = [run(name=name, base_url=f"https://{name}.example/v1") for name in ("north", "south", "west")]
    for data, tokens, price in zip(vendors, (50, 100, 70), ("2", "1.5", None), strict=True):
        data["texts"] = [{"name": "English", "characters": 200, "tokens": tokens}]
        data["target"]["profile"]["prices"] = {"input": price}
    assert compare(*vendors, flags=["--out", tmp_path / "out"])[0] == 0
    markdown = (tmp_path / "out" / "compare.md").read_text()
    assert "| English | 50 | 100 | 70 |" in markdown and "| English | 0.500 USD | 0.750 USD | – |" in markdown
    assert f"| {FAILED_RULE} | **fail** | **fail** | **fail** |" in markdown


def test_many_changes_with_two_causes_are_two_regressions(compare, tmp_path):
    before, after = (add_passes(run(), "tools.") for _ in range(2))
    tools = [one for one in after["checks"] if one["area"] == "tools" and one["verdict"] == "pass"]
    for one in tools:
        one.update(verdict="unsupported", reason="The endpoint refuses tools (HTTP 400: no tool parser is set).")
    breach(after, RULE, {}, {"route": "responses"})
    rule(after, "usage.real-counts").update(verdict="inconclusive", reason=f"{MASKED} {RULE}. Fix that to settle it.")
    status, said = compare(before, after, flags=["--fail-on", "inconclusive", "--out", tmp_path])
    assert len(tools) > 10 and status == 1 and "2 regressions." in said
    assert said.index(f"{RULE}: pass -> fail") < said.index("with it, usage.real-counts")
    assert all(one["id"] in (tmp_path / "compare.md").read_text() for one in tools)


def test_a_buyer_sees_the_evidence_behind_each_word(tmp_path):
    vendors = {name: add_passes(run(name=name, model="tiny"), "tools.") for name in ("north", "south", "west")}
    for name, reason in (("south", "The model made no call."), ("west", "HTTP 400: tiny does not support tools")):
        del vendors[name]["load"]
        for one in (one for one in vendors[name]["checks"] if one["area"] == "tools"):
            one.update(verdict="inconclusive" if name == "south" else "unsupported", reason=reason)
    for name in ("north", "south"):
        breach(vendors[name], "tools.choice")
    paths = [saved(data, tmp_path / name / "report.json") for name, data in vendors.items()]
    main(["report", paths[0]])
    assert main(["compare", *paths, "--out", str(tmp_path / "all")]) == 0
    markdown, page = ((tmp_path / "all" / f"compare.{suffix}").read_text() for suffix in ("md", "html"))
    north, south, west = next(line for line in markdown.splitlines() if line.startswith("| Tools")).split("|")[2:5]
    assert "broken" in north and "passed" in north
    assert "broken" in south and "passed" not in south and "The model made no call." in south
    assert "not with this model" in west
    assert "### Under load" not in markdown and "Under load (north)" in markdown
    assert 'href="./../north/report.html#finding-tools.choice"' in page and "south/report.html" not in page
    assert "[north](./../north/report.md)" in markdown and "south/report.md" not in markdown


@pytest.fixture
def compared_markdown(compare, tmp_path):
    def rendered(*reports):
        assert compare(*reports, flags=["--as", "side-by-side", "--out", tmp_path])[0] == 0
        return (tmp_path / "compare.md").read_text()

    return rendered


def test_an_area_that_is_kept_with_an_untested_rule_says_that_it_is_optional(compared_markdown):
    vendors = [add_passes(run(), "batch.") | {"narrowed": []} for _ in range(2)]
    for data, optional in zip(vendors, (True, False), strict=True):
        rule(data, "batch.cancel").update(verdict="inconclusive", reason="It was too quick.", optional=optional)
    row = r"\| Batch \| kept \(\d+ passed, 1 optional untested\) \| partly tested \(\d+ passed, 1 untested\) \|"
    assert re.search(row, compared_markdown(*vendors))


@pytest.mark.parametrize(
    ("reason", "brief"),
    [
        ("There is no /files (HTTP 404: Not Found). Enable it.", "There is no /files (HTTP 404: Not Found)."),
        ("It is refused (HTTP 501: No. Start it with `--embeddings` (see x)). Name one.", "It is refused (HTTP 501)."),
        ("It failed (no reply (not sent: it is like one that got HTTP 500: No key.)).", "It failed."),
        ("Seven " * 40, "Seven " * 19 + "..."),
    ],
)
def test_a_cell_has_one_short_sentence(reason, brief):
    assert brief_reason(reason) == brief


def test_a_row_that_one_column_fills_is_said_once_in_prose(compared_markdown):
    markdown = compared_markdown(run(name="north"), run(name="south") | {"faults": None})
    assert "| Under faults" not in markdown and markdown.count("Only in north: Under faults (") == 1


def test_the_clients_table_says_a_shared_cause_once_and_shows_what_differs(compared_markdown):
    shared, own = "tools.definitions-counted", "tools.arguments-once"
    vendors = []
    for name, rules in (("north", [shared]), ("south", [shared, own]), ("west", [])):
        vendors.append(data := run(name=name))
        for rule_id in rules:
            breach(data, rule_id, verdict="warn")
        fate = {"verdict": "breaks", "rules": rules or ["clients.langchain"], "reason": "It has no tools. Add them."}
        data["clients"] = [{"id": "langchain", "name": "LangChain 1", "route": one} | fate for one in ("chat", "other")]
    table = compared_markdown(*vendors).split("### Agent clients")[1].split("###")[0]
    assert "| LangChain on chat, other | breaks (shared cause only) | **breaks, 2 causes** (A tool call's arg" in table
    assert "**breaks** (It has no tools.)" in table
    assert table.count("Tool definitions do not") == 1 and "shared by north, south (untested in the rest)" in table

    add_passes(vendors[2], shared)
    assert "shared" not in compared_markdown(*vendors).split("### Agent clients")[1].split("###")[0]
