"""Log probabilities."""

import math
import re
from itertools import pairwise

from inferproof.api.exchange import Exchange
from inferproof.api.prompt import Feature
from inferproof.api.reply import Choice
from inferproof.api.routes import COMPLETIONS, RESPONSES
from inferproof.api.values import as_dict, as_int
from inferproof.rules import sources
from inferproof.rules.rule import HELD, MUST, SHOULD, Broken, Judgement, rule, shown, universal_rule
from inferproof.rules.sampling.entries import Entry, entries_by_choice, in_columns, legacy_entries
from inferproof.rules.scope import MISREAD, has_reasoning, is_completion
from inferproof.rules.stop.matching import is_within
from inferproof.target.tolerances import Tolerance
from inferproof.vocabulary import Stage

_ROUNDING = 1e-3
_PRECISION = 0.05  # of 16-bit arithmetic
_IMPOSSIBLE, _ANY_NUMBER = -9999.0, 1000
_ENTRIES_IN_PROOF = 4
_MARKUP = re.compile(r"[<[\\]")  # a special token, or the escape for a byte
_WORD = re.compile(" ?[A-Za-z]+")
_LETTERS = re.compile("[A-Za-z0-9]")  # how a token spells anything else depends on the tokenizer


@universal_rule(
    "sampling.logprobs",
    MUST,
    "Accepted `logprobs` give an entry for each token of the text, with no more alternatives than were asked for.",
    why="Confidence scores and evaluations are computed from them, and crash or mislead when entries are missing.",
    source=sources.spec("ChatCompletionTokenLogprob"),
    stage=Stage.DECODE,
    explained_by=(*MISREAD, "streaming.new-text", "sampling.control-tokens"),
    optional=True,
    needs=(Feature.LOGPROBS,),
)
def logprobs(exchange: Exchange) -> Judgement:
    spoken = entries_by_choice(exchange)
    alternatives = exchange.request.prompt.logprobs or 0
    for choice, entries in spoken:
        # The specification gives `top_logprobs` no default. The legacy route also lists the chosen token.
        unsaid = not in_columns(exchange) and exchange.request.json.get("top_logprobs") is None
        most = _ANY_NUMBER if unsaid else alternatives + in_columns(exchange)
        if broken := _uncovered(exchange, choice, entries) or _misshapen(entries, most):
            return broken
        if alternatives and not any(entry.alternatives for entry in entries):
            return Broken(f"up to {alternatives} alternatives for each token", "none for any token")
    return HELD if spoken else None


@universal_rule(
    "sampling.logprobs-agree",
    SHOULD,
    "A token and its alternatives come from one distribution.",
    why="Placeholders, raw logits, or the alternatives of another position give confidence scores that mean nothing.",
    source=sources.spec("ChatCompletionTokenLogprob", derived=True),
    stage=Stage.DECODE,
    explained_by=("sampling.logprobs",),
    optional=True,
    needs=(Feature.LOGPROBS,),
)
def logprobs_agree(exchange: Exchange) -> Judgement:
    entries = [entry for _, of_choice in entries_by_choice(exchange) for entry in of_choice]
    telling = [entry for entry in entries if len(entry.alternatives) > 1 and not _misshapen([entry], _ANY_NUMBER)]
    if broken := _not_the_likeliest(exchange, telling):
        return broken
    for entry in telling:
        others = [max(logprob, _IMPOSSIBLE) for _, logprob in entry.alternatives]
        if sum(map(math.exp, others)) > 1 + _PRECISION:
            return Broken("probabilities that add up to 1 at most", shown(entry.alternatives))
        if (
            entry.logprob > min(others)
            and _is_plain(entry.token)
            and all(abs(entry.logprob - other) > _PRECISION for other in others)
        ):
            expected = f"{shown(entry.token)}, at {entry.logprob}, among alternatives that are less likely"
            return Broken(expected, shown(entry.alternatives))
    return HELD if telling else None


