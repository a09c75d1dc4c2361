"""How one call's time divides among the stages: by the server's own word, and by the client's clock."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.values import as_dict
from inferproof.vocabulary import Stage

SERVER_TIMING = "Server-Timing"
NETWORK = "network"
UNREPORTED = "unreported"  # time that no stage of the server owns up to: a queue, a proxy or the network
STAGES = [str(stage) for stage in Stage]
_BEFORE_DECODE = "+".join(STAGES[: STAGES.index("decode")])
_LONGEST_MS = 86_400_000.0
_LONGEST_FIELD = 8192
_CLOSING_EVENTS = 3  # figures in a stream's body come with its finish or its usage
_QUOTED = r'"(?:[^"\\]|\\.)*"?'
_METRIC, _PARAMETER = re.compile(rf'(?:[^,"]|{_QUOTED})+'), re.compile(rf'(?:[^;"]|{_QUOTED})+')
_COMMENT = "server-timing:"
_SYNONYMS = {"queue": "router", "tokenize": "tokenizer", "moderation": "postprocess", "inference": "prefill+decode"}
_TOTAL_HEADERS = (
    "openai-processing-ms",
    "x-total-time",
    "x-litellm-response-duration-ms",
    "x-envoy-upstream-service-time",
)
_STAGE_HEADERS = {
    "x-litellm-overhead-duration-ms": "gateway",
    "x-validation-time": "tokenizer",
    "x-queue-time": "router",
    "x-inference-time": "prefill+decode",
}
# By the object that holds them: each field's stage, and the milliseconds in its unit.
_BODY_FIELDS = {
    "metrics": ({"queue_time_ms": "router", "time_to_first_token_ms": "prefill", "generation_time_ms": "decode"}, 1),
    "timings": ({"prompt_ms": "prefill", "predicted_ms": "decode"}, 1),
    "usage": ({"queue_time": "router", "prompt_time": "prefill", "completion_time": "decode"}, 1000),
    "stats": ({"time_in_queue_in_ms": "router"}, 1),
}


@dataclass
class Reported:
    """What a server says about one call. No stage is in two names of `ms`. Nothing here has been checked."""

    ms: dict[str, float] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # for each name in `ms`, and for "total"
    total_ms: float | None = None

    def add(self, name: str, ms: float | None, source: str) -> None:
        """The first word on a stage stands."""
        if ms is None:
            return
        if name == "total":
            if self.total_ms is None:
                self.total_ms, self.sources[name] = ms, source
        elif stages_in(name) and not any(stages_in(name) & stages_in(other) for other in self.ms):
            name = joined(stages_in(name))
            self.ms[name], self.sources[name] = ms, source


def joined(stages: Iterable[str]) -> str:
    """The name of an entry that holds these stages."""
    held = set(stages)
    return "+".join(stage for stage in STAGES if stage in held)


def stages_in(name: str) -> frozenset[str]:
    """Empty unless every part of the name is a stage."""
    parts = frozenset(name.split("+"))
    return parts if parts.issubset(STAGES) else frozenset()


def stage_order(name: str) -> tuple[int, str]:
    """For sorting entries as a call passes through them."""
    order, first = ["dns", "connect", "tls", NETWORK, *STAGES], name.partition("+")[0]
    return order.index(first) if first in order else len(order), name


def server_timing(exchange: Exchange) -> dict[str, dict[str, str]]:
    """Each metric's parameters. A `: server-timing:` comment in a stream replaces what the header said of a metric."""
    comments = (text for _, text in exchange.reply.stream.comments if text[: len(_COMMENT)].lower() == _COMMENT)
    metrics: dict[str, dict[str, str]] = {}
    for text in (exchange.header("server-timing") or "", *(comment[len(_COMMENT) :] for comment in comments)):
        for metric in _METRIC.findall(text[:_LONGEST_FIELD]):
            name, *parameters = _PARAMETER.findall(metric) or [""]
            pairs = (parameter.partition("=") for parameter in reversed(parameters))
            metrics[name.strip().lower()] = {key.strip().lower(): value.strip().strip('"') for key, _, value in pairs}
    return metrics


def reported(exchange: Exchange) -> Reported:
    said = Reported()
    metrics = server_timing(exchange)
    for name, parameters in metrics.items():
        said.add(name, _milliseconds(parameters.get("dur")), SERVER_TIMING)
    for synonym in filter(metrics.__contains__, _SYNONYMS):
        said.add(_SYNONYMS[synonym], _milliseconds(metrics[synonym].get("dur")), f"{SERVER_TIMING} {synonym}")
    for holder, fields in _timing_objects(exchange):
        stages, unit_ms = _BODY_FIELDS[holder]
        for key in filter(fields.__contains__, stages):
            said.add(stages[key], _milliseconds(fields[key], unit_ms), f"{holder}.{key}")
    headers = dict(exchange.headers)
    for header in filter(headers.__contains__, _STAGE_HEADERS):
        said.add(_STAGE_HEADERS[header], _milliseconds(headers[header]), header)
    if not exchange.reply.streamed:  # a stream's headers leave before the work is done
        for header in _TOTAL_HEADERS:
            said.add("total", _milliseconds(headers.get(header)), header)
    return said


def _timing_objects(exchange: Exchange) -> Iterator[tuple[str, dict[str, Any]]]:
    reply = exchange.reply
    for body in (reply.json, *(event.json for event in reversed(reply.events[-_CLOSING_EVENTS:]))):
        for holder in filter(as_dict(body).__contains__, _BODY_FIELDS):
            if fields := as_dict(body[holder]):
                yield holder, fields
    if reply.usage and reply.usage.in_vendor_field:
        yield "usage", reply.usage.raw


def _milliseconds(value: object, unit_ms: float = 1) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        ms = float(value) * unit_ms
    except (ValueError, OverflowError):
        return None
    return ms if 0 <= ms <= _LONGEST_MS else None


def ready_s(exchange: Exchange) -> float:
    """When there was a connection to send on."""
    return exchange.secured_s or exchange.connected_s or 0.0


def stage_times(exchange: Exchange) -> dict[str, float]:
    """One call's milliseconds, all of them, under names that do not overlap.

    The server's word is used where it fits inside the client's clock. What it leaves out goes to the stages that it
    does not name, or is `unreported` if it names them all. Without it, a stream divides at its first and last token.
    """
    total_ms = exchange.ended_s * 1000
    said = reported(exchange).ms
    rest_ms = total_ms - sum(said.values())
    if said and rest_ms >= 0:
        unnamed = set(STAGES).difference(*map(stages_in, said))
        return said | {joined(unnamed) or UNREPORTED: rest_ms}
    tokens_s = exchange.reply.token_times_s
    if not tokens_s:
        return {joined(STAGES): total_ms}
    first_ms, last_ms = tokens_s[0] * 1000, tokens_s[-1] * 1000
    return {_BEFORE_DECODE: first_ms, "decode": last_ms - first_ms, "postprocess+billing": total_ms - last_ms}
