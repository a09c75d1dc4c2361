"""The toy model's words and its tokenizer: every byte, plus word pieces. Nothing is downloaded."""

import functools
import string

import tiktoken

_WORDS = """
a about after again all and another answer are as at away be before bird boat bread bridge bright but by call can
city cloud cold could count dark day deep do door down each early end every far field find fire first for forest from
garden give glass good green had harbor has have hello here high hill house how if in into is it just keep know lamp
last letter light like little long look make many me moon more morning mountain near never new next night no not now
number of old on once one only open or other out over paper people place please quiet rain repeat reply river road
salt say sea see ship short slow small snow so some song star still stone stop story summer sun tell text than that
the then there these they this three through time to token tower tree two under up very walk was water way we were
what when where which while white will wind window winter with word world would write year yes you your
"""
# These have no token of their own, so each is spelt in several.
_RARE_WORDS = "afterglow cartographer driftwood kaleidoscope lighthouse marmalade quicksilver thunderstorm wheelbarrow"
_MARKUP = '<b> </b> <note> <3 x<y (maybe) 42 1999 [7] & "so" it\'s'
_WIDE_WORDS = "café naïve über señor 日本語 東京 你好 мир λόγος 🙂 🌍 €5 →"

WORDS, RARE_WORDS, MARKUP, WIDE_WORDS = _WORDS.split(), _RARE_WORDS.split(), _MARKUP.split(), _WIDE_WORDS.split()
_PIECES = "system user assistant tool ing tion ment er ed es ly re st th ch ou ar or en al at le ne nd nt ra ri ro te"

# The bound on a run of letters keeps encoding linear in the length of any text.
SPLIT = r" ?\p{L}{1,24}| ?\p{N}|\n{1,2}| ?[^\s\p{L}\p{N}]|\s"
_FOREIGN_PIECE_BYTES = 3


@functools.cache
def encoding(foreign: bool = False) -> tiktoken.Encoding:
    """The engine's tokenizer. The foreign one has shorter pieces and other ids, so its counts match no other's."""
    spellings = [*WORDS, *(word.capitalize() for word in WORDS), *_PIECES.split(), *string.printable[:94]]
    pieces = {(space + spelling).encode() for spelling in spellings for space in ("", " ")} | {b"\n\n"}
    # Byte-pair encoding reaches a piece only through shorter ones.
    merges = {piece[:end] for piece in pieces for end in range(2, len(piece) + 1)}
    if foreign:
        merges = {merge for merge in merges if len(merge) <= _FOREIGN_PIECE_BYTES}
    tokens = [bytes([byte]) for byte in range(256)] + sorted(merges, key=lambda merge: (len(merge), merge))
    return tiktoken.Encoding(
        "simulated-foreign" if foreign else "simulated",
        pat_str=SPLIT,
        mergeable_ranks={token: rank for rank, token in enumerate(tokens)},
        special_tokens={"<|end|>": len(tokens)},
    )
