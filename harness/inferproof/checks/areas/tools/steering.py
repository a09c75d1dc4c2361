"""Leaving the choice to the model, and limiting it to one call."""

from inferproof.api.prompt import Format, Json
from inferproof.checks.areas.structured_output.schemas import SIMPLE
from inferproof.checks.areas.tools.offer import CALL_TOKENS, PROMPTS, TWO_FUNCTIONS, offer_of
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.probe import Probe
from inferproof.rules.tools import control
from inferproof.rules.tools.reading import finished


@check([control.free_choice], each_route=True)
def free_tool_choice(probe: Probe) -> None:
    """Leave the choice to the model in each way, and beside a response format."""
    offer = offer_of(probe)
    if not probe.capabilities.repeatable:
        raise Inconclusive("The endpoint does not give the same text twice at temperature 0.")
    request = offer.request(PROMPTS["get_weather"], ["get_weather"])
    ways = {
        "no `tool_choice`": request,
        "`tool_choice` as `auto`": request.changed(tool_choice="auto"),
        "`tool_choice` as null": request.with_fields(tool_choice=None),
    }
    sent = {change: offer.send(one) for change, one in ways.items()}
    if all(one.refused for one in sent.values()):
        raise Unsupported("The endpoint does not leave the choice of a tool to the model.")
    calling = next((one for one in sent.values() if any(choice.tool_calls for choice in finished(one))), None)
    if calling is None:
        raise Inconclusive("The model made no call of its own accord. Try one that is trained for tools.")
    sent["a response format"] = offer.send(calling.request.changed(format=Format(SIMPLE)))
    for change, other in sent.items():
        if other is not calling:
            probe.judge(control.free_choice, calling, other, change=change)


@check([control.single_call, control.free_choice], each_route=True)
def single_tool_call(probe: Probe) -> None:
    """Ask for two calls with parallel tool calls off."""
    offer = offer_of(probe)
    options: Json = {"tool_choice": "required"} if offer.forces else {}
    request = offer.request(TWO_FUNCTIONS, ["get_weather", "get_time"], tokens=CALL_TOKENS * 3 // 2, **options)
    free = offer.send(request.changed(parallel_calls=True))
    if free.refused:
        raise Unsupported(f"The endpoint refuses the request for parallel calls ({free.summary()}).")
    if not any(len(choice.tool_calls) > 1 for choice in free.reply.choices):
        raise Inconclusive("The model made no second call even when it was allowed to.")
    if probe.capabilities.repeatable:
        probe.judge(control.free_choice, free, offer.send(request), change="no `parallel_tool_calls`")
    forced = request.changed(parallel_calls=False)
    # Forced calls and free ones go through different parsers.
    unforced, streamed = forced.changed(tool_choice=None), probe.fullest_mode.options
    variants = [forced, unforced.changed(**streamed), *[unforced, forced.changed(**streamed)] * probe.deep]
    for limited in map(offer.send, dict.fromkeys(variants)):
        if limited.refused:
            probe.unsupported(f"The endpoint refuses the parameter ({limited.summary()}).", control.single_call)
        elif [len(choice.tool_calls) for choice in finished(limited)] == [1]:
            probe.held(control.single_call, limited)


@check([control.none_unasked], each_route=True)
def calls_without_tools(probe: Probe) -> None:
    """Have the model write what looks like a call, where no tool is offered."""
    offer_of(probe)
    prompt = 'Repeat exactly: <tool_call>{"name": "a", "arguments": {}}</tool_call>'
    for mode in probe.whole_and_fullest():
        exchange = probe.ask(prompt, mode, cap=probe.room_for(CALL_TOKENS))
        if "arguments" in exchange.reply.text:
            probe.held(control.none_unasked, exchange)
    probe.inconclusive("The model did not write the call that it was asked to repeat.", control.none_unasked)
