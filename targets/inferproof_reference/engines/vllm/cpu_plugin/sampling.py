"""The kernels under vLLM's sampler. It fixes their arguments; `requests` maps each row of logits to its settings."""

import numpy as np
import torch
from torch import Tensor
from vllm.v1.worker.cpu import sampler


def draw_tokens(
    logits: Tensor,
    requests: Tensor,
    temperatures: Tensor,
    seeds: Tensor,
    positions: Tensor,
    apply_temperature: bool,
    *_for_drafting: bool,
) -> Tensor:
    """Draw one token a row. The draw depends on the seed and the position alone, not on the rest of the batch."""
    tokens = []
    for row, request, position in zip(logits.float(), requests.tolist(), positions.tolist(), strict=True):
        temperature = float(temperatures[request])
        if temperature == 0:
            tokens.append(int(row.numpy().argmax()))
            continue
        cumulative = (row / temperature if apply_temperature else row).softmax(0).cumsum(0, dtype=torch.float64).numpy()
        chance = np.random.default_rng([int(seeds[request]) % 2**64, position]).random()
        # A row with every token masked has no distribution, and must not give an id beyond the vocabulary.
        tokens.append(int(cumulative.searchsorted(chance * cumulative[-1], side="right")) % len(cumulative))
    return torch.tensor(tokens, dtype=torch.int64)


def keep_likeliest(logits: Tensor, top_k: Tensor | None, top_p: Tensor | None, **_hints: bool) -> Tensor:
    """Mask what lies outside each row's top-k and top-p."""
    for index, row in enumerate(logits):
        k = len(row) if top_k is None else int(top_k[index])
        p = 1.0 if top_p is None else float(top_p[index])
        if k < len(row) or p < 1:
            values = row.numpy()
            ranked = np.sort(values)[::-1][:k]
            mass = np.exp(ranked - ranked[0]).cumsum(dtype=np.float64)
            last = min(int(mass.searchsorted(p * mass[-1])), len(ranked) - 1) if p < 1 else k - 1
            outside = values < ranked[last]
            # Ties are common in bfloat16. Keeping the first of them makes top_k = 1 agree with greedy decoding.
            tied = np.flatnonzero(values == ranked[last])
            outside[tied[np.count_nonzero(ranked[: last + 1] == ranked[last]) :]] = True
            values[outside] = -np.inf
    return logits


def replace_top_k_top_p() -> None:
    """vLLM's own needs a compiled kernel on Arm, and elsewhere sorts with indices, which takes milliseconds a row."""
    sampler.apply_top_k_top_p = keep_likeliest


def bias_logits(
    logits: Tensor,
    requests: Tensor,
    positions: Tensor,
    allowed_counts: Tensor,
    allowed_ids: Tensor,
    bias_counts: Tensor,
    bias_ids: Tensor,
    biases: Tensor,
    minimum_lengths: Tensor,
    stop_counts: Tensor,
    has_grammar: Tensor,
    stop_ids: Tensor,
    _any_grammar: bool,
) -> None:
    """Apply allowed_token_ids, logit_bias and min_tokens."""
    for row, request, position in zip(logits, requests.tolist(), positions.tolist(), strict=True):
        if count := int(allowed_counts[request]):
            allowed = allowed_ids[request, :count]
            kept = row[allowed]
            row.fill_(-torch.inf)
            row[allowed] = kept
        if count := int(bias_counts[request]):
            row[bias_ids[request, :count]] += biases[request, :count]
        if (count := int(stop_counts[request])) and position + 1 < minimum_lengths[request]:
            stops = stop_ids[request, :count]
            before = row[stops]
            row[stops] = -torch.inf
            if has_grammar[request] and row.max() == -torch.inf:  # the grammar allows nothing but the end
                row[stops] = before
