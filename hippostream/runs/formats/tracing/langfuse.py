"""A Langfuse trace with its observations, or either alone, from its pages or its API."""

from collections.abc import Collection, Iterator

from hippostream.runs.formats.exchanges import decoded
from hippostream.runs.formats.tracing.otlp import Span, span_of
from hippostream.runs.values import Fields, as_object, first_of, objects, plainly_named

_OF_A_TRACE = ("html_path", "project_id", "bookmarked", "observations")
# What an instrumentation said of the span, where Langfuse itself only calls it a span.
_KEPT = """
    openinference.span.kind gen_ai.operation.name gen_ai.tool.name gen_ai.tool.call.id tool.name
    """.split()
_END_OF_TIME = 2**63 - 1


def claims(names: Collection[str]) -> bool:
    is_a_trace = "timestamp" in names and "input" in names and any(n in names for n in _OF_A_TRACE)
    return is_a_trace or _is_observation(names) or ("trace" in names and "observations" in names)


def spans(row: Fields) -> Iterator[Span]:
    if _is_observation(row):
        yield _span(row, row["trace_id"])
        return
    trace = plainly_named(row["trace"]) if "trace" in row else row
    pending = objects(decoded(row.get("observations")))
    if trace.get("id"):
        whole = {"id": "trace", "start_time": 0, "end_time": _END_OF_TIME}
        kind = "agent" if trace.get("input") else "unknown"
        yield _span(trace | whole | {"type": kind, "metadata": None}, trace["id"])
    for observation in map(plainly_named, pending):
        if "type" in observation:
            yield _span(observation, trace.get("id") or observation.get("trace_id"))
            pending += objects(observation.get("children"))


def _is_observation(names: Collection[str]) -> bool:
    has_its_own = "parent_observation_id" in names or "input" in names or "output" in names
    is_timed = "trace_id" in names and "start_time" in names and "span_id" not in names
    return is_timed and "type" in names and has_its_own


def _span(observation: Fields, trace: object) -> Span:
    given = as_object(decoded(as_object(decoded(observation.get("metadata"))).get("attributes")))
    kept = {name: given[name] for name in _KEPT if name in given}
    if observation["type"] != "SPAN":
        kept = {name: value for name, value in kept.items() if "tool" in name}
    for name in ("type", "input", "output"):
        kept[f"langfuse.observation.{name}"] = observation.get(name)
    failed, parent = observation.get("level") == "ERROR", observation.get("parent_observation_id")
    return span_of(
        (str(trace).replace("-", ""), observation.get("id"), parent),
        (observation.get("start_time"), first_of(observation, "end_time", "start_time")),
        observation.get("name"),
        observation.get("status_message") or "" if failed else None,
        kept | {"user.id": observation.get("user_id"), "session.id": observation.get("session_id")},
    )
