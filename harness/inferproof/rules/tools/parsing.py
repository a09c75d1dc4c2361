"""What the model wrote is parsed into calls and text: nothing leaks, vanishes, or differs in a stream."""

import re

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature, ToolCall
from inferproof.api.reply import Choice
from inferproof.api.values import as_dict, as_str, parse_json
from inferproof.rules.json_text import canonical, json_problem
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.rules.scope import MISREAD_RESPONSE, has_reasoning
from inferproof.rules.sources import ACCEPTED, spec
from inferproof.rules.tools.arguments import mishandled
from inferproof.rules.tools.reading import calls_other_tools, describe, finished, functions, with_tools
from inferproof.vocabulary import Stage

_MARKUP = re.compile(
    r"</?(\w+:)?(tool_calls?|function_calls?|arg_key|arg_value)>|<(function|parameter)=|\[(TOOL_CALLS|ARGS)\]"
    r"|<[|｜](python_tag|channel|constrain|call|DSML|tool[_▁]calls?\w*)[|｜>]"
)
_WRAPPED_CALL = re.compile(r"\s*<tool_call>(.*?)</tool_call>\s*", re.S)
_MORE_THAN_MARKERS = 8  # tokens


def _repeats(text: str, call: ToolCall) -> bool:
    written = as_dict(parse_json(text))
    return bool(written) and (written.get("name") == call.name or canonical(text) == canonical(call.arguments))


@universal_rule(
    "tools.no-markup",
    SHOULD,
    "A call arrives in `tool_calls`; its markup, or a copy of it, stays out of the text and the name.",
    why="The user sees raw markup, and a call that is left in the text is never run.",
    source=spec("ChatCompletionResponseMessage", derived=True),
    stage=Stage.POSTPROCESS,
    needs=(Feature.TOOLS,),
)
def no_markup(exchange: Exchange) -> Judgement:
    if not with_tools(exchange) or exchange.request.prompt.tool_choice == "none":
        return None
    choices = finished(exchange)
    for choice in choices:
        # Without a call, only a flawless one counts: a parser rightly leaves a weak model's attempt in the text.
        wrapped = _WRAPPED_CALL.fullmatch(choice.text)
        written = as_dict(parse_json(wrapped[1])) if wrapped else {}
        missed = as_str(written.get("name")) in functions(exchange.request) and "arguments" in written
        if missed or any(_MARKUP.search(choice.text) or _repeats(choice.text, call) for call in choice.tool_calls):
            kind = "markup beside a call" if choice.tool_calls else "a call left in the text"
            return Broken("text without the markup of a call", shown(choice.text), kind=kind)
        for name in (call.name for call in choice.tool_calls):
            if _MARKUP.search(name) or name != name.strip():
                return Broken("the function's name alone", shown(name))
    return HELD if any(choice.tool_calls for choice in choices) else None


@universal_rule(
    "tools.arguments-once",
    SHOULD,
    "A finished call's arguments are there, even if only as `{}`, and no part is doubled or encoded twice.",
    why="The client's JSON parser raises, or hands the tool a string in place of its parameters.",
    source=spec("ChatCompletionMessageToolCall", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index", "tools.call-shape", "tools.cut-call", "tools.strict-arguments"),
    needs=(Feature.TOOLS,),
)
def arguments_once(exchange: Exchange) -> Judgement:
    calls = [call for choice in finished(exchange) for call in choice.tool_calls] if with_tools(exchange) else []
    for call in calls:
        function = functions(exchange.request).get(call.name)
        if problem := mishandled(call.arguments, function.parameters if function else None):
            expected = f"one JSON object as the arguments of {call.name!r}"
            return Broken(expected, f"{problem}: {shown(call.arguments)}", kind=problem)
    return HELD if calls else None


@universal_rule(
    "tools.output-kept",
    SHOULD,
    "What the model writes when tools are offered arrives, as a call or as text.",
    why="The agent gets an empty turn that it has paid for, and stops or asks again for ever.",
    source=ACCEPTED,
    stage=Stage.POSTPROCESS,
    explained_by=("tools.choice", "tools.calls-delivered", "tools.cut-call", "tools.call-shape"),
    needs=(Feature.TOOLS,),
)
def output_kept(exchange: Exchange) -> Judgement:
    usage, choices = exchange.reply.usage, exchange.reply.choices
    if not (with_tools(exchange) and usage and len(finished(exchange)) == len(choices) == 1) or has_reasoning(exchange):
        return None
    if exchange.request.prompt.tool_choice == "none" or calls_other_tools(exchange):  # a forbidden call is dropped
        return None
    # A larger total tells of thoughts that the server keeps to itself.
    counts = exchange.reply.counts
    if counts.completion < _MORE_THAN_MARKERS or usage.total not in (None, counts.prompt + counts.completion):
        return None
    return expect(bool(choices[0].generated), f"text or a call for {usage.completion} tokens", "neither")


def _is_sound(choice: Choice) -> bool:
    return bool(choice.tool_calls) and not any(json_problem(call.arguments or "{}") for call in choice.tool_calls)


@rule(
    "tools.stream-agrees",
    MUST,
    "Where the endpoint is repeatable, a stream gives the same calls, text and usage as the unstreamed reply.",
    why="Arguments that are lost, doubled or garbled in the stream make the tool do something else.",
    source=ACCEPTED,
    stage=Stage.POSTPROCESS,
    explained_by=(
        *("tools.fragment-index", "tools.call-shape", "tools.distinct-ids", "tools.calls-delivered"),
        *("tools.choice", "tools.strict-arguments", "tools.no-markup", "tools.finish-reason"),
        *("tools.fragment-once", "tools.arguments-once", "tools.output-kept", *MISREAD_RESPONSE),
    ),
    repeat=Repeat.CONFIRMS,
    needs=(Feature.TOOLS,),
)
def stream_agrees(whole: Exchange, streamed: Exchange, *, finish: bool, usage: bool = False) -> Judgement:
    pair = [*finished(whole)[:1], *finished(streamed)[:1]]
    if len(pair) < 2:
        return None
    attempted = _MARKUP.search(pair[0].text) or any(name in pair[0].text for name in functions(whole.request))
    plain = not (attempted or pair[0].tool_calls or pair[1].tool_calls)
    # A stream cannot take back the start of a call that turns out to be malformed.
    if not (plain or _is_sound(pair[0]) or (_is_sound(pair[1]) and not attempted)):
        return None
    expected, got = (describe(choice) + (f", then {choice.finish_reason!r}" if finish else "") for choice in pair)
    kind = _difference(*pair)
    if usage and expected == got and whole.reply.usage and streamed.reply.usage:
        counts = (whole.reply.usage, streamed.reply.usage)
        expected, got = (f"{one.prompt} prompt and {one.completion} completion tokens" for one in counts)
        kind = "other counts"
    return HELD if expected == got else Broken(f"as unstreamed: {expected}", got, kind=kind)


def _difference(whole: Choice, streamed: Choice) -> str:
    if [call.name for call in whole.tool_calls] != [call.name for call in streamed.tool_calls]:
        return "other calls"
    if whole.text.strip() != streamed.text.strip():
        return "other words beside a call" if whole.tool_calls else "other text"
    return "other arguments" if describe(whole) != describe(streamed) else "another finish"
