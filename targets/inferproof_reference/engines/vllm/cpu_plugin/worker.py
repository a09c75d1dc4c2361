"""vLLM's CPU worker, with our kernels in place of the compiled ones."""

from typing import Any

from vllm.v1.worker.cpu_worker import CPUWorker  # isort: skip (it has to patch torch before the next import)
from vllm import _cpu_ops
from vllm.v1.worker.gpu_worker import Worker

from . import batching, layers, sampling

_KERNELS = {
    "prepare_prefill_inputs_cpu": batching.load_prompt_tokens,
    "prepare_pos_seq_lens_cpu": batching.number_positions,
    "combine_sampled_and_draft_tokens_cpu": batching.load_sampled_tokens,
    "gather_block_table_cpu": batching.gather_block_tables,
    "compute_slot_mapping_cpu": batching.map_slots,
    "post_update_cpu": batching.record_step,
    "get_prompt_logprobs_token_ids_cpu": batching.following_tokens,
    "apply_logit_bias_cpu": sampling.bias_logits,
    "gumbel_sample_cpu": sampling.draw_tokens,
}


class TorchCpuWorker(CPUWorker):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # CPUWorker's own constructor only binds NUMA memory, with a compiled kernel.
        Worker.__init__(self, *args, **kwargs)
        self.parallel_config.disable_custom_all_reduce = True
        for name, kernel in _KERNELS.items():
            setattr(_cpu_ops, name, kernel)
        sampling.replace_top_k_top_p()

    def load_model(self, *args: Any, **kwargs: Any) -> None:
        super().load_model(*args, **kwargs)
        layers.speed_up(self.model_runner.model)
