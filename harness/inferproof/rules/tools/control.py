"""The parameters that steer tool calls have their effect."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.routes import CHAT
from inferproof.api.values import as_dict, as_str, dicts
from inferproof.rules.json_text import json_problem
from inferproof.rules.outcomes import declined, judge_no_crash, judge_refused
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.rules.scope import MISREAD_RESPONSE
from inferproof.rules.sources import sdk, spec
from inferproof.rules.tools.arguments import kind_of_mismatch
from inferproof.rules.tools.reading import (
    allowed_tools,
    calls_other_tools,
    describe,
    finished,
    forced_name,
    functions,
    must_call,
    offers_tools,
    only_functions,
    strict_schema,
    with_tools,
)
from inferproof.vocabulary import Stage

_MISASSEMBLED = ("tools.fragment-index", "tools.fragment-once", "tools.call-shape", "tools.cut-call", *MISREAD_RESPONSE)


@universal_rule(
    "tools.choice",
    MUST,
    "`tool_choice` is obeyed: `none` gives no call, `required` at least one, and a named or allowed function that one.",
    why="Clients force a call to extract data, and forbid one to end a loop; they do not check what they get.",
    source=spec("ChatCompletionToolChoiceOption"),
    stage=Stage.DECODE,
    explained_by=(*_MISASSEMBLED, "tools.calls-delivered"),
    needs=(Feature.TOOLS,),
)
def choice(exchange: Exchange) -> Judgement:
    request = exchange.request
    if not with_tools(exchange):
        return None
    if request.prompt.tool_choice == "none":
        names = [call.name for one in exchange.reply.choices for call in one.tool_calls]
        return Broken("no call, as tool_choice is 'none'", f"a call of {shown(names[0])}") if names else None
    if not must_call(request):
        return None
    forced, offered = forced_name(request), functions(request)
    allowed = [as_dict(one.get("function", one)) for one in dicts(allowed_tools(request).get("tools"))]
    named = [forced] if forced else [as_str(one.get("name")) for one in allowed]
    expected = f"a call of {named[0]!r}, which tool_choice names" if named else "a call, as tool_choice is 'required'"
    # Only a strict definition keeps a model from making a name up.
    closed = bool(named) or (only_functions(request) and all(function.strict for function in offered.values()))
    choices = finished(exchange)
    for one in choices:
        if not (one.tool_calls or (calls_other_tools(exchange) and not forced)):
            return Broken(expected, f"no call, and the text {shown(one.text)}")
        for call in one.tool_calls:
            if closed and call.name not in (named or offered):
                return Broken(expected, f"a call of {shown(call.name)}")
    return HELD if choices else None


@universal_rule(
    "tools.none-unasked",
    MUST,
    "A request that offers no tools gets no call, and does not finish with `tool_calls`.",
    why="The client reads `content` and finds it empty: its text, or its JSON, has gone into a call.",
    source=spec("ChatCompletionToolChoiceOption"),
    stage=Stage.POSTPROCESS,
    needs=(Feature.TOOLS,),
)
def none_unasked(exchange: Exchange) -> Judgement:
    request = exchange.request
    for one in exchange.reply.choices if request.legal else ():
        called = one.tool_calls or one.finish_reason == "tool_calls"
        if called and not offers_tools(request):
            return Broken("text, as no tool was offered", f"{describe(one)}, then {one.finish_reason!r}")
    return None


@universal_rule(
    "tools.strict-arguments",
    MUST,
    "With `strict: true`, the arguments of a finished call are JSON that matches the schema.",
    why="Clients pass strict arguments to the tool unchecked, and the official client's `parse` raises on a mismatch.",
    source=spec("FunctionObject"),
    stage=Stage.DECODE,
    explained_by=(*_MISASSEMBLED, "tools.choice"),
    needs=(Feature.TOOLS,),
)
def strict_arguments(exchange: Exchange) -> Judgement:
    judgement: Judgement = None
    for call in (call for one in finished(exchange) if with_tools(exchange) for call in one.tool_calls):
        if schema := strict_schema(exchange.request, call):
            if problem := json_problem(call.arguments, schema):
                expected = f"arguments that match the strict schema of {call.name!r}"
                return Broken(expected, problem, kind=kind_of_mismatch(call.arguments, schema))
            judgement = HELD
    return judgement


@universal_rule(
    "tools.single-call",
    SHOULD,
    "`parallel_tool_calls: false` gives at most one call.",
    why="A client that asked for one call runs only the first, and its next request lacks the other results.",
    source=spec("ParallelToolCalls", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index", "tools.distinct-ids"),
    needs=(Feature.TOOLS,),
)
def single_call(exchange: Exchange) -> Judgement:
    if with_tools(exchange) and exchange.request.prompt.parallel_calls is False:
        for one in exchange.reply.choices:
            if len(one.tool_calls) > 1:
                return Broken("at most one call", shown([call.name for call in one.tool_calls]))
    return None


@rule(
    "tools.free-choice",
    SHOULD,
    "A model makes the same calls with `tool_choice` or `parallel_tool_calls` left out or null, and beside a format.",
    why="A wrong default, or the format, keeps the model from its tools, and nothing says so.",
    source=spec("ChatCompletionToolChoiceOption", derived=True),
    stage=Stage.DECODE,
    explained_by=("tools.calls-delivered", "tools.no-markup", "tools.output-kept"),
    repeat=Repeat.CONFIRMS,
    needs=(Feature.TOOLS,),
)
def free_choice(calling: Exchange, other: Exchange, *, change: str) -> Judgement:
    if not (finished(calling) and finished(other)):
        return None
    wanted, made = (len(finished(one)[0].tool_calls) for one in (calling, other))
    return expect(made >= wanted, f"{wanted} call(s) with {change} too", str(made)) if wanted else None


@rule(
    "tools.legacy-functions",
    SHOULD,
    "The deprecated `functions` and `function_call` are refused, or bring a `function_call`.",
    why="An older client gets plain text, or calls in a field that it does not read, and no error.",
    source=spec("CreateChatCompletionRequest.function_call"),
    stage=Stage.GATEWAY,
    on=(CHAT,),
)
def legacy_functions(exchange: Exchange) -> Judgement:
    if declined(exchange):
        return HELD
    if not (exchange.ok and exchange.reply.entries):
        return None
    name, message = exchange.request.json["function_call"]["name"], as_dict(exchange.reply.entries[0].get("message"))
    if as_dict(message.get("function_call")).get("name") == name:
        return HELD
    return Broken(f"HTTP 400, or a `function_call` of {name!r}", shown(message)) if finished(exchange) else None


@rule(
    "tools.no-crash",
    MUST,
    "A valid request with tools is answered or clearly refused, in every mode.",
    why="The official client sends a request again after a 5xx, and the agent then stops with no reason given.",
    source=sdk("_base_client.py#L1474"),
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    needs=(Feature.TOOLS,),
)
def no_crash(exchange: Exchange) -> Judgement:
    return judge_no_crash(exchange)


@rule(
    "tools.invalid-refused",
    SHOULD,
    "A `tool_choice` that is unknown or cannot be met, or a malformed definition, gets 400.",
    why="A typing mistake goes unnoticed, or looks like an outage and is retried.",
    source=spec("ChatCompletionToolChoiceOption and FunctionObject", derived=True),
    stage=Stage.GATEWAY,
    needs=(Feature.TOOLS,),
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    return judge_refused(exchange, what)
