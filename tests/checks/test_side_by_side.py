"""Checks run a few at a time, and give way to a target that cannot take that."""

import asyncio
import re
import threading
import warnings

import pytest

from inferproof.checks.runner import CheckRunner
from inferproof.checks.schedule import steps_for
from inferproof.checks.slots import Slots
from inferproof.rules.catalogue import select_rules
from inferproof_base.progress import Progress
from inferproof_planted import Reply, dialect, start_planted
from tests.support.checking import accusations, run_checks

RULES = ["stop.finish-at-cap", "usage.present", "tools.none-unasked", "structured-output.json-object"]


def _checked(pipeline, *, most):
    seen = {"now": 0, "peak": 0, "refused": 0}

    @dialect.around()
    async def slow(call):
        """Takes a while, and only so many calls at once."""
        if seen["now"] >= most:
            seen["refused"] += 1
            refusal = Reply.refusal(429, "Too many concurrent requests.")
            refusal.headers["retry-after-ms"] = "10"
            return refusal
        seen["now"] += 1
        seen["peak"] = max(seen["peak"], seen["now"])
        await asyncio.sleep(0.03)
        seen["now"] -= 1
        return await call.forward()

    with start_planted(pipeline.profile, pipeline.env, dialects=[slow]) as proxy:
        results = run_checks(proxy.profile, pipeline.env, RULES)
    assert accusations(results) == []
    assert {one.verdict for one in results.values()} == {"pass"}
    return seen


def test_a_few_calls_are_in_flight(pipeline):
    assert 2 <= _checked(pipeline, most=100)["peak"] <= 8


def test_a_429_brings_the_run_down_to_what_the_target_takes(pipeline):
    assert 1 <= _checked(pipeline, most=1)["refused"] <= 16


@pytest.mark.filterwarnings("error")
def test_a_users_filter_of_warnings_neither_stops_the_checks_nor_is_changed_by_them(pipeline, monkeypatch):
    run, filters = CheckRunner._run, list(warnings.filters)

    def noisy(runner, step):
        warnings.warn("A library complains.", stacklevel=1)
        warnings.simplefilter("ignore")  # what two threads leave behind when their catch_warnings overlap
        run(runner, step)

    monkeypatch.setattr(CheckRunner, "_run", noisy)
    assert run_checks(pipeline.profile, pipeline.env, ["usage.present"])["usage.present"].verdict == "pass"
    assert warnings.filters == filters


def test_progress_shows_the_time_left(pipeline):
    progress, shown = Progress(), []
    progress.status = shown.append
    run_checks(pipeline.profile, pipeline.env, ["usage.present"], progress=progress)
    assert any(re.search(r"checks done, about \d+ (s|min) left", line) for line in shown)


def test_no_other_call_begins_while_one_thread_is_alone():
    slots, order = Slots(4), []

    def other():
        with slots.call():
            order.append("other")

    with slots.alone():
        thread = threading.Thread(target=other)
        thread.start()
        thread.join(0.05)
        with slots.call():
            order.append("alone")
    thread.join()
    assert order == ["alone", "other"]


def test_the_promises_go_before_other_features_and_long_chains_before_short_ones():
    steps = steps_for(select_rules([]), own_quota=False)
    place = {step.name: at for at, step in enumerate(steps)}
    assert place["stop sequences on completions"] < place["tool calls on chat"] < place["json mode on chat"]
    assert place["sample prompts on messages"] < place["overflowing prompts on chat"] < place["tool calls on messages"]
    assert place["tool calls on messages"] < place["tool results on messages"] < place["json schemas on messages"]
