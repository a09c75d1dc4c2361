"""The flags that describe a load. `inferproof load` and `locust` share them; the web UI shows some as form fields."""

from typing import NamedTuple


class Flag(NamedTuple):
    name: str
    metavar: str
    help: str
    in_form: bool = False

    @property
    def option(self) -> str:
        return "--" + self.name.replace("_", "-")


# Their values stay text until workload.choosing checks them, since the web UI's form gives nothing else.
WORKLOAD_FLAGS = (
    Flag("scenario", "NAME_OR_FILE", "a shipped scenario or a TOML file (default: chat)", in_form=True),
    Flag("rate", "PER_S", "open loop: this many requests per second, whatever the replies do", in_form=True),
    Flag("arrivals", "PATTERN", "constant or poisson"),
    Flag("sweep", "N,N,...", "a step for each of these numbers of users: the latency-throughput curve", in_form=True),
    Flag("think", "S", "the mean seconds that a user pauses between calls", in_form=True),
    Flag("requests", "N", "stop after this many calls"),
    Flag("warmup", "S", "leave the calls begun in these first seconds out of the percentiles and rates"),
    Flag("prompt_tokens", "N", "the length of each prompt", in_form=True),
    Flag("max_tokens", "N", "the length of each reply", in_form=True),
    Flag("prompts", "FILE", "your own prompts, sessions, requests or timed trace"),
    Flag("prompts_format", "NAME", "its format, where that cannot be told: mooncake, guidellm, vllm and others"),
    Flag("prompts_in_report", "yes|no", "let findings show your prompts and the replies to them (default: no)"),
    Flag("objectives", "NAME=LIMIT,...", "what the run must meet, as in ttft_ms=500,itl_ms=50", in_form=True),
    Flag("prices", "NAME=PRICE,...", "input, output and cached_input per million tokens, or gpu_hour"),
    Flag("metrics_url", "URL", "the engine's Prometheus metrics, to show beside the latencies"),
)