def _not_the_likeliest(exchange: Exchange, entries: list[Entry]) -> Broken | None:
    """Ties, hidden penalties and tokens that read alike can excuse some entries, but not all of them."""
    asked = exchange.request.prompt
    if len(entries) < _ENTRIES_IN_PROOF:
        return None
    wanted = asked.logprobs or 0
    if all(len({token for token, _ in entry.alternatives}) == 1 for entry in entries):
        return Broken("alternatives that are different tokens", shown(entries[0].alternatives))
    if all(entry.alternatives == entries[0].alternatives for entry in entries) and len({e.token for e in entries}) > 1:
        return Broken("alternatives of each position's own", f"{shown(entries[0].alternatives)} for every token")
    if all(len(entry.alternatives) < wanted for entry in entries):
        return Broken(f"{wanted} alternatives, or fewer in rare cases", "fewer for every token")
    steered = asked.temperature != 0 or asked.format or asked.tools or "logit_bias" in exchange.request.json
    if not steered and all(entry.token not in [token for token, _ in entry.alternatives] for entry in entries):
        return Broken(f"the greedy token {shown(entries[0].token)} among them", shown(entries[0].alternatives))
    return None


@universal_rule(
    "sampling.logprobs-spelling",
    SHOULD,
    "Log probabilities spell the text: in their `token` and `bytes`, or by `text_offset` on the legacy route.",
    why="Clients line the entries up with the text, to score or highlight a part of it, and get the wrong part.",
    source=sources.spec("ChatCompletionTokenLogprob and CreateCompletionResponse"),
    stage=Stage.POSTPROCESS,
    explained_by=("sampling.logprobs",),
    optional=True,
    needs=(Feature.LOGPROBS,),
)
def logprobs_spelling(exchange: Exchange) -> Judgement:
    spoken = [(choice, entries) for choice, entries in entries_by_choice(exchange) if entries]
    for choice, entries in spoken:
        tokens, cap = "".join(str(entry.token) for entry in entries), exchange.request.cap
        if choice.text.isascii() and not is_within(choice.text.strip(), tokens):
            return Broken(f"tokens that spell {shown(choice.text)}", shown([entry.token for entry in entries]))
        if broken := _lost_from_the_text(exchange, choice, tokens):
            return broken
        if cap and len(entries) > cap and not choice.reasoning:
            return Broken(f"at most {cap} entries", shown([entry.token for entry in entries]))
        if broken := _wrong_offsets(entries) if in_columns(exchange) else _wrong_bytes(exchange, choice):
            return broken
    return HELD if spoken else None


def _lost_from_the_text(exchange: Exchange, choice: Choice, tokens: str) -> Broken | None:
    """The entries witness what the model wrote, so they show damage that streams and whole replies share."""
    hides_tokens = choice.finish_reason != "length" or choice.generated != choice.text or has_reasoning(exchange)
    if hides_tokens or not (tokens + choice.text).isascii() or _MARKUP.search(tokens):
        return None
    if tokens.strip() != choice.text.strip():
        return Broken(f"the text that the tokens spell, {shown(tokens)}", shown(choice.text))
    if in_columns(exchange) and tokens[0] == " " != choice.text[0]:
        return Broken(f"{shown(tokens)}, with its first space", shown(choice.text), Tolerance.TRIMMED_WHITESPACE)
    return None


