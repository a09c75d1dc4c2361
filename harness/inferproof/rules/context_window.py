"""The context window: what fits is served, and what does not is refused.

`tokens` is a prompt's size as worked out from the endpoint's own counts of shorter ones, give or take `slack`.
"""

from typing import Any

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.refusal import INCIDENTAL, Refusal, speaks_of_overflow
from inferproof.api.routes import CHAT, COMPLETIONS, MESSAGES, RESPONSES
from inferproof.api.values import as_dict
from inferproof.rules import sources
from inferproof.rules.errors.requests import expect_status, is_fault
from inferproof.rules.outcomes import too_long
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage
from inferproof.wire.window import numbers_in, quoted_window

END_MARKER = 1  # a server may keep one token of the window for itself
_COUNTING_NOISE = 2
_NEAR_THE_EDGE = 4
_CACHE_BLOCK = 128
_LARGE_BODY_BYTES = 1 << 20  # a server may hang up on such an upload before its refusal can be read
_OVERFLOW_ERROR = sources.observed("https://github.com/mckaywrigley/chatbot-ui/issues/102")


def counted(exchange: Exchange) -> int | None:
    """The prompt's size by the endpoint's own count. With several choices, servers differ in what they count."""
    return (exchange.reply.counts.prompt or None) if exchange.request.choice_count == 1 else None


def undercounted(exchange: Exchange, tokens: int, slack: int) -> bool:
    prompt, cached = exchange.reply.counts.prompt, exchange.reply.counts.cached
    if not (exchange.answered and prompt):
        return False
    # Leaving cached tokens out of the count is another bug. Half a prompt that is all cached adds up in the same way.
    all_cached = cached > _CACHE_BLOCK and 0 <= prompt - cached <= _CACHE_BLOCK
    cached_apart = abs(prompt + cached - tokens) <= slack + _COUNTING_NOISE and not all_cached
    return prompt < tokens - slack - _COUNTING_NOISE and not cached_apart


def logprobs_of(exchange: Exchange) -> list[Any]:
    return exchange.reply.choices[0].logprobs if exchange.answered else []


def _failed_in_stream(exchange: Exchange) -> bool:
    return exchange.accepted and exchange.reply.streamed and exchange.reply.error is not None


def _beside_the_point(exchange: Exchange) -> bool:
    """Turned down for the key, the quota or the content, which says nothing of the window."""
    error = exchange.reply.error
    if speaks_of_overflow(error):
        return False
    filtered = error is not None and any(sign in error.words for sign in ("policy", "repetitive"))
    hung_up = exchange.status is None and len(exchange.request.body) > _LARGE_BODY_BYTES
    return exchange.refusal in (*INCIDENTAL, Refusal.KEY, Refusal.FILTER) or filtered or hung_up


@rule(
    "context-window.no-truncation",
    MUST,
    "A prompt is never shortened in silence.",
    why="The model answers without the part that was dropped, often the instructions, and nobody is told.",
    source=sources.spec("CreateResponse.truncation", derived=True),
    stage=Stage.TOKENIZER,
)
def no_truncation(exchange: Exchange, *twins: Exchange, tokens: int, slack: int) -> Judgement:
    """`twins` are a longer prompt, then two short ones that show that length moves this model's log probabilities."""
    if twins:
        long, longer, short, less_short = map(logprobs_of, (exchange, *twins))
        if not (long and long == longer and short and less_short and short != less_short):
            return None
        return Broken(
            "prompts of different lengths to give different log probabilities, as two short ones do",
            f"the very same ones for two prompts of over {tokens - slack:,} tokens: the model saw the same text",
        )
    if undercounted(exchange, tokens, slack):
        return Broken(
            f"a refusal, or all of about {tokens:,} prompt tokens read",
            f"HTTP {exchange.status} with {exchange.reply.counts.prompt:,} prompt tokens counted",
        )
    return HELD if exchange.refused and not _beside_the_point(exchange) else None


