"""Whether a fault really struck. Toxiproxy can accept a toxic that then does nothing, so its word is not enough."""

from inferproof.chaos.faults import Effect
from inferproof.chaos.faults.upstream import UpstreamFault
from inferproof.chaos.history import Step
from inferproof.chaos.judging import Judge
from inferproof.chaos.rig import Rig


def why_it_missed(step: Step, rig: Rig, judge: Judge) -> str | None:
    fault = step.fault
    if step.struck_s is None:
        return f"No call got as far as {fault.when}, so the fault did not strike. The replies may be too short."
    if step.in_place is False:
        return f"The fault ({fault.kind}) was injected, but was not seen to take effect."
    if isinstance(fault, UpstreamFault):
        return None
    if fault.spares_a_replica and rig.upstream and not any(one.replica == 0 for one in rig.upstream.attempts):
        return "The gateway has never called the first --upstream-listen address, which is the one that was struck."
    # A call that the gateway refused for rate never met the fault, unless the fault is why.
    met = [call for call in step.calls if call.attempts or call.client.status != 429 or fault.kind == "down"]
    if not met:
        return "The target refused every call for rate. Use a key with more quota."
    if any(not judge.whole(call) or len(call.attempts) not in judge.usual_attempts for call in met):
        return None
    if fault.effect is Effect.SLOWS:
        slowed = (
            call.client.ended_s >= fault.least_delay_s(len(call.client.request.body), len(call.client.body))
            for call in met
        )
        return None if any(slowed) else "The calls were too quick to have crossed the slowed link."
    # A gateway can mask these altogether: by another replica, by its own limiter, by draining or by waiting.
    maskable = fault.spares_a_replica or fault.link == "gateway-redis" or fault.kind == "restart" or fault.for_s
    if maskable and step.in_place:
        return None
    return "Every call came through untouched: its reply was complete before the fault could act. Raise max_tokens."
