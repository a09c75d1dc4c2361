"""The options of a request to /responses, legal and not."""

from typing import Any

from inferproof.checks.areas.responses.asking import request, tool
from inferproof.checks.check import check
from inferproof.checks.packing import GREETING
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import send_invalid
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
_INVALID: dict[str, dict[str, Any]] = {
    "a number as `input`": {"input": 5},
    "an item of an unknown type": {"input": [{"type": "no_such_item"}, {"role": "user", "content": "Hi"}]},
    "a negative temperature": {"temperature": -1, "stream": True},
    "an unknown `previous_response_id`": {"previous_response_id": "resp_0123456789abcdef"},
}


@check([options.echo, requests.invalid_refused])
def response_options(probe: Probe) -> None:
    """Set the options of /responses as agents do, and then to invalid values."""
    stated = probe.send(request(probe, GREETING, **_STATED | _OPTIONAL))
    if declined(stated) and declined(stated := probe.send(request(probe, GREETING, **_STATED))):
        probe.unsupported(f"The endpoint refuses `metadata` ({stated.summary()}).", options.echo)
    probe.judge(options.echo, stated)
    probe.send(request(probe, GREETING, **_AGENT_OPTIONS))
    for what, fields in _INVALID.items():
        probe.judge(requests.invalid_refused, send_invalid(probe, request(probe, GREETING, **fields)), what=what)
