"""A row of the `output.jsonl` that OpenHands' benchmarks write."""

from collections.abc import Collection

from hippostream.importer.shape import Shape, has, structured, take
from hippostream.runs.formats import dialect_of, translated
from hippostream.runs.formats.openhands import OPENHANDS
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, first_of, listed, objects

_EVENTS = ("history", "trajectory", "events")


def _read_instance(row: Fields) -> Fields | None:
    name = next(name for name in _EVENTS if name in row)
    # The first versions kept each action and its observation as a pair.
    events = [event for each in listed(structured(row[name])) for event in objects(listed(each))]
    if dialect_of(*events[:3]) is not OPENHANDS:
        return None
    del row[name]
    result = as_object(row.pop("test_result", None))
    report = as_object(row.pop("report", None) or result.get("report")) or result
    if isinstance(resolved := first_of(report, "resolved", "success"), bool | int):
        row.setdefault("resolved", bool(resolved))
    if "llm_config" in (settings := as_object(row.get("metadata"))) or "llm" in settings:
        del row["metadata"]  # the benchmark's own settings, the same for every row
    return {"messages": list(translated(events)), "problem": take(row, ("instruction",))}


def _matches(names: Collection[str]) -> bool:
    return has(names, _EVENTS[:2]) or has(names, _EVENTS, ("instance_id", "conversation_id"))


OPENHANDS_RUN = Shape(OPENHANDS.name, _matches, _read_instance)
