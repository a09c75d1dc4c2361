"""Models that give a check little to go on: bugs are still found, and nothing else is taken for one."""

import itertools
import json

import pytest

from inferproof_planted import CHAT, TEXT, Reply, dialect, start_planted
from inferproof_planted.rewriting import rewrite_choices
from inferproof_reference.engines.simulated import start_simulated
from inferproof_reference.launch import start_pipeline
from tests.detection.subjects import AWKWARD_MODEL, DEFECTS
from tests.support.checking import accusations, missed, run_checks


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("awkward")
    with start_simulated(workdir, **AWKWARD_MODEL) as engine, start_pipeline(engine, workdir) as running:
        yield running


def checked(pipeline, only, **plants):
    with start_planted(pipeline.profile, pipeline.env, **plants) as proxy:
        return run_checks(proxy.profile, pipeline.env, only)


@pytest.mark.parametrize(
    "name",
    [
        "only-first-stop",
        "fourth-stop-dropped",
        "string-stop-ignored",
        "stop-prefix-leaks",
        "stop-match-called-length",
        "billed-past-the-stop",
    ],
)
def test_a_defect_shows_behind_the_most_awkward_model(name, awkward):
    assert missed(checked(awkward, DEFECTS[name].rules, defects=[name])) == []


@dialect.around(on=TEXT)
async def reply_cache(call):
    """The very same request gets the very same reply, though the model never repeats itself."""
    reply, place = await call.forward(), itertools.count()
    key = json.dumps(call.body, sort_keys=True)
    return await rewrite_choices(reply, lambda *new: call.state.setdefault((key, next(place)), new))


def test_a_reply_cache_is_not_taken_for_a_steady_model(awkward):
    rules = ["stop.cut-at-match", "stop.near-miss", "sampling.seed", "sampling.fresh-draws", "sampling.penalties"]
    assert accusations(checked(awkward, rules, dialects=[reply_cache])) == []


@pytest.mark.parametrize("answer", ["This is a set phrase, and all that there is.", "You said: {}"])
def test_an_answer_that_is_certain_says_nothing_of_sampling(answer, pipeline):
    @dialect.around(on=TEXT)
    async def certain(call):
        """The model has one possible answer."""
        prompt = call.body.get("prompt") or call.body["messages"][-1]["content"]
        return await rewrite_choices(await call.forward(), lambda _, finish: (answer.format(prompt), finish))

    rules = ["sampling.temperature", "sampling.seed", "sampling.fresh-draws", "sampling.penalties"]
    assert {one.verdict for one in checked(pipeline, rules, dialects=[certain]).values()} == {"inconclusive"}


@dialect.around(on=TEXT)
async def sometimes_brief(call):
    """Every third answer that is left to chance ends at once."""
    by_chance = call.body.get("temperature") != 0 and not call.body.get("seed")
    reply = await call.forward()
    if by_chance and next(call.state.setdefault("draws", itertools.count())) % 3 == 2:
        return await rewrite_choices(reply, lambda *_: ("No.", "stop"))
    return reply


@pytest.mark.parametrize("name", ["zero-seed-taken-for-unset", "top-p-ignored-in-legacy-streams"])
def test_a_brief_answer_does_not_hide_an_ignored_setting(name, pipeline):
    assert missed(checked(pipeline, DEFECTS[name].rules, defects=[name], dialects=[sometimes_brief])) == []


def test_brief_answers_are_not_taken_for_an_ignored_setting(pipeline):
    rules = ["sampling.seed", "sampling.zero-temperature", "sampling.top-p", "sampling.top-k"]
    assert accusations(checked(pipeline, rules, dialects=[sometimes_brief])) == []


def test_a_newer_cap_that_is_refused_by_name_is_a_dialect(pipeline):
    @dialect.request(on=CHAT)
    def older_cap_only(call):
        """Chat takes only `max_tokens`."""
        if "max_completion_tokens" in call.body:
            return Reply.refusal(400, "Unsupported parameter.", param="max_completion_tokens")
        return None

    result = checked(pipeline, ["errors.spelling"], dialects=[older_cap_only])["errors.spelling"]
    assert (result.verdict, result.finding.tolerance) == ("warn", "older-cap-only")
