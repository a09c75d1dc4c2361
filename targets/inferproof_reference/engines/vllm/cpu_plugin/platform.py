"""vLLM's CPU platform, less everything that needs its compiled kernels, Triton or a compiler."""

from typing import Any

import torch
from vllm.platforms.cpu import CpuPlatform


class TorchCpuPlatform(CpuPlatform):
    simple_compile_backend = "eager"

    @property
    def supported_dtypes(self) -> list[Any]:
        """The first is the default. Emulated bfloat16 is slower than float32."""
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
        return [torch.bfloat16, torch.float32] if native else [torch.float32]

    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        if vllm_config.parallel_config.world_size > 1:
            raise ValueError("The CPU plugin runs one worker: it has no tensor or pipeline parallelism.")
        if vllm_config.speculative_config is not None:
            raise ValueError("The CPU plugin has no speculative decoding.")
        vllm_config.parallel_config.worker_cls = f"{__package__}.worker.TorchCpuWorker"
        vllm_config.scheduler_config.async_scheduling = False
        vllm_config.compilation_config.cudagraph_capture_sizes = []
        vllm_config.compilation_config.ir_enable_torch_wrap = False
        vllm_config.compilation_config.custom_ops = ["none"]  # each layer then takes its plain PyTorch form

    @classmethod
    def get_attn_backend_cls(cls, selected_backend: Any, attn_selector_config: Any, num_heads: Any = None) -> str:
        if attn_selector_config.use_mla or attn_selector_config.use_sparse:
            raise ValueError("The CPU plugin has no latent or sparse attention.")
        return f"{__package__}.attention.PagedAttentionBackend"

    @classmethod
    def update_block_size_for_backend(cls, vllm_config: Any) -> None:
        """Keep vLLM's GPU default of 16 tokens, so that short prompts hit the prefix cache as they would there."""

    @classmethod
    def uses_standalone_cpu_model_runner(cls) -> bool:
        return True

    @classmethod
    def opaque_attention_op(cls) -> bool:
        return False

    @classmethod
    def import_kernels(cls) -> None:
        """There are none to import."""
