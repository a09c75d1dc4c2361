"""Whether the finish reason tells the truth about each way of ending."""

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.prompt import Feature
from inferproof.api.values import byte_length
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, rule, universal_rule
from inferproof.rules.scope import has_reasoning, is_finished_completion, only_the_cap_binds, route_of
from inferproof.rules.sources import sdk, spec
from inferproof.rules.stop.matching import STOP_FINISHES, legal_cuts, paired
from inferproof.vocabulary import Stage

SMALL_DEFAULT_CAP = 512
_TELLING_CHARACTERS = 256
_SMALLEST_WINDOW = 480
_LAST_TOKEN_CHARACTERS = 16  # a match this near the cap may have come with the last token, when both reasons are true


@rule(
    "stop.finish-on-match",
    MUST,
    'A reply ended by a stop sequence says so: finish_reason "stop", or stop_reason "stop_sequence".',
    why="The client takes a complete answer for a cut one, and continues or discards it.",
    source=spec("CreateChatCompletionResponse.finish_reason"),
    stage=Stage.POSTPROCESS,
    explained_by=("stop.excluded", "stop.length-is-true"),
    repeat=Repeat.CONFIRMS,
    needs=(Feature.STOPS,),
)
def finish_on_match(plain: Exchange, stopped: Exchange) -> Judgement:
    stops, judgement = stopped.request.stops, None
    for before, after in paired(plain, stopped):
        early = before.text[:-_LAST_TOKEN_CHARACTERS]
        # Whatever the model says this time, a stop at the first space leaves one word at most.
        first_word = " " in stops and 0 < len(after.text) < min(len(early), _LAST_TOKEN_CHARACTERS)
        ended_by_it = early.startswith(after.text) or (first_word and not legal_cuts(after.text, stops))
        if not legal_cuts(early, stops) or not ended_by_it or after.finish_reason is None:
            continue
        if after.finish_reason not in STOP_FINISHES:
            got = f"{route_of(stopped).finish(after.finish_reason)} in choice {after.index}"
            return Broken("a reply that says that a stop sequence ended it", got)
        judgement = HELD
    return judgement


@rule(
    "stop.finish-at-cap",
    MUST,
    'A reply cut off by the token limit says so: "length", "incomplete" or "max_tokens", by its route.',
    why="A truncated answer, or half a JSON document, passes for a complete one.",
    source=sdk("lib/_parsing/_completions.py#L118"),
    stage=Stage.POSTPROCESS,
    repeat=Repeat.CONFIRMS,
    explained_by=("responses.status-details", "messages.stop-reason"),
)
def finish_at_cap(shorter: Exchange, longer: Exchange) -> Judgement:
    """One prompt under two caps. A reply can end of itself exactly at one cap, but not at both."""
    if not (is_finished_completion(shorter) and is_finished_completion(longer)):
        return None
    route = route_of(shorter)
    counted = _used_the_cap(shorter) and _used_the_cap(longer)
    for short, long in zip(shorter.reply.choices, longer.reply.choices, strict=False):
        went_on = len(long.generated) > len(short.generated) > 0 and long.generated.startswith(short.generated)
        if short.finish_reason not in ("length", "content_filter") and (counted or went_on):
            return Broken(
                f"{route.finish('length')}, as a limit of {longer.request.cap} gives more than {shorter.request.cap}",
                f"{route.finish(short.finish_reason)} in choice {short.index}",
            )
    return HELD if all(choice.finish_reason == "length" for choice in shorter.reply.choices) else None


def _used_the_cap(exchange: Exchange) -> bool:
    usage = exchange.reply.usage
    return bool(usage and usage.completion == (exchange.request.cap or 0) * len(exchange.reply.choices))


@universal_rule(
    "stop.length-is-true",
    MUST,
    "A reply that ends well short of its token limit does not say that the limit cut it.",
    why="The official client's parse() raises on it, and others ask for more of an answer that was complete.",
    source=spec("CreateChatCompletionResponse.finish_reason"),
    stage=Stage.POSTPROCESS,
    needs_room=True,
)
def length_is_true(exchange: Exchange) -> Judgement:
    if not is_finished_completion(exchange):
        return None
    cap, usage, choices = exchange.request.cap, exchange.reply.usage, exchange.reply.choices
    # Tokens can be hidden, so both the count and the text have to be short: a token is at least one byte.
    if cap is None or usage is None or not usage.completion or usage.completion >= (cap - 1) * len(choices):
        return None
    if all(choice.finish_reason != "length" for choice in choices):
        return HELD
    hidden = has_reasoning(exchange) or exchange.request.json.get("tools")
    for choice in choices:
        size = byte_length(choice.generated)
        if choice.finish_reason == "length" and 0 < size < cap - 1 and only_the_cap_binds(exchange) and not hidden:
            route = route_of(exchange)
            got = f"{route.finish('length')} after {size} bytes of text, under a limit of {cap} tokens"
            return Broken(route.finish("stop"), got)
    return None


@rule(
    "stop.no-default-cap",
    SHOULD,
    f"A conversation without a token limit is not cut off after {SMALL_DEFAULT_CAP} tokens or fewer.",
    why="Most applications send no max_tokens, and get ordinary answers cut in mid-sentence.",
    source=spec("CreateChatCompletionRequest.max_completion_tokens", derived=True),
    stage=Stage.DECODE,
    optional=True,
    needs_room=True,
    needs=(Feature.NO_CAP, Feature.ROLES),
)
def no_default_cap(exchange: Exchange, capped: Exchange | None = None) -> Judgement:
    """`capped` is the same request with a larger cap. If that gets further, no window ended the first."""
    reply = exchange.reply
    if not exchange.accepted or not reply.choices or reply.error:
        return None
    if reply.finish_reason != "length":
        return HELD if exchange.ending is Ending.LEFT or len(reply.choices[0].generated) > _TELLING_CHARACTERS else None
    tokens = reply.counts.completion or byte_length(reply.choices[0].generated)
    outgrown = reply.usage and capped and capped.answered and capped.reply.counts.completion > tokens + 1
    fits = tokens + reply.counts.prompt <= _SMALLEST_WINDOW
    if not (0 < tokens <= SMALL_DEFAULT_CAP + 1 and (fits or outgrown)):  # an end marker may be counted too
        return None
    got = f"{route_of(exchange).finish('length')} after at most {tokens} tokens"
    return Broken("an answer that goes on to its end", got)
