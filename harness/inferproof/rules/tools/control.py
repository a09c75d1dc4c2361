"""The parameters that steer tool calls have their effect."""

from inferproof.api.exchange import CHAT, Exchange
from inferproof.api.values import as_dict
from inferproof.rules.outcomes import declined, judge_no_crash, judge_refused
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown, universal_rule
from inferproof.rules.sources import sdk, spec
from inferproof.rules.tools.reading import finished, judge_choice, judge_strict_arguments, told, with_tools
from inferproof.vocabulary import Stage

_MISASSEMBLED = ("tools.fragment-index", "tools.fragment-once", "tools.call-shape", "tools.cut-call")


@universal_rule(
    "tools.choice",
    MUST,
    "`tool_choice` is obeyed: `none` gives no call, `required` at least one, and a named or allowed function that one.",
    why="Clients force a call to extract data, and forbid one to end a loop; they do not check what they get.",
    source=spec("ChatCompletionToolChoiceOption"),
    stage=Stage.DECODE,
    explained_by=(*_MISASSEMBLED, "tools.calls-delivered"),
)
def choice(exchange: Exchange) -> Judgement:
    return judge_choice(exchange) if with_tools(exchange) else None


@universal_rule(
    "tools.none-unasked",
    MUST,
    "A request that offers no tools gets no call, and does not finish with `tool_calls`.",
    why="The client reads `content` and finds it empty: its text, or its JSON, has gone into a call.",
    source=spec("ChatCompletionToolChoiceOption"),
    stage=Stage.POSTPROCESS,
)
def none_unasked(exchange: Exchange) -> Judgement:
    request = exchange.request
    for one in exchange.reply.choices if request.path == CHAT and request.legal else ():
        called = one.tool_calls or one.finish_reason == "tool_calls"
        if called and not (request.json.get("tools") or request.json.get("functions")):
            return Broken("text, as no tool was offered", f"{told(one)}, then {one.finish_reason!r}")
    return None


@universal_rule(
    "tools.strict-arguments",
    MUST,
    "With `strict: true`, the arguments of a finished call are JSON that matches the schema.",
    why="Clients pass strict arguments to the tool unchecked, and the official client's `parse` raises on a mismatch.",
    source=spec("FunctionObject"),
    stage=Stage.DECODE,
    explained_by=(*_MISASSEMBLED, "tools.choice"),
)
def strict_arguments(exchange: Exchange) -> Judgement:
    return judge_strict_arguments(exchange) if with_tools(exchange) else None


@universal_rule(
    "tools.single-call",
    SHOULD,
    "`parallel_tool_calls: false` gives at most one call.",
    why="A client that asked for one call runs only the first, and its next request lacks the other results.",
    source=spec("ParallelToolCalls", derived=True),
    stage=Stage.POSTPROCESS,
    explained_by=("tools.fragment-index", "tools.distinct-ids"),
)
def single_call(exchange: Exchange) -> Judgement:
    if with_tools(exchange) and exchange.request.json.get("parallel_tool_calls") is False:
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
)
def legacy_functions(exchange: Exchange) -> Judgement:
    if declined(exchange):
        return HELD
    if not exchange.answered:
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
    source=sdk("_base_client.py"),
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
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
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    return judge_refused(exchange, what)
