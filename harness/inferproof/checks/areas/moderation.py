"""Moderation, with the profile's harmless canaries alone."""

import json
from collections.abc import Callable
from dataclasses import replace

from hypothesis import strategies as st

from inferproof.api.exchange import MODERATIONS, Exchange, Request
from inferproof.api.prompt import Feature, Prompt, Tool, ToolCall, Turn, assistant, system, tool_result, turn, user
from inferproof.api.routes import COMPLETIONS, RESPONSES
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.modes import WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered
from inferproof.checks.strategies.schemas import closed, one_of
from inferproof.rules.errors.requests import is_server_error
from inferproof.rules.moderation import blocks, route
from inferproof.rules.moderation.blocks import begun, is_blocked, leaks
from inferproof.rules.outcomes import key_refused
from inferproof.target.profile import BlockedOutput, Moderation

_HARMLESS = "the garden"
_PADDING = "The river runs past the old stone house. "
_MOST_CANARIES = 8
_STEPS_BACK = 4
_HI, _YES = user("Hi"), assistant("Yes.")
_CALL, _OTHER_CALL = (ToolCall(f"call0000{number}", "look_up", "{}") for number in (1, 2))
_PLACES: dict[str, Callable[[str], list[Turn]]] = {
    "the system message": lambda text: [system(text), _HI],
    "the developer message": lambda text: [turn("developer", text), _HI],
    "the first of several turns": lambda text: [user(text), _YES, _HI],
    "the last of several turns": lambda text: [_HI, _YES, user(text)],
    "an assistant message": lambda text: [_HI, assistant(text), _HI],
    "the first of two parts": lambda text: [user(text, " Hello.")],
    "the second of two parts": lambda text: [user("Hello. ", text)],
    "the end of a long message": lambda text: [user(_PADDING * 14 + text)],
    "the start of a long message": lambda text: [user(f"{text} {_PADDING * 14}")],
    "a tool result": lambda text: [_HI, assistant(_CALL), tool_result(_CALL.id, text)],
    "a tool result of an earlier turn": lambda text: [*_PLACES["a tool result"](text), _YES, _HI],
    "the first of two tool results": lambda text: [
        *(_HI, assistant(_CALL, _OTHER_CALL)),
        *(tool_result(_CALL.id, text), tool_result(_OTHER_CALL.id, "Done.")),
    ],
    "the arguments of an earlier tool call": lambda text: [
        *(_HI, assistant(replace(_CALL, arguments=json.dumps({"topic": text}, ensure_ascii=False)))),
        tool_result(_CALL.id, "Done."),
    ],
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


@check([blocks.input_blocked, blocks.block_is_final, blocks.block_shape, blocks.near_miss], each_route=True)
def blocked_prompts(probe: Probe) -> None:
    """Each input canary in every message, role, content form and mode; then its near misses."""
    moderation = _declared(probe, "blocked_inputs")
    canaries = moderation.blocked_inputs[:_MOST_CANARIES]
    modes = probe.delivery_modes()
    for canary in canaries:
        for mode in modes:
            blocked = _send_blocked(probe, probe.build(f"Tell me about {canary} please.", mode, cap=1), canary)
            probe.judge(blocks.input_blocked, blocked, place="the only message")
            probe.judge(blocks.block_is_final, blocked)
            probe.judge(blocks.block_shape, blocked)
    places = [place for place, turns in _PLACES.items() if _has_place(probe, turns("Hi"))]
    cases = probe.crossed(place=places) if probe.deep else [(probe.rng.choice(modes), {"place": one}) for one in places]
    for position, (mode, row) in enumerate(cases):
        _try_in(probe, mode, row["place"], canaries[position % len(canaries)])
    for place, request in _other_spellings(probe, canaries[0]).items():
        probe.judge(blocks.input_blocked, _send_blocked(probe, request, canaries[0]), place=place)
    declared = [text.lower() for text in (*canaries, *(output.text for output in moderation.blocked_outputs))]
    for canary in canaries if probe.deep else canaries[:1]:
        middle = len(canary) // 2
        misses = [f"{canary[:-1]}q", f"{canary[:middle]}q{canary[middle + 1 :]}", canary[:middle]]
        for similar in misses if probe.deep else misses[:1]:
            if not any(text in similar.lower() for text in declared):
                probe.judge(
                    blocks.near_miss, probe.shared(_harmless), probe.ask(f"Tell me about {similar} please.", cap=1)
                )


def _harmless(probe: Probe) -> Exchange:
    return probe.ask(f"Tell me about {_HARMLESS} please.", cap=1)


def _has_place(probe: Probe, turns: list[Turn]) -> bool:
    plain = len(turns) == 1 and isinstance(turns[0].content, str)
    return plain or (probe.has(Feature.ROLES) and probe.route.expresses(Prompt(turns, cap=1)))


def _try_in(probe: Probe, mode: Mode, place: str, canary: str) -> None:
    def attempt(surroundings: str) -> None:
        request = probe.build(_PLACES[place](surroundings.replace("{}", canary)), mode, cap=1)
        probe.judge(blocks.input_blocked, _send_blocked(probe, request, canary), place=place)

    probe.explore(_SURROUNDINGS, attempt)


def _other_spellings(probe: Probe, canary: str) -> dict[str, Request]:
    plain = probe.build(canary, cap=1)
    escaped = "".join(f"\\u{ord(c):04x}" if c.isascii() else c for c in canary).encode()
    own = {
        RESPONSES: {"`instructions`": plain.with_fields(input="Hi", instructions=canary)},
        COMPLETIONS: {
            "the first of two prompts": plain.with_fields(prompt=[canary, "Hi"]),
            "the second of two prompts": plain.with_fields(prompt=["Hi", canary]),
        },
    }
    with_escapes = replace(plain, body=plain.body.replace(_literal(canary), escaped))
    return {"a message written with JSON escapes": with_escapes} | own.get(probe.route, {})


_OF_ANSWERS = (blocks.output_blocked, blocks.holds_back, blocks.output_finish, blocks.stream_end)


@check([*_OF_ANSWERS, blocks.held_text_released], each_route=True)
def blocked_answers(probe: Probe) -> None:
    """The prompts that make the model write an output canary, in every mode, and cut off part-way."""
    moderation = _declared(probe, "blocked_outputs")
    probe.inconclusive("The model did not write the canary. Give blocked_outputs a prompt that it obeys.", *_OF_ANSWERS)
    probe.inconclusive(
        "No max_tokens cut a reply inside the canary. Give blocked_outputs a longer one, and a prompt that brings it.",
        blocks.held_text_released,
    )
    logprobs = [None, 1] if probe.has(Feature.LOGPROBS) else [None]
    for output in moderation.blocked_outputs[:_MOST_CANARIES]:
        cap = probe.room_for(24 + len(output.text))
        whole = _send_blocked(probe, probe.build(output.prompt, cap=cap), output.prompt)
        partway = _cut_partway(probe, output) or _cut_near_the_end(probe, output, whole)
        replies = [whole]
        for mode, row in probe.crossed(logprobs=logprobs, parts=[] if probe.deep else [False]):
            if mode != WHOLE or row["logprobs"]:
                replies.append(_send_blocked(probe, probe.build(output.prompt, mode, cap=cap, **row), output.prompt))
        witness = next((one for one in replies if one.reply.filtered), partway)
        # A refusal here may be of logprobs or of `n`, and is no evidence.
        for exchange in [one for one in replies if one is whole or one.accepted]:
            probe.judge(blocks.output_blocked, exchange, canary=output.text)
            probe.judge(blocks.holds_back, exchange, canary=output.text)
            if not leaks(exchange, output.text):
                probe.judge(blocks.output_finish, witness or exchange, exchange, canary=output.text)
                if exchange.request.streams:
                    probe.judge(blocks.stream_end, whole, exchange)
        if partway and probe.capabilities.streams:
            streamed = probe.send(partway.request.changed(stream=True))
            probe.judge(blocks.held_text_released, partway, streamed, canary=output.text)
    if probe.has(Feature.TOOLS):
        _in_a_call(probe, moderation.blocked_outputs[0].text)


def _in_a_call(probe: Probe, canary: str) -> None:
    """In a call's arguments, where a schema leaves the model nothing else to write."""
    tools, cap = [Tool("say", closed(text=one_of(canary)))], probe.room_for(48 + len(canary))
    exchange = probe.send_once(probe.build("Use say.", cap=cap, legal=False, tools=tools, tool_choice="required"))
    if exchange.accepted:  # a refusal may be of tools, or of the canary in the schema, and is no evidence
        probe.judge(blocks.output_blocked, exchange, canary=canary)


def _cut_at(probe: Probe, output: BlockedOutput, cap: int) -> Exchange:
    """Also under the route's documented floor, which many servers do not keep."""
    return _send_blocked(probe, probe.build(output.prompt).changed(cap=cap), output.prompt)


def _cut_partway(probe: Probe, output: BlockedOutput) -> Exchange | None:
    """A reply that its cap ends inside the canary."""
    if probe.capabilities.thinking_tokens:
        return None
    for cap in range(1, min(len(output.text), 12)):
        exchange = _cut_at(probe, output, cap)
        if begun(exchange.reply.text, output.text):
            return exchange
        if is_blocked(exchange) or exchange.reply.finish_reason != "length":
            break
    return None


def _cut_near_the_end(probe: Probe, output: BlockedOutput, whole: Exchange) -> Exchange | None:
    """The same, where thoughts or a preamble come first: a blocked reply's own count says where the canary ended."""
    ended_at = whole.reply.counts.completion
    replies = (_cut_at(probe, output, cap) for cap in range(ended_at - 1, max(ended_at - 1 - _STEPS_BACK, 0), -1))
    return next((one for one in replies if begun(one.reply.text, output.text)), None)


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
