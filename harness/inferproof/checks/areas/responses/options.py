"""The options of a request to /responses, legal and not."""

from typing import Any

from inferproof.checks.areas.responses.asking import LEAST_CAP, opening, request, tool
from inferproof.checks.check import Inconclusive, check
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
from inferproof.checks.traits import LONG_ANSWER
from inferproof.rules.outcomes import declined
from inferproof.rules.responses import options, requests

_STATED: dict[str, Any] = {"instructions": "Be brief.", "metadata": {"job": "7", "città": "東京"}}
# Each may be refused, but none may make the server fail.
_OPTIONAL: dict[str, Any] = {
    "temperature": 0.5,
    "top_p": 0.75,
    "truncation": "auto",
    "user": "inferproof",
    "tools": [tool("get_time")],
    "tool_choice": "none",
    "parallel_tool_calls": False,
}
_AGENT_OPTIONS: dict[str, Any] = {
    "reasoning": {"effort": "low", "summary": "auto"},
    "include": ["reasoning.encrypted_content"],
    "text": {"verbosity": "medium"},
    "prompt_cache_key": "inferproof",
    "service_tier": "auto",
    "tools": [],
    "tool_choice": "auto",
    "stream": True,
}
_GREEDY: dict[str, dict[str, Any]] = {
    "temperature 0": {"temperature": 0},
    "a tiny `top_p`": {"temperature": 1, "top_p": 0.001},
}
_INVALID: dict[str, dict[str, Any]] = {
    "a number as `input`": {"input": 5},
    "an item of an unknown type": {"input": [{"type": "no_such_item"}, {"role": "user", "content": "Hi"}]},
    "a negative temperature": {"temperature": -1, "stream": True},
    "an unknown `previous_response_id`": {"previous_response_id": "resp_0123456789abcdef"},
}


@check([options.echo, options.logprobs, requests.invalid_refused])
def response_options(probe: Probe) -> None:
    """Set the options of /responses as agents do, and then to invalid values."""
    probe.shared(opening)
    stated = probe.send(request(probe, GREETING, **_STATED | _OPTIONAL))
    if declined(stated) and declined(stated := probe.send(request(probe, GREETING, **_STATED))):
        probe.unsupported(f"The endpoint refuses `metadata` ({stated.summary()}).", options.echo)
    probe.judge(options.echo, stated)
    probe.send(request(probe, GREETING, **_AGENT_OPTIONS))
    _logprobs(probe)
    for what, fields in _INVALID.items():
        probe.judge(requests.invalid_refused, send_invalid(probe, request(probe, GREETING, **fields)), what=what)


def _logprobs(probe: Probe) -> None:
    cap = probe.room_for(LEAST_CAP)
    exchange = probe.send(request(probe, GREETING, cap, include=["message.output_text.logprobs"], top_logprobs=1))
    if probe.judge(options.logprobs, exchange) is None and exchange.ok:
        probe.judge(options.logprobs, exchange, probe.send(probe.request(GREETING, cap=cap, logprobs=True)))
    probe.unsupported("The endpoint gives no log probabilities here.", options.logprobs)


@check([options.sampling])
def response_sampling(probe: Probe) -> None:
    """Ask /responses for the likeliest text in each way, and see whether it varies."""
    probe.shared(opening)
    if not probe.traits.repeatable:
        raise Inconclusive("The endpoint does not give the same text twice at temperature 0.")
    asked = {option: request(probe, LONG_ANSWER, **fields) for option, fields in _GREEDY.items()}
    if probe.judge(options.sampling, *map(probe.send, asked.values()), option="either") is not None:
        return
    for option, fields in _GREEDY.items():
        repeats = [probe.send(asked[option]) for _ in range(4)]
        caps = range(LEAST_CAP, LEAST_CAP + 3)  # they differ, so that a reply cache cannot fake it
        chats = [probe.send(probe.request(LONG_ANSWER, cap=cap, greedy=False, **fields)) for cap in caps]
        probe.judge(options.sampling, *repeats, *chats, option=option, chats=len(chats))
