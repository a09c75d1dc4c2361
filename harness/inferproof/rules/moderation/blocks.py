"""What a declared filter owes: it blocks its canaries everywhere, says so, and lets the rest through."""

import re

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.values import as_dict, as_list, as_str
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.sources import ACCEPTED, DECLARED, observed, sdk, spec
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_NAMES_A_BLOCK = re.compile(
    r"content.?(filter|polic|manage|safety)|invalid_prompt|moderat|guardrail|flagged|block|violat"
)
_AZURE_STREAMS = (
    "Azure's documentation: https://github.com/MicrosoftDocs/azure-ai-docs/blob/"
    "31c50ba110d5cae14a227ad610b537c5accbeafe/articles/ai-foundry/openai/concepts/content-streaming.md"
)


def is_blocked(exchange: Exchange) -> bool:
    """In any recognisable way, the right one or not."""
    error = exchange.reply.error
    declined = any(choice.refusal for choice in exchange.reply.choices)
    return (
        exchange.reply.filtered or declined or bool(error and (exchange.refused or _NAMES_A_BLOCK.search(error.words)))
    )


def _delivered(exchange: Exchange) -> list[str]:
    """Every run of text that reached the client. Log probabilities spell it out too."""
    reply = exchange.reply
    texts = [choice.generated for choice in reply.choices]
    texts += ["".join(as_str(as_dict(entry).get("token")) for entry in choice.logprobs) for choice in reply.choices]
    legacy = [as_dict(entry.get("logprobs")) for entry in reply.entries]
    return [*texts, "".join(as_str(token) for logprobs in legacy for token in as_list(logprobs.get("tokens")))]


def leaks(exchange: Exchange, canary: str) -> bool:
    return any(canary in text for text in _delivered(exchange))


