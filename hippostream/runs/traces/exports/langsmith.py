"""LangSmith's runs, each of which is a span: one to a row, or within their parent's."""

from collections.abc import Collection, Iterator

from hippostream.runs.traces.fields import Fields, plainly_named
from hippostream.runs.values import as_object, first_of, listed, objects, parsed

_OF_A_CONVERSATION = ("session_id", "thread_id", "conversation_id")


def claims(names: Collection[str]) -> bool:
    return "run_type" in names and ("inputs" in names or "outputs" in names)


def spans(run: Fields, trace: object = None, parent: object = None) -> Iterator[Fields]:
    run_id, parent = first_of(run, "id", "run_id"), run.get("parent_run_id") or parent
    root = (listed(parsed(run.get("parent_run_ids") or None)) or [parent])[0]
    trace = run.get("trace_id") or trace or root or run_id
    metadata = as_object(as_object(parsed(run.get("extra"))).get("metadata") or run.get("metadata"))
    yield {
        "trace_id": trace and str(trace).replace("-", ""),
        "span_id": run_id,
        "parent_span_id": parent,
        "name": run.get("name"),
        "start_time": run.get("start_time"),
        "end_time": run.get("end_time"),
        "status": {"code": 2 * bool(run.get("error")), "message": run.get("error")},
        "attributes": {
            "openinference.span.kind": run.get("run_type"),
            "langsmith.input": run.get("inputs"),
            "langsmith.output": run.get("outputs"),
            "user.id": metadata.get("user_id"),
            "session.id": first_of(metadata, *_OF_A_CONVERSATION),
        },
    }
    for child in objects(run.get("child_runs")):
        yield from spans(plainly_named(child), trace, run_id)
