"""Each agent client's own requests, made from its data. No client is ever run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Json, ToolCall
from inferproof.api.reply import Choice
from inferproof.api.values import as_dict, as_str, parse_json
from inferproof.checks.areas.tools.offer import CALL_TOKENS, offer_of
from inferproof.checks.check import Check, Inconclusive, Phase, Unsupported, check
from inferproof.checks.filler import words
from inferproof.checks.probe import Probe
from inferproof.clients import Form, Size, all_clients
from inferproof.results.tally import Case
from inferproof.rules.clients import BY_CLIENT
from inferproof.rules.outcomes import declined, key_refused, not_offered, too_long
from inferproof.rules.rule import HELD, AnyRule, Broken
from inferproof.wire.quota import waiting_cannot_help

_SYSTEM, _QUESTION = "You are a travel assistant.", "Use get_weather twice at once: for Oslo and for Lima. Be brief."
_TOOL = {"name": "get_weather", "description": "Gives the weather in a city."}
_STAND_IN = ToolCall("call_0a1b2c3d4", _TOOL["name"], '{"city":"Oslo"}')  # for a model that makes no call
_SHARE_OF_SPARE, _LEAST_SHARE = 1 / 6, 1 / 8
_ABSENT: Any = object()


def _filled(template: Any, values: Json) -> Any:
    if isinstance(template, str):
        return values[template[1:]] if template.startswith("$") else template
    if isinstance(template, dict):
        fields = {name: _filled(value, values) for name, value in template.items()}
        sent = fields.pop("when", True) not in (_ABSENT, False)
        return {name: value for name, value in fields.items() if value is not _ABSENT} if sent else _ABSENT
    if isinstance(template, list):
        items = (_filled(one, values) for one in template)
        return [item for one in items for item in (one if isinstance(one, list) else [one]) if item is not _ABSENT]
    return template


def _send(probe: Probe, form: Form, *, turn: Any = (), size: Size | None = None) -> Exchange:
    system, tools = _SYSTEM, [_TOOL]
    if size:
        # A random start, since some servers leave a cached one out of their count.
        system = f"{probe.rng.getrandbits(32)} {words(size.system_words)}. {_SYSTEM}"
        tools += [{"name": f"step_{n}", "description": words(size.words_a_tool, n)} for n in range(1, size.tools)]
    values = {"system": system, "question": _QUESTION, "turn": list(turn)}
    body = _filled(form.request, values | {"tools": [_filled(form.tool, tool) for tool in tools]})
    plain = probe.build(_QUESTION, cap=probe.room_for(CALL_TOKENS), greedy=False)
    headers = tuple((dict(plain.headers) | form.headers).items())
    request = replace(plain, headers=headers, key_header=None)  # these clients have one way to send a key
    if body.keys() & set(probe.route.cap_fields):  # the client's own cap is large, so a reply that runs on is left
        request = replace(request.without(*probe.route.cap_fields), leave_after_events=2 * (plain.cap or 0))
    request, unread = request.with_fields(**body), 4 * (plain.cap or 0)
    # The budget would set aside the client's whole cap, and a token for each byte of these short words.
    prompt = probe.budget.worst_case(request) - probe.budget.output_allowance(request) - 2 * (size.words if size else 0)
    return probe.send(request, reserve=prompt + unread)


def _sent_back(first: Exchange) -> Json:
    """What the first reply gives the second request. Reasoning goes back only with what really followed it."""
    choice = first.reply.choices[0] if first.reply.choices else Choice(0)
    call = next((one for one in choice.tool_calls if one.id and as_dict(parse_json(one.arguments))), None)
    if call is None or choice.finish_reason == "length":
        choice, call = Choice(0), _STAND_IN
    thought = bool(choice.reasoning or choice.reasoning_signature)
    items = (as_dict(chunk.get("item")) for chunk in first.reply.chunks if call is not _STAND_IN)
    ids = {as_str(item.get("type")): item.get("id") for item in items if item.get("call_id") in (None, call.id)}
    ids = {"message": "msg_0a1b2c3d4", "function_call": "fc_0a1b2c3d4"} | ids
    if choice.reasoning_id and not thought:  # an item's id would point to reasoning that was not stored
        ids = {}
    optional = {
        "text": choice.text or "I will look it up." * (not choice.reasoning_signature),
        "reasoning": choice.reasoning,
        "unsealed_reasoning": "" if choice.reasoning_signature else choice.reasoning,
        "signature": choice.reasoning_signature,
        "reasoning_id": choice.reasoning_id,
        "message_id": ids.get("message"),
        "item_id": ids.get("function_call"),
    }
    return {name: value or _ABSENT for name, value in optional.items()} | {
        "thought": thought,
        "text_or_null": choice.text or None,
        "reasoning_or_empty": choice.reasoning,
        "signature_or_null": choice.reasoning_signature or None,
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
        "input": parse_json(call.arguments),
        "result": "Dry, and 12 degrees.",
    }


def _served(probe: Probe, rule: AnyRule, *exchanges: Exchange, step: str, **facts: int) -> bool:
    """Only a breach is recorded here: the rule holds once every step is served."""
    last = exchanges[-1]
    if reason := probe.sender.why_void(last):
        raise Inconclusive(reason)
    # A window or a cap may be too small for the client, and that is nobody's fault.
    about_cap = declined(last) and last.request.leave_after_events and "token" in last.summary().lower()
    if not_offered(last) or too_long(last) or about_cap or key_refused(last) or last.status in (413, 429):
        if last.status == 429 and not waiting_cannot_help(last):
            raise Inconclusive(f"The key's quota did not admit {step} ({last.summary()}).")
        raise Unsupported(f"The endpoint refuses {step} ({last.summary()}).")
    judgement = probe.tally.evaluate(rule, Case(exchanges, {"step": step, **facts}))
    if isinstance(judgement, Broken):
        probe.judge(rule, *exchanges, step=step, **facts)
    elif judgement is None:
        raise Inconclusive(f"No reply came to {step} ({last.summary()}).")
    return judgement == HELD


def _affordable(probe: Probe, size: Size) -> Size:
    """A request that the window cannot hold is refused for free. Any other shrinks to what the budget can spare."""
    window = probe.tally.window
    share = min(1.0, max(probe.spare_tokens * _SHARE_OF_SPARE / size.words, _LEAST_SHARE))
    if share == 1 or (window and window < size.words):
        return size
    if not window:
        raise Inconclusive("The window is unknown, and a full-size request is over the budget. Raise --budget-tokens.")
    less = {name: int(getattr(size, name) * share) for name in ("system_words", "words_a_tool")}
    return size.model_copy(update=less)


def _checks(client_id: str) -> Iterator[Check]:
    client, rule = all_clients()[client_id], BY_CLIENT[client_id]

    def served_loop(probe: Probe) -> tuple[Exchange, ...]:
        """Empty if a step broke the rule."""
        offer_of(probe)
        form = client.routes[probe.route.name]
        first = _send(probe, form)
        if not _served(probe, rule, first, step="its first request"):
            return ()
        second = _send(probe, form, turn=_filled(form.turn, _sent_back(first)))
        return (first, second) if _served(probe, rule, second, step="the request with its tool's result") else ()

    def loop(probe: Probe) -> None:
        if (exchanges := probe.shared(served_loop)) and not client.routes[probe.route.name].size:
            probe.held(rule, *exchanges)

    def at_real_size(probe: Probe) -> None:
        form = client.routes[probe.route.name]
        if form.size and (exchanges := probe.shared(served_loop)):
            long = _send(probe, form, size=(size := _affordable(probe, form.size)))
            if _served(probe, rule, exchanges[0], long, step="a request of its real size", added_words=size.words):
                probe.held(rule, *exchanges, long)

    loop.__name__, loop.__doc__ = f"{client_id} loop", f"Send a tool loop as {client.name} does."
    yield check([rule], each_route=True)(loop)
    if any(form.size for form in client.routes.values()):
        at_real_size.__name__ = f"{client_id} at its real size"
        at_real_size.__doc__ = f"Send instructions and tools as long and as many as those of {client.name}."
        yield check([rule], Phase.COSTLY, each_route=True)(at_real_size)


# Checks are found among a module's names.
globals().update({one.name: one for client_id in all_clients() for one in _checks(client_id)})
