"""The simulated engine's continuous batching, judged by the order of its tokens and not by the clock."""

import asyncio

import pytest

from inferproof_reference.engines.simulated.prefix_cache import PrefixCache
from inferproof_reference.engines.simulated.scheduler import Job, Scheduler
from inferproof_reference.engines.simulated.settings import EngineSettings
from inferproof_reference.refusals import ApiError


def schedule(wanted, **settings):
    """Serve {name: (prompt tokens, output tokens)}. Gives the names in the order of their tokens, and the scheduler."""
    order = []
    scheduler = Scheduler(EngineSettings(**{"decode_ms": 0, "prefill_ms": 0, **settings}))

    def job(name, prompt_tokens, output_tokens):
        def advance():
            order.append(name)
            return order.count(name) == output_tokens

        return Job([ord(name)] * prompt_tokens, advance)

    async def serve():
        running = asyncio.create_task(scheduler.run())
        with scheduler.serving([job(name, *sizes) for name, sizes in wanted.items()]):
            while scheduler.waiting or scheduler.running:
                await asyncio.sleep(0)
        running.cancel()

    asyncio.run(asyncio.wait_for(serve(), 30))
    return "".join(order), scheduler


def test_a_waiting_sequence_takes_the_first_free_place():
    assert schedule({"a": (1, 4), "b": (1, 1), "c": (1, 2)}, max_batch=2)[0] == "abacaca"


def test_a_long_prompt_is_prefilled_in_chunks_while_others_decode():
    assert schedule({"a": (1, 5), "b": (30, 1)}, prefill_chunk=10)[0] == "aaaaba"


def test_a_full_kv_cache_preempts_the_newest_and_loses_no_token():
    order, scheduler = schedule({"a": (5, 10), "b": (5, 10)}, context_window=16, kv_cache_tokens=20)
    assert order == "ab" * 5 + "a" * 5 + "b" * 5
    assert (scheduler.totals.preemptions, scheduler.totals.prompt_tokens) == (1, 10)


def test_a_full_queue_refuses_until_a_client_leaves():
    scheduler = Scheduler(EngineSettings(max_batch=1, max_queue=1))
    with (
        scheduler.serving([Job([1], bool), Job([1], bool)]),
        pytest.raises(ApiError) as refused,
        scheduler.serving([Job([1], bool)]),
    ):
        pass
    assert refused.value.status == 503
    with scheduler.serving([Job([1], bool)]):
        assert len(scheduler.waiting) == 1


def test_the_prefix_cache_knows_whole_blocks_and_forgets_the_oldest():
    cache, prompt = PrefixCache(64), list(range(48))
    assert cache.enter(prompt) == 0
    assert cache.enter(prompt) == 32  # the last token, and so its block, is always computed
    assert cache.enter([*prompt[:20], *[0] * 28]) == 16
    cache.enter([7] * 65)
    assert cache.enter(prompt) == 0
