"""A gateway's retries do not make an overload worse."""

from inferproof.api.exchange import Exchange
from inferproof.rules import sources
from inferproof.rules.rule import MUST, SHOULD, Judgement, Repeat, expect, rule
from inferproof.vocabulary import Stage
from inferproof.wire.retry_after import retry_after_s


@rule(
    "errors.bounded-retries",
    MUST,
    "One call causes only a few attempts at the upstream.",
    why="Clients retry too, and the product of both keeps a struggling engine down.",
    source=sources.RATE_LIMIT_GUIDE,
    stage=Stage.BALANCER,
    repeat=Repeat.NOTHING,
)
def bounded_retries(call: Exchange, *attempts: Exchange, most: int) -> Judgement:
    if not attempts or (len(attempts) == 1 and call.answered):
        return None
    span_s = attempts[-1].started_s - attempts[0].started_s
    return expect(len(attempts) <= most, f"at most {most} attempts", f"{len(attempts)} attempts in {span_s:.1f} s")


@rule(
    "rate-limit.gateway-waits",
    SHOULD,
    "A gateway does not ask a replica again before its Retry-After has passed.",
    why="Early retries are refused too, and may use up the quota that the wait would have restored.",
    source=sources.RATE_LIMIT_GUIDE,
    stage=Stage.BALANCER,
    explained_by=("errors.bounded-retries",),
    repeat=Repeat.NOTHING,
)
def gateway_waits(call: Exchange, *attempts: Exchange, replicas: int) -> Judgement:
    wait_s = retry_after_s(attempts[0]) if attempts and attempts[0].status == 429 else None
    if not wait_s:
        return None
    early = [attempt for attempt in attempts if attempt.started_s - attempts[0].started_s < 0.9 * wait_s]
    # One address of ours can stand for two of the gateway's replicas.
    most = max(replicas, 2)
    return expect(len(early) <= most, f"a pause of {wait_s:g} s", f"{len(early)} attempts within it")


@rule(
    "rate-limit.wait-relayed",
    SHOULD,
    "When the upstream's refusal names a wait, the client's error names it too.",
    why="Without it the official client is back within a second, and spends its retries on refusals.",
    source=sources.sdk("_base_client.py#L136"),
    stage=Stage.GATEWAY,
    explained_by=("errors.fault-status",),
    repeat=Repeat.NOTHING,
)
def wait_relayed(call: Exchange, *attempts: Exchange) -> Judgement:
    wait_s = retry_after_s(attempts[-1]) if attempts else None
    if not wait_s or call.status is None or call.accepted:
        return None
    # Part of the wait has passed by now, and the gateway may round the rest down.
    left_s = wait_s - (call.started_s + call.ended_s - attempts[-1].started_s)
    if left_s <= 1:
        return None
    relayed_s = retry_after_s(call)
    got = "no Retry-After" if relayed_s is None else f"Retry-After: {relayed_s:g}"
    return expect((relayed_s or 0) >= left_s - 1, f"Retry-After: {wait_s:g}", f"HTTP {call.status} with {got}")
