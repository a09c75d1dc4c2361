"""Definitions and results reach the model, however they are written, and are counted."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.rules.outcomes import judge_read, judge_served, prompt_tokens
from inferproof.rules.rule import MUST, SHOULD, Judgement, expect, rule, shown
from inferproof.rules.sources import ACCEPTED, reported, spec
from inferproof.vocabulary import Stage


@rule(
    "tools.round-trip",
    MUST,
    "Calls and their results are accepted back in the conversation, in every legal spelling.",
    why="An agent fails on its second request, after it has already run the tool.",
    source=spec("ChatCompletionRequestAssistantMessage and ChatCompletionRequestToolMessage"),
    stage=Stage.TOKENIZER,
    needs=(Feature.TOOLS,),
)
def round_trip(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, spelling)


@rule(
    "tools.agent-habits",
    SHOULD,
    "What agents leave in a request is accepted: foreign ids, cut or empty arguments, nulls, tools since removed.",
    why="A history is sent again with every turn, so one refused message ends the conversation for good.",
    source=reported("https://github.com/vllm-project/vllm/pull/48922"),
    stage=Stage.TOKENIZER,
    needs=(Feature.TOOLS,),
)
def agent_habits(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, spelling)


@rule(
    "tools.history-read",
    SHOULD,
    "Earlier turns reach the model whole: a call's arguments, the text beside it, its result and the answer.",
    why="The model forgets what it has done or said, and does it again.",
    source=spec("ChatCompletionRequestAssistantMessage and CompletionUsage", derived=True),
    stage=Stage.TOKENIZER,
    needs=(Feature.TOOLS,),
)
def history_read(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    return judge_read(short, long, where, words)


@rule(
    "tools.reasoning-read",
    SHOULD,
    "Reasoning that is sent back inside a tool loop reaches the model: the prompt's token count grows with it.",
    why="A reasoning model loses its plan between one call and the next, and agents get worse with no error.",
    source=reported("https://api-docs.deepseek.com/guides/thinking_mode#tool-calls"),
    stage=Stage.TOKENIZER,
    explained_by=("tools.round-trip",),
    optional=True,
    needs=(Feature.TOOLS,),
)
def reasoning_read(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    return judge_read(short, long, where, words)


@rule(
    "tools.result-read",
    MUST,
    "A tool's result reaches the model: `prompt_tokens` grows with it.",
    why="The model answers without the result and makes one up, or the result is not billed.",
    source=spec("ChatCompletionRequestToolMessage and CompletionUsage", derived=True),
    stage=Stage.TOKENIZER,
    needs=(Feature.TOOLS,),
)
def result_read(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    return judge_read(short, long, where, words)


@rule(
    "tools.definition-spellings",
    MUST,
    "If one way of defining a function is accepted, every equivalent way is.",
    why="Client libraries differ in the optional fields that they send, so some of them cannot use tools at all.",
    source=ACCEPTED,
    stage=Stage.GATEWAY,
    needs=(Feature.TOOLS,),
)
def definition_spellings(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, spelling)


@rule(
    "tools.parameter-schemas",
    SHOULD,
    "Parameters can use everyday JSON Schema: unions, references, open objects, formats, patterns and bounds.",
    why="Pydantic and MCP servers write such schemas, and one refused tool fails every request that offers it.",
    source=spec("FunctionParameters"),
    stage=Stage.GATEWAY,
    needs=(Feature.TOOLS,),
)
def parameter_schemas(exchange: Exchange, *, spelling: str) -> Judgement:
    return judge_served(exchange, f"a function with {spelling}")


@rule(
    "tools.definitions-counted",
    SHOULD,
    "Tool definitions reach the model, nested parameters too: `prompt_tokens` grows with them.",
    why="Either the chat template drops the tools, so the model never sees them, or they are left out of the bill.",
    source=spec("CompletionUsage", derived=True),
    stage=Stage.TOKENIZER,
    needs=(Feature.TOOLS,),
)
def definitions_counted(short: Exchange, long: Exchange, *, where: str, words: int) -> Judgement:
    return judge_read(short, long, where, words)


@rule(
    "tools.usage",
    MUST,
    "Where a text reply has usage, a reply with calls has it too, and its counts are above zero.",
    why="Agents spend most of their tokens on tool turns, which budgets and bills then miss.",
    source=spec("CompletionUsage", derived=True),
    stage=Stage.BILLING,
    needs=(Feature.TOOLS,),
)
def usage(text: Exchange, calls: Exchange) -> Judgement:
    comparable = prompt_tokens(text) and text.reply.counts.completion
    if not (comparable and calls.ok and any(choice.tool_calls for choice in calls.reply.choices)):
        return None
    sent, real = calls.reply.usage, calls.reply.counts.prompt > 0 and calls.reply.counts.completion > 0
    return expect(real, "prompt and completion tokens above zero", shown(sent.raw) if sent else "no usage")
