"""What became of an event, as a metric, a log line and a span."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from opentelemetry import trace

from hippostream.kafka.records import Ending, Record
from hippostream.telemetry import logs
from hippostream.telemetry.metrics import DEAD_LETTERS, EVENTS
from hippostream.telemetry.tracing import TRACEPARENT, parent, tracer

log = logging.getLogger(logs.EVENT_LOG)

_spans: ContextVar[dict[str, trace.Span] | None] = ContextVar("spans", default=None)


@contextmanager
def processing(records: Sequence[Record]) -> Iterator[None]:
    """Gives each record a span. A record that is alone is also what the block's work is about."""
    with ExitStack() as stack:
        spans = {record.reference: _span(record) for record in records}
        for span in spans.values():
            stack.callback(span.end)
        stack.callback(_spans.reset, _spans.set(spans))
        if len(records) == 1:
            stack.enter_context(trace.use_span(spans[records[0].reference], record_exception=False))
            stack.callback(logs.about.reset, logs.about.set(_about(records[0])))
        yield


def identify(tenant: str, event_id: str) -> None:
    """Names the event in this task's log lines, once its record is read."""
    if (about := logs.about.get()) is not None:
        about.update(event_id=event_id, tenant=tenant)


def report(ending: Ending) -> None:
    record, kind, status, error = ending.record, ending.kind, ending.status, ending.error
    EVENTS.labels(kind, status).inc()
    if error and status == "rejected":
        DEAD_LETTERS.labels(kind, error.code).inc()
    fields = {"event_id": ending.event_id, "tenant": ending.tenant, "status": status}
    fields["code"] = error.code if error else None

    span = _span_of(record)
    span.set_attributes({f"hippostream.{name}": value for name, value in fields.items() if value})
    extra = {"about": fields | _about(record)}
    if error:
        span.set_status(trace.StatusCode.ERROR, error.code)
        log.warning("A %s is %s: %s.", kind, status, error.message, extra=extra)
    else:
        log.info("A %s is %s.", kind, status, extra=extra)


def _span(record: Record) -> trace.Span:
    return tracer.start_span(
        f"process {record.topic}",
        parent(record.header_text(TRACEPARENT)),
        trace.SpanKind.CONSUMER,
        {
            "messaging.system": "kafka",
            "messaging.destination.name": record.topic,
            "messaging.destination.partition.id": str(record.partition),
            "messaging.kafka.offset": record.offset,
        },
    )


def _span_of(record: Record) -> trace.Span:
    return (_spans.get() or {}).get(record.reference, trace.INVALID_SPAN)


def _about(record: Record) -> dict[str, object]:
    trace_id = _span_of(record).get_span_context().trace_id
    return {
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
        "trace_id": trace.format_trace_id(trace_id) if trace_id else None,
    }
