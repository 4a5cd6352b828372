"""A lesson's state, and the reason for it."""

from typing import NamedTuple

from hippostream.lessons.agreement import Policy
from hippostream.lessons.lesson import Lesson
from hippostream.lessons.rules import Written
from hippostream.lessons.trials import LessonTrial
from hippostream.schemas.lessons import LessonState


class Standing(NamedTuple):
    state: LessonState
    reason: str | None = None


ACTIVE = Standing("active")
MUTED = Standing("muted", "It has been muted.")
TOOL_MUTED = Standing("muted", "Its tool has been muted.")
DISMISSED = Standing("retired", "A person has retired it.")
KEEPS_FAILING = Standing("retired", "Feedback shows that the runs which are told of it fail.")
HARMFUL = Standing("retired", "The runs that were told of it did worse than the control group.")
UNAPPROVED = Standing("proposed", "It waits for a person's approval.")
COPIED = Standing(
    "proposed", "The runs only copied its command from a result, so it waits for approval."
)
WITHOUT_RUNS = Standing("proposed", "It was edited, and runs no longer support it.")
ON_TRIAL = Standing("proposed", "It is on trial, and is given only beside a control group.")
WON = Standing("active", "The runs that were told of it did better than the control group.")


def chosen_standing(lesson: Lesson, policy: Policy) -> Standing:
    """Returns what people and settings have decided, which a trial or feedback may overrule."""
    written = policy.written.get(lesson.id) or Written(lesson.id)
    is_a_rule = lesson.kind == "rule"
    if policy.mutes_lesson(lesson.id):
        return MUTED
    if not is_a_rule and policy.mutes(lesson.tool):
        return TOOL_MUTED
    if written.state == "retired":
        return DISMISSED
    if not is_a_rule and not lesson.rows:
        return WITHOUT_RUNS
    if written.state == "active":
        return ACTIVE
    if written.on_trial:
        return ON_TRIAL
    if written.state or written.is_proposal or (policy.review and not is_a_rule):
        return UNAPPROVED
    return COPIED if lesson.is_copied else ACTIVE


def after_trial(standing: Standing, trial: LessonTrial) -> Standing:
    if trial.shows_harm:
        return HARMFUL
    return WON if standing == ON_TRIAL and trial.is_won else standing