@rule(
    "context-window.overflow-refused",
    MUST,
    "A prompt longer than the window gets a 4xx that clients do not retry.",
    why="Clients shorten a conversation when it is refused. They retry a 5xx in vain, and trust a 200.",
    source=sources.sdk("_base_client.py#L1474"),
    stage=Stage.TOKENIZER,
    explained_by=("context-window.no-truncation",),
)
def overflow_refused(exchange: Exchange, *, tokens: int, slack: int, window: int | None) -> Judgement:
    expected = f"a 4xx for about {tokens:,} prompt tokens" + (f" in a window of {window:,}" if window else "")
    if _beside_the_point(exchange) or _failed_in_stream(exchange):
        return None
    if not exchange.answered:
        return expect(exchange.refused, expected, exchange.summary())
    if window is None or max(counted(exchange) or 0, tokens - slack) <= window:
        return None
    if exchange.reply.usage and exchange.reply.usage.completion == 0:
        return Broken(expected, f"HTTP {exchange.status} with no output at all")
    return Broken(expected, f"HTTP {exchange.status}: the prompt was cut, or the window is not the stated one")


@rule(
    "context-window.refused-before-stream",
    SHOULD,
    "An overflow is an HTTP error even when a stream was asked for.",
    why="After a 200 the client's handling of a full window never runs, and proxies log a success.",
    source=sources.sdk("_streaming.py#L97"),
    stage=Stage.TOKENIZER,
    on=(CHAT, MESSAGES, COMPLETIONS),  # on Responses, OpenAI itself reports it inside the stream
)
def refused_before_stream(exchange: Exchange) -> Judgement:
    if not exchange.request.streams or _beside_the_point(exchange):
        return None
    if _failed_in_stream(exchange):
        return Broken("a 4xx before any event", f"an error inside the stream, after {exchange.summary()}")
    return HELD if exchange.refused else None


@rule(
    "context-window.error-code",
    SHOULD,
    "An overflow is a 400 of type invalid_request_error with the code context_length_exceeded, "
    'or on Messages with the words "prompt is too long".',
    why="Agents match on this code to know that they should shorten the conversation and try again.",
    source=_OVERFLOW_ERROR,
    stage=Stage.TOKENIZER,
    on=(CHAT, RESPONSES, MESSAGES),
)
def error_code(exchange: Exchange) -> Judgement:
    error, route = exchange.reply.error, exchange.request.route
    if not exchange.refused or error is None or route is None or _beside_the_point(exchange):
        return None
    if exchange.status != 400:
        return expect_status(exchange, 400, "HTTP 400")
    if not route.error_codes:
        expected = f"a message with the words {route.overflow_words!r}"
        return expect(route.overflow_words in error.words, expected, exchange.summary(), Tolerance.OWN_ERROR_NAMES)
    if error.code != "context_length_exceeded":
        tolerance = Tolerance.NUMERIC_ERROR_CODE if error.code.isdigit() else Tolerance.OWN_ERROR_NAMES
        return Broken("code 'context_length_exceeded'", f"code {shown(error.code or None)}", tolerance)
    param = as_dict(error.raw).get("param")
    return expect(
        error.type in ("invalid_request_error", "") and param in (route.input_field, None),
        f"type 'invalid_request_error' and param {route.input_field!r}",
        f"type {shown(error.type)} and param {shown(param)}",
        Tolerance.OWN_ERROR_NAMES,
    )


@rule(
    "context-window.error-sizes",
    SHOULD,
    "The refusal of an overflow gives the window and the size that was asked for.",
    why="Without both numbers a client cannot tell how much to cut.",
    source=_OVERFLOW_ERROR,
    stage=Stage.TOKENIZER,
)
def error_sizes(exchange: Exchange, *, tokens: int, window: int) -> Judgement:
    if not exchange.refused or exchange.status == 413 or _beside_the_point(exchange):
        return None
    numbers, quoted = set(numbers_in(exchange.reply.error)), quoted_window(exchange.reply.error)
    windows = {quoted} if quoted else {number for number in numbers if abs(number - window) <= END_MARKER}
    sizes = {number for number in numbers - {min(windows, default=0)} if number >= 0.8 * min(window, quoted or window)}
    expected = f"a message with the window ({window:,}) and the size (about {tokens:,})"
    return expect(bool(windows and sizes), expected, exchange.summary())


