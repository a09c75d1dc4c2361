"""A vLLM platform plugin that lets the official CUDA wheel serve on a CPU.

The wheel has all of vLLM's Python for CPUs, but none of its compiled CPU kernels. This package supplies those in
PyTorch and NumPy. It runs inside vLLM, which may live in another environment, so it imports nothing of inferproof.
"""


def register() -> str | None:
    """vLLM's entry point: the platform's class, or None wherever vLLM has a platform of its own."""
    from vllm.platforms import builtin_platform_plugins

    if any(detect() for detect in builtin_platform_plugins.values()):
        return None
    return f"{__name__}.platform.TorchCpuPlatform"
