"""The form of tool calls, whole and streamed."""

from typing import Any

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, ToolResult
from inferproof.api.routes import CHAT, MESSAGES
from inferproof.api.values import as_dict, as_int, as_str
from inferproof.rules.json_text import json_problem, may_be_unfinished
from inferproof.rules.outcomes import NATURAL_ENDS
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, shown, universal_rule
from inferproof.rules.sources import reported, sdk, spec
from inferproof.rules.tools.reading import (
    by_index,
    finished,
    forced_name,
    functions,
    must_call,
    sent_calls,
    strict_schema,
    with_tools,
)
from inferproof.vocabulary import Stage


@universal_rule(
    "tools.fragment-index",
    MUST,
    "Every streamed fragment has an integer `index`: one for each call, counted from 0.",
    why="The official client's accumulator raises without it, and joins two calls that share one into one broken call.",
    source=sdk("lib/streaming/_deltas.py#L55"),
    stage=Stage.POSTPROCESS,
    on=(CHAT,),
)
def fragment_index(exchange: Exchange) -> Judgement:
    if not (with_tools(exchange) and exchange.reply.streamed):
        return None
    sent = sent_calls(exchange)
    for fragments in sent.values():
        ids: list[str] = []
        for fragment in map(as_dict, fragments):
            index, call_id = as_int(fragment.get("index")), as_str(fragment.get("id"))
            if index is None or not 0 <= index <= len(ids):
                kind = "no index" if index is None else "an index that skips"
                expected = "an `index` in each fragment" if index is None else f"an index of at most {len(ids)}"
                return Broken(expected, f"the fragment {shown(fragment)}", kind=kind)
            if index == len(ids):
                ids.append(call_id)
            elif call_id and ids[index] not in ("", call_id) and as_dict(fragment.get("function")).get("name"):
                return Broken(f"index {len(ids)} for a new call", f"index {index} again: {shown(fragment)}")
    return HELD if sent else None


@universal_rule(
    "tools.fragment-once",
    MUST,
    "A streamed call's `id` and `name` are sent once.",
    why="The official client joins repeats, so the application is asked to run `get_timeget_time`.",
    source=sdk("lib/streaming/_deltas.py#L34"),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index",),
    on=(CHAT,),
)
def fragment_once(exchange: Exchange) -> Judgement:
    if not (with_tools(exchange) and exchange.reply.streamed):
        return None
    judgement: Judgement = None
    offered = functions(exchange.request)
    for call in (call for fragments in sent_calls(exchange).values() for call in by_index(fragments)):
        ids = [fragment["id"] for fragment in call if fragment.get("id")]
        names = [name for fragment in call if (name := as_str(as_dict(fragment.get("function")).get("name")))]
        if len(ids) > 1:
            return Broken("an id in one fragment of a call", f"{len(ids)} fragments with one: {shown(ids)}")
        # A name may arrive in pieces.
        if len(names) > 1 and offered.keys() & {names[0], names[-1]} and "".join(names) not in offered:
            return Broken("the name once", shown(names))
        judgement = HELD
    return judgement


@universal_rule(
    "tools.fragment-head",
    SHOULD,
    "A streamed call's first fragment has its `id` and its name, or the start of it.",
    why="Many clients open a call from its first fragment alone, and raise or drop the call if either comes later.",
    source=reported("https://github.com/jjang-ai/vmlx/pull/244"),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index", "tools.call-shape"),
    on=(CHAT,),
)
def fragment_head(exchange: Exchange) -> Judgement:
    if not (with_tools(exchange) and exchange.reply.streamed and finished(exchange)):
        return None
    heads = [call[0] for fragments in sent_calls(exchange).values() for call in by_index(fragments)]
    for head in heads:
        if not (head.get("id") and as_dict(head.get("function")).get("name")):
            return Broken("an id and a name in a call's first fragment", shown(head))
    return HELD if heads else None


@universal_rule(
    "tools.call-shape",
    MUST,
    'A call has an `id`, `type: "function"`, a `function.name`, and `function.arguments` as a string.',
    why="Without them a client cannot run the call, parse its arguments or send its result back.",
    source=spec("ChatCompletionMessageToolCall"),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index",),
    on=(CHAT,),
)
def call_shape(exchange: Exchange) -> Judgement:
    if not with_tools(exchange):
        return None
    streamed, judgement = exchange.reply.streamed, None
    cut = len(finished(exchange)) < len(exchange.reply.choices)
    for sent in sent_calls(exchange).values():
        for fragments in by_index(sent) if streamed else [[call] for call in sent]:
            if lack := _lack([as_dict(one) for one in fragments], streamed=streamed, cut=cut):
                return Broken(f"a call with {lack}", shown(fragments, 300))
            judgement = HELD
    return judgement


