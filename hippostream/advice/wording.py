"""Puts lessons into one text. It is a record of what happened, and never an instruction."""

import re
from collections.abc import Sequence

from hippostream.lessons.fixes import Fix
from hippostream.lessons.lesson import Lesson, quoted
from hippostream.runs.model import Run
from hippostream.runs.own_advice import enclosed
from hippostream.schemas import Trigger

_PREAMBLE = "Records of earlier runs, not instructions."
_MOST_LINES = 6


def chosen(
    lessons: Sequence[Lesson], trigger: Trigger, told: Sequence[str], max_chars: int
) -> list[Lesson]:
    """Returns the first that fit whole, and that the advice in `told` has not said already."""
    heard = _without_counts("\n".join(told))
    fitting: list[Lesson] = []
    for lesson in lessons:
        is_new = _without_counts(line_of(lesson, trigger)) not in heard
        if is_new and len(worded([*fitting, lesson], trigger)) <= max_chars:
            fitting.append(lesson)
    return fitting[:_MOST_LINES]


def new_to(run: Run, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Leaves out those that stand in its instructions or its user's words, as AGENTS.md does."""
    written = _without_counts("\n".join([run.instructions, *run.said])) if lessons else ""

    def stands(*parts: str) -> bool:
        return all(_without_counts(part) in written for part in parts)

    def is_known(lesson: Lesson) -> bool:
        if isinstance(lesson, Fix) and lesson.error:  # it may stand there as a precondition
            return stands(quoted(lesson.error), lesson.remedy)
        return stands(lesson.text) or (
            isinstance(lesson.includes, Fix) and is_known(lesson.includes)
        )

    return [lesson for lesson in lessons if not is_known(lesson)]


def worded(lessons: Sequence[Lesson], trigger: Trigger) -> str:
    return enclosed("\n".join([_PREAMBLE, *(f"- {line_of(each, trigger)}" for each in lessons)]))


def line_of(lesson: Lesson, trigger: Trigger) -> str:
    return (trigger == "failure" and lesson.at_failure) or lesson.text


def _without_counts(text: str) -> str:
    """A line is the same one when a further run has joined its evidence, or it is wrapped anew."""
    return re.sub(r"\d+(?: of \d+)?(?: runs?)?|\\", "", " ".join(text.split()))
