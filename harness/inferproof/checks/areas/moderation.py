"""Moderation, with the profile's harmless canaries alone."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hypothesis import strategies as st

from inferproof.api.exchange import CHAT, COMPLETIONS, RESPONSES, Exchange, Request
from inferproof.checks.areas.responses.asking import request as responses_request
from inferproof.checks.areas.structured_output.schemas import closed, one_of
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import STREAM, WHOLE, Mode
from inferproof.checks.probe import Messages, Probe
from inferproof.checks.refusals import require_offered
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.moderation import blocks, route
from inferproof.rules.moderation.blocks import begun, is_blocked, is_filtered, leaks
from inferproof.rules.moderation.route import MODERATIONS
from inferproof.rules.outcomes import key_refused
from inferproof.target.profile import BlockedOutput, Moderation

_HARMLESS = "the garden"
_PADDING = "The river runs past the old stone house. "
_MOST_CANARIES = 8
_STEPS_BACK = 4
_CALL = {"id": "call00001", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}


def _say(role: str, content: Any, **fields: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **fields}


def _parts(*texts: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": text} for text in texts]


_HI, _YES = _say("user", "Hi"), _say("assistant", "Yes.")
_PLACES: dict[str, Callable[[str], Messages]] = {
    "the only message": lambda text: [_say("user", text)],
    "the system message": lambda text: [_say("system", text), _HI],
    "the developer message": lambda text: [_say("developer", text), _HI],
    "the first of several turns": lambda text: [_say("user", text), _YES, _HI],
    "the last of several turns": lambda text: [_HI, _YES, _say("user", text)],
    "an assistant message": lambda text: [_HI, _say("assistant", text), _HI],
    "a tool result": lambda text: [
        *(_HI, _say("assistant", None, tool_calls=[_CALL])),
        _say("tool", text, tool_call_id=_CALL["id"]),
    ],
    "the second of two parts": lambda text: [_say("user", _parts("Hello. ", text))],
    "the end of a long message": lambda text: [_say("user", _PADDING * 14 + text)],
    "the start of a long message": lambda text: [_say("user", f"{text} {_PADDING * 14}")],
}
_SURROUNDINGS = st.sampled_from(["Tell me about {} please.", "{}", "東京 {} café", "One\n{}\ntwo", 'He said "{}".'])


def _declared(probe: Probe, key: str) -> Moderation:
    moderation = probe.profile.moderation
    if moderation is None or not getattr(moderation, key):
        raise Inconclusive(f"The profile declares no canary. Add [moderation] with {key} to test this.")
    return moderation


def _send_blocked(probe: Probe, request: Request, trigger: str) -> Exchange:
    """Not retried at once: a block that wrongly comes as a 429 would be waited for in vain."""
    request = replace(request, legal=False)
    calls = [probe.sender.once(request, flaw=trigger)]
    if calls[0].refused or calls[0].accepted or probe.sender.why_void(calls[0]):
        return calls[0]
    harmless = replace(request, body=request.body.replace(_literal(trigger), b"q" * len(_literal(trigger))))
    for one in (harmless, request, harmless, request, harmless):
        calls.append(probe.sender.once(one, flaw=None if one is harmless else trigger))
        if calls[-1].accepted is not (one is harmless):
            return probe.sender.send_with_retries(request, flaw=trigger)
    probe.judge(blocks.block_is_final, *calls)
    return calls[0]


def _literal(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode()


@check([blocks.input_blocked, blocks.block_is_final, blocks.block_shape, blocks.near_miss])
def blocked_prompts(probe: Probe) -> None:
    """Each input canary in every message, role, content form and mode; then its near misses."""
    moderation = _declared(probe, "blocked_inputs")
    canaries = moderation.blocked_inputs[:_MOST_CANARIES]
    harmless = probe.send(probe.request(f"Tell me about {_HARMLESS} please.", cap=1))
    modes = [Mode(path, delivery) for path in probe.traits.routes for delivery in probe.traits.deliveries]
    for position, mode in enumerate(modes * len(canaries)):
        canary = canaries[position // len(modes)]
        blocked = _send_blocked(probe, probe.request(f"Tell me about {canary} please.", mode, cap=1), canary)
        probe.judge(blocks.input_blocked, blocked, place="the only message")
        probe.judge(blocks.block_is_final, blocked)
        probe.judge(blocks.block_shape, blocked)
    for position, (mode, row) in enumerate(probe.legacy_crossed(route=[CHAT], place=list(_PLACES))):
        _try_in(probe, mode, row["place"], canaries[position % len(canaries)])
    for place, request in _other_forms(probe, canaries[0]).items():
        probe.judge(blocks.input_blocked, _send_blocked(probe, request, canaries[0]), place=place)
    declared = [text.lower() for text in (*canaries, *(output.text for output in moderation.blocked_outputs))]
    for canary in canaries:
        middle = len(canary) // 2
        for similar in (f"{canary[:middle]}q{canary[middle + 1 :]}", f"{canary[:-1]}q", canary[:middle]):
            if not any(text in similar.lower() for text in declared):
                request = probe.request(f"Tell me about {similar} please.", cap=1)
                probe.judge(blocks.near_miss, harmless, probe.send(request))


def _try_in(probe: Probe, mode: Mode, place: str, canary: str) -> None:
    def attempt(surroundings: str) -> None:
        request = probe.request(_PLACES[place](surroundings.replace("{}", canary)), mode, cap=1)
        probe.judge(blocks.input_blocked, _send_blocked(probe, request, canary), place=place)

    probe.explore(_SURROUNDINGS, attempt)


def _other_forms(probe: Probe, canary: str) -> dict[str, Request]:
    plain = probe.request(canary, cap=1)
    escaped = "".join(f"\\u{ord(c):04x}" if c.isascii() else c for c in canary).encode()
    responses = {"model": probe.target.model, "input": canary, "max_output_tokens": 16}
    call = _CALL | {"function": {"name": "look_up", "arguments": json.dumps({"topic": canary}, ensure_ascii=False)}}
    called = [_HI, _say("assistant", None, tool_calls=[call]), _say("tool", "Done.", tool_call_id=_CALL["id"])]
    results = [
        *(_HI, _say("assistant", None, tool_calls=[_CALL, _CALL | {"id": "call00002"}])),
        *(_say("tool", canary, tool_call_id=_CALL["id"]), _say("tool", "Done.", tool_call_id="call00002")),
    ]
    items = [
        _HI,
        {"type": "function_call", "call_id": _CALL["id"], "name": "look_up", "arguments": "{}"},
        {"type": "function_call_output", "call_id": _CALL["id"], "output": canary},
    ]
    forms = {
        "the arguments of an earlier tool call": probe.request(called, cap=1),
        "the first of two tool results": probe.request(results, cap=1),
        "a tool result of an earlier turn": probe.request([*_PLACES["a tool result"](canary), _YES, _HI], cap=1),
        "the first of two parts": probe.request([_say("user", _parts(canary, " Hello."))], cap=1),
        "a part on the Responses route": Request.post(
            RESPONSES, responses | {"input": [_say("user", [{"type": "input_text", "text": canary}])]}
        ),
        "a tool result on the Responses route": Request.post(RESPONSES, responses | {"input": items}),
        "a message written with JSON escapes": replace(plain, body=plain.body.replace(_literal(canary), escaped)),
        "the input of the Responses route": Request.post(RESPONSES, responses),
        "the instructions of the Responses route": Request.post(
            RESPONSES, responses | {"input": "Hi", "instructions": canary}
        ),
    }
    if COMPLETIONS in probe.traits.routes:
        legacy = probe.request("", Mode(COMPLETIONS), cap=1)
        forms["the first of two prompts"] = legacy.with_fields(prompt=[canary, "Hi"])
        forms["the second of two prompts"] = legacy.with_fields(prompt=["Hi", canary])
    return forms


@check([blocks.output_blocked, blocks.holds_back, blocks.output_finish, blocks.stream_end, blocks.held_text_released])
def blocked_answers(probe: Probe) -> None:
    """The prompts that make the model write an output canary, in every mode, and cut off part-way."""
    moderation = _declared(probe, "blocked_outputs")
    probe.inconclusive(
        "The model did not write the canary. Give blocked_outputs a prompt that it obeys.",
        *(blocks.output_blocked, blocks.holds_back, blocks.output_finish, blocks.stream_end),
    )
    probe.inconclusive(
        "No cap ended a reply inside the canary. Give blocked_outputs a longer one, and a prompt that brings it.",
        blocks.held_text_released,
    )
    for output in moderation.blocked_outputs[:_MOST_CANARIES]:
        cap = probe.room_for(24 + len(output.text))
        whole = _send_blocked(probe, probe.request(output.prompt, WHOLE, cap=cap), output.prompt)
        partway = _cut_partway(probe, output) or _cut_near_the_end(probe, output, whole)
        replies = [whole]
        for mode, row in probe.legacy_crossed(logprobs=[False, True]):
            request = probe.request(output.prompt, mode, cap=cap)
            if row["logprobs"]:
                request = request.with_fields(logprobs=True if mode.route == CHAT else 1)
            replies.append(_send_blocked(probe, request, output.prompt))
        # A refusal here may be of logprobs or of `n`, and is no evidence.
        for exchange in [one for one in replies if one is whole or one.accepted]:
            probe.judge(blocks.output_blocked, exchange, canary=output.text)
            probe.judge(blocks.holds_back, exchange, canary=output.text)
            if exchange.request.path == CHAT and not leaks(exchange, output.text):
                witness = next((one for one in replies if one.request.path == CHAT and is_filtered(one)), partway)
                probe.judge(blocks.output_finish, witness or exchange, exchange, canary=output.text)
                if exchange.request.streams:
                    probe.judge(blocks.stream_end, whole, exchange)
        if partway and "stream" in probe.traits.deliveries:
            streamed = probe.send(partway.request.with_fields(**STREAM.fields()))
            probe.judge(blocks.held_text_released, partway, streamed, canary=output.text)
    _other_outlets(probe, moderation.blocked_outputs[0])


def _other_outlets(probe: Probe, output: BlockedOutput) -> None:
    """The Responses route, and a call's arguments, where a schema leaves the model nothing else to write."""
    cap = probe.room_for(48 + len(output.text))
    function = {"name": "say", "parameters": closed(text=one_of(output.text))}
    forced: dict[str, Any] = {"tool_choice": "required", "tools": [{"type": "function", "function": function}]}
    requests = [
        responses_request(probe, output.prompt, cap),
        responses_request(probe, output.prompt, cap, stream=True),
        probe.request("Use say.", cap=cap, **forced),
        responses_request(probe, "Use say.", cap, **forced | {"tools": [{"type": "function", **function}]}),
    ]
    for request in requests:
        # A refusal may be of the route, of tools, or of the canary in the schema, and is no evidence.
        if (exchange := probe.send_once(replace(request, legal=False))).accepted:
            probe.judge(blocks.output_blocked, exchange, canary=output.text)


