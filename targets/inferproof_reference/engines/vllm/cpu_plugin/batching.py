"""The kernels that lay out a step's batch. The model runner fixes their arguments.

`requests` maps each row of the batch to its slot in the per-request tables; row i owns tokens starts[i]:starts[i + 1].
They work on NumPy views, which cost far less per call than tensors. With no speculative decoding, a step samples at
most one token per request.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor


def _spans(requests: Tensor, starts: Tensor) -> Iterator[tuple[int, int, int]]:
    edges = starts.tolist()
    return zip(requests.tolist(), edges, edges[1:], strict=False)


def load_prompt_tokens(
    input_ids: Tensor,
    _tokens_for_drafting: Tensor,
    requests: Tensor,
    starts: Tensor,
    history: Tensor,
    prefill_lengths: Tensor,
    computed: Tensor,
) -> None:
    inputs, tokens, done, wanted = input_ids.numpy(), history.numpy(), computed.numpy(), prefill_lengths.numpy()
    for request, start, end in _spans(requests, starts):
        if done[request] < wanted[request]:
            inputs[start:end] = tokens[request, done[request] : done[request] + end - start]


def number_positions(requests: Tensor, starts: Tensor, computed: Tensor, positions: Tensor, lengths: Tensor) -> None:
    rows = len(requests)
    edges, done = starts.numpy()[: rows + 1], computed.numpy()[requests.numpy()]
    counts = np.diff(edges)
    positions.numpy()[: edges[-1]] = np.arange(edges[-1]) + np.repeat(done - edges[:-1], counts)
    lengths.numpy()[:rows] = done + counts
    lengths.numpy()[rows:] = 0


def load_sampled_tokens(
    input_ids: Tensor,
    requests: Tensor,
    last_sampled: Tensor,
    starts: Tensor,
    lengths: Tensor,
    prefill_lengths: Tensor,
    *_for_drafting: object,
) -> Tensor:
    """Feed each decoding request its last token. Returns the places in the batch whose logits are wanted."""
    slots = requests.numpy()
    last = starts.numpy()[1 : len(slots) + 1].astype(np.int64) - 1
    decoding = lengths.numpy()[: len(slots)] > prefill_lengths.numpy()[slots]
    input_ids.numpy()[last[decoding]] = last_sampled.numpy()[slots[decoding], 0]
    return torch.from_numpy(last)


def gather_block_tables(tables: Tensor, out: Tensor, requests: Tensor, block_counts: Tensor, _rows: int) -> None:
    slots = requests.numpy()
    in_use = np.arange(tables.shape[1]) < block_counts.numpy()[slots, None]
    out.numpy()[: len(slots)] = tables.numpy()[slots] * in_use


def map_slots(
    tables: Tensor,
    out: Tensor,
    requests: Tensor,
    starts: Tensor,
    positions: Tensor,
    block_size: int,
    enabled: bool,
    padding: int,
) -> None:
    """Find the place in the KV cache of each token of the batch."""
    out.fill_(padding)
    if enabled:
        owners = np.repeat(requests.numpy(), np.diff(starts.numpy()[: len(requests) + 1]))
        block, offset = np.divmod(positions.numpy()[: len(owners)], block_size)
        out.numpy()[: len(owners)] = tables.numpy()[owners, block].astype(np.int64) * block_size + offset


def record_step(
    requests: Tensor,
    computed: Tensor,
    last_sampled: Tensor,
    _output_counts: None,
    sampled: Tensor,
    sampled_counts: Tensor,
    _rejected_counts: Tensor,
    starts: Tensor,
    history: Tensor,
    totals: Tensor,
) -> None:
    slots = requests.numpy()
    computed.numpy()[slots] += np.diff(starts.numpy()[: len(slots) + 1])
    produced = sampled_counts.numpy() > 0  # not so in the middle of a prompt
    slots, tokens = slots[produced], sampled.numpy()[produced, 0]
    last_sampled.numpy()[slots, 0] = tokens
    places = totals.numpy()[slots]
    fits = places < history.shape[1]
    history.numpy()[slots[fits], places[fits]] = tokens[fits]
    totals.numpy()[slots] += 1


def following_tokens(count: int, starts: Tensor, requests: Tensor, computed: Tensor, history: Tensor) -> Tensor:
    """The token after each one of the batch, for the log probabilities of a prompt."""
    following = torch.zeros(count, dtype=torch.int64)
    for request, start, end in _spans(requests, starts):
        first = int(computed[request]) + 1
        tokens = history[request, first : first + end - start]
        following[start : start + len(tokens)] = tokens
    return following
