"""The kinds of tool that Responses has beside functions."""

from collections.abc import Callable

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json
from inferproof.checks.areas.tools.offer import PROMPTS, offer_of, tool
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.results.tally import Case
from inferproof.rules.outcomes import declined
from inferproof.rules.rule import HELD, AnyRule
from inferproof.rules.tools import control, kinds


def _require_taken(exchange: Exchange, kind: str) -> None:
    if declined(exchange) and kinds.names_the_kind(exchange):
        raise Unsupported(f"The endpoint refuses {kind} tools ({exchange.summary()}).")


def _round_trip(probe: Probe, rule: AnyRule, kind: str, spell: Callable[[Json], Json]) -> None:
    """A function is the control: only where `required` brings its call does a missing one show a dropped tool."""
    offer = offer_of(probe)
    function = offer.request(PROMPTS["get_weather"], [tool("get_weather")], probe.fullest_mode, tool_choice="required")
    if probe.tally.evaluate(control.choice, Case((probe.send(function),))) != HELD:
        raise Inconclusive("No call came with tool_choice: required, so other kinds of tool cannot be told apart.")
    first = probe.send(function.with_fields(tools=[spell(function.json["tools"][0])]))
    _require_taken(first, kind)
    if probe.judge(rule, first) == HELD and (calls := kinds.calls_of(first)):
        results = [
            {"type": f"{call['type']}_output", "call_id": call.get("call_id"), "output": "Dry."} for call in calls
        ]
        # Reasoning that is not stored cannot be sent back, nor then the ids that point to it.
        said = [{name: value for name, value in call.items() if name != "id"} for call in calls]
        history = [{"role": "user", "content": PROMPTS["get_weather"]}, *said, *results]
        probe.judge(rule, first, probe.send(first.request.with_fields(input=history, tool_choice="auto")))


@check([kinds.namespace], each_route=True)
def namespace_tools(probe: Probe) -> None:
    """Require a call of a function in a namespace, and send it back."""
    group = {"type": "namespace", "name": "travel", "description": "For journeys."}
    _round_trip(probe, kinds.namespace, "namespace", lambda function: group | {"tools": [function]})


@check([kinds.custom], each_route=True)
def custom_tools(probe: Probe) -> None:
    """Require a call of a tool that takes free text, and send it back."""
    custom = {"type": "custom", "name": "get_weather", "description": "Takes the name of a city."}
    _round_trip(probe, kinds.custom, "custom", lambda _: custom)


@check([kinds.built_in], each_route=True)
def built_in_tools(probe: Probe) -> None:
    """Offer web search beside a function, with a prompt that needs no search."""
    plain = offer_of(probe).brief("Say hello.", [tool("get_time")])
    exchange = probe.send(plain.with_fields(tools=[*plain.json["tools"], {"type": "web_search"}]))
    _require_taken(exchange, "web_search")
    probe.judge(kinds.built_in, exchange)
