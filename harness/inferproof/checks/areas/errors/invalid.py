"""Requests that must be refused."""

from dataclasses import replace

from inferproof.api.exchange import COMPLETIONS, Request
from inferproof.checks.areas.errors import flaws
from inferproof.checks.areas.errors.flaws import Flaw
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.checks.routes import lacks_route, one_call_for_each_route, plain_modes, whole_and_streamed
from inferproof.checks.traits import SHORT_ANSWER
from inferproof.rules.errors import requests, shape


@check(
    [
        *(shape.status, shape.shape, shape.error_fields, shape.consistent, shape.request_id),
        *(requests.not_retried, requests.malformed, requests.out_of_range, requests.before_stream),
        requests.no_hang,
    ],
    Phase.BASICS,
)
def invalid_requests(probe: Probe) -> None:
    """Send broken JSON, wrong types and values out of range, on each route, streamed and not."""
    for call in () if requests.malformed.id in probe.job.skipped else one_call_for_each_route(probe):
        exchange = send_invalid(probe, flaws.BROKEN_JSON.spoil(call))
        if call.legal or not lacks_route(exchange):
            probe.judge(requests.malformed, exchange, flaw=flaws.BROKEN_JSON.description)

    modes = plain_modes(probe)
    for mode in modes:
        for flaw in flaws.COMMON_FLAWS:
            _try(probe, mode, flaw)
    for flaw in flaws.OTHER_FLAWS + (flaws.THOROUGH_FLAWS if probe.thorough else ()):
        for mode in whole_and_streamed(probe, flaw.routes):
            _try(probe, mode, flaw)
    probe.explore(flaws.WRONG_TYPES, lambda flaw: _try(probe, modes[0], flaw), examples=1)
    if "stream" not in probe.traits.deliveries:
        probe.unsupported("The endpoint refuses `stream: true`.", requests.before_stream)


def _try(probe: Probe, mode: Mode, flaw: Flaw) -> None:
    if (flaw.rule or requests.not_retried).id in probe.job.skipped:
        return
    exchange = send_invalid(probe, flaw.spoil(probe.request(SHORT_ANSWER, mode, cap=2, greedy=False)))
    if flaw.rule:
        probe.judge(flaw.rule, exchange, flaw=flaw.description)


@check([requests.unknown_route, shape.route_shape, shape.status, requests.not_retried], Phase.BASICS)
def unknown_routes(probe: Probe) -> None:
    """Call routes that do not exist, and one that does with the wrong method."""
    chat = probe.request(SHORT_ANSWER, cap=2, greedy=False)
    # GET on chat completions is no mistake: it lists the account's stored ones.
    strays = [Request.get("/no-such-route"), replace(chat, path="/no-such-route"), Request.get(COMPLETIONS)]
    for request in strays:
        probe.judge(requests.unknown_route, send_invalid(probe, request))


@check([shape.request_id, shape.unique_request_id], Phase.BASICS)
def request_ids(probe: Probe) -> None:
    """Compare the ids of equal calls, served and refused."""
    plain = probe.request(SHORT_ANSWER, cap=2)  # greedy, so that a cache's replay of it is judged too
    streamed = plain.with_fields(**Mode(delivery=probe.traits.deliveries[-1]).fields())
    calls = [plain, streamed]
    if requests.malformed.id not in probe.job.skipped:
        calls.append(replace(flaws.BROKEN_JSON.spoil(plain), legal=False))
    sent = dict.fromkeys(probe.send(call) for call in calls for _ in range(2))  # a 5xx may stand in for its repeat
    probe.judge(shape.unique_request_id, *(one for one in sent if not probe.sender.why_void(one)))
    probe.unsupported("Replies carry no x-request-id.", shape.unique_request_id)
