"""Many legal variations in one request, taken apart only where that goes wrong."""

from collections.abc import Callable, Sequence

from inferproof.api.exchange import Exchange, Request
from inferproof.checks.filler import words
from inferproof.checks.probe import Probe
from inferproof.rules.errors.requests import is_fault
from inferproof.rules.outcomes import declined, prompt_tokens
from inferproof.rules.rule import AnyRule, Broken

GREETING = "Say hello."
WORDS = 32
BRIEF, LENGTHY = "rain", f"rain {words(WORDS)}"


def serve_together(
    probe: Probe, rule: AnyRule, spellings: Sequence[str], build: Callable[[Sequence[str]], Request]
) -> bool:
    """Whether one of them is to blame. The request must be known to work without any."""
    exchange = probe.sender.send_with_retries(build(spellings), repeat=len(spellings) == 1)
    if len(spellings) > 1 and is_fault(exchange):  # halving would send the culprit more than three times
        if any(serve_together(probe, rule, [one], build) for one in spellings):
            return True
        exchange = probe.send(exchange.request)
    elif len(spellings) > 1 and declined(exchange):
        half = len(spellings) // 2
        if any(serve_together(probe, rule, part, build) for part in (spellings[:half], spellings[half:])):
            return True
    spelling = ", with ".join(spellings)
    probe.judge(rule, exchange, spelling=spelling)
    return isinstance(rule.judge(exchange, spelling=spelling), Broken)


def added_tokens(probe: Probe) -> int:
    """How many more tokens LENGTHY takes than BRIEF; 0 where the counts do not show it. For `probe.shared`."""
    less, more = (prompt_tokens(probe.ask(f"{GREETING} {text}", cap=2)) for text in (BRIEF, LENGTHY))
    return max(more - less, 0) if less and more else 0


def read_everywhere(
    probe: Probe, rule: AnyRule, places: Sequence[str], build: Callable[[dict[str, str]], Request]
) -> Exchange:
    """Add words to each place, and see the prompt grow by all of them. Returns the exchange without the words.

    `build` is given the text for each place.
    """

    def send(*lengthened: str) -> Exchange:
        return probe.send(build({place: LENGTHY if place in lengthened else BRIEF for place in places}))

    short = send()
    if (before := prompt_tokens(short)) is None:
        return short
    if len(places) > 1:
        long = send(*places)
        if (prompt_tokens(long) or 0) - before > probe.shared(added_tokens) * (len(places) - 0.5) > 0:
            probe.judge(rule, short, long, where=", ".join(places), words=WORDS * len(places))
            return short
    for place in places:
        if isinstance(probe.judge(rule, short, send(place), where=place, words=WORDS), Broken):
            break
    return short
