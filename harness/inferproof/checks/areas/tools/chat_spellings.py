"""The ways to write tools and their calls that only Chat Completions has."""

from collections.abc import Callable

from inferproof.api.capabilities import SHORT_ANSWER
from inferproof.api.exchange import Request
from inferproof.api.prompt import Json, assistant
from inferproof.api.routes import CHAT
from inferproof.checks.areas.tools.history import ANSWER, ASKED, THANKS, first_tool_loop
from inferproof.checks.areas.tools.offer import PROMPTS, offer_of, tool
from inferproof.checks.check import check
from inferproof.checks.packing import GREETING, read_everywhere, serve_together
from inferproof.checks.probe import Probe
from inferproof.rules.tools import control, conversation

_EMPTY = {"parameters": tool("ping").parameters}
_NULLS = dict.fromkeys(("refusal", "audio", "function_call"))  # the official client dumps a message with these


def _respelt(request: Request, position: int, change: Callable[[Json], Json]) -> Request:
    messages = request.json["messages"]
    return request.with_fields(messages=[change(one) if at == position else one for at, one in enumerate(messages)])


@check([conversation.round_trip, conversation.agent_habits, conversation.history_read], on=CHAT)
def chat_histories(probe: Probe) -> None:
    """Write a call and its result with fields left out, null, or added as agents add them."""
    loop, plain = probe.shared(first_tool_loop)
    if not plain.ok:
        return
    legal = {
        "a call in a message without content": _respelt(
            plain.request, 1, lambda one: {name: value for name, value in one.items() if name != "content"}
        ),
        "a message with its optional fields null": _respelt(plain.request, 1, lambda one: one | _NULLS).changed(
            **probe.fullest_mode.options
        ),
    }
    for spelling, request in legal.items():
        probe.judge(conversation.round_trip, probe.send(request), spelling=spelling)
    indexed = _respelt(plain.request, 1, lambda one: one | {"tool_calls": [one["tool_calls"][0] | {"index": 0}]})
    habits = {
        "a call and its result, without `tools`": plain.request.without("tools", "tool_choice"),
        "a call's `index` and a result's `name`": _respelt(indexed, 2, lambda one: one | {"name": loop.call.name}),
        "`tool_calls: null` in an answer": _respelt(
            loop.request(ASKED, ANSWER, THANKS), 1, lambda one: one | {"tool_calls": None}
        ),
        "null for `tools` and `tool_choice`": probe.build("Hi", cap=2).with_fields(tools=None, tool_choice=None),
    }
    for spelling, request in {} if probe.broken(conversation.round_trip) else habits.items():
        probe.judge(conversation.agent_habits, probe.send(request), spelling=spelling)

    def without_calls(texts: dict[str, str]) -> Request:
        request = probe.build([THANKS, assistant(*texts.values()), THANKS], cap=2)
        return _respelt(request, 1, lambda one: one | {"tool_calls": []})

    # Several servers put an empty list in their answers. It may be refused, but must not make the answer vanish.
    read_everywhere(probe, conversation.history_read, ["an answer with `tool_calls: []`"], without_calls)


@check([control.choice, conversation.definition_spellings], on=CHAT)
def chat_definitions(probe: Probe) -> None:
    """Allow only some of the tools, and spell out that a function is not strict."""
    offer = offer_of(probe)
    if offer.forces:
        allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "get_time"}}]}
        request = offer.request(PROMPTS["get_weather"], ["get_weather", "get_time"])
        offer.send(request.with_fields(tool_choice={"type": "allowed_tools", "allowed_tools": allowed}))
    if offer.strict:
        lax: Json = {"`strict: false`": {"name": "d", "strict": False}, "`strict: null`": {"name": "e", "strict": None}}
        plain = offer.brief(GREETING, [tool("ping")], **offer.forcing("ping"))
        serve_together(
            probe,
            conversation.definition_spellings,
            list(lax),
            lambda names: plain.with_fields(
                tools=plain.json["tools"] + [{"type": "function", "function": lax[name] | _EMPTY} for name in names]
            ),
        )


@check([control.legacy_functions])
def legacy_functions(probe: Probe) -> None:
    """Force a call with the deprecated `functions` and `function_call`."""
    offer_of(probe)
    fields = {"functions": [{"name": "get_time"} | _EMPTY], "function_call": {"name": "get_time"}}
    probe.judge(control.legacy_functions, probe.ask(SHORT_ANSWER, cap=probe.room_for(24), extra=fields))
    probe.inconclusive(
        "max_tokens cut the reply. A model that answers briefly can settle it.", control.legacy_functions
    )
