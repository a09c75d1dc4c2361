"""Checks of /embeddings."""

from dataclasses import replace
from typing import Any

from inferproof.api.exchange import EMBEDDINGS, Exchange, Request
from inferproof.checks.check import Inconclusive, Unsupported, check
from inferproof.checks.filler import words
from inferproof.checks.probe import Probe
from inferproof.checks.refusals import require_offered, send_invalid
from inferproof.rules.catalogue import rules_in
from inferproof.rules.embeddings import body, requests
from inferproof.rules.embeddings.vectors import vectors
from inferproof.rules.outcomes import crashed, declined, key_refused
from inferproof.wire.window import listed_window

# Unlike in length and subject, so that sorting, padding or mixing them up shows.
_TEXTS = (
    "The ferry leaves the harbour at dawn, and the gulls follow it far out to sea.",
    "Tax law",
    "東京の天気 🙂\nCafé crème",
)
_LONG_LISTS = (130, 40)  # more than the 128, or 32, that servers commonly put in one pass
_TOKENS = [101, 72, 105, 110]  # in every vocabulary
_INVALID: dict[str, dict[str, Any]] = {
    "an empty string": {"input": ""},
    "an empty list": {"input": []},
    "an empty string in a list": {"input": [_TEXTS[1], ""]},
    "an unknown `encoding_format`": {"encoding_format": "hex"},
}
_RISKY = {"a token that no vocabulary has": {"input": [[10**9]]}}  # it can crash an engine that does not check
# Past the windows of the common embedding models: 512, 8,192 and 32,768 tokens.
_LONG_INPUTS = (700, 11_000, 44_000)


def _model(probe: Probe) -> tuple[str, bool]:
    """Its name, and whether it is known to be an embedding model."""
    if probe.profile.embedding_model:
        return probe.profile.embedding_model, True
    listed = probe.preflight.embedding_models
    if len(listed) > 1:
        names = ", ".join(listed[:5])
        raise Inconclusive(f"Several embedding models are listed ({names}). Name one in embedding_model.")
    return (listed[0], True) if listed else (probe.target.model, False)


def _request(probe: Probe, value: Any, **fields: Any) -> Request:
    return Request.post(EMBEDDINGS, {"model": _model(probe)[0], "input": value} | fields)


def _open(probe: Probe) -> Exchange:
    request = _request(probe, _TEXTS[0])
    if not _model(probe)[1] and not (guess := probe.send(replace(request, legal=False))).ok:
        if key_refused(guess):
            require_offered(guess, "embeddings")
        raise Unsupported(
            f"No embedding model is listed, and the chat model gives none ({guess.summary()}). "
            "If there is one, name it in embedding_model."
        )
    first = probe.send(request)
    require_offered(first, "embeddings")
    return first


@check(rules_in(body, requests))
def embeddings(probe: Probe) -> None:
    """Embed texts alone and in lists, as floats and base64, shortened, as tokens, empty and too long."""
    first = _open(probe)
    listed = _lists(probe, first)
    packed = probe.send(listed.request.with_fields(encoding_format="base64"))
    probe.judge(requests.base64_values, listed, packed)
    if declined(packed):
        probe.inconclusive("The endpoint refuses base64.", body.base64_returned)
    _shorten(probe, first, listed)
    # After the shortened ones, which a cache must not hand out for it.
    probe.judge(requests.base64_values, first, probe.send(first.request.with_fields(encoding_format="base64")))
    _tokens(probe)
    for what, fields in (_INVALID | _RISKY if probe.thorough else _INVALID).items():
        exchange = send_invalid(probe, first.request.with_fields(**fields))
        probe.judge(requests.invalid_refused, exchange, what=what)
    _overflow(probe)


