"""A trace as Jaeger's page downloads it, and as its API gives it."""

from collections.abc import Collection, Iterator

from hippostream.runs.formats.tracing.otlp import Span, span_of
from hippostream.runs.values import Fields, as_object, objects, plainly_named


def claims(names: Collection[str]) -> bool:
    is_a_span = "operation_name" in names and "span_id" in names
    return is_a_span or ("spans" in names and "processes" in names)


def spans(trace: Fields) -> Iterator[Span]:
    processes = as_object(trace.get("processes"))
    for span in map(plainly_named, objects(trace["spans"])) if "spans" in trace else [trace]:
        tags, start = _pairs(span.get("tags")), _nanoseconds(span.get("start_time"))
        process = as_object(span.get("process") or processes.get(str(span.get("process_id"))))
        service = {"service.name": process.get("serviceName")} | _pairs(process.get("tags"))
        parent = next((each.get("spanID") for each in objects(span.get("references"))), None)
        logs = [_pairs(log.get("fields")) for log in objects(span.get("logs"))]
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        trace_id = _in_full(span.get("trace_id") or trace.get("trace_id"))
        yield span_of(
            (trace_id, span.get("span_id"), parent or span.get("parent_span_id")),
            (start, start + _nanoseconds(span.get("duration"))),
            span.get("operation_name"),
            tags.get("otel.status_description", "") if failed else None,
            tags,
            events=[{"event.name": log.get("event")} | log for log in logs],
            resource=service,
            scope=tags.get("otel.scope.name") or tags.get("otel.library.name"),
        )


def _pairs(pairs: object) -> Fields:
    return {str(pair.get("key")): pair.get("value") for pair in objects(pairs)}


def _nanoseconds(microseconds: object) -> int:
    digits = str(microseconds).partition(".")[0]
    return int(digits) * 1000 if digits.isdecimal() and len(digits) < 19 else 0


def _in_full(trace_id: object) -> object:
    """Jaeger leaves out an upper half that is zero."""
    return trace_id.zfill(32) if isinstance(trace_id, str) and len(trace_id) == 16 else trace_id
