"""How each load tool is installed, run and read. All get the same work, with their own defaults otherwise."""

import importlib.util
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download

from scripts.real_servers import install
from scripts.real_servers.install import TOOLS

STREAMS, CALLS, PROMPT_TOKENS, TOKENS = 128, 5120, 128, 64
SLOW_S = 10  # the slow peers would take minutes over all the calls
TOKENIZER = "openai-community/gpt2"  # the peers need one, from Hugging Face
NO_TELEMETRY = dict.fromkeys(("HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK", "VLLM_NO_USAGE_STATS"), "1")
Figures = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    name: str
    command: Callable[[str, Path], list[str]]
    figures: Callable[[Path], Figures]


def inferproof(*shape: str) -> Tool:
    def command(url: str, out: Path) -> list[str]:
        return [
            *(sys.executable, "-m", "inferproof", "load", f"{url}/v1", *shape),
            *(f"--prompt-tokens={PROMPT_TOKENS}", f"--max-tokens={TOKENS}", f"--out={out}"),
        ]

    def figures(out: Path) -> Figures:
        load = json.loads((out / "report.json").read_text())["load"]
        return load | {"tokens_per_s": load["output_tokens_per_s"]}

    return Tool("inferproof", command, figures)


def vllm_rs(streams: int) -> Tool:
    """The Rust benchmark in vLLM's wheel."""
    install.vllm()
    program = Path(importlib.util.find_spec("vllm").origin).with_name("vllm-rs")
    tokenizer = Path(hf_hub_download(TOKENIZER, "tokenizer.json")).parent  # its own download fails behind a mirror

    def command(url: str, out: Path) -> list[str]:
        return [
            *(str(program), "bench", "serve", "--backend=openai-chat", f"--base-url={url}", "--model=metronome"),
            *(f"--tokenizer={tokenizer}", f"--random-input-len={PROMPT_TOKENS}", f"--random-output-len={TOKENS}"),
            *(f"--num-prompts={CALLS}", f"--max-concurrency={streams}", "--disable-tqdm", "--save-result"),
            *(f"--result-filename={out / 'vllm.json'}", "--percentile-metrics=ttft,tpot", "--metric-percentiles=50,99"),
        ]

    def figures(out: Path) -> Figures:
        report = json.loads((out / "vllm.json").read_text())
        times = {
            ours: {rank: report[f"{rank}_{theirs}"] for rank in ("p50", "p99")}
            for ours, theirs in (("ttft_ms", "ttft_ms"), ("itl_ms", "tpot_ms"))
        }
        return times | {"requests": report["completed"], "tokens_per_s": report["output_throughput"]}

    return Tool("vllm-rs bench serve", command, figures)


def _aiperf_command(url: str, out: Path) -> list[str]:
    return [
        *(
            str(TOOLS / "aiperf/bin/aiperf"),
            "profile",
            "--url",
            url,
            "--model",
            "metronome",
            "--tokenizer",
            TOKENIZER,
        ),
        *("--endpoint-type", "chat", "--streaming", "--use-server-token-count", "--concurrency", str(STREAMS)),
        *("--benchmark-duration", str(SLOW_S), "--isl", str(PROMPT_TOKENS), "--osl", str(TOKENS), "--ui", "none"),
        *("--no-gpu-telemetry", "--no-server-metrics", "--artifact-dir", str(out)),
    ]


def _aiperf_figures(out: Path) -> Figures:
    report = json.loads((out / "profile_export_aiperf.json").read_text())
    return {
        "requests": round(report["request_count"]["avg"]),
        "tokens_per_s": report["output_token_throughput"]["avg"],
        "ttft_ms": report["time_to_first_token"],
        "itl_ms": report["inter_token_latency"],
    }


def _guidellm_command(url: str, out: Path) -> list[str]:
    return [
        *(str(TOOLS / "guidellm/bin/guidellm"), "run", "--disable-console"),
        *("--backend", f"kind=openai_http,target={url},model=metronome"),
        *(
            "--profile",
            f"kind=concurrent,streams={STREAMS}",
            "--constraint",
            f"kind=max_duration,seconds={SLOW_S}",
        ),
        *("--tokenizer", f"kind=huggingface_auto,model={TOKENIZER}"),
        *("--data", f"kind=synthetic_text,prompt_tokens={PROMPT_TOKENS},output_tokens={TOKENS}"),
        *("--output", f"kind=json,path={out / 'guidellm.json'}"),
    ]


def _guidellm_figures(out: Path) -> Figures:
    metrics = json.loads((out / "guidellm.json").read_text())["benchmarks"][0]["metrics"]
    return {
        "requests": metrics["request_totals"]["total"],
        "tokens_per_s": metrics["output_tokens_per_second"]["total"]["mean"],
        "ttft_ms": metrics["time_to_first_token_ms"]["successful"]["percentiles"],
        "itl_ms": metrics["inter_token_latency_ms"]["successful"]["percentiles"],
    }


def slow_peers() -> list[Tool]:
    peers = [
        Tool("aiperf 0.13.0", _aiperf_command, _aiperf_figures),
        Tool("guidellm 0.8.1", _guidellm_command, _guidellm_figures),
    ]
    for peer in peers:
        package, version = peer.name.split()
        install.from_pypi(package, [f"{package}=={version}"], package)
    return peers
