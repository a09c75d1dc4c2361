"""Reading the fields that the routes share. A null field counts as absent, and unknown fields are ignored."""

from dataclasses import dataclass
from typing import Any, TypeVar

import tiktoken

from inferproof_reference.engines.simulated.sampling import Sampling
from inferproof_reference.refusals import invalid

Json = dict[str, Any]
T = TypeVar("T")

MAX_STOPS = 16
_KIND_NAMES = {bool: "a boolean", str: "a string", list: "an array", dict: "an object"}


@dataclass(frozen=True)
class Options:
    """How to generate and deliver a completion."""

    sampling: Sampling
    n: int
    cap: int | None
    stops: list[str]
    ignore_eos: bool
    stream: bool
    include_usage: bool
    continuous_usage: bool  # in every chunk, as vLLM offers
    cache_salt: str


def read_options(body: Json, encoding: tiktoken.Encoding, least_cap: int = 1) -> Options:
    sampling = Sampling(
        temperature=number(body, "temperature", 0, 2, default=1),
        top_p=number(body, "top_p", 0, 1, default=1),
        top_k=integer(body, "top_k", -1) or 0,
        seed=integer(body, "seed", -(2**63)),
        presence_penalty=number(body, "presence_penalty", -2, 2, default=0),
        frequency_penalty=number(body, "frequency_penalty", -2, 2, default=0),
        logit_bias=_logit_bias(body, encoding),
    )
    optional(body, "user", str)
    caps = [integer(body, "max_completion_tokens", 1), integer(body, "max_tokens", least_cap)]
    stream_options = optional(body, "stream_options", dict) or {}
    return Options(
        sampling=sampling,
        n=integer(body, "n", 1, 128) or 1,
        cap=caps[0] or caps[1],
        stops=_stops(body),
        ignore_eos=bool(optional(body, "ignore_eos", bool)),
        stream=bool(optional(body, "stream", bool)),
        include_usage=bool(optional(stream_options, "include_usage", bool)),
        continuous_usage=bool(optional(stream_options, "continuous_usage_stats", bool)),
        cache_salt=optional(body, "cache_salt", str) or "",
    )


def optional(table: Json, name: str, kind: type[T]) -> T | None:
    value = table.get(name)
    if value is None or isinstance(value, kind):
        return value
    raise invalid(f"'{name}' must be {_KIND_NAMES[kind]}.", name, code="invalid_type")


def required(table: Json, name: str, kind: type[T]) -> T:
    value = optional(table, name, kind)
    if value is None:
        raise invalid(f"'{name}' is required.", name, code="missing_required_parameter")
    return value


def objects(table: Json, name: str) -> list[Json]:
    items = optional(table, name, list) or []
    if not all(isinstance(item, dict) for item in items):
        raise invalid(f"'{name}' must be an array of objects.", name, code="invalid_type")
    return items


def integer(table: Json, name: str, least: int, most: int = 2**63 - 1) -> int | None:
    value = table.get(name)
    if value is None or (type(value) is int and least <= value <= most):
        return value
    raise invalid(f"'{name}' must be an integer from {least} to {most}.", name)


def number(table: Json, name: str, least: float, most: float, *, default: float) -> float:
    value = default if table.get(name) is None else table[name]
    if type(value) in (int, float) and least <= value <= most:
        return value
    raise invalid(f"'{name}' must be a number from {least} to {most}.", name)


def _stops(body: Json) -> list[str]:
    stop = body.get("stop")
    stops = [] if stop is None else stop if isinstance(stop, list) else [stop]
    if len(stops) > MAX_STOPS or not all(isinstance(stop, str) and stop for stop in stops):
        raise invalid(f"'stop' must be a string or up to {MAX_STOPS} strings, none of them empty.", "stop")
    return stops


def _logit_bias(body: Json, encoding: tiktoken.Encoding) -> dict[int, float]:
    biases = optional(body, "logit_bias", dict) or {}
    for token, bias in biases.items():
        if not (token.isascii() and token.isdigit() and len(token) < 10 and int(token) < encoding.n_vocab):
            raise invalid(f"The keys of 'logit_bias' must be token ids from 0 to {encoding.n_vocab - 1}.", "logit_bias")
        if type(bias) not in (int, float) or abs(bias) > 100:
            raise invalid("The values of 'logit_bias' must be numbers from -100 to 100.", "logit_bias")
    return {int(token): bias for token, bias in biases.items()}