@rule(
    "context-window.stated-window",
    SHOULD,
    "The window that errors and the model list state is the one that is enforced.",
    why="Clients trim to the stated figure: too high and they are refused again, too low and they lose context.",
    source=_OVERFLOW_ERROR,
    stage=Stage.TOKENIZER,
    explained_by=("context-window.fits-served",),
    optional=True,
)
def stated_is_enforced(served: Exchange, refused: Exchange, *, least: int, most: int, listed: int | None) -> Judgement:
    """The two exchanges show that the enforced window is from `least` to `most` tokens."""
    if not served.answered or served is refused or refused.answered:
        return None
    enforced = range(least - END_MARKER, most + END_MARKER + 1)
    expected = f"the enforced window, {least:,}" + (f" to {most:,} tokens" if most > least else " tokens")
    quoted = quoted_window(refused.reply.error)
    if quoted and quoted not in enforced:
        return Broken(expected, f"{quoted:,} in {refused.summary()}")
    if listed and listed not in enforced:
        return Broken(expected, f"{listed:,} in the model list")
    return HELD if listed or any(number in enforced for number in numbers_in(refused.reply.error)) else None


@rule(
    "context-window.fits-served",
    MUST,
    "The declared window can be used to its last token, but for one end marker.",
    why="A client that packs a prompt to the declared size is refused, and cannot know by how much to cut.",
    source=sources.DECLARED,
    stage=Stage.TOKENIZER,
    explained_by=("context-window.no-truncation",),
)
def fits_served(exchange: Exchange, *, tokens: int, slack: int, window: int) -> Judgement:
    cap = exchange.request.cap or 0
    if exchange.answered:
        near = (counted(exchange) or tokens - slack) + cap >= window - _NEAR_THE_EDGE
        return HELD if near else None
    if _beside_the_point(exchange) or tokens + slack + cap > window - END_MARKER:
        return None
    expected = f"an answer: {tokens:,} prompt tokens and a cap of {cap} fit in a window of {window:,}"
    return Broken(expected, exchange.summary())


@rule(
    "context-window.whole-cap",
    SHOULD,
    "A request whose prompt and max_tokens just fill the window gets all of those tokens, but for one end marker.",
    why="A client that leaves exactly enough room gets a cut answer, and raising max_tokens cannot help.",
    source=sources.ACCEPTED,
    stage=Stage.DECODE,
    explained_by=("context-window.no-truncation",),
    optional=True,
)
def whole_cap(exchange: Exchange, short: Exchange | None = None, *, window: int) -> Judgement:
    """`short` had the same cap behind a short prompt, and shows that the count can reach it."""
    prompt, cap, written = counted(exchange), exchange.request.cap or 0, _written(exchange)
    if not (prompt and written and exchange.reply.finish_reason == "length") or prompt + cap > window:
        return None
    if written >= cap or prompt + written >= window - END_MARKER:
        return HELD if prompt + cap >= window - _NEAR_THE_EDGE else None
    if short is None or _written(short) < cap:
        return None
    return Broken(
        f"{cap} output tokens: behind {prompt:,} prompt tokens they fit in the window of {window:,}",
        f"{written}, and then the answer is cut for its length",
    )


def _written(exchange: Exchange) -> int:
    return exchange.reply.counts.completion if exchange.answered else 0


def crowded_out(exchange: Exchange) -> bool:
    """It failed or was cut, and was not merely asked to come back later."""
    if exchange.answered:
        return exchange.reply.finish_reason == "length" and 0 < _written(exchange) < (exchange.request.cap or 0)
    busy = exchange.status in (503, 529) or _beside_the_point(exchange)
    return too_long(exchange) or (is_fault(exchange) and not busy)


@rule(
    "context-window.own-window",
    MUST,
    "Requests that each fit the window are served, queued or told to retry when they come together.",
    why="Under load, prompts of a legal size fail or are cut, and agents shorten a conversation that was not too long.",
    source=sources.DECLARED,
    stage=Stage.ROUTER,
    repeat=Repeat.NOTHING,
    optional=True,
)
def own_window(*calls: Exchange) -> Judgement:
    """Pairs that were sent at once; then, if any was crowded out, that request alone."""
    crowded, alone = list(filter(crowded_out, calls)), calls[-1]
    if not crowded:
        overlapped = max(one.started_s for one in calls) < min(one.started_s + one.ended_s for one in calls)
        return HELD if overlapped and any(one.answered for one in calls) else None
    first = crowded[0]
    if len(calls) % 2 == 0 or alone in crowded or not alone.answered or _written(alone) <= _written(first):
        return None
    if len(crowded) < 2 and not too_long(first):
        return None  # it may have been a passing fault
    got = f"an answer cut after {_written(first)} of {first.request.cap} tokens" if first.answered else first.summary()
    return Broken("the answer that the same request gets alone", f"beside another request of its size, {got}")


