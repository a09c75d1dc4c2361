"""The simulated engine's tokenizer as a tokenizer.json, so that another library can check its counts."""

from pathlib import Path

from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from inferproof_reference.engines.simulated.vocabulary import SPLIT, encoding


def export_tokenizer(path: Path) -> Path:
    source = encoding()
    ranks = {token: source.encode_single_token(token) for token in source.token_byte_values()}
    # The format spells each byte as a printable character: itself where it is one, else the next free one.
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    letters = {byte: chr(byte) for byte in visible} | {byte: chr(256 + at) for at, byte in enumerate(hidden)}

    def spelt(token: bytes) -> str:
        return "".join(letters[byte] for byte in token)

    halves = [(token[:at], token[at:]) for token in sorted(ranks, key=ranks.__getitem__) for at in range(1, len(token))]
    merges = [(spelt(left), spelt(right)) for left, right in halves if left in ranks and right in ranks]
    tokenizer = Tokenizer(models.BPE({spelt(token): rank for token, rank in ranks.items()}, merges, ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(SPLIT), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.save(str(path))
    return path
