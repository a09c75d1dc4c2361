"""What must hold for the counts of any one reply, whatever the tokenizer."""

from inferproof.api.exchange import Ending, Exchange
from inferproof.api.reply import Choice, Usage
from inferproof.api.values import as_dict, as_int
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, expect, rule, shown, universal_rule
from inferproof.rules.scope import (
    WITH_CHOICES,
    has_reasoning,
    is_finished_completion,
    may_echo,
    only_the_cap_binds,
    route_of,
)
from inferproof.rules.sources import spec
from inferproof.vocabulary import Stage

MOST_WORDS_IN_A_TOKEN = 4
_MOST_MARKERS = 8  # tokens that end a reply or frame its parts, and have no text


def fewest_tokens(text: str) -> int:
    """A floor that holds for any tokenizer, even one whose tokens span words."""
    words = sum(any(map(str.isalnum, word)) for word in text.split())
    return -(-words // MOST_WORDS_IN_A_TOKEN)


def _billed(choice: Choice) -> str:
    return choice.generated.removeprefix(choice.reasoning) if choice.summarised else choice.generated


def usage_of(exchange: Exchange) -> Usage | None:
    return exchange.reply.usage if is_finished_completion(exchange) else None


def input_field(exchange: Exchange) -> str:
    return route_of(exchange).count_fields[0]


def output_field(exchange: Exchange) -> str:
    return route_of(exchange).count_fields[1]


@universal_rule(
    "usage.present",
    SHOULD,
    "An unstreamed reply has `usage`.",
    why="The client cannot track cost, quota or how full the context is.",
    source=spec("CreateChatCompletionResponse"),
    stage=Stage.BILLING,
)
def present(exchange: Exchange) -> Judgement:
    if not is_finished_completion(exchange) or exchange.reply.streamed:
        return None
    return expect(exchange.reply.usage is not None, "a usage object", "none")


@universal_rule(
    "usage.adds-up",
    MUST,
    "The token counts are integers under their route's names, and `total_tokens` is the sum of input and output.",
    why="Bills and budgets differ according to which field a client reads.",
    source=spec("CompletionUsage"),
    stage=Stage.BILLING,
)
def adds_up(exchange: Exchange) -> Judgement:
    usage = usage_of(exchange)
    if usage is None:
        return None
    names = route_of(exchange).count_fields
    counts = [count for name in names if (count := as_int(usage.raw.get(name))) is not None and count >= 0]
    if len(counts) < len(names):
        return Broken(f"{', '.join(names[:-1])} and {names[-1]} as whole numbers", shown(usage.raw))
    prompt, completion, *total = counts
    if total and total[0] != prompt + completion:
        return Broken(f"total_tokens {prompt} + {completion}", f"total_tokens {total[0]}")
    return HELD


@universal_rule(
    "usage.real-counts",
    MUST,
    "Counts are real: never zero, or far too small, for text that is there.",
    why="Spend goes unmetered, and a client that watches its context overflows it.",
    source=spec("CompletionUsage", derived=True),
    stage=Stage.BILLING,
    explained_by=("usage.adds-up",),
)
def real_counts(exchange: Exchange) -> Judgement:
    usage, request = usage_of(exchange), exchange.request
    if usage is None or usage.prompt is None or usage.completion is None or not request.legal:
        return None
    if exchange.reply.filtered:
        return None  # a blocked call need not be billed
    if usage.prompt == 0 and (request.prompt.text or request.json.get("prompt")):
        return Broken(f"{input_field(exchange)} above 0", shown(usage.raw))
    text = "" if may_echo(exchange) else " ".join(map(_billed, exchange.reply.choices))
    floor = max(fewest_tokens(text[:2000]), bool(text.strip()))
    expected = f"at least {floor} {output_field(exchange)} for {shown(text)}"
    return expect(usage.completion >= floor, expected, shown(usage.raw))


@rule(
    "usage.billed-text",
    MUST,
    "Output that is billed arrives as text or a call, or is counted as reasoning.",
    why="The client pays for an answer that it never gets, and nothing tells it why.",
    source=spec("CompletionUsage", derived=True),
    stage=Stage.POSTPROCESS,
)
def billed_text(exchange: Exchange, *, thinks: bool) -> Judgement:
    """`thinks`: the model was seen to begin its text only under a larger cap."""
    reply = exchange.reply
    if not (exchange.answered and reply.usage and reply.usage.completion) or exchange.request.json.get("ignore_eos"):
        return None
    if any(choice.generated for choice in reply.choices):
        return HELD
    unexplained = reply.usage.completion - reply.counts.reasoning
    still_thinking = reply.finish_reason == "length" and (thinks or has_reasoning(exchange))
    if still_thinking or reply.finish_reason == "content_filter" or unexplained < _MOST_MARKERS * len(reply.choices):
        return None
    return Broken("text for the tokens that are billed", f"no text, and {shown(reply.usage.raw)}")


@universal_rule(
    "usage.details-within",
    MUST,
    "Cached tokens are part of the input count, and reasoning tokens part of the output count.",
    why="A client that subtracts the part from the whole, to price it, gets a negative or wrong cost.",
    source=spec("CompletionUsage", derived=True),
    stage=Stage.BILLING,
    explained_by=("usage.adds-up", "usage.real-counts"),
    optional=True,
)
def details_within(exchange: Exchange) -> Judgement:
    usage, judgement = usage_of(exchange), None
    if usage is None:
        return None
    for field, whole, name, read in (
        (input_field(exchange), usage.prompt, "cached_tokens", usage.cached),
        (output_field(exchange), usage.completion, "reasoning_tokens", usage.reasoning),
    ):
        part = as_dict(usage.raw.get(f"{field}_details")).get(name, read)  # as sent, since it may be no integer
        if whole is not None and part is not None:
            if as_int(part) is None or not 0 <= part <= whole:
                return Broken(f"{name} from 0 to {field}, {whole}", f"{name} {shown(part)}")
            judgement = HELD
    return judgement


@universal_rule(
    "usage.within-cap",
    MUST,
    "No more tokens are generated or billed than the token limit (`max_tokens` or its like) allows for each choice.",
    why="max_tokens is the client's only bound on the cost and time of a call.",
    source=spec("CreateChatCompletionRequest.max_completion_tokens"),
    stage=Stage.DECODE,
)
def within_cap(exchange: Exchange) -> Judgement:
    request, reply = exchange.request, exchange.reply
    if request.cap is None or not (exchange.accepted and request.legal):
        return None
    if "best_of" in request.json:
        return None
    allowed = request.cap * max(request.choice_count, len(reply.choices))
    count = reply.usage.completion if reply.usage and exchange.ending is Ending.COMPLETE else None
    if count is None or count <= allowed:
        seen = 0 if may_echo(exchange) else sum(fewest_tokens(choice.text) for choice in reply.choices)
        if seen > allowed:
            return Broken(f"at most {allowed} tokens", f"text of at least {seen} tokens: {shown(reply.text)}")
        return HELD if count == allowed or reply.finish_reason == "length" else None
    older_cap = request.route in WITH_CHOICES and "max_completion_tokens" not in request.json
    if older_cap and reply.text and has_reasoning(exchange):  # it is not sure to count reasoning
        thought = reply.counts.reasoning
        if not thought or count - thought <= allowed:
            return None
    return Broken(f"at most {allowed} {output_field(exchange)}", f"{count}")


@universal_rule(
    "usage.reaches-cap",
    MUST,
    "When the token limit ends every choice, the output count is the limit times the number of choices.",
    why="Output goes unbilled, or the reply was cut short of what the client allowed.",
    source=spec("CompletionUsage and CreateChatCompletionRequest.n", derived=True),
    stage=Stage.BILLING,
    explained_by=("usage.adds-up", "usage.real-counts", "usage.details-within", "stop.length-is-true"),
    needs_room=True,
)
def reaches_cap(exchange: Exchange) -> Judgement:
    usage, request, choices = usage_of(exchange), exchange.request, exchange.reply.choices
    if usage is None or usage.completion is None or not request.legal or not only_the_cap_binds(exchange):
        return None
    both_caps = "max_tokens" in request.json and "max_completion_tokens" in request.json
    if both_caps or request.stops or any(choice.finish_reason != "length" for choice in choices):
        return None
    if any(choice.reasoning_id and not choice.reasoning for choice in choices):
        return None  # OpenAI rounds the count of a hidden reasoning item down
    expected, name = (request.cap or 0) * len(choices), output_field(exchange)
    return expect(
        usage.completion >= expected,
        f"{name} {expected}, as the limit of {request.cap} tokens cut {len(choices)} of {len(choices)} choices",
        f"{name} {usage.completion}",
    )


@universal_rule(
    "usage.reasoning-counted",
    SHOULD,
    "Where `reasoning_tokens` is reported, it is not zero for a reply that shows reasoning.",
    why="The client cannot tell what the thinking cost, or why max_tokens was used up.",
    source=spec("CompletionUsage", derived=True),
    stage=Stage.BILLING,
    explained_by=("usage.real-counts",),
    optional=True,
)
def reasoning_counted(exchange: Exchange) -> Judgement:
    usage = usage_of(exchange)
    shows = any(choice.reasoning.strip() and not choice.summarised for choice in exchange.reply.choices)
    if usage is None or usage.reasoning is None or not shows:
        return None
    return expect(usage.reasoning > 0, "reasoning_tokens above 0", shown(usage.raw))
