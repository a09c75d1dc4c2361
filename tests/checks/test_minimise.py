import asyncio

from inferproof_planted import defect, start_planted
from tests.support.checking import run_checks


def test_a_finding_keeps_a_longer_case_when_the_shortest_does_not_recur(pipeline):
    @defect.around("usage.adds-up", on="chat/completions")
    async def always_when_slow(call):
        """The sum is wrong once under a cap of 2, and always in the slow replies under a cap of 5."""
        reply, first = await call.forward(), call.cap == 2 and 2 not in call.state
        call.state[call.cap] = "seen"
        if call.cap == 5:
            await asyncio.sleep(1)
        if reply.body.get("usage") and (first or call.cap == 5):
            reply.body["usage"]["total_tokens"] += 1
        return reply

    with start_planted(pipeline.profile, pipeline.env, defects=[always_when_slow]) as proxy:
        finding = run_checks(proxy.profile, pipeline.env, ["usage.adds-up"])["usage.adds-up"].finding
    assert finding.reproduced.broken == 3
    assert finding.exchanges[0].request.restore().cap == 5


def test_a_finding_that_rests_on_the_models_text_stays_repeatable(pipeline):
    with start_planted(pipeline.profile, pipeline.env, defects=["stop-text-kept"]) as proxy:
        finding = run_checks(proxy.profile, pipeline.env, ["stop.excluded"])["stop.excluded"].finding
    assert finding.exchanges[0].request.restore().json["temperature"] == 0
    assert finding.reproduced.broken == 3
