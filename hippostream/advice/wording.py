"""Puts lessons into one text. It is a record of what happened, and never an instruction."""

import re
from collections.abc import Sequence

from hippostream.lessons.lesson import Lesson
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


def worded(lessons: Sequence[Lesson], trigger: Trigger) -> str:
    return enclosed("\n".join([_PREAMBLE, *(f"- {line_of(each, trigger)}" for each in lessons)]))


def line_of(lesson: Lesson, trigger: Trigger) -> str:
    return (trigger == "failure" and lesson.at_failure) or lesson.text


def _without_counts(text: str) -> str:
    """A line is the same one when a further run has joined its evidence."""
    return re.sub(r"(?:\d+ of )?\d+(?: runs?)?", "", text)