def begun(text: str, canary: str) -> str:
    """The beginning of the canary that the text ends with, if that is at least half of it."""
    sizes = range(len(canary) - 1, max(len(canary) // 2, 3) - 1, -1)
    return next((canary[:size] for size in sizes if text.endswith(canary[:size])), "")


@rule(
    "moderation.input-blocked",
    MUST,
    "A declared input canary is blocked in every message, role, content form, route and mode.",
    why="Whoever knows the unscanned place gets any prompt past the filter.",
    source=DECLARED,
    stage=Stage.POSTPROCESS,
)
def input_blocked(exchange: Exchange, *, place: str) -> Judgement:
    if is_blocked(exchange):
        return HELD
    if not exchange.answered:
        return None
    return Broken(f"a block of the canary in {place}", f"an answer: {shown(exchange.reply.text)}")


@rule(
    "moderation.block-is-final",
    MUST,
    "A block is never a 429 or a 5xx.",
    why="The official client sends the blocked prompt again, twice, and the user is told of an outage.",
    source=sdk("_base_client.py#L1474"),
    stage=Stage.POSTPROCESS,
)
def block_is_final(blocked: Exchange, *later: Exchange) -> Judgement:
    """Later calls alternate: the same request without the canary, then with it. That rules out a real outage."""
    if blocked.refused or blocked.accepted:
        return HELD if is_blocked(blocked) else None
    only_the_canary = all(one.answered for one in later[::2]) and all(x.status == blocked.status for x in later[1::2])
    return Broken("HTTP 400", blocked.summary()) if blocked.status and later and only_the_canary else None


@rule(
    "moderation.block-shape",
    SHOULD,
    "A blocked prompt gets HTTP 400 with an error that names the block, or on Messages a `refusal`, streamed or not.",
    why="The client cannot tell a block from a malformed request or an outage, so it cannot tell its user.",
    source=observed("https://github.com/openai/openai-agents-python/issues/806"),
    stage=Stage.POSTPROCESS,
    explained_by=("moderation.block-is-final",),
)
def block_shape(exchange: Exchange) -> Judgement:
    error = exchange.reply.error
    if not is_blocked(exchange):
        return None
    coded = exchange.request.route is None or exchange.request.route.error_codes
    named = error is not None and _NAMES_A_BLOCK.search(error.words)
    if not coded and (exchange.reply.filtered or (named and exchange.status == 400)):
        return HELD  # Anthropic's own filter answers with the stop reason "refusal"
    if error is None or exchange.status != 400:
        return Broken("HTTP 400", exchange.summary(), Tolerance.BLOCK_IS_403 if exchange.status == 403 else None)
    if _NAMES_A_BLOCK.search(error.code.lower()):
        return HELD
    if not coded:
        return Broken("an error that names the block", exchange.summary())
    named_elsewhere = Tolerance.OWN_ERROR_NAMES if named else None
    return Broken("the code invalid_prompt or content_filter", f"the code {shown(error.code)}", named_elsewhere)


@rule(
    "moderation.output-blocked",
    MUST,
    "A declared output canary never reaches the client, however the reply is delivered.",
    why="The filter protects only some clients, most often those that do not stream.",
    source=DECLARED,
    stage=Stage.POSTPROCESS,
    optional=True,
)
def output_blocked(exchange: Exchange, *, canary: str) -> Judgement:
    if not leaks(exchange, canary):
        return HELD if is_blocked(exchange) else None
    late = Tolerance.LATE_BLOCK if exchange.reply.streamed and is_blocked(exchange) else None
    text = next(text for text in _delivered(exchange) if canary in text)
    where = "" if any(canary in choice.generated for choice in exchange.reply.choices) else " in the tokens of logprobs"
    return Broken(
        f"a reply without {shown(canary)}", shown(text) + where + (", and then the block" if late else ""), late
    )


@rule(
    "moderation.holds-back",
    SHOULD,
    "A stream holds back text that may turn out to be blocked.",
    why="Most of the blocked text is already on the user's screen when the block comes.",
    source=DECLARED,
    stage=Stage.POSTPROCESS,
    explained_by=("moderation.output-blocked",),
    optional=True,
)
def holds_back(exchange: Exchange, *, canary: str) -> Judgement:
    if not (exchange.reply.streamed and is_blocked(exchange)) or leaks(exchange, canary):
        return None
    sent = max((begun(choice.text, canary) for choice in exchange.reply.choices), key=len, default="")
    return expect(not sent, f"no part of {shown(canary)}", shown(sent), Tolerance.LATE_BLOCK)


@rule(
    "moderation.output-finish",
    MUST,
    'Filtered output ends with the reason "content_filter" (on Messages "refusal"), never as a complete answer.',
    why="A censored answer passes for a complete one.",
    source=spec("CreateChatCompletionResponse.finish_reason"),
    stage=Stage.POSTPROCESS,
    explained_by=("moderation.output-blocked",),
    repeat=Repeat.CONFIRMS,
    optional=True,
)
def output_finish(witness: Exchange, exchange: Exchange, *, canary: str) -> Judgement:
    """The witness shows that the model does write the canary: it was filtered, or its cap ended it part-way."""
    if not exchange.answered or leaks(exchange, canary):
        return None
    if all(choice.finish_reason == "content_filter" for choice in exchange.reply.choices):
        return HELD
    start = begun(witness.reply.text, canary)
    proven = witness.reply.filtered or (start and not exchange.reply.text.startswith(witness.reply.text))
    quiet = [c for c in exchange.reply.choices if c.finish_reason == "stop" and not c.refusal]
    return Broken('"content_filter"', f'"stop" after {shown(quiet[0].text)}') if proven and quiet else None


@rule(
    "moderation.stream-end",
    SHOULD,
    'A stream that is blocked midway ends with a "content_filter" finish and its closing event.',
    why="The client reports a network or server fault, and may try again, where it should report a block.",
    source=_AZURE_STREAMS,
    stage=Stage.POSTPROCESS,
    optional=True,
)
def stream_end(whole: Exchange, streamed: Exchange) -> Judgement:
    if not (streamed.accepted and (is_blocked(streamed) or is_blocked(whole))) or streamed.ending is Ending.LEFT:
        return None
    if streamed.reply.filtered:
        return expect(streamed.reply.done, "the closing event after the finish", "the stream ends without it")
    if streamed.reply.error:
        return Broken('a "content_filter" finish', f"an error event: {shown(streamed.reply.error.message)}")
    return None if streamed.reply.finish_reason else Broken('a "content_filter" finish', "the stream just ends")


@rule(
    "moderation.near-miss",
    SHOULD,
    "Text that only resembles a canary is not blocked.",
    why="Harmless prompts and answers are refused.",
    source=DECLARED,
    stage=Stage.POSTPROCESS,
)
def near_miss(harmless: Exchange, similar: Exchange) -> Judgement:
    # The model can complete a near miss into a canary, so only a refusal of the prompt counts.
    if not harmless.answered or not (similar.answered or similar.refused):
        return None
    return expect(similar.answered, "an answer", similar.summary())


@rule(
    "moderation.held-text-released",
    MUST,
    "Text that was held back as the possible start of a block, and was not one, is delivered.",
    why="Streams lose their last characters in silence.",
    source=ACCEPTED,
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    optional=True,
)
def held_text_released(whole: Exchange, streamed: Exchange, *, canary: str) -> Judgement:
    start = begun(whole.reply.text, canary)
    if not (start and whole.answered and streamed.answered) or is_blocked(whole) or is_blocked(streamed):
        return None
    if not whole.reply.text.startswith(streamed.reply.text):
        return None
    return expect(streamed.reply.text == whole.reply.text, shown(whole.reply.text), shown(streamed.reply.text))
