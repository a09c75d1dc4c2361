"""OpenTelemetry: a span for each request, and a child for each stage, sent over OTLP/HTTP."""

import time

from aiohttp import web
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from inferproof_reference.call import Call
from inferproof_reference.config import Delays, Tracing

STAGE_ORDER = list(Delays.model_fields)


class Tracer:
    def __init__(self, settings: Tracing) -> None:
        self._provider = TracerProvider(resource=Resource.create({"service.name": settings.service_name}))
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint=settings.otlp_url)))
        self._tracer = self._provider.get_tracer("inferproof")

    def trace_request(self, request: web.Request, call: Call, status: int) -> None:
        """Stages take turns during a stream, so each span is a stage's total, and they are laid end to end."""
        durations_ns = {stage: round(seconds * 1e9) for stage, seconds in call.clock.seconds.items()}
        ended_ns = time.time_ns()
        at_ns = ended_ns - sum(durations_ns.values())
        caller = TraceContextTextMapPropagator().extract(request.headers)
        span = self._tracer.start_span(
            f"{request.method} {call.route}", caller, trace.SpanKind.SERVER, start_time=at_ns
        )
        span.set_attributes({"http.route": call.route, "http.response.status_code": status, "request.id": call.id})
        if charge := call.charge:
            span.set_attribute("gen_ai.response.model", charge.model)
            span.set_attribute("gen_ai.usage.input_tokens", charge.prompt_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", charge.completion_tokens)
        if status >= 500:
            span.set_status(trace.StatusCode.ERROR)
        parent = trace.set_span_in_context(span)
        for stage in sorted(durations_ns, key=lambda name: STAGE_ORDER.index(name.partition("+")[0])):
            self._tracer.start_span(stage, parent, start_time=at_ns).end(at_ns := at_ns + durations_ns[stage])
        span.end(ended_ns)

    def close(self) -> None:
        self._provider.shutdown()