def _lists(probe: Probe, first: Exchange) -> Exchange:
    # Known and new texts in one list, as a cache meets them.
    fresh = f"Invoice {probe.rng.randrange(10**6)}"
    forms = {
        "a list of texts": _request(probe, [_TEXTS[2], _TEXTS[0], fresh, _TEXTS[1]]),
        "a list of one text, with `encoding_format` and `user`": _request(
            probe, [_TEXTS[0]], encoding_format="float", user="inferproof"
        ),
    }
    lists = [probe.send(request) for request in forms.values()]
    for form, exchange in zip(forms, lists, strict=True):
        probe.judge(requests.input_forms, exchange, form=form)
    singles = [first, *(probe.send(_request(probe, text)) for text in (fresh, *_TEXTS[1:]))]
    probe.judge(requests.input_forms, singles[-1], form="a text with wide characters")
    special = ["<|endoftext|>"] * probe.thorough  # known to draw a 500 from OpenAI
    probe.send(_request(probe, [" ", "\n", "0", *special]))  # may be refused, but must not fail or give NaN
    for length in _LONG_LISTS:  # a server may limit the length of a list
        texts = [_TEXTS[at % 3] if at % 32 < 3 else _TEXTS[1] for at in range(length)]
        lists.append(probe.send(_request(probe, texts)))
        if lists[-1].ok:
            break
    for exchange in lists:
        probe.judge(requests.list_equals_single, exchange, *singles)
        probe.judge(requests.usage_covers_inputs, exchange, *singles)
        probe.judge(requests.dimensions, first, exchange)
    return lists[0] if lists[0].ok else first


def _shorten(probe: Probe, first: Exchange, listed: Exchange) -> None:
    probe.inconclusive("The model's vectors are not of length 1 to begin with.", requests.unit_length)
    if not vectors(first) or (full := len(vectors(first)[0])) < 2:
        return
    shortened = probe.send(first.request.with_fields(dimensions=full // 2))
    probe.judge(requests.dimensions, first, shortened)
    probe.judge(requests.unit_length, first, shortened)
    if declined(shortened):
        probe.unsupported(f"The endpoint refuses `dimensions` ({shortened.summary()}).", requests.unit_length)
    if shortened.ok and not probe.tally.score(requests.dimensions).broken:
        encoding = {} if probe.tally.score(requests.base64_values).broken else {"encoding_format": "base64"}
        several = probe.send(listed.request.with_fields(dimensions=full // 2, **encoding))
        probe.judge(requests.dimensions, first, several)
        if listed is not first and not probe.tally.score(requests.dimensions).broken:
            probe.judge(requests.list_equals_single, several, shortened)
        zero = send_invalid(probe, first.request.with_fields(dimensions=0))
        probe.judge(requests.invalid_refused, zero, what="`dimensions: 0`")
        longer = send_invalid(probe, first.request.with_fields(dimensions=full + 8))
        if [len(vector) for vector in vectors(longer)] != [full + 8]:
            probe.judge(requests.invalid_refused, longer, what="more `dimensions` than the model has")


def _tokens(probe: Probe) -> None:
    flat = probe.send(_request(probe, _TOKENS))
    nested = probe.send(_request(probe, [_TOKENS[:2], _TOKENS]))
    if declined(flat) and declined(nested):
        probe.unsupported(f"The endpoint refuses tokens as input ({flat.summary()}).", requests.token_input)
    probe.judge(requests.token_input, flat, nested)


def _overflow(probe: Probe) -> None:
    window = listed_window(probe.preflight, _model(probe)[0])
    sizes: tuple[int, ...] = _LONG_INPUTS if probe.thorough else _LONG_INPUTS[:2]
    if window and window < sizes[-1]:
        sizes = (*(size for size in sizes[:1] if size < window), window * 3 // 2)
    elif window and not probe.thorough:  # an input that is said to fit would be paid for, and is no overflow
        sizes = sizes[:1]
    for size in sizes:
        request = replace(_request(probe, words(size)), legal=False)
        sent = [probe.send_once(request, reserve=2 * size)]
        if sent[0].ok and requests.no_truncation.judge(*sent, words=size) is None:
            ending = words(size - size // 8) + " zebra" * (size // 8)
            sent.append(probe.send_once(request.with_fields(input=ending), reserve=2 * size))
        elif sent[0].refused:
            sent = [send_invalid(probe, request.with_fields(input=["Hi", words(size)]))]
        elif crashed(sent[0]) and window and 2 * size <= window:
            sent = [probe.send(request, reserve=2 * size)]
            form = f"a text of {size:,} words, well within the listed window of {window:,} tokens"
            if crashed(sent[0]):
                probe.judge(requests.input_forms, *sent, form=form)
                raise Inconclusive(f"An input that fits already fails ({sent[0].summary()}).")
        elif crashed(sent[0]):
            sent = [send_invalid(probe, request)]
        if probe.judge(requests.no_truncation, *sent, words=size) is not None or not sent[0].ok:
            return
    reason = f"The model took {sizes[-1]:,} words whole. A longer input would settle it; --thorough sends one."
    probe.inconclusive(reason, requests.no_truncation)
