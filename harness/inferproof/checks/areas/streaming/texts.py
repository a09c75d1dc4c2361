"""Text that is easily damaged on its way through a stream."""

from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass(frozen=True)
class Sample:
    prompt: str
    cap: int


def _dictation(text: str, cap: int = 36) -> Sample:
    return Sample(f"Repeat this exactly, and add nothing: {text}", cap)


WIDE_TEXT = "né 日本 🙂 да 𝒳 ok"
WIDE_SAMPLE = _dictation(WIDE_TEXT)
FIXED_SAMPLES = (
    WIDE_SAMPLE,
    # Relays that search the bytes for these words, or split on every Unicode line end, lose their place.
    _dictation('data: [DONE] "error" a\u2028b\u0085c \\n ok'),
    _dictation("if a:\n\n\tb  =  0 \r\n null ha ha & d <"),
    # Parsers of tags hold back what may begin one. Here the cap ends the text in that state.
    _dictation("<" + " <" * 24, cap=5),
)

_PIECES = [
    *("<", "</", "<t", "<|", ">", "[", "]", "{", '{"', "}", "`", "```", "*", "#", "&amp;", "\\", '"', "'", "%s"),
    *(" ", "  ", "\n", "\n\n", "\r\n", "\t", "\u00a0", "\u200b", "\u2029", "\ufeff", "\x1c"),
    *("é", "e\u0301", "ß", "語", "한", "مر", "🙂", "👩‍🚀", "0", "null", "false", "data:", "event:", "usage", "the"),
]
SAMPLES = st.builds(
    lambda pieces, cap: _dictation("a " + "".join(pieces), cap),
    st.lists(st.sampled_from(_PIECES), min_size=1, max_size=10),
    st.one_of(st.just(36), st.integers(1, 16)),
)
