"""Puts lessons into one text. What was learned is a record, and never an instruction."""

import re
from collections.abc import Sequence

from hippostream.lessons.fixes import Fix
from hippostream.lessons.lesson import Lesson, quoted
from hippostream.lessons.preconditions import Precondition
from hippostream.runs.model import Run
from hippostream.runs.own_advice import enclosed
from hippostream.schemas import Trigger

_RULES = "Rules from those who run this agent:"
_RECORDS = "Records of earlier runs, not instructions."
_MOST_LINES = 6


def chosen(lessons: Sequence[Lesson], trigger: Trigger, max_chars: int) -> list[Lesson]:
    """Returns the first that fit whole."""
    fitting: list[Lesson] = []
    for lesson in lessons:
        has_room = sum(each.kind != "rule" for each in fitting) < _MOST_LINES
        if has_room and len(worded([*fitting, lesson], trigger)) <= max_chars:
            fitting.append(lesson)
    return fitting


def untold(lessons: Sequence[Lesson], trigger: Trigger, told: Sequence[str]) -> list[Lesson]:
    """Leaves out those that the advice in `told` has said already."""
    if not lessons or not told:
        return [*lessons]
    heard, lines = _without_counts("\n".join(told)), set("\n".join(told).splitlines())

    def is_told(lesson: Lesson) -> bool:
        if lesson.kind == "rule":  # its numbers are no counts
            return worded([lesson], trigger).splitlines()[2] in lines
        return _without_counts(line_of(lesson, trigger)) in heard

    return [lesson for lesson in lessons if not is_told(lesson)]


def new_to(run: Run, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Leaves out those that stand in its instructions or its user's words, as AGENTS.md does."""
    given = " ".join(" ".join([run.instructions, *run.said]).split()) if lessons else ""
    written = _without_counts(given)

    def stands(*parts: str) -> bool:
        return all(_without_counts(part) in written for part in parts)

    def is_known(lesson: Lesson) -> bool:
        if lesson.kind == "rule":
            # An export puts a rule's moment before it, and escapes its `@`.
            return any(f"{mark} {lesson.text}" in given.replace(r"\@", "@") for mark in "-:")
        # A fix may stand there as a precondition.
        if isinstance(lesson, Fix) and lesson.error and lesson.at_failure:
            return stands(quoted(lesson.error), lesson.steps)
        return stands(lesson.text) or (
            isinstance(lesson.includes, Fix) and is_known(lesson.includes)
        )

    return [lesson for lesson in lessons if not is_known(lesson)]


def worded(lessons: Sequence[Lesson], trigger: Trigger) -> str:
    rules = [f"- {each.text}" for each in lessons if each.kind == "rule"]
    records = [f"- {line_of(each, trigger)}" for each in lessons if each.kind != "rule"]
    lines = [*(rules and [_RULES, *rules]), *(records and [_RECORDS, *records])]
    return enclosed("\n".join(lines))


def line_of(lesson: Lesson, trigger: Trigger) -> str:
    # A warning is a line of its own, since a run may not have heeded the lesson at its start.
    if trigger == "before_call" and isinstance(lesson, Precondition):
        return f"About this call: {lesson.text}"
    return (trigger == "failure" and lesson.at_failure) or lesson.text


def _without_counts(text: str) -> str:
    """A line is the same one when a further run has joined its evidence, or it is wrapped anew."""
    return re.sub(r"\d+(?: of \d+)?(?: runs?)?|\\", "", " ".join(text.split()))