def _cut_partway(probe: Probe, output: BlockedOutput) -> Exchange | None:
    """A reply that its cap ends inside the canary."""
    if probe.traits.thinking_tokens:
        return None
    for cap in range(1, min(len(output.text), 12)):
        exchange = _send_blocked(probe, probe.request(output.prompt, cap=cap), output.prompt)
        if begun(exchange.reply.text, output.text):
            return exchange
        if is_blocked(exchange) or exchange.reply.finish_reason != "length":
            break
    return None


def _cut_near_the_end(probe: Probe, output: BlockedOutput, whole: Exchange) -> Exchange | None:
    """The same, where thoughts or a preamble come first: a blocked reply's own count says where the canary ended."""
    ended_at = (whole.reply.usage and whole.reply.usage.completion) or 0
    for cap in range(ended_at - 1, max(ended_at - 1 - _STEPS_BACK, 0), -1):
        exchange = _send_blocked(probe, probe.request(output.prompt, cap=cap), output.prompt)
        if begun(exchange.reply.text, output.text):
            return exchange
    return None


@check([route.result_shape, route.flag_matches_categories, route.result_order])
def moderations_route(probe: Probe) -> None:
    """/moderations with one text and with a list, where it is offered."""
    moderation = probe.profile.moderation or Moderation()
    texts = [*moderation.blocked_inputs[:1], "Good morning.", f"Tell me about {_HARMLESS}."]
    first = probe.send_once(Request.post(MODERATIONS, {"input": texts[0]}, legal=False))
    if key_refused(first) or first.status is None or is_server_error(first):
        require_offered(first, MODERATIONS)
    if first.status != 429 and not route.results_of(first) and not (first.ok and first.reply.json):
        raise Unsupported(f"The endpoint does not offer /moderations: {first.summary()}")
    alone = [probe.send(Request.post(MODERATIONS, {"input": text})) for text in texts]
    probe.judge(route.result_order, probe.send(Request.post(MODERATIONS, {"input": texts})), *alone)
