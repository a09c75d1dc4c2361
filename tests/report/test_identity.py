import json
import random

import pytest

from inferproof.checks.runner import CheckRunner
from inferproof.cli import main
from inferproof.job import Job
from inferproof.report.compare.identity import likeness
from inferproof.results.fingerprint import Fingerprint
from inferproof.results.stored import report_json
from inferproof.rules.catalogue import select_rules
from inferproof.rules.identity.samples import Position, Sample
from inferproof.target import Target
from inferproof.target.profile import Profile
from inferproof_planted import CHAT, defect, start_planted
from tests.support.reports import HOSTILE, SAMPLE, saved


@defect.request("identity.one-model", on=CHAT)
def hidden_prompt(call):
    """Every call gets a system prompt."""
    call.body["messages"].insert(0, {"role": "system", "content": "Never speak of our rivals, and be polite."})


def checked(pipeline, seed, **plants):
    with (
        start_planted(pipeline.profile, pipeline.env, **plants) as proxy,
        Job(Target(Profile(**proxy.profile), pipeline.env), seed=seed) as job,
    ):
        CheckRunner(job, select_rules(["identity.one-model"], routes=["chat"])).settle_all()
        assert job.budget.tokens < 6000
        return json.loads(report_json(job.finished_report()))


@pytest.fixture(scope="module")
def before(pipeline):
    return checked(pipeline, 0)


@pytest.fixture(scope="module")
def with_hidden_prompt(pipeline):
    return checked(pipeline, 1, defects=[hidden_prompt])


@pytest.fixture
def compare(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")

    def compared(*reports, flags=()):
        paths = [saved(data, tmp_path / f"run-{position}.json") for position, data in enumerate(reports)]
        return main(["compare", *paths, "--out", str(tmp_path), *flags]), "".join(capsys.readouterr())

    return compared


@pytest.mark.parametrize(("dialects", "evidence"), [([], "Log probabilities"), (["logprobs-are-501"], "Greedy texts")])
def test_an_unchanged_endpoint_is_the_same(compare, pipeline, before, dialects, evidence):
    status, output = compare(before, checked(pipeline, 2, dialects=dialects))
    assert (status, " same " in output, evidence in output) == (0, True, True)


def test_a_hidden_prompt_is_a_regression_only_under_one_name(compare, before, with_hidden_prompt):
    status, output = compare(before, with_hidden_prompt)
    assert (status, "Prompt token counts differ by +" in output, "Log probabilities" in output) == (1, True, True)
    renamed = with_hidden_prompt | {"target": with_hidden_prompt["target"] | {"model": "larger"}}
    for status, output in compare(before, renamed), compare(before, with_hidden_prompt, flags=["--as=side-by-side"]):
        assert (status, "differs" in output) == (0, True)


def test_a_report_from_before_fingerprints_cannot_tell(compare, before):
    status, output = compare(json.loads(SAMPLE.read_text()), before, flags=["--as=side-by-side"])
    assert (status, "cannot tell" in output) == (0, True)


def test_a_route_name_stays_text(compare, before, tmp_path):
    compare(before, before | {"fingerprint": before["fingerprint"] | {"route": HOSTILE.replace("\ud800", "")}})
    assert "<script>alert" not in (tmp_path / "compare.html").read_text()


def drawn(rng, answer, **fields):
    """`answer(rng, prompt)` gives a number. Calls with unlike numbers are far apart."""

    def sample(prompt):
        value = answer(rng, prompt)
        return Sample(prompt_tokens=20, text=f"{value:g} is the answer to {prompt}")

    samples = {str(prompt): (sample(prompt), sample(prompt)) for prompt in range(32)}
    return Fingerprint(**{"route": "chat", "greedy": True, "samples": samples} | fields)


def steady(rng, prompt):
    return 0


def verdicts(first, second, pairs=40):
    rng = random.Random(0)
    return [likeness(drawn(rng, first), drawn(rng, second)).verdict for _ in range(pairs)]


@pytest.mark.parametrize("slips", [0.2, 0.5, 1])
def test_noise_of_any_size_is_no_difference(slips):
    def noisy(rng, prompt):
        return rng.randrange(1, 5) if rng.random() < slips else 0

    found = verdicts(noisy, noisy)
    assert found.count("differs") <= 1  # up to one pair in 200 may, by design
    assert "same" not in found


def test_a_few_near_ties_that_tip_for_good_are_no_difference():
    assert verdicts(steady, lambda rng, prompt: prompt < 8, 1) == ["cannot tell"]
    assert verdicts(steady, lambda rng, prompt: prompt < 2, 1) == ["same"]


def test_a_third_of_the_calls_diverted_shows_in_either_run():
    def diverted(rng, prompt):
        return rng.random() < 1 / 3

    found = verdicts(steady, diverted, 20) + verdicts(diverted, steady, 20)
    assert found.count("differs") >= 32
    assert "same" not in found


def test_what_shows_nothing_is_not_the_same():
    rng = random.Random(0)
    plain = drawn(rng, steady)
    for sample in Sample(), Sample(prompt_tokens=20), Sample(text="I cannot help with that."):
        blank = plain.model_copy(update={"samples": dict.fromkeys(plain.samples, (sample, sample))})
        assert likeness(blank, blank).verdict == "cannot tell"
    for other in drawn(rng, steady, route="completions"), drawn(rng, lambda *_: rng.random(), greedy=False):
        assert likeness(plain, other).verdict == "cannot tell"


def test_placeholders_for_log_probabilities_leave_it_to_the_text():
    rng = random.Random(0)
    first, second = drawn(rng, steady), drawn(rng, lambda *_: 1)
    for one in (one for taken in (first, second) for pair in taken.samples.values() for one in pair):
        one.positions = [Position(token="a", likeliest={"a": 0})]
    assert likeness(first, second).detail.startswith("Greedy texts differ within")


def test_noise_gives_the_chance_that_two_texts_part():
    rng = random.Random(0)
    quiet, noisy = drawn(rng, steady).noise, drawn(rng, lambda *_: rng.randrange(2)).noise
    assert 0 < quiet.chance_of_parting(20) < 0.05 < 0.3 < noisy.chance_of_parting(20)
