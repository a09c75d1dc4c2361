"""Which requests this server refuses early, and in what order it makes those checks."""

from dataclasses import replace

from inferproof.api.exchange import Exchange, Request
from inferproof.api.prompt import user
from inferproof.stages.plan import ProbePlan
from inferproof.stages.rung import Flaw, Rung, refusal_ms
from inferproof.stages.sender import ProbeSender
from inferproof.vocabulary import Stage

BAD_KEY_CALLS = 5  # more could get the client's address blocked


def _unknown_route(good: Request) -> Request:
    return replace(good, path="/inferproof-no-such-route")


def _model_list(_: Request) -> Request:
    return Request.get("/models")


def _bad_key(good: Request) -> Request:
    return replace(good, key="wrong")


def _wrong_type(good: Request) -> Request:
    """A number in place of the turns, in whichever field its route keeps them."""
    other = good.changed(turns=[user("?")]).json
    return good.with_fields(**{name: 7 for name, value in good.json.items() if other.get(name) != value})


def _broken_json(good: Request) -> Request:
    return replace(good, body=good.body[:-1])


def _unknown_model(good: Request) -> Request:
    return good.with_fields(model="inferproof-no-such-model")


def find_ladder(sender: ProbeSender, plan: ProbePlan, overflow: Rung | None) -> list[Rung]:
    """The shallowest first. A request with two flaws is refused for the one that is checked sooner."""
    search = _Search(sender, plan)
    model = search.rung("unknown model", Stage.ROUTER, _unknown_model)
    deep = [rung for rung in (model, overflow) if rung]
    if model and overflow and search.comes_first(overflow, model):
        deep.reverse()
    body = search.rung("invalid body", Stage.GATEWAY, _wrong_type)
    # Some gateways leave validation to the engine. None can find the model without parsing the body.
    if body is None or (model and search.comes_first(model, body)):
        body = search.rung("broken JSON", Stage.GATEWAY, _broken_json)
    ladder = [body, *deep] if body else deep
    if sender.job.target.api_key() and (key := search.rung("bad key", Stage.GATEWAY, _bad_key)):
        place = 0
        while place < len(ladder) and search.comes_first(ladder[place], key):
            place += 1
        key.most_samples = BAD_KEY_CALLS - len(search.bad_key_calls)
        key.times_ms = [refusal_ms(exchange) for exchange in search.bad_key_calls if key.gave(exchange)]
        ladder.insert(place, key)
    if route := search.rung("unknown route", Stage.GATEWAY, _unknown_route):
        return [route, *ladder]
    if not any(rung.stage is Stage.GATEWAY for rung in ladder) and sender.job.preflight.listing.ok:
        return [Rung("model list", Stage.GATEWAY, _model_list, sender.job.preflight.listing), *ladder]
    return ladder


class _Search:
    def __init__(self, sender: ProbeSender, plan: ProbePlan) -> None:
        self._sender, self._plan = sender, plan
        self.bad_key_calls: list[Exchange] = []

    def _send(self, *flaws: Flaw) -> Exchange:
        request = replace(self._plan.shortest_answer(self._plan.usual_words), legal=False)
        for flaw in flaws:
            request = flaw(request)
        reserve = 0 if len(flaws) > 1 else None  # each flaw alone has been refused, so this costs nothing
        if request.key != "wrong":
            return self._sender.past_throttle(request, reserve=reserve)
        self.bad_key_calls.append(self._sender.once(request, reserve=reserve))
        return self.bad_key_calls[-1]

    def rung(self, probe: str, stage: Stage, flaw: Flaw) -> Rung | None:
        exchange = self._send(flaw)
        return Rung(probe, stage, flaw, exchange) if exchange.refused else None

    def comes_first(self, rung: Rung, other: Rung) -> bool:
        """False also where the refusal does not tell."""
        exchange = self._send(rung.flaw, other.flaw)
        return rung.gave(exchange) and not other.gave(exchange)
