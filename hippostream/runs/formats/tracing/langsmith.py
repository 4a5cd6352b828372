"""LangSmith's runs, each of which is a span: one to a row, or within their parent's."""

from collections.abc import Collection, Iterator

from hippostream.runs.formats.tracing.otlp import Span, span_of
from hippostream.runs.values import (
    Fields,
    as_object,
    first_of,
    listed,
    objects,
    parsed,
    plainly_named,
)


def claims(names: Collection[str]) -> bool:
    return "run_type" in names and ("inputs" in names or "outputs" in names)


def spans(run: Fields, trace: object = None, parent: object = None) -> Iterator[Span]:
    run_id, parent = first_of(run, "id", "run_id"), run.get("parent_run_id") or parent
    root = (listed(parsed(run.get("parent_run_ids") or None)) or [parent])[0]
    trace = run.get("trace_id") or trace or root or run_id
    metadata = as_object(as_object(parsed(run.get("extra"))).get("metadata") or run.get("metadata"))
    attributes = {
        "openinference.span.kind": run.get("run_type"),
        "langsmith.input": run.get("inputs"),
        "langsmith.output": run.get("outputs"),
        "user.id": metadata.get("user_id"),
        "session.id": first_of(metadata, "session_id", "thread_id", "conversation_id"),
    }
    ids = trace and str(trace).replace("-", ""), run_id, parent
    times = run.get("start_time"), run.get("end_time")
    yield span_of(ids, times, run.get("name"), run.get("error") or None, attributes)
    for child in objects(run.get("child_runs")):
        yield from spans(plainly_named(child), trace, run_id)