def _wrong_bytes(exchange: Exchange, choice: Choice) -> Broken | None:
    entries = list(map(as_dict, choice.logprobs))
    if exchange.request.route is RESPONSES and exchange.reply.streamed:  # its deltas owe neither field
        entries = [{"bytes": None, "top_logprobs": []} | entry for entry in entries]
    for entry in entries:
        if "bytes" not in entry or not isinstance(entry.get("top_logprobs"), list):
            return Broken("`bytes`, even if null, and a list in `top_logprobs`", shown(entry))
        spelt = [] if entry["bytes"] is None else entry["bytes"]
        if not isinstance(spelt, list) or any(as_int(byte) not in range(256) for byte in spelt):
            return Broken("`bytes` as a list of numbers from 0 to 255", shown(spelt))
    if any(entry["bytes"] is None for entry in entries):
        return None
    joined = b"".join(bytes(entry["bytes"]) for entry in entries).decode(errors="replace")
    if not is_within(choice.text.replace("\ufffd", "").strip(), joined):
        return Broken(f"`bytes` that join into {shown(choice.text)}", shown(joined))
    return None


def _wrong_offsets(entries: list[Entry]) -> Broken | None:
    """They may count from the start of the prompt or of the text, so only the steps are judged."""
    for entry, following in pairwise(entries):
        offsets = as_int(entry.offset), as_int(following.offset)
        if offsets[0] is None or offsets[1] is None:
            return Broken("a `text_offset` for each token", shown(offsets))
        if _WORD.fullmatch(str(entry.token)) and offsets[1] - offsets[0] != len(entry.token):
            return Broken(f"a `text_offset` that advances by the length of {shown(entry.token)}", shown(offsets))
    return None


@rule(
    "sampling.prompt-logprobs",
    SHOULD,
    "With `echo`, accepted `logprobs` cover the prompt too.",
    why="Evaluation harnesses score a text this way. Without the prompt's entries they score something else.",
    source=sources.spec("CreateCompletionRequest.echo", derived=True),
    stage=Stage.PREFILL,
    explained_by=("sampling.echo", "sampling.shape", "streaming.chunk-shape"),
    optional=True,
    on=(COMPLETIONS,),
)
def prompt_logprobs(exchange: Exchange) -> Judgement:
    if not is_completion(exchange) or not exchange.reply.choices:
        return None
    prompt, entries = exchange.request.json["prompt"], legacy_entries(exchange, exchange.reply.choices[0])
    tokens = "".join(str(entry.token) for entry in entries)
    if "".join(_LETTERS.findall(prompt.partition(" ")[2])) not in "".join(_LETTERS.findall(tokens)):
        return Broken(f"entries that spell {shown(prompt, 60)}", shown(tokens) if entries else "none")
    return _misshapen(entries[1:], _ANY_NUMBER) or HELD  # nothing predicts the first token


def _is_plain(token: str) -> bool:
    """Pieces of wide characters all read alike, so a table keyed by text can lose one."""
    return token.isascii() and bool(_LETTERS.search(token))


def _uncovered(exchange: Exchange, choice: Choice, entries: list[Entry]) -> Broken | None:
    if not entries:
        sent = next((part["logprobs"] for part in exchange.reply.entries if part.get("logprobs")), None)
        return Broken(f"logprobs for {shown(choice.text, 60)}", f"no entry in choice {choice.index}: {shown(sent)}")
    cap = exchange.request.cap
    if cap and len(entries) > cap + 1 and not choice.reasoning:
        return Broken(f"at most {cap} entries", str(len(entries)))
    tokens = "".join(str(entry.token) for entry in entries)
    # Entries may also cover reasoning, a stop sequence or the end marker.
    if not is_within(_LETTERS.findall(choice.text), _LETTERS.findall(tokens)):
        return Broken(f"entries that spell {shown(choice.text)}", shown(tokens))
    return None


def _misshapen(entries: list[Entry], most_alternatives: int) -> Broken | None:
    for entry in entries:
        if len(entry.alternatives) > most_alternatives:
            return Broken(f"at most {most_alternatives} alternatives", shown(entry.alternatives))
        for token, logprob in [(entry.token, entry.logprob), *entry.alternatives]:
            if not isinstance(token, str) or type(logprob) not in (int, float) or not -math.inf < logprob <= _ROUNDING:
                return Broken("a token with a finite logprob of 0 or less", f"{shown(token)} with {shown(logprob)}")
    return None