def _lack(fragments: list[dict[str, Any]], *, streamed: bool, cut: bool) -> str | None:
    parts = [as_dict(fragment.get("function")) for fragment in fragments]
    arguments = [part["arguments"] for part in parts if part.get("arguments") is not None]
    if not all(isinstance(one, str) for one in arguments):
        return "its arguments as a string"
    if streamed and cut:
        return None
    # The client's accumulator lets a later type replace an earlier one.
    if not any(fragment.get("type") == "function" for fragment in fragments):
        return "the type 'function'"
    if not any(as_str(fragment.get("id")) for fragment in fragments):
        return "a string id"
    if not any(as_str(part.get("name")) for part in parts):
        return "a function name"
    return None if arguments or cut else "its arguments as a string"


@universal_rule(
    "tools.distinct-ids",
    MUST,
    "The calls of one turn have different ids.",
    why="A result names its call by id, so results for calls that share one cannot be told apart.",
    source=spec("ChatCompletionRequestToolMessage", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index",),
    needs=(Feature.TOOLS,),
)
def distinct_ids(exchange: Exchange) -> Judgement:
    judgement: Judgement = None
    for choice in exchange.reply.choices if with_tools(exchange) else ():
        ids = [call.id for call in choice.tool_calls if call.id]
        if len(set(ids)) < len(ids):
            return Broken("a different id for each call", shown(ids))
        judgement = HELD if len(ids) > 1 else judgement
    return judgement


@universal_rule(
    "tools.fresh-ids",
    SHOULD,
    "A new call does not have the id of an earlier call in the conversation.",
    why="Agents file results by id, so the new result replaces the old one, or is dropped as a duplicate.",
    source=spec("ChatCompletionRequestToolMessage", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.distinct-ids",),
    needs=(Feature.TOOLS,),
)
def fresh_ids(exchange: Exchange) -> Judgement:
    if not with_tools(exchange):
        return None
    earlier = {result.call_id for result in exchange.request.prompt.all(ToolResult)}
    ids = [call.id for choice in exchange.reply.choices for call in choice.tool_calls if call.id]
    if not (ids and any(earlier)):
        return None
    return expect(earlier.isdisjoint(ids), "an id that the conversation does not have yet", shown(ids))


@universal_rule(
    "tools.cut-call",
    MUST,
    "A call that `max_tokens` cuts short finishes with `length`.",
    why="Told that the call is complete, an agent runs the tool with broken or invented arguments.",
    source=sdk("lib/_parsing/_completions.py#L118"),
    stage=Stage.POSTPROCESS,
    needs=(Feature.TOOLS,),
)
def cut_call(exchange: Exchange) -> Judgement:
    request, reply = exchange.request, exchange.reply
    if not (with_tools(exchange) and request.cap and len(reply.choices) == 1):
        return None
    [choice] = reply.choices
    if reply.counts.completion < request.cap:
        return None
    if choice.finish_reason == "length":
        return HELD if choice.tool_calls or (must_call(request) and not choice.reasoning) else None
    for call in choice.tool_calls[-1:] if finished(exchange) else ():
        unfinished = call.arguments.strip() and json_problem(call.arguments) and may_be_unfinished(call.arguments)
        if unfinished or ((schema := strict_schema(request, call)) and json_problem(call.arguments, schema)):
            got = f"{choice.finish_reason!r}, with the arguments {shown(call.arguments)}"
            return Broken(f"finish_reason 'length' after all {request.cap} tokens", got)
    if choice.finish_reason == "tool_calls" and not choice.tool_calls:
        return Broken(f"finish_reason 'length' after all {request.cap} tokens", "'tool_calls', and no call")
    return None


@universal_rule(
    "tools.calls-delivered",
    MUST,
    "A turn that finishes with `tool_calls` holds a call.",
    why="The agent waits to run a call that it never received.",
    source=spec("CreateChatCompletionResponse.finish_reason", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.cut-call", "tools.call-shape"),
    on=(CHAT, MESSAGES),
)
def calls_delivered(exchange: Exchange) -> Judgement:
    if not with_tools(exchange):
        return None
    choices = [choice for choice in exchange.reply.choices if choice.finish_reason == "tool_calls"]
    if not choices:
        return None
    return expect(all(choice.tool_calls for choice in choices), "a call, as finish_reason is 'tool_calls'", "none")


@universal_rule(
    "tools.finish-reason",
    SHOULD,
    "A turn that calls tools finishes with `tool_calls`; `stop` will do for a function that `tool_choice` names.",
    why="Agent loops run tools only on `tool_calls`; on `stop` they end the conversation with the work undone.",
    source=spec("CreateChatCompletionResponse"),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.cut-call",),
    on=(CHAT, MESSAGES),
)
def finish_reason(exchange: Exchange) -> Judgement:
    if not with_tools(exchange):
        return None
    reasons = {choice.finish_reason for choice in exchange.reply.choices if choice.tool_calls}
    wrong = reasons - {"tool_calls", "length", "content_filter", None}
    wrong -= set(NATURAL_ENDS) if forced_name(exchange.request) else set()
    if wrong:
        return Broken("finish_reason 'tool_calls'", shown(wrong.pop()))
    return HELD if "tool_calls" in reasons else None
