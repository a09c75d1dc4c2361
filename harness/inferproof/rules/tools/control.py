"""The parameters that steer tool calls have their effect."""

from inferproof.rules.outcomes import judge_no_crash, judge_refused
from inferproof.rules.rule import MUST, SHOULD, Broken, Judgement, Repeat, rule, shown, universal_rule
from inferproof.rules.sources import sdk, spec
from inferproof.rules.tools.reading import judge_choice, judge_strict_arguments, with_tools
from inferproof.vocabulary import Stage
from inferproof.wire.exchange import Exchange

_MISASSEMBLED = ("tools.fragment-index", "tools.fragment-once", "tools.call-shape", "tools.cut-call")


@universal_rule(
    "tools.choice",
    MUST,
    "`tool_choice` is obeyed: `none` gives no call, `required` at least one, and a named function that one.",
    why="Clients force a call to extract data, and forbid one to end a loop; they do not check what they get.",
    source=spec("ChatCompletionToolChoiceOption"),
    stage=Stage.DECODE,
    explained_by=(*_MISASSEMBLED, "tools.calls-delivered"),
)
def choice(exchange: Exchange) -> Judgement:
    return judge_choice(exchange) if with_tools(exchange) else None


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
    "A `tool_choice` that names no offered function, or a malformed definition, gets 400.",
    why="A typing mistake goes unnoticed, or looks like an outage and is retried.",
    source=spec("ChatCompletionToolChoiceOption and FunctionObject", derived=True),
    stage=Stage.GATEWAY,
)
def invalid_refused(exchange: Exchange, *, what: str) -> Judgement:
    return judge_refused(exchange, what)
