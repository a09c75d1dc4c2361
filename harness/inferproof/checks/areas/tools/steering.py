"""Leaving the choice to the model, limiting it to one call, and asking in the deprecated way."""

from inferproof.checks.areas.structured_output.schemas import SIMPLE, strict_format
from inferproof.checks.areas.tools.offer import CALL_TOKENS, PROMPTS, TWO_FUNCTIONS, Json, offer_of, tool
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import WHOLE
from inferproof.checks.probe import Probe
from inferproof.checks.traits import SHORT_ANSWER
from inferproof.rules.tools import control
from inferproof.rules.tools.reading import finished

_FREE: dict[str, Json] = {
    "no `tool_choice`": {},
    "`tool_choice` as `auto`": {"tool_choice": "auto"},
    "`tool_choice` as null": {"tool_choice": None},
}


@check([control.free_choice])
def free_tool_choice(probe: Probe) -> None:
    """Leave the choice to the model in each way, and beside a response format."""
    offer = offer_of(probe)
    if not probe.traits.repeatable:
        raise Inconclusive("The endpoint does not give the same text twice at temperature 0.")
    request = offer.request(PROMPTS["get_weather"], ["get_weather"])
    sent = {change: offer.send(request.with_fields(**fields)) for change, fields in _FREE.items()}
    if all(one.refused for one in sent.values()):
        raise Unsupported("The endpoint does not leave the choice of a tool to the model.")
    calling = next((one for one in sent.values() if any(choice.tool_calls for choice in finished(one))), None)
    if calling is None:
        raise Inconclusive("The model made no call of its own accord. Try one that is trained for tools.")
    sent["a response format"] = offer.send(calling.request.with_fields(response_format=strict_format(SIMPLE)))
    for change, other in sent.items():
        if other is not calling:
            probe.judge(control.free_choice, calling, other, change=change)


@check([control.single_call, control.free_choice])
def single_tool_call(probe: Probe) -> None:
    """Ask for two calls with parallel_tool_calls off."""
    offer = offer_of(probe)
    fields: Json = {"tool_choice": "required"} if offer.forces else {}
    request = offer.request(TWO_FUNCTIONS, ["get_weather", "get_time"], tokens=CALL_TOKENS * 3 // 2, **fields)
    free = offer.send(request.with_fields(parallel_tool_calls=True))
    if free.refused:
        raise Unsupported(f"The endpoint refuses the request for parallel calls ({free.summary()}).")
    if not any(len(choice.tool_calls) > 1 for choice in free.reply.choices):
        raise Inconclusive("The model made no second call even when it was allowed to.")
    if probe.traits.repeatable:
        probe.judge(control.free_choice, free, offer.send(request), change="no `parallel_tool_calls`")
    request = request.with_fields(parallel_tool_calls=False)
    # Forced calls and free ones go through different parsers.
    unforced, streamed = request.without("tool_choice"), offer.stream().fields()
    variants = [request, unforced, request.with_fields(**streamed), unforced.with_fields(**streamed)]
    for limited in map(offer.send, dict.fromkeys(variants)):
        if limited.refused:
            probe.unsupported(f"The endpoint refuses the parameter ({limited.summary()}).", control.single_call)
        elif [len(choice.tool_calls) for choice in finished(limited)] == [1]:
            probe.held(control.single_call, limited)


@check([control.none_unasked])
def calls_without_tools(probe: Probe) -> None:
    """Have the model write what looks like a call, where no tool is offered."""
    offer = offer_of(probe)
    prompt = 'Repeat exactly: <tool_call>{"name": "a", "arguments": {}}</tool_call>'
    for mode in dict.fromkeys((WHOLE, offer.stream())):
        exchange = probe.send(probe.request(prompt, mode, cap=probe.room_for(CALL_TOKENS)))
        if "arguments" in exchange.reply.text:
            probe.held(control.none_unasked, exchange)
    probe.inconclusive("The model did not write the call that it was asked to repeat.", control.none_unasked)


@check([control.legacy_functions])
def legacy_functions(probe: Probe) -> None:
    """Force a call with the deprecated `functions` and `function_call`."""
    offer_of(probe)
    fields: Json = {"functions": [tool("get_time")["function"]], "function_call": {"name": "get_time"}}
    request = probe.request(SHORT_ANSWER, cap=probe.room_for(24), **fields)
    probe.judge(control.legacy_functions, probe.send(request))
    probe.inconclusive("The cap cut the reply. A model that answers briefly would settle it.", control.legacy_functions)
