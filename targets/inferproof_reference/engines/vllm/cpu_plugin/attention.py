"""Causal attention over vLLM's paged KV cache, in plain PyTorch."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from vllm.v1.attention.backend import AttentionBackend, AttentionImpl, AttentionMetadataBuilder, AttentionType
from vllm.v1.kv_cache_interface import KVCacheLayout


@dataclass
class Group:
    """Requests that one call can serve: each has as many new tokens, and their contexts are of about one length."""

    tokens: Tensor | slice  # their places in the batch
    blocks: Tensor  # their cache blocks, request after request, padded to the longest
    ages: Tensor  # [request, new token, cached token]: how far back the cached token lies
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """Built once a step, and shared by the layers."""
        if window not in self._masks:
            hidden = self.ages < 0 if window is None else (self.ages < 0) | (self.ages >= window)
            self._masks[window] = torch.zeros(hidden.shape, dtype=dtype).masked_fill_(hidden, -torch.inf)[:, None]
        return self._masks[window]


@dataclass
class Step:
    slots: Tensor  # where each new token goes in the cache
    groups: list[Group]


class StepBuilder(AttentionMetadataBuilder):
    def __init__(self, kv_cache_spec: Any, layer_names: list[str], vllm_config: Any, device: Any) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)

    def build(self, common_prefix_len: int, common_attn_metadata: Any, fast_build: bool = False) -> Step:
        batch, block_size = common_attn_metadata, self.kv_cache_spec.block_size
        starts, lengths = batch.query_start_loc.tolist(), batch.seq_lens.tolist()
        alike: dict[tuple[int, int], list[int]] = defaultdict(list)
        for row in range(batch.num_reqs):
            # Within a factor of two in length, so that one long context does not pad all the others.
            alike[starts[row + 1] - starts[row], max(lengths[row], 64).bit_length()].append(row)

        groups = []
        for (new, _), rows in alike.items():
            block_count = -(-max(lengths[row] for row in rows) // block_size)
            offsets = torch.arange(new, dtype=torch.int32)
            positions = batch.seq_lens[rows, None] - new + offsets
            adjacent = rows[-1] - rows[0] == len(rows) - 1
            groups.append(
                Group(
                    tokens=slice(starts[rows[0]], starts[rows[-1] + 1])
                    if adjacent
                    else (batch.query_start_loc[rows, None] + offsets).flatten().long(),
                    blocks=batch.block_table_tensor[rows, :block_count].flatten(),
                    ages=positions[:, :, None] - torch.arange(block_count * block_size, dtype=torch.int32),
                )
            )
        return Step(batch.slot_mapping[: batch.num_actual_tokens], groups)


class PagedAttention(AttentionImpl):
    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int,
        alibi_slopes: list[float] | None,
        sliding_window: int | None,
        kv_cache_dtype: str,
        logits_soft_cap: float | None = None,
        attn_type: str = AttentionType.DECODER,
        kv_sharing_target_layer_name: str | None = None,
        sinks: Tensor | None = None,
    ) -> None:
        missing = {
            "ALiBi": alibi_slopes is not None,
            "soft-capped attention": bool(logits_soft_cap),
            "attention sinks": sinks is not None,
            "encoder attention": attn_type != AttentionType.DECODER,
            "KV sharing between layers": kv_sharing_target_layer_name is not None,
            "quantized KV cache": kv_cache_dtype != "auto",
        }
        for feature, needed in missing.items():
            if needed:
                raise ValueError(f"The CPU plugin has no {feature}.")
        self.num_heads, self.num_kv_heads, self.head_size = num_heads, num_kv_heads, head_size
        self.scale, self.sliding_window, self.kv_cache_dtype = scale, sliding_window, kv_cache_dtype

    def forward(
        self,
        layer: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kv_cache: Tensor,
        attn_metadata: Step | None,
        output: Tensor,
        **_quantization: None,
    ) -> Tensor:
        if attn_metadata is None:  # a dry run
            return output
        heads, size = self.num_kv_heads, self.head_size
        cache = kv_cache.transpose(1, 2)  # as it lies in memory: [block, token, head, key and value]
        cache.view(-1, heads, 2 * size).index_copy_(0, attn_metadata.slots, torch.cat((key, value), dim=2))
        for group in attn_metadata.groups:
            requests, new, _ = group.ages.shape
            context = cache.index_select(0, group.blocks).view(requests, -1, heads, 2 * size).transpose(1, 2)
            keys, values = context.split(size, dim=3)
            mask = group.mask(self.sliding_window, query.dtype)
            if new == 1:
                # The heads that share a key stand in for tokens, so that each key is read once.
                queries = query[group.tokens].view(requests, heads, -1, size)
                result = scaled_dot_product_attention(queries, keys, values, mask, scale=self.scale)
            else:
                queries = query[group.tokens].view(requests, new, -1, size).transpose(1, 2)
                result = scaled_dot_product_attention(queries, keys, values, mask, scale=self.scale, enable_gqa=True)
                result = result.transpose(1, 2)
            output[group.tokens] = result.reshape(-1, self.num_heads, size)
        return output


class PagedAttentionBackend(AttentionBackend):
    supported_dtypes: ClassVar = [torch.bfloat16, torch.float32]

    @staticmethod
    def get_name() -> str:
        return "CUSTOM"

    @staticmethod
    def get_impl_cls() -> type[PagedAttention]:
        return PagedAttention

    @staticmethod
    def get_builder_cls() -> type[StepBuilder]:
        return StepBuilder

    @classmethod
    def supports_sliding_window(cls) -> bool:
        return True

    @classmethod
    def supported_kv_cache_layouts(cls) -> tuple[Any, ...]:
        return (KVCacheLayout.LBNHC,)
