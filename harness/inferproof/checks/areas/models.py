"""The list of models, and names that are not on it."""

from urllib.parse import quote

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Exchange, Request
from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.modes import STREAM, WHOLE
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered, send_invalid
from inferproof.checks.side_routes import side_calls
from inferproof.rules import models
from inferproof.rules.errors.requests import not_retried
from inferproof.rules.outcomes import key_refused

_NO_SUCH_MODEL = "inferproof-no-such-model"


@check([models.listing, models.listed, models.retrieve, models.unknown], Phase.BASICS)
def model_list(probe: Probe) -> None:
    """List the models, and fetch one entry."""
    listing = probe.send(Request.get("/models"))
    if key_refused(listing):
        require_offered(listing, "/models")
    if listing.refused or listing.status == 501:
        raise Unsupported(f"GET /models is refused ({listing.summary()}).")
    probe.judge(models.listing, listing)
    probe.judge(models.listed, listing, model=probe.target.model)
    names = [card["id"] for card in probe.preflight.cards]
    name = probe.target.model if probe.target.model in names or not names else names[0]
    entry = probe.send(Request.get(f"/models/{quote(name, safe='/:', errors='replace')}"))
    if not entry.accepted:
        probe.unsupported(f"GET /models/{{id}} is refused ({entry.summary()}).", models.retrieve)
    probe.judge(models.retrieve, entry, listing, model=name)
    if entry.ok:
        probe.judge(models.unknown, send_invalid(probe, Request.get(f"/models/{_NO_SUCH_MODEL}")))


@check([models.unknown, not_retried], Phase.BASICS)
def unknown_model(probe: Probe) -> None:
    """Ask each route for a model that does not exist, and one for a model that only embeds."""
    for on_route in probe.each_route():
        _ask_for(on_route, on_route.build(SHORT_ANSWER, cap=2, greedy=False), _NO_SUCH_MODEL)
        if on_route.capabilities.streams:
            streamed = on_route.build(SHORT_ANSWER, STREAM, cap=2, greedy=False)
            _ask_for(on_route, streamed, f"{probe.target.model}-{_NO_SUCH_MODEL}")
    for call in side_calls(probe):
        if "model" in call.json and probe.send(call).ok:
            _ask_for(probe, call, _NO_SUCH_MODEL)
    if probe.profile.embedding_model:
        send_invalid(probe, probe.build(SHORT_ANSWER, cap=2, greedy=False, model=probe.profile.embedding_model))


def _ask_for(probe: Probe, request: Request, model: str) -> None:
    probe.judge(models.unknown, send_invalid(probe, request.with_fields(model=model), "an unknown model"))


@check([models.same_name], Phase.BASICS, each_route=True)
def model_name_in_replies(probe: Probe) -> None:
    """Compare the model that streamed and unstreamed replies name."""
    probe.require_streams()
    exchanges: list[Exchange] = []
    for _ in range(models.NAMINGS_IN_PROOF):
        modes = probe.rng.sample([WHOLE, STREAM], 2)  # or a balancer that takes turns gives each mode its own replica
        exchanges += [probe.ask(SHORT_ANSWER, mode, cap=2, greedy=False) for mode in modes]
        if probe.judge(models.same_name, *exchanges):
            return
