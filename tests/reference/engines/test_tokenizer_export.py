from hypothesis import given
from hypothesis import strategies as st

from inferproof.target.tokenizer import load_tokenizer
from inferproof_reference.engines.simulated.export import export_tokenizer
from inferproof_reference.engines.simulated.vocabulary import RARE_WORDS, WIDE_WORDS, WORDS, encoding


def test_the_exported_tokenizer_counts_as_the_engine_does(tmp_path):
    exported = load_tokenizer(str(export_tokenizer(tmp_path / "tokenizer.json")))

    @given(st.lists(st.sampled_from([*WORDS, *RARE_WORDS, *WIDE_WORDS, " ", " ", "\n", ",", "7"])).map("".join))
    def agree(text):
        assert exported.count(text) == len(encoding().encode_ordinary(text))

    agree()
