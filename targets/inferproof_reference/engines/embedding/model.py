"""The sentence encoder under ONNX Runtime."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import Tokenizer


class Encoder:
    def __init__(self, source: str) -> None:
        self._tokenizer = Tokenizer.from_file(_fetch(source, "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # idle threads spin, on cores that the language model needs
        self._session = onnxruntime.InferenceSession(
            _fetch(source, "onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self.n_vocab: int = self._tokenizer.get_vocab_size()
        self.dimensions = len(self.embed(self.encode("a")))

    def encode(self, text: str) -> list[int]:
        # Unlike encode, the batch call lets other threads run.
        return list(self._tokenizer.encode_batch_fast([text])[0].ids)

    def embed(self, tokens: list[int]) -> list[float]:
        """The mean of the tokens' states, at unit length. One input a run, so a vector never depends on its batch."""
        ids = np.array([tokens], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, feed)[0][0].mean(axis=0)
        return list((mean / np.linalg.norm(mean)).tolist())


def _fetch(source: str, filename: str) -> str:
    cached = try_to_load_from_cache(source, filename)
    return cached if isinstance(cached, str) else str(hf_hub_download(source, filename))
