"""What clients of this API send: keys, cache marks, the thinking switch, and requests for a count."""

from inferproof.api.exchange import Exchange
from inferproof.api.routes import MESSAGES
from inferproof.api.values import as_dict, as_int
from inferproof.rules.messages.reading import documented, in_sdk
from inferproof.rules.outcomes import declined, prompt_tokens
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, Repeat, expect, rule, shown
from inferproof.rules.usage.comparisons import cached_counted
from inferproof.vocabulary import Stage

_UNAUTHORISED = (401, 403)
_LONGEST_REST = 256
_COUNT_SHARE, _COUNT_SLACK = 0.1, 16  # a count is documented as an estimate


@rule(
    "messages.key-headers",
    SHOULD,
    "The key is accepted both in `x-api-key` and as `Authorization: Bearer`.",
    why="Clients send one or the other, according to their version and to the variable that holds the key.",
    source=in_sdk("_client.py#L371"),
    stage=Stage.GATEWAY,
    optional=True,
    on=(MESSAGES,),
)
def key_headers(exchange: Exchange) -> Judgement:
    if exchange.status in _UNAUTHORISED:
        header = exchange.request.key_header
        return Broken(f"the key is accepted in {header}", exchange.summary())
    return HELD if exchange.ok else None


@rule(
    "messages.key-checked",
    MUST,
    "A wrong key that is refused in one of the two headers is refused in the other.",
    why="Anyone can use the endpoint by choosing the header that is not checked.",
    source=documented("api/errors#http-errors"),
    stage=Stage.GATEWAY,
    optional=True,
    on=(MESSAGES,),
)
def key_checked(*wrong: Exchange) -> Judgement:
    refused = [one for one in wrong if one.status in _UNAUTHORISED]
    if refused and (served := next((one for one in wrong if one.answered), None)):
        return Broken(f"a wrong key in {served.request.key_header} is refused", f"HTTP {served.status} and an answer")
    return HELD if len(refused) == len(wrong) else None


@rule(
    "messages.agent-habits",
    SHOULD,
    "`cache_control`, `metadata`, beta flags, `is_error` and thinking sent back are accepted, and no input is lost.",
    why="Agents send these on every turn and cannot be told not to, so the endpoint is useless to them.",
    source=in_sdk("types/message_create_params.py"),
    stage=Stage.GATEWAY,
    on=(MESSAGES,),
)
def agent_habits(plain: Exchange, varied: Exchange, *, what: str) -> Judgement:
    if plain.accepted and declined(varied):
        return Broken(f"a request with {what} is served, like the one without", varied.summary())
    before, after = prompt_tokens(plain), prompt_tokens(varied)
    if varied.request.generates and before and after and after < before - max(_COUNT_SHARE * before, _COUNT_SLACK):
        return Broken(f"about {before} input tokens with {what}, as without", f"{after}, so some input was dropped")
    return HELD if varied.accepted else None


@rule(
    "messages.thinking-switch",
    SHOULD,
    'With `thinking: {"type": "disabled"}` a reply has no thinking blocks.',
    why="Clients that turn thinking off read `content[0].text`, and set a `max_tokens` that thinking uses up.",
    source=documented("build-with-claude/extended-thinking"),
    stage=Stage.POSTPROCESS,
    optional=True,
    on=(MESSAGES,),
)
def thinking_switch(enabled: Exchange, disabled: Exchange) -> Judgement:
    if not disabled.answered:
        return None
    if thoughts := disabled.reply.choices[0].reasoning.strip():
        return Broken("no thinking block", shown(thoughts))
    return HELD if any(choice.reasoning for choice in enabled.reply.choices) else None


@rule(
    "messages.count-tokens",
    SHOULD,
    "`count_tokens` is within 10%, or 16 tokens, of the input that the same request is billed for.",
    why="Agents compact their history by this count, so they overflow the window or throw context away.",
    source=documented("build-with-claude/token-counting"),
    stage=Stage.TOKENIZER,
    optional=True,
    on=(MESSAGES,),
)
def count_tokens(counted: Exchange, served: Exchange) -> Judgement:
    billed = prompt_tokens(served)
    if not (counted.ok and billed):
        return None
    count = as_int(as_dict(counted.reply.json).get("input_tokens"))
    if count is None:
        return Broken("an integer `input_tokens`", counted.summary(), kind="the count's shape")
    close = abs(count - billed) <= max(_COUNT_SHARE * billed, _COUNT_SLACK)
    return expect(close, f"about {billed} tokens, as in usage", str(count))


@rule(
    "messages.cache-counts",
    MUST,
    "`input_tokens` leaves out the tokens that are counted as read from the cache or written to it.",
    why="Clients add the three counts, so cached tokens are billed twice and the window seems full too soon.",
    source=in_sdk("types/message.py#L140"),
    stage=Stage.BILLING,
    spoils=cached_counted.spoils,
    repeat=Repeat.NOTHING,
    optional=True,
    on=(MESSAGES,),
)
def cache_counts(cold: Exchange, warm: Exchange) -> Judgement:
    before, after = cold.reply.usage, warm.reply.usage
    if not (before and after and before.prompt and after.prompt) or (after.cached or 0) <= (before.cached or 0):
        return None
    fresh, written = before.raw["input_tokens"], as_int(before.raw.get("cache_creation_input_tokens")) or 0
    # Nearly all of the prompt lies before the cache mark, so little is left over once that part is written.
    if after.raw["input_tokens"] >= fresh and (after.prompt > before.prompt or fresh >= written > _LONGEST_REST):
        got = f"{shown(before.raw)}, then {shown(after.raw)}"
        return Broken("`input_tokens` without the cached tokens", got)
    return HELD if after.prompt == before.prompt else None
