"""How the counts of related calls must relate."""

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.routes import COMPLETIONS
from inferproof.api.values import byte_length
from inferproof.rules.rule import MUST, SHOULD, Judgement, Repeat, expect, rule, shown
from inferproof.rules.scope import has_reasoning, route_of
from inferproof.rules.sources import ACCEPTED, DECLARED, spec
from inferproof.rules.stop.matching import STOP_FINISHES
from inferproof.rules.usage.counts import fewest_tokens, input_field, output_field, usage_of
from inferproof.vocabulary import Stage

_SOURCE = spec("CompletionUsage", derived=True)
_BROKEN_COUNTS = ("usage.adds-up", "usage.real-counts", "usage.details-within")
_SEAM_TOKENS = 2  # where added text meets the old, tokens can merge or split


def prompt_tokens(exchange: Exchange) -> int | None:
    usage = usage_of(exchange)
    return usage.prompt if usage else None


def growth(shorter: Exchange, longer: Exchange) -> int | None:
    before, after = prompt_tokens(shorter), prompt_tokens(longer)
    return None if before is None or after is None else after - before


@rule(
    "usage.modes-agree",
    MUST,
    "The same prompt and the same output have the same counts, streamed or not.",
    why="The price of a call depends on how it is delivered.",
    source=ACCEPTED,
    stage=Stage.BILLING,
    explained_by=(*_BROKEN_COUNTS, "usage.reaches-cap", "usage.within-cap"),
    repeat=Repeat.CONFIRMS,
)
def modes_agree(whole: Exchange, streamed: Exchange) -> Judgement:
    first, second = usage_of(whole), usage_of(streamed)
    if first is None or second is None:
        return None
    if first.prompt != second.prompt:
        return expect(False, f"{input_field(whole)} {first.prompt}, as without streaming", f"{second.prompt}")
    outputs = [[(c.generated, c.finish_reason) for c in one.reply.choices] for one in (whole, streamed)]
    same = outputs[0] == outputs[1] and first.reasoning == second.reasoning
    expected = f"{output_field(whole)} {first.completion}, as without streaming"
    return expect(not same or first.completion == second.completion, expected, f"{second.completion}")


@rule(
    "usage.prompt-stable",
    SHOULD,
    "One prompt has one token count: repeated, cached, and whatever `n` or `max_tokens` is.",
    why="Costs cannot be predicted or audited, and a client misjudges how full its context is.",
    source=_SOURCE,
    stage=Stage.BILLING,
    explained_by=(*_BROKEN_COUNTS, "usage.modes-agree"),
)
def prompt_stable(first: Exchange, again: Exchange) -> Judgement:
    before, after = prompt_tokens(first), prompt_tokens(again)
    if before is None or after is None:
        return None
    return expect(before == after, f"{before} input tokens both times", f"{before}, then {after}")


@rule(
    "usage.cached-counted",
    MUST,
    "Usage counts the whole prompt, also the part that came from a cache.",
    why="A client that goes by the count thinks that its context is nearly empty, and overflows it.",
    source=_SOURCE,
    stage=Stage.BILLING,
    explained_by=_BROKEN_COUNTS,
    spoils=(
        *("usage.prompt-stable", "usage.modes-agree", "usage.every-prompt", "usage.grows", "usage.routes-agree"),
        *("usage.exact-prompt", "context-window.no-truncation", "context-window.stated-window"),
        *("sampling.whole-prompt", "sampling.same-prompt", "sampling.suffix", "identity.one-model"),
        *("tools.history-read", "tools.result-read", "tools.definitions-counted", "tools.usage"),
        "responses.input-read",
    ),
    repeat=Repeat.NOTHING,
)
def cached_counted(fresh: Exchange, again: Exchange) -> Judgement:
    before, after = prompt_tokens(fresh), prompt_tokens(again)
    if not before or not after:  # a replayed reply may be free, which usage.prompt-stable judges
        return None
    # Two servers behind one name may count a little differently, but not by half.
    return expect(after > before / 2, f"{before} input tokens for the repeated prompt too", f"{after}")


