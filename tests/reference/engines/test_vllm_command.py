"""The command line and environment that vLLM is started with."""

import importlib.metadata
import sys
import types

import pytest

from inferproof_base.errors import ConfigError
from inferproof_reference.engines.vllm import Options, command, cpu_plugin


def platform_plugins(**where):
    points = [point for found in importlib.metadata.distributions(**where) for point in found.entry_points]
    return [point.value for point in points if point.group == "vllm.platform_plugins"]


def test_a_gpu_gets_tensor_parallelism_and_extra_arguments_last():
    options = Options("big/model", 4096, 4, ("--dtype", "half", "--tool-call-parser=mistral"))
    arguments = command.serve_arguments(options, 9000, gpu=True)
    assert arguments[:4] == ["serve", "big/model", "--host=127.0.0.1", "--port=9000"]
    assert {"--tensor-parallel-size=4", "--max-model-len=4096"} <= set(arguments)
    assert tuple(arguments[-3:]) == options.arguments
    assert "--enforce-eager" not in arguments


@pytest.mark.parametrize(
    ("model", "parsers"),
    [
        (command.CPU_MODEL, ["hermes"]),
        (command.GPU_MODEL, ["hermes"]),
        ("NousResearch/Hermes-3-Llama-3.1-8B", ["hermes"]),
        ("Qwen/Qwen3-Coder-30B-A3B-Instruct", ["qwen3_xml"]),
        ("meta-llama/Llama-3.1-8B-Instruct", ["llama3_json"]),
        ("deepseek-ai/DeepSeek-R1-Distill-Qwen2.5-7B", []),
        ("google/gemma-2-9b-it", []),
    ],
)
def test_the_tool_parser_follows_the_models_family(model, parsers):
    arguments = command.serve_arguments(Options(model), 9000, gpu=True)
    assert [each.partition("=")[2] for each in arguments if each.startswith("--tool-call-parser")] == parsers
    assert ("--enable-auto-tool-choice" in arguments) == bool(parsers)
    assert "--enable-auto-tool-choice" in command.tool_arguments(model, ("--tool_call_parser", "mine"))


def test_a_gpu_runs_without_the_plugin(tmp_path):
    environment = command.environment(tmp_path, gpu=True)
    assert "PYTHONPATH" not in environment and not list(tmp_path.iterdir())
    assert environment["VLLM_NO_USAGE_STATS"] == "1"


def test_only_our_own_cpu_run_sees_the_plugin(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "theirs")
    ours, theirs = command.environment(tmp_path, gpu=False)["PYTHONPATH"].split(":")
    assert theirs == "theirs"
    assert platform_plugins(path=[ours]) == ["inferproof_vllm_cpu:register"]
    assert not [plugin for plugin in platform_plugins() if "inferproof" in plugin]


@pytest.mark.parametrize(
    "options",
    [
        {"arguments": ("--port=1",)},
        {"arguments": ("--api_key", "secret")},
        {"model": "--help"},
        {"tensor_parallel": 0},
        {"context_window": 0},
    ],
)
def test_bad_options_are_refused_before_a_start(options):
    with pytest.raises(ConfigError) as refused:
        Options(**options)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("found", [None, "vllm.platforms.cuda.CudaPlatform"])
def test_the_plugin_stands_aside_where_vllm_finds_a_platform(monkeypatch, found):
    platforms = types.SimpleNamespace(builtin_platform_plugins={"cuda": lambda: found})
    monkeypatch.setitem(sys.modules, "vllm.platforms", platforms)
    assert (cpu_plugin.register() is None) == bool(found)
