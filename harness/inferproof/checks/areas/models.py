"""The list of models, and names that are not on it."""

from urllib.parse import quote

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.check import Phase, Unsupported, check
from inferproof.checks.modes import STREAM, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered, send_invalid
from inferproof.checks.routes import one_call_for_each_route
from inferproof.checks.traits import SHORT_ANSWER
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
    """Ask each route for a model that does not exist, and chat for one that only embeds."""
    calls = [call for call in one_call_for_each_route(probe) if "model" in call.json]
    offered = [call for call in calls if call.legal or probe.send(call).ok]
    unknown = [call.with_fields(model=_NO_SUCH_MODEL) for call in offered]
    if "stream" in probe.traits.deliveries:
        unknown.append(calls[0].with_fields(model=f"{probe.target.model}-{_NO_SUCH_MODEL}", stream=True))
    for request in unknown:
        probe.judge(models.unknown, send_invalid(probe, request))
    if probe.profile.embedding_model:
        send_invalid(probe, calls[0].with_fields(model=probe.profile.embedding_model))


@check([models.same_name], Phase.BASICS)
def model_name_in_replies(probe: Probe) -> None:
    """Compare the model that streamed and unstreamed replies name."""
    if "stream" not in probe.traits.deliveries:
        raise Unsupported("The endpoint refuses `stream: true`.")
    for route in probe.traits.routes:
        exchanges: list[Exchange] = []
        for _ in range(models.NAMINGS_IN_PROOF):
            modes = [Mode(route, mode.delivery) for mode in (WHOLE, STREAM)]
            probe.rng.shuffle(modes)  # or a balancer that takes turns would give each mode its own replica
            exchanges += [probe.send(probe.request(SHORT_ANSWER, mode, cap=2, greedy=False)) for mode in modes]
            if probe.judge(models.same_name, *exchanges):
                break
