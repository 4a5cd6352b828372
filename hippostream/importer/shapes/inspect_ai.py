"""A sample of an Inspect AI log, judged by its scores."""

from hippostream.importer.shape import Shape, has, structured, take
from hippostream.runs.formats import translated
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, listed, objects
from hippostream.schemas import Outcome

# Inspect's grades are correct, incorrect, partial and no answer.
_GRADES = dict.fromkeys(("c", "correct", "yes", "true"), 1)
_GRADES |= dict.fromkeys(("i", "incorrect", "p", "n", "no", "false"), 0)
_REPEATS = ("input", "output", "choices", "target", "events", "attachments")


def _read_sample(row: Fields) -> Fields | None:
    if not has(row, ("target", "scores", "output", "eval")):
        return None
    for name in _REPEATS:
        row.pop(name, None)
    scores = as_object(structured(take(row, ("scores",)))).values()
    values = [take(row, ("outcome",))] if "outcome" in row else map(_value, scores)
    row["outcome"] = _outcome([mark for value in values for mark in _marks(value)])
    # Every epoch, and every run of the task, has a sample of this id. Its uuid is its own.
    about = {"sample_id": take(row, ("id",)), "epoch": take(row, ("epoch",))}
    about |= as_object(row.pop("eval", None))
    row["metadata"] = as_object(structured(row.get("metadata"))) | about
    return {"messages": list(translated(objects(structured(row.pop("messages")))))}


def _value(score: object) -> object:
    return as_object(score).get("value")


def _marks(value: object) -> list[float | None]:
    """A score may be a list or a table of values."""
    values = list(value.values()) if isinstance(value, dict) else listed(value)
    return [_mark(str(each).strip().lower()) for each in values]


def _mark(value: str) -> float | None:
    try:
        return _GRADES[value] if value in _GRADES else float(value)
    except ValueError:
        return None


def _outcome(marks: list[float | None]) -> Outcome:
    """A number above 1 is on a scale that the log does not state."""
    if any(mark is not None and mark < 1 for mark in marks):
        return "incorrect"
    return "correct" if 1 in marks else "unknown"


INSPECT_SAMPLE = Shape(
    "Inspect AI sample",
    lambda names: has(names, ("messages",), ("epoch", "eval"), ("input",)),
    _read_sample,
)
