"""Requests that must be refused."""

from dataclasses import replace

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Request
from inferproof.api.routes import COMPLETIONS
from inferproof.checks.areas.errors import flaws
from inferproof.checks.areas.errors.flaws import BROKEN_JSON, Flaw
from inferproof.checks.check import Phase, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.checks.side_routes import side_calls
from inferproof.rules.errors import requests, shape

_OF_ANY_REFUSAL = (shape.status, shape.shape, shape.error_fields, shape.consistent, shape.request_id)
_OF_A_FLAW = (*_OF_ANY_REFUSAL, requests.not_retried, requests.malformed, requests.no_hang)


@check([*_OF_A_FLAW, requests.out_of_range, requests.before_stream], Phase.BASICS, each_route=True)
def invalid_requests(probe: Probe) -> None:
    """Send broken JSON, wrong types and values out of range, streamed and not."""
    modes = probe.plain_modes()
    _try(probe, modes[0], BROKEN_JSON)
    for mode in modes:
        for flaw in flaws.COMMON_FLAWS:
            _try(probe, mode, flaw)
    for flaw in flaws.OTHER_FLAWS + (flaws.THOROUGH_FLAWS if probe.thorough else ()):
        for mode in modes if probe.deep else [probe.rng.choice(modes)]:
            _try(probe, mode, flaw)
    probe.explore(flaws.wrong_types(probe.route), lambda flaw: _try(probe, modes[0], flaw), examples=1)
    if not probe.capabilities.streams:
        probe.unsupported("The endpoint refuses `stream: true`.", requests.before_stream)


def _try(probe: Probe, mode: Mode, flaw: Flaw) -> None:
    if probe.route not in flaw.routes or (flaw.rule or requests.not_retried).id in probe.job.skipped:
        return
    exchange = send_invalid(probe, flaw.spoil(probe.build(SHORT_ANSWER, mode, cap=2, greedy=False)), flaw.name)
    if flaw.rule:
        probe.judge(flaw.rule, exchange, flaw=flaw.description)


@check(_OF_A_FLAW, Phase.BASICS)
def broken_json_on_other_routes(probe: Probe) -> None:
    """Send broken JSON to /embeddings and /moderations."""
    for call in () if requests.malformed.id in probe.job.skipped else side_calls(probe):
        exchange = send_invalid(probe, BROKEN_JSON.spoil(call), BROKEN_JSON.name)
        if exchange.status not in (404, 405, 501):
            probe.judge(requests.malformed, exchange, flaw=BROKEN_JSON.description)


@check([requests.unknown_route, shape.route_shape, shape.status, requests.not_retried], Phase.BASICS)
def unknown_routes(probe: Probe) -> None:
    """Call routes that do not exist, and one that does with the wrong method."""
    plain = probe.build(SHORT_ANSWER, cap=2, greedy=False)
    # GET on chat completions is no mistake: it lists the account's stored ones.
    strays = [Request.get("/no-such-route"), replace(plain, path="/no-such-route"), Request.get(COMPLETIONS.path)]
    for request in strays:
        probe.judge(requests.unknown_route, send_invalid(probe, request))


@check([shape.request_id, shape.unique_request_id], Phase.BASICS, each_route=True)
def request_ids(probe: Probe) -> None:
    """Compare the ids of equal calls, served and refused."""
    # Greedy, so that a cache's replay is judged too.
    plain, streamed = (probe.build(SHORT_ANSWER, mode, cap=2) for mode in (WHOLE, probe.fullest_mode))
    sent = [probe.send(call) for call in [plain, plain, streamed] + [streamed] * probe.deep]
    if probe.deep and requests.malformed.id not in probe.job.skipped:
        sent += [send_invalid(probe, BROKEN_JSON.spoil(plain), BROKEN_JSON.name) for _ in range(2)]
    distinct = dict.fromkeys(sent)  # a 5xx may stand in for its repeat
    probe.judge(shape.unique_request_id, *(one for one in distinct if not probe.sender.why_void(one)))
    probe.unsupported(f"Replies carry no {probe.route.request_id_header}.", shape.unique_request_id)
