"""What a row says of whether it was right."""

from typing import Any

from hippostream.errors import Refusal
from hippostream.importer.cells import with_decimal_point
from hippostream.importer.shape import listed
from hippostream.reasoning.checking.answers import verdict_on
from hippostream.runs.values import Fields, structured, take
from hippostream.schemas import Outcome
from hippostream.text.final_answer import stated_answer
from hippostream.text.words import by_word

CORRECTNESS = listed(
    "outcome correct is_correct correctness final_answer_correct"
    " success succeeded resolved passed solved"
)
_REFERENCE = ("expected_answer", "gtruth_answer", "gold_answer", "reference_answer", "ground_truth")
_WORDS: dict[Outcome, str] = {
    "correct": "correct true yes y 1 1.0 1,0 right success successful succeeded pass passed"
    " resolved solved ok good positive + wahr vrai verdadero",
    "incorrect": "incorrect false no n 0 0.0 0,0 wrong failure fail failed error unresolved bad"
    " negative -1 falsch faux falso",
    "unknown": "unknown n/a na none null nan ? -",
}
_OUTCOMES = by_word(_WORDS)


def take_outcome(row: Fields, event: Fields) -> Outcome | None:
    """Of several fields, one that says wrong wins: a right answer may have wrong steps."""
    said = [_first_error(row, event), _reward(row), _label(row)]
    said += [_stated(name, row.pop(name)) for name in CORRECTNESS if name in row]
    if isinstance(row.get("target"), bool) and "messages" in event:  # as SWE-agent's sets have it
        said.append(_read(row.pop("target")))
    return _worst(said) or _against_reference(row, event)


def _read(value: object) -> Outcome | None:
    return _OUTCOMES.get(str(value).strip().lower())


def _stated(name: str, value: object) -> Outcome:
    if outcome := _read(value):
        return outcome
    raise Refusal(
        "invalid_event",
        f"{name} is {str(value)[:40]!r}, which says neither correct nor incorrect; "
        f"leave it out with --map {name}=",
    )


def _reward(row: Fields) -> Outcome | None:
    if (reward := row.pop("reward", None)) is None:
        return None
    try:
        return _read(reward) or ("correct" if float(_as_point(reward)) >= 1 else "incorrect")
    except ValueError:
        raise Refusal("invalid_event", "reward must be a number") from None


def _as_point(number: object) -> str:
    return str(number).replace(",", ".").replace("−", "-")


def _first_error(row: Fields, event: Fields) -> Outcome | None:
    """Beside steps, a whole number as the label is the first wrong step, or -1 for none."""
    if "steps" in event and "first_error" not in row and _whole(row.get("label")) is not None:
        if _whole(row["label"]) == 1 and "final_answer_correct" not in row:
            raise Refusal(
                "ambiguous",
                "label 1 may mean correct, or that step 1 is the first wrong one; "
                "say which with --map correct=label or --map first_error=label",
            )
        row["first_error"] = row.pop("label")
    if (position := _whole(row.pop("first_error", None))) is None:
        return None
    return "correct" if position < 0 else "incorrect"


def _whole(value: Any) -> int | None:
    text = _as_point(value).strip().removesuffix(".0")
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else None


def _label(row: Fields) -> Outcome | None:
    """A label that says nothing of correctness is a category, and stays unused."""
    for name in ("label", "labels"):
        value = structured(row.get(name))
        marks = (
            [0 if mark == "-" else mark for mark in value] if isinstance(value, list) else [value]
        )
        if name in row and all(said := list(map(_read, marks))):
            del row[name]
            return _worst(said)
    return None


def _worst(said: list[Outcome | None]) -> Outcome | None:
    order: tuple[Outcome, ...] = ("incorrect", "correct", "unknown")
    return next((outcome for outcome in order if outcome in said), None)


def _against_reference(row: Fields, event: Fields) -> Outcome | None:
    """A model's output that comes with the expected answer is checked against it."""
    solution = event.get("solution") or (event.get("steps") or [None])[-1]
    if not isinstance(solution, str) or (reference := take(row, _REFERENCE)) is None:
        return None
    if (given := event.get("answer") or stated_answer(solution)) is None:
        return "unknown"
    expected = stated_answer(str(reference)) or str(reference)
    verdict = verdict_on(str(given), expected)
    with_points = with_decimal_point(str(given)), with_decimal_point(expected)
    if not verdict and with_points != (str(given), expected):
        verdict = verdict_on(*with_points)
    if verdict is None:
        return "unknown"
    return "correct" if verdict else "incorrect"