@rule(
    "context-window.cap-overshoot",
    MUST,
    "When the prompt fits but max_tokens does not, the call is refused or its output ends at the window.",
    why="Many clients always send a large max_tokens. They retry a 5xx, and take an empty reply for an answer.",
    source=sources.spec("CreateChatCompletionRequest.max_completion_tokens", derived=True),
    stage=Stage.TOKENIZER,
    explained_by=("context-window.no-truncation",),
)
def cap_overshoot(exchange: Exchange, *others: Exchange, window: int | None, speaks: bool) -> Judgement:
    """`others` left other amounts of room. `speaks`: the model answers this prompt with text when the cap fits."""
    expected, reply = "a 4xx, or output that ends at the window with finish_reason 'length'", exchange.reply
    if _beside_the_point(exchange) or _failed_in_stream(exchange):
        return None
    if exchange.refused or (exchange.ending is Ending.LEFT and exchange.accepted):
        return HELD
    if exchange.accepted and exchange.ending in (Ending.TIMEOUT, Ending.OVERRUN):
        return None  # a buffered answer can outlast the client and still end at a large window
    if not exchange.answered:
        return Broken(expected, exchange.summary())
    nothing = not any(choice.generated for choice in reply.choices) and not reply.counts.completion
    if nothing and (speaks or (reply.usage and reply.finish_reason == "length")):
        return Broken(expected, f"HTTP {exchange.status} with no output at all")
    total = tokens_used(exchange)
    if window and total > window + END_MARKER:
        return Broken(expected, f"{total:,} tokens of prompt and output in a window of {window:,}")
    if window and others and all(stops_at_the_edge(one, window) for one in (exchange, *others)):
        return Broken(expected, "finish_reason 'stop' at the window's last token, however much room was left")
    return HELD


@rule(
    "context-window.default-cap",
    SHOULD,
    "A conversation that fits is served without a token limit too: the default is the room that is left.",
    why="Most clients send no max_tokens. They are told of an overflow long before their prompt fills the window.",
    source=sources.spec("CreateChatCompletionRequest.max_completion_tokens", derived=True),
    stage=Stage.TOKENIZER,
    explained_by=("context-window.cap-overshoot",),
    optional=True,
    on=(CHAT, RESPONSES),  # the legacy default is 16, and Messages has none
)
def default_cap_fits(capped: Exchange, uncapped: Exchange) -> Judgement:
    if capped.answered and too_long(uncapped):
        return Broken(f"an answer, as with a cap of {capped.request.cap}", uncapped.summary())
    return HELD if uncapped.answered else None


def tokens_used(exchange: Exchange) -> int:
    prompt = counted(exchange)
    return prompt + exchange.reply.counts.completion if prompt else 0


def stops_at_the_edge(exchange: Exchange, window: int) -> bool:
    return exchange.reply.finish_reason == "stop" and abs(tokens_used(exchange) - window) <= END_MARKER


@rule(
    "context-window.legacy-cap-refused",
    SHOULD,
    "A legacy completion whose prompt and max_tokens together exceed the window is refused.",
    why="The legacy API forbids the request, so its clients do not expect less output than they asked for.",
    source=sources.spec("CreateCompletionRequest.max_tokens", derived=True),
    stage=Stage.TOKENIZER,
    explained_by=("context-window.no-truncation", "context-window.cap-overshoot"),
    optional=True,
    on=(COMPLETIONS,),
)
def legacy_cap_refused(exchange: Exchange) -> Judgement:
    if exchange.accepted and exchange.reply.choices:
        return Broken("a 4xx", f"HTTP {exchange.status} for max_tokens {exchange.request.cap:,}")
    return HELD if exchange.refused and not _beside_the_point(exchange) else None
