"""Usage accounting: the same text counted in every mode, text added in every place, and the cache."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle, product

from hypothesis import strategies as st

from inferproof.api.exchange import CHAT, COMPLETIONS, Ending, Exchange
from inferproof.checks.check import Inconclusive, Phase, Unsupported, check
from inferproof.checks.modes import STREAM_WITH_USAGE, Delivery, Mode
from inferproof.checks.probe import Messages, Probe
from inferproof.checks.traits import LONG_ANSWER, SHORT_ANSWER
from inferproof.rules.usage import comparisons, counts, streams
from inferproof.target.tokenizer import load_tokenizer

_PROSE = ["the", "old", "river", "marmalade", "house", "of", "stone", "1999", "and", "lighthouse", "light", "is"]
_WIDE = ["東京", "café", "мир", "日本語", "🙂a", "λόγος", "über", "你好"]
_FILLERS = {
    "prose": st.lists(st.sampled_from(_PROSE), min_size=24, max_size=48).map(" ".join),
    "wide": st.lists(st.sampled_from(_WIDE), min_size=16, max_size=24).map(" ".join),
    # Nearly one token a byte in every tokenizer, so counting it twice cannot hide.
    "dense": st.lists(st.sampled_from(["1,", "7;", "4!", "9?"]), min_size=24, max_size=40).map("".join),
}
_CACHEABLE_WORDS = (1100, 150)  # some caches start at 1,024 tokens; a small window refuses that


def _turns(*turns: tuple[str, str]) -> Messages:
    return [{"role": role, "content": content} for role, content in turns]


_PLACES: dict[str, Callable[[str], Messages]] = {
    "only message": lambda text: _turns(("user", text)),
    "system": lambda text: _turns(("system", text), ("user", "Hi")),
    "first turn": lambda text: _turns(("user", text), ("assistant", "Yes."), ("user", "Hi")),
    "assistant": lambda text: _turns(("user", "Hi"), ("assistant", text), ("user", "Hi")),
    "last turn": lambda text: _turns(("user", "Hi"), ("assistant", "Yes."), ("user", text)),
}


def _framed(filler: str) -> str:
    """The words on both sides keep the template from touching what was added."""
    return f"Read this now and {filler + ' and ' if filler else ''}say yes."


def _with_usage(probe: Probe) -> list[Delivery]:
    return [delivery for delivery in probe.traits.deliveries if delivery != "stream"]


def _require_usage(probe: Probe) -> None:
    if probe.preflight.baseline.reply.usage is None:
        raise Inconclusive("The endpoint reports no usage: see usage.present.")


@check(
    [
        *(counts.present, counts.adds_up, counts.real_counts, counts.within_cap, counts.reaches_cap),
        *(counts.reasoning_counted, streams.streamed, streams.final_chunk, streams.only_when_asked),
        *(comparisons.modes_agree, comparisons.prompt_stable),
    ],
    Phase.BASICS,
)
def usage_in_every_mode(probe: Probe) -> None:
    """The same prompts through each route, delivery, `n`, cap spelling and way of ending."""
    if "stream+usage" not in probe.traits.deliveries:
        refused = (streams.streamed, streams.final_chunk, comparisons.modes_agree)
        probe.unsupported("The endpoint refuses `include_usage`.", *refused)
    probe.unsupported("The model shows no reasoning, or does not count it apart.", counts.reasoning_counted)
    first: dict[str, Exchange] = {}
    for mode, row in probe.legacy_crossed(parts=[False], cap=[7, 1, 18]):
        exchange = probe.send(probe.request(LONG_ANSWER, mode, cap=row["cap"]))
        if mode.route not in first:
            first[mode.route] = probe.send(probe.request(LONG_ANSWER, Mode(mode.route), cap=2))
        if mode.delivery == "stream+usage":
            whole = probe.send(exchange.request.without("stream", "stream_options"))
            probe.judge(comparisons.modes_agree, whole, exchange)
        probe.judge(comparisons.prompt_stable, first[mode.route], exchange)
    _the_other_cap(probe)
    if "stream+usage" in probe.traits.deliveries:
        for prompt, fields in ((SHORT_ANSWER, {}), ("Repeat: 東京 café 🙂", {}), (LONG_ANSWER, {"stop": [" "]})):
            whole = probe.send(probe.request(prompt, cap=probe.room_for(24)).with_fields(**fields))
            streamed = probe.send(whole.request.with_fields(**STREAM_WITH_USAGE.fields()))
            probe.judge(comparisons.modes_agree, whole, streamed)


@check([counts.billed_text], Phase.BASICS)
def billed_output_arrives(probe: Probe) -> None:
    """Ask for an answer with room for it, on each route, streamed and not."""
    for route, delivery in product(probe.traits.routes, _with_usage(probe)):
        exchange = probe.send(probe.request(LONG_ANSWER, Mode(route, delivery), cap=probe.room_for(16)))
        probe.judge(counts.billed_text, exchange, thinks=probe.traits.thinking_tokens > 0)
    probe.inconclusive("No reply had both usage and text.", counts.billed_text)


def _the_other_cap(probe: Probe) -> None:
    """Streamed first: where this spelling is ignored, only a stream can be left before it has run up a bill."""
    [spelling] = {"max_tokens", "max_completion_tokens"} - {probe.preflight.cap_field}
    deliveries: list[Delivery] = [probe.traits.deliveries[-1], "whole"]
    for delivery in dict.fromkeys(deliveries):
        request = probe.request(LONG_ANSWER, Mode(delivery=delivery), cap=None).with_fields(**{spelling: 5})
        exchange = probe.send(replace(request, leave_after_events=96) if request.streams else request)
        if exchange.ending is Ending.LEFT or counts.within_cap.id in probe.tally.breached(exchange):
            return


@check([comparisons.grows, comparisons.routes_agree])
def usage_grows_with_the_prompt(probe: Probe) -> None:
    """Prose, wide characters and dense text, added to each message of a conversation."""
    _require_usage(probe)

    def pair(mode: Mode, place: str, filler: str) -> tuple[Exchange, Exchange]:
        shorter, longer = (probe.send(probe.request(_PLACES[place](_framed(t)), mode, cap=1)) for t in ("", filler))
        probe.judge(comparisons.grows, shorter, longer, added=f"{filler} and ")
        return shorter, longer

    fillers = list(_FILLERS.values())
    modes = [mode for mode, _ in probe.legacy_crossed(route=[CHAT], n=[1], delivery=_with_usage(probe))]
    rows = product(_PLACES, modes) if probe.thorough else zip(_PLACES, cycle(modes))
    for position, (place, mode) in enumerate(rows):
        probe.explore(fillers[position % 2], partial(pair, mode, place))
    for delivery in _with_usage(probe):
        probe.explore(_FILLERS["dense"], partial(pair, Mode(delivery=delivery), "only message"))

    def on_both_routes(filler: str) -> None:
        chat, legacy = (pair(Mode(route), "only message", filler) for route in (CHAT, COMPLETIONS))
        probe.judge(comparisons.routes_agree, *chat, *legacy)

    if COMPLETIONS in probe.traits.routes:
        probe.explore(_FILLERS["wide"], on_both_routes)
    else:
        probe.unsupported("The endpoint has no legacy route for this model.", comparisons.routes_agree)


@check([comparisons.ends_at_stop])
def usage_after_a_stop(probe: Probe) -> None:
    """A long answer, with and without a stop that ends it at once."""
    _require_usage(probe)
    probe.inconclusive("No stop ended a long answer early.", comparisons.ends_at_stop)
    for delivery in _with_usage(probe):
        plain = probe.send(probe.request(LONG_ANSWER, Mode(delivery=delivery), cap=probe.room_for(48)))
        request = plain.request.with_fields(stop=[" "])
        if (stopped := probe.send(request)).refused:
            raise Unsupported(f"The endpoint refuses `stop`: {stopped.summary()}")
        again = [probe.send(request) for _ in range(2) if probe.traits.thinking_tokens]
        probe.judge(comparisons.ends_at_stop, plain, stopped, *again)


@check(
    [
        *(counts.details_within, comparisons.details_agree, comparisons.cache_is_real),
        *(comparisons.cached_counted, comparisons.prompt_stable),
    ],
    Phase.BASICS,  # before the checks that measure with prompt_tokens
)
def usage_of_a_cached_prompt(probe: Probe) -> None:
    """A long prompt that is new, and then repeated in each mode."""
    _require_usage(probe)
    optional = (counts.details_within, comparisons.details_agree, comparisons.cache_is_real)
    probe.unsupported("The endpoint reports no cached or reasoning tokens.", *optional)
    window = probe.profile.context_window
    for words in _CACHEABLE_WORDS:
        if window and words * 1.5 > window:
            continue
        # Not from the seed: a run that repeats an earlier one must still be new to the cache.
        text = f"{secrets.token_hex(8)} {' '.join(probe.rng.choices(['the', 'old', 'sea', 'is'], k=words))}"
        fresh = probe.send_once(probe.request(text, cap=2))
        if not fresh.refused:
            break
    else:
        raise Inconclusive("The endpoint's window has no room for a prompt that a cache would keep.")
    probe.judge(comparisons.cache_is_real, fresh, unseen_tokens=min(counts.fewest_tokens(text), 64))
    again = probe.send(fresh.request)
    probe.judge(comparisons.cached_counted, fresh, again)
    probe.judge(comparisons.prompt_stable, fresh, again)
    if "stream+usage" in probe.traits.deliveries:
        streamed = probe.send(fresh.request.with_fields(**STREAM_WITH_USAGE.fields()))
        probe.judge(comparisons.details_agree, again, streamed)
        probe.judge(comparisons.prompt_stable, fresh, streamed)


@check([comparisons.exact_prompt, comparisons.exact_completion])
def usage_against_the_tokenizer(probe: Probe) -> None:
    """Counts compared with the profile's own tokenizer."""
    if probe.profile.tokenizer is None:
        raise Unsupported("The profile names no tokenizer, so no exact count is owed. Add `tokenizer` to test it.")
    _require_usage(probe)
    tokenizer = load_tokenizer(probe.profile.tokenizer)

    def attempt(mode: Mode, filler: str) -> None:
        short, long = _framed(""), _framed(filler)
        calls = [probe.send(probe.request(text, mode, cap=1)) for text in (short, long)]
        more = tokenizer.count(long) - tokenizer.count(short)
        probe.judge(comparisons.exact_prompt, *calls, least=more, most=more)
        if mode.route == COMPLETIONS:
            # Some servers put a legacy prompt through the chat template; then only the difference is exact.
            bare, chat = tokenizer.count(short), probe.send(probe.request(short, cap=1))
            if comparisons.growth(calls[0], chat):
                probe.judge(comparisons.exact_prompt, calls[0], least=bare, most=bare + tokenizer.special_tokens)

    for mode, _ in probe.legacy_crossed(n=[1], parts=[False], delivery=_with_usage(probe)):
        probe.explore(_FILLERS["wide" if mode.route == CHAT else "prose"], partial(attempt, mode))
    probe.inconclusive("The model reasons, so not all of its output can be counted.", comparisons.exact_completion)
    if probe.traits.thinking_tokens:
        return
    for delivery in _with_usage(probe):
        prompt = "Repeat exactly: The old lighthouse keeper walked down to the sea, and said nothing at all."
        exchange = probe.send(probe.request(prompt, Mode(delivery=delivery), cap=48))
        text = exchange.reply.text
        if text and "\ufffd" not in text:
            probe.judge(comparisons.exact_completion, exchange, text=text, tokens=tokenizer.count(text))
