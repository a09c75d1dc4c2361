"""The engine's own view: its queue, KV cache and preemptions, from its Prometheus metrics."""

import math
import re
from collections import defaultdict
from urllib.parse import urlsplit

import httpx

from inferproof.results.load import EngineLoad
from inferproof.target import Target, is_loopback

_MOST_BYTES = 16 << 20
# As vLLM, SGLang, llama.cpp and TGI spell them.
_NAMES = {
    "running": "num_requests_running|num_running_reqs|requests_processing|batch_current_size",
    "waiting": "num_requests_waiting|num_queue_reqs|requests_deferred|queue_size",
    "kv_cache_use": "kv_cache_usage_perc|gpu_cache_usage_perc|token_usage|kv_cache_usage_ratio",
    "preemptions": "num_preemptions_total|num_retracted_requests_total",
    "cache_queries": "prefix_cache_queries_total|gpu_prefix_cache_queries_total",
    "cache_hits": "prefix_cache_hits_total|gpu_prefix_cache_hits_total",
}
_PREFIX = r"(?:vllm|sglang|llamacpp|tgi)[:_]"
_WANTED_LINE = re.compile(rf"^{_PREFIX}(?:{'|'.join(_NAMES.values())})[{{ ].*$", re.M)


def gauges_in(text: str) -> dict[str, float]:
    """Summed over the engine's replicas and models; for the cache, the fullest."""
    from prometheus_client.parser import text_string_to_metric_families  # slow to import, and most loads do without

    values: defaultdict[str, list[float]] = defaultdict(list)
    for family in text_string_to_metric_families("\n".join(_WANTED_LINE.findall(text))):
        for sample in family.samples:
            for name, spellings in _NAMES.items():
                if re.fullmatch(f"{_PREFIX}(?:{spellings})", sample.name) and math.isfinite(sample.value):
                    values[name].append(sample.value)
    return {name: (max if name == "kv_cache_use" else sum)(found) for name, found in values.items()}


class EngineMetrics:
    def __init__(self, target: Target, url: str) -> None:
        self._target, self._url = target, url
        self._http = httpx.Client(
            verify=target.ssl_context if url.startswith("https") else False,
            proxy=target.profile.proxy,
            trust_env=not (target.is_loopback or is_loopback(urlsplit(url).hostname)),
            timeout=3,
        )
        self._most: dict[str, float] = {}
        self._preempted: float | None = None
        self._cache_counts: list[tuple[float, float]] = []  # the first and the latest: hits and queries
        self.problem = "it holds no metric of vLLM, SGLang, llama.cpp or TGI"

    def scrape(self) -> dict[str, float]:
        """Under the names that they have in the timeline."""
        try:
            gauges = gauges_in(self._fetch())
        except (httpx.HTTPError, ValueError) as error:
            self.problem = str(error) or type(error).__name__
            return {}
        hits, queries = gauges.pop("cache_hits", None), gauges.pop("cache_queries", None)
        if hits is not None and queries is not None:
            self._cache_counts = [*self._cache_counts[:1], (hits, queries)]
        if (total := gauges.get("preemptions")) is not None:
            gauges["preemptions"] = 0 if self._preempted is None else max(total - self._preempted, 0)
            self._preempted = total
        for name, value in gauges.items():
            known = self._most.get(name, 0)
            self._most[name] = known + value if name == "preemptions" else max(known, value)
        return {f"engine_{name}": value for name, value in gauges.items()}

    @property
    def cache_share(self) -> float | None:
        """Of the prompt tokens between the first scrape and the latest."""
        if len(self._cache_counts) < 2:
            return None
        hits, queries = (latest - first for first, latest in zip(*self._cache_counts, strict=True))
        return round(hits / queries, 4) if 0 <= hits <= queries > 0 else None

    def _fetch(self) -> str:
        same_server = urlsplit(self._url)[:2] == urlsplit(self._target.base_url)[:2]  # the key goes nowhere else
        with self._http.stream("GET", self._url, headers=self._target.headers() if same_server else {}) as response:
            if response.status_code != 200:
                raise ValueError(f"HTTP {response.status_code}")
            body = bytearray()
            for data in response.iter_bytes():
                body += data
                if len(body) > _MOST_BYTES:
                    raise ValueError(f"it is larger than {_MOST_BYTES:,} bytes")
        return body.decode(errors="replace")

    def result(self) -> EngineLoad | None:
        fields = {name if name == "preemptions" else f"most_{name}": value for name, value in self._most.items()}
        return EngineLoad(**fields) if fields else None

    def close(self) -> None:
        self._http.close()
