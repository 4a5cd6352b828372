"""OpenTelemetry spans. They go nowhere until an OTLP endpoint is set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

TRACEPARENT = "traceparent"

tracer = trace.get_tracer("hippostream")

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_PROPAGATOR = TraceContextTextMapPropagator()


def export_spans(role: str) -> None:
    if not any(map(os.environ.get, _ENDPOINTS)):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ.setdefault("OTEL_SERVICE_NAME", f"hippostream-{role}")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def parent(traceparent: str | None) -> context.Context:
    """An empty one, if the header is missing or malformed."""
    return _PROPAGATOR.extract({TRACEPARENT: traceparent or ""})


@contextmanager
def continuing(traceparent: str | None) -> Iterator[None]:
    token = context.attach(parent(traceparent))
    try:
        yield
    finally:
        context.detach(token)


def trace_headers() -> list[tuple[str, bytes | None]]:
    """For a record that is published within a trace."""
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return [(name, value.encode()) for name, value in carrier.items()]
