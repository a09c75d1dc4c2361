"""Usage accounting: the same text counted in every mode, text added in every place, and the cache."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, product

from hypothesis import strategies as st

from inferproof.api.capabilities import LONG_ANSWER, SHORT_ANSWER
from inferproof.api.exchange import Ending, Exchange
from inferproof.api.prompt import Feature, Turn, assistant, system, user
from inferproof.checks.areas.stop.strategies import common_stops
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.modes import STREAM, STREAM_WITH_USAGE, WHOLE, Mode
from inferproof.checks.probe import Probe
from inferproof.rules.usage import comparisons, counts, streams
from inferproof.target.tokenizer import load_tokenizer

_PROSE = ["the", "old", "river", "marmalade", "house", "of", "stone", "1999", "and", "lighthouse", "light", "is"]
_WIDE = ["東京", "café", "мир", "日本語", "🙂a", "λόγος", "über", "你好"]
_WIDE_FILLER = " ".join(_WIDE * 2)
_FILLERS = {
    "prose": st.lists(st.sampled_from(_PROSE), min_size=24, max_size=48).map(" ".join),
    "wide": st.lists(st.sampled_from(_WIDE), min_size=16, max_size=24).map(" ".join),
    # Nearly one token a byte in every tokenizer, so counting it twice cannot hide; and words, so nor can dropping it.
    "dense": st.lists(st.sampled_from(["1,", "7;", "4!", "9?"]), min_size=24, max_size=32).map(" ".join),
}
_CACHEABLE_WORDS = (150, 1100)  # some caches start at 1,024 tokens
_PLACES: dict[str, Callable[[str], list[Turn]]] = {
    "only message": lambda text: [user(text)],
    "system": lambda text: [system(text), user("Hi")],
    "first turn": lambda text: [user(text), assistant("Yes."), user("Hi")],
    "assistant": lambda text: [user("Hi"), assistant(text), user("Hi")],
    "last turn": lambda text: [user("Hi"), assistant("Yes."), user(text)],
}


def _framed(filler: str) -> str:
    """The words on both sides keep the template from touching what was added."""
    return f"Read this now and {filler + ' and ' if filler else ''}say yes."


def _with_usage(probe: Probe) -> list[Mode]:
    return [mode for mode in probe.delivery_modes() if mode != STREAM]


def _require_usage(probe: Probe) -> None:
    if probe.capabilities.baseline.reply.usage is None:
        raise Inconclusive("The endpoint reports no usage: see usage.present.")


@check(
    [
        *(counts.present, counts.adds_up, counts.real_counts, counts.within_cap, counts.reaches_cap),
        *(counts.reasoning_counted, streams.streamed, streams.final_chunk, streams.only_when_asked),
        *(comparisons.modes_agree, comparisons.prompt_stable),
    ],
    Phase.BASICS,
    each_route=True,
)
def usage_in_every_mode(probe: Probe) -> None:
    """The same prompts through each delivery, `n`, cap spelling and way of ending."""
    if not probe.capabilities.streams_usage:
        refused = (streams.streamed, streams.final_chunk, comparisons.modes_agree)
        probe.unsupported("The endpoint refuses a stream with usage.", *refused)
    probe.unsupported("The model shows no reasoning, or does not count it apart.", counts.reasoning_counted)
    deep, first = probe.deep, probe.ask(LONG_ANSWER, cap=2)
    for mode, row in probe.crossed(deep=deep, parts=[False], cap=[7, 1, 18] if deep else [18]):
        exchange = probe.ask(LONG_ANSWER, mode, cap=row["cap"])
        if mode.delivery == "stream+usage":
            whole = probe.ask(LONG_ANSWER, replace(mode, delivery="whole"), cap=row["cap"])
            probe.judge(comparisons.modes_agree, whole, exchange)
        probe.judge(comparisons.prompt_stable, first, exchange)
    for field in probe.route.cap_fields:
        if field != probe.capabilities.cap_field:
            _another_cap(probe, field)
    endings: list[tuple[str, list[str]]] = [(SHORT_ANSWER, []), *[("Repeat: 東京 café 🙂", [])] * deep]
    if deep and probe.has(Feature.STOPS):
        endings.append((LONG_ANSWER, common_stops(probe.route)[:1]))
    for text, stops in endings if probe.capabilities.streams_usage else ():
        pair = (probe.ask(text, mode, cap=probe.room_for(24), stops=stops) for mode in (WHOLE, STREAM_WITH_USAGE))
        probe.judge(comparisons.modes_agree, *pair)


def _another_cap(probe: Probe, field: str) -> None:
    """Streamed first: where this spelling is ignored, only a stream can be left before it has run up a bill."""
    for mode in reversed(probe.whole_and_fullest()):
        request = probe.build(LONG_ANSWER, mode, cap=None, extra={field: 5})
        exchange = probe.send(replace(request, leave_after_events=96) if request.streams else request)
        if exchange.ending is Ending.LEFT or counts.within_cap.id in probe.tally.breached(exchange):
            return


@check([counts.billed_text], Phase.BASICS, each_route=True)
def billed_output_arrives(probe: Probe) -> None:
    """Ask for an answer with room for it, streamed and not."""
    for mode in _with_usage(probe):
        exchange = probe.ask(LONG_ANSWER, mode, cap=probe.room_for(16))
        probe.judge(counts.billed_text, exchange, thinks=probe.capabilities.thinking_tokens > 0)
    probe.inconclusive("No reply had both usage and text.", counts.billed_text)


def _pair(probe: Probe, mode: Mode, place: str, filler: str) -> tuple[Exchange, Exchange]:
    shorter, longer = (probe.ask(_PLACES[place](_framed(text)), mode, cap=1) for text in ("", filler))
    return shorter, longer


def _wide_pair(probe: Probe) -> tuple[Exchange, Exchange]:
    """With the same words on every route."""
    return _pair(probe, WHOLE, "only message", _WIDE_FILLER)


@check([comparisons.grows, comparisons.routes_agree], each_route=True)
def usage_grows_with_the_prompt(probe: Probe) -> None:
    """Prose, wide characters and dense text, added to each message of a conversation."""
    _require_usage(probe)

    def attempt(mode: Mode, place: str, filler: str) -> None:
        probe.judge(comparisons.grows, *_pair(probe, mode, place, filler), added=f"{filler} and ")

    places = list(_PLACES) if probe.has(Feature.ROLES) else ["only message"]
    if deep := probe.deep:
        deliveries = [mode.delivery for mode in _with_usage(probe)]
        modes = [mode for mode, _ in probe.crossed(n=[1], delivery=deliveries)]
        rows = product(places, modes) if probe.thorough else zip(places, cycle(modes))
        for position, (place, mode) in enumerate(rows):
            probe.explore(_FILLERS["wide" if position % 2 else "prose"], partial(attempt, mode, place))
    # Each route has a place of its own for the system prompt.
    place = "system" if probe.has(Feature.ROLES) and not deep else "only message"
    for mode in _with_usage(probe)[0 if deep else -1 :]:
        probe.explore(_FILLERS["dense"], partial(attempt, mode, place))
    own = probe.shared(_wide_pair)
    probe.judge(comparisons.grows, *own, added=f"{_WIDE_FILLER} and ")
    if first := probe.reference():
        probe.judge(comparisons.routes_agree, *first.shared(_wide_pair), *own)
    else:
        probe.unsupported("This is the first route that is tested, which others are held to.", comparisons.routes_agree)


@check([comparisons.ends_at_stop], each_route=True)
def usage_after_a_stop(probe: Probe) -> None:
    """A long answer, with and without a stop that ends it at once."""
    _require_usage(probe)
    probe.inconclusive("No stop ended a long answer early.", comparisons.ends_at_stop)
    for mode in _with_usage(probe)[0 if probe.deep else -1 :]:
        plain = probe.ask(LONG_ANSWER, mode, cap=probe.room_for(48))
        request = plain.request.changed(stops=common_stops(probe.route))
        if (stopped := probe.send(request)).refused:
            raise Unsupported(f"The endpoint refuses `{probe.route.stop_field}`: {stopped.summary()}")
        again = [probe.send(request) for _ in range(2) if probe.capabilities.thinking_tokens]
        probe.judge(comparisons.ends_at_stop, plain, stopped, *again)


def _cache_shows(fresh: Exchange, again: Exchange) -> bool:
    return bool(again.reply.counts.cached or comparisons.growth(fresh, again))


def _repeated_prompt(probe: Probe) -> tuple[Exchange, Exchange]:
    """A new prompt and its repeat. The long one is tried only where the short one shows no cache, and one may."""
    first, window = probe.reference(), probe.tally.window
    pair = None
    for words in _CACHEABLE_WORDS:
        if pair and (_cache_shows(*pair) or (first and not probe.thorough and _shows_no_cache(first))):
            break
        # Not from the seed: a run that repeats an earlier one must still be new to the cache.
        text = f"{secrets.token_hex(8)} {' '.join(probe.rng.choices(['the', 'old', 'sea', 'is'], k=words))}"
        if (window and words * 1.5 > window) or (fresh := probe.send_once(probe.build(text, cap=2))).refused:
            break
        pair = fresh, probe.send(fresh.request)
    if pair is None:
        raise Inconclusive("The endpoint's window has no room for a prompt that a cache would keep.")
    return pair


def _shows_no_cache(probe: Probe) -> bool:
    return not _cache_shows(*probe.shared(_repeated_prompt))


@check(
    [
        *(counts.details_within, comparisons.details_agree, comparisons.cache_is_real),
        *(comparisons.cached_counted, comparisons.prompt_stable),
    ],
    Phase.BASICS,  # before the checks that measure with the input count
    each_route=True,
)
def usage_of_a_cached_prompt(probe: Probe) -> None:
    """A long prompt that is new, and then repeated in each mode."""
    _require_usage(probe)
    optional = (counts.details_within, comparisons.details_agree, comparisons.cache_is_real)
    probe.unsupported("The endpoint reports no cached or reasoning tokens.", *optional)
    fresh, again = probe.shared(_repeated_prompt)
    unseen = min(counts.fewest_tokens(fresh.request.prompt.text), 64)
    probe.judge(comparisons.cache_is_real, fresh, unseen_tokens=unseen)
    probe.judge(comparisons.cached_counted, fresh, again)
    probe.judge(comparisons.prompt_stable, fresh, again)
    if probe.capabilities.streams_usage:
        streamed = probe.send(fresh.request.changed(**STREAM_WITH_USAGE.options))
        probe.judge(comparisons.details_agree, again, streamed)
        probe.judge(comparisons.prompt_stable, fresh, streamed)


@check([comparisons.exact_prompt, comparisons.exact_completion], each_route=True)
def usage_against_the_tokenizer(probe: Probe) -> None:
    """Counts compared with the profile's own tokenizer."""
    if probe.profile.tokenizer is None:
        raise Unsupported("The profile names no tokenizer, so counts need not be exact. Add `tokenizer` to test it.")
    _require_usage(probe)
    tokenizer, templated = load_tokenizer(probe.profile.tokenizer), probe.has(Feature.ROLES)
    modes = _with_usage(probe)[: None if probe.deep else 1]

    def attempt(mode: Mode, filler: str) -> None:
        calls, bare = _pair(probe, mode, "only message", filler), tokenizer.count(_framed(""))
        more = tokenizer.count(_framed(filler)) - bare
        probe.judge(comparisons.exact_prompt, *calls, least=more, most=more)
        # Some servers put a legacy prompt through the chat template; then only the difference is exact.
        chat = None if templated else probe.reference(Feature.ROLES)
        if chat and comparisons.growth(calls[0], chat.shared(_wide_pair)[0]):
            probe.judge(comparisons.exact_prompt, calls[0], least=bare, most=bare + tokenizer.special_tokens)

    for mode in modes:
        probe.explore(_FILLERS["wide" if templated else "prose"], partial(attempt, mode))
    probe.inconclusive("The model reasons, so not all of its output can be counted.", comparisons.exact_completion)
    for mode in () if probe.capabilities.thinking_tokens else modes:
        prompt = "Repeat exactly: The old lighthouse keeper walked down to the sea, and said nothing at all."
        exchange = probe.ask(prompt, mode, cap=48)
        text = exchange.reply.text
        if text and "\ufffd" not in text:
            probe.judge(comparisons.exact_completion, exchange, text=text, tokens=tokenizer.count(text))
