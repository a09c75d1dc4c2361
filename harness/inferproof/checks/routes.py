"""The routes and modes to go through, for checks that hold on all of them."""

from collections.abc import Sequence

from inferproof.api.exchange import EMBEDDINGS, RESPONSES, Exchange, Request
from inferproof.checks.modes import Mode
from inferproof.checks.probe import Probe
from inferproof.checks.traits import SHORT_ANSWER


def plain_modes(probe: Probe) -> list[Mode]:
    """Chat and the legacy route, streamed and not, as far as they are offered."""
    return [Mode(route, delivery) for route in probe.traits.routes for delivery in probe.traits.deliveries[:2]]


def whole_and_streamed(probe: Probe, routes: Sequence[str]) -> list[Mode]:
    """Unstreamed on the first of these routes and streamed on any, or else every mode when thorough."""
    fitting = [mode for mode in plain_modes(probe) if mode.route in routes]
    streamed = [mode for mode in fitting if mode.delivery != "whole"]
    return fitting if probe.thorough or not streamed else [fitting[0], probe.rng.choice([streamed[0], *streamed])]


def one_call_for_each_route(probe: Probe) -> list[Request]:
    """Chat comes first. The endpoint may lack the last three, or a model for them, so those may not succeed."""
    model = probe.target.model
    embedding_model = probe.profile.embedding_model or next(iter(probe.preflight.embedding_models), model)
    others = {
        EMBEDDINGS: {"model": embedding_model, "input": "Hello"},
        RESPONSES: {"model": model, "input": SHORT_ANSWER, "max_output_tokens": 16, "store": False},
        "/moderations": {"input": "Hello"},
    }
    completions = [probe.request(SHORT_ANSWER, Mode(route), cap=2, greedy=False) for route in probe.traits.routes]
    return completions + [Request.post(path, body, legal=False) for path, body in others.items()]


def lacks_route(exchange: Exchange) -> bool:
    return exchange.status in (404, 405, 501)
