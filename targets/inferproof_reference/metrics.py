"""GET /metrics, for Prometheus."""

from collections.abc import Iterator
from functools import cache

from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from inferproof_reference.call import Call, Charge
from inferproof_reference.pipeline import Pipeline

BUCKETS_S = (0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 25, 100)


class Metrics:
    def __init__(self, timed: bool) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._timed = timed
        requests = Counter("inferproof_requests", "Requests that ended.", ["route", "status"], registry=registry)
        tokens = Counter("inferproof_tokens", "Tokens metered.", ["model", "kind"], registry=registry)
        stages = Histogram(
            "inferproof_stage_seconds",
            "A model call's time in a stage.",
            ["stage"],
            registry=registry,
            buckets=BUCKETS_S,
        )
        # Looking up a label takes longer than counting.
        self._requests, self._tokens, self._stages = cache(requests.labels), cache(tokens.labels), cache(stages.labels)

    def count_request(self, request: web.Request, call: Call, status: int) -> None:
        self._requests(call.route, status).inc()
        if self._timed and call.model:
            for stage, seconds in call.clock.seconds.items():
                self._stages(stage).observe(seconds)

    def count_tokens(self, charge: Charge) -> None:
        self._tokens(charge.model, "prompt").inc(charge.prompt_tokens)
        self._tokens(charge.model, "cached").inc(charge.cached_tokens)
        self._tokens(charge.model, "completion").inc(charge.completion_tokens)

    async def serve(self, request: web.Request, call: Call) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(self.registry), headers=headers)


class PipelineState(Collector):
    """Read when it is scraped, so it costs a call nothing."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def collect(self) -> Iterator[Metric]:
        healthy = GaugeMetricFamily("inferproof_replica_healthy", "1 if the replica is healthy.", labels=["replica"])
        running = GaugeMetricFamily("inferproof_replica_running", "Calls on the replica.", labels=["replica"])
        for replica in self._pipeline.balancer.replicas:
            healthy.add_metric([replica.name], replica.healthy)
            running.add_metric([replica.name], replica.running)
        queued = GaugeMetricFamily("inferproof_queued", "Calls that wait for a slot.", labels=["pool"])
        for pool in sorted({model.pool for model in self._pipeline.config.models.values()}):
            queued.add_metric([pool], len(self._pipeline.router.queues[pool]))
        yield from (healthy, running, queued)
        yield CounterMetricFamily(
            "inferproof_failovers", "Calls moved to another replica.", self._pipeline.router.failovers
        )