@rule(
    "usage.every-prompt",
    MUST,
    "For a list of prompts, `prompt_tokens` is the sum of what each costs alone.",
    why="A batch is billed for one of its prompts, or for each of them several times.",
    source=_SOURCE,
    stage=Stage.BILLING,
    explained_by=(*_BROKEN_COUNTS, "sampling.choices"),
    optional=True,
    on=(COMPLETIONS,),
)
def every_prompt(together: Exchange, *alone: Exchange) -> Judgement:
    got, counts = prompt_tokens(together), [prompt_tokens(one) or 0 for one in alone]
    if got is None or not all(counts):
        return None
    # Whether a prompt counts once for each of its choices is the matter of usage.prompt-stable.
    owed = [sum(counts) * times for times in (1, together.request.choice_count // len(alone))]
    fits = any(abs(got - one) <= _SEAM_TOKENS * len(alone) for one in owed)
    return expect(fits, f"prompt_tokens {' + '.join(map(str, counts))}", f"{got}")


@rule(
    "usage.grows",
    MUST,
    "Text added anywhere in the prompt raises the input count, by no more than one token a byte.",
    why="Part of the prompt is not billed, is billed twice, or never reaches the model.",
    source=_SOURCE,
    stage=Stage.TOKENIZER,
    explained_by=_BROKEN_COUNTS,
)
def grows(shorter: Exchange, longer: Exchange, *, added: str) -> Judgement:
    more = growth(shorter, longer)
    if more is None:
        return None
    least, most = max(fewest_tokens(added) - _SEAM_TOKENS, 0), byte_length(added) + _SEAM_TOKENS
    return expect(least <= more <= most, f"{least} to {most} more input tokens for {shown(added, 60)}", f"{more} more")


@rule(
    "usage.routes-agree",
    SHOULD,
    "The same added text costs the same number of tokens on every route.",
    why="One model has one tokenizer, so one of the two bills is an estimate or is wrong.",
    source=ACCEPTED,
    stage=Stage.TOKENIZER,
    explained_by=(*_BROKEN_COUNTS, "usage.grows"),
    optional=True,
)
def routes_agree(other: Exchange, longer_other: Exchange, shorter: Exchange, longer: Exchange) -> Judgement:
    first, second = growth(other, longer_other), growth(shorter, longer)
    if first is None or second is None:
        return None
    expected = f"{first} more input tokens, as on {route_of(other).path}"
    return expect(abs(first - second) <= _SEAM_TOKENS, expected, f"{second} more")


@rule(
    "usage.ends-at-stop",
    MUST,
    "Output past a stop sequence is not billed.",
    why="The client pays for all of max_tokens, however early its stop ended the reply.",
    source=spec("StopConfiguration", derived=True),
    stage=Stage.BILLING,
    explained_by=("stop.excluded", "stop.finish-on-match"),
    optional=True,
    needs=(Feature.STOPS,),
)
def ends_at_stop(plain: Exchange, stopped: Exchange, *again: Exchange) -> Judgement:
    """`again` repeats the stopped call where the model thinks first: the length of its thoughts may vary."""
    full, cut = usage_of(plain), usage_of(stopped)
    if full is None or cut is None or not full.completion or cut.completion is None:
        return None
    # Generation may run a little past the stop before it halts, so only a bill for all of it counts.
    seen = byte_length(stopped.reply.text) + max(map(byte_length, stopped.request.stops))
    if stopped.reply.finish_reason not in STOP_FINISHES or full.completion < seen + 24:
        return None
    if again or has_reasoning(plain):
        past_the_thoughts = stopped.reply.text and len(plain.reply.text) >= seen + 24
        billed_alike = again and all((usage := usage_of(one)) and usage.completion == full.completion for one in again)
        if not past_the_thoughts or (cut.completion >= full.completion and not billed_alike):
            return None
    elif len(plain.reply.text) < full.completion:
        return None
    expected = f"a few {output_field(stopped)} for {shown(stopped.reply.text)}"
    return expect(cut.completion < full.completion, expected, f"{cut.completion}, as many as without the stop")


@rule(
    "usage.details-agree",
    SHOULD,
    "Cached and reasoning tokens that one mode reports, the other reports too.",
    why="Clients of that mode price cached input in full, or cannot see what the thinking cost.",
    source=ACCEPTED,
    stage=Stage.BILLING,
    explained_by=_BROKEN_COUNTS,
    repeat=Repeat.CONFIRMS,
    optional=True,
)
def details_agree(whole: Exchange, streamed: Exchange) -> Judgement:
    first, second, judgement = usage_of(whole), usage_of(streamed), None
    for name in ("cached", "reasoning"):
        counts = [getattr(usage, name) for usage in (first, second) if usage]
        if len(counts) == 2 and any(counts):
            lacking = "the stream" if counts[0] else "the unstreamed reply"
            judgement = expect(all(counts), f"{name}_tokens in both modes", f"none in {lacking}")
            if not all(counts):
                break
    return judgement


@rule(
    "usage.cache-is-real",
    SHOULD,
    "Text that the endpoint has never seen is not reported as cached.",
    why="The discount in the client's books is not the one on the invoice.",
    source=_SOURCE,
    stage=Stage.BILLING,
    explained_by=_BROKEN_COUNTS,
    repeat=Repeat.NOTHING,
    optional=True,
)
def cache_is_real(fresh: Exchange, *, unseen_tokens: int) -> Judgement:
    usage = usage_of(fresh)
    if usage is None or usage.prompt is None or usage.cached is None:
        return None
    expected = f"at least {unseen_tokens} of {usage.prompt} input tokens not cached"
    return expect(usage.prompt - usage.cached >= unseen_tokens, expected, f"{usage.cached} cached")


@rule(
    "usage.exact-prompt",
    MUST,
    "The input count is what the profile's tokenizer counts, apart from the chat template and special tokens.",
    why="Every call is billed for other than what it used.",
    source=DECLARED,
    stage=Stage.TOKENIZER,
    explained_by=(*_BROKEN_COUNTS, "usage.grows", "usage.modes-agree"),
    optional=True,
)
def exact_prompt(*calls: Exchange, least: int, most: int) -> Judgement:
    """One call's count, or how much two calls' counts differ, which cancels the template."""
    got = growth(*calls) if len(calls) == 2 else prompt_tokens(calls[0])
    if got is None:
        return None
    what = "more input tokens in the second call" if len(calls) == 2 else "input tokens"
    return expect(least <= got <= most, f"{least}{f' to {most}' if most > least else ''} {what}", f"{got}")


@rule(
    "usage.exact-completion",
    MUST,
    "The output count is close to what the profile's tokenizer counts in the output.",
    why="Output tokens cost the most, and the bill does not match what was generated.",
    source=DECLARED,
    stage=Stage.BILLING,
    explained_by=(*_BROKEN_COUNTS, "usage.reaches-cap", "usage.within-cap", "usage.modes-agree"),
    optional=True,
)
def exact_completion(exchange: Exchange, *, text: str, tokens: int) -> Judgement:
    usage = usage_of(exchange)
    if usage is None or usage.completion is None or exchange.reply.text != text or has_reasoning(exchange):
        return None
    # A model may spell its text in other tokens than the tokenizer would, and end markers may be counted.
    least, most = tokens - 1 - tokens // 10, tokens + 4 + tokens // 4
    return expect(least <= usage.completion <= most, f"about {tokens} output tokens", f"{usage.completion}")
