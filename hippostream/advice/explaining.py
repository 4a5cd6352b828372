"""Says why a run got its advice, or none. It names lessons by their ids, and quotes no run."""

from collections.abc import Iterator, Sequence
from itertools import islice

from hippostream.advice.moment import Moment
from hippostream.advice.wording import new_to, untold
from hippostream.lessons.history import Attempt, History
from hippostream.lessons.lesson import Lesson, runs
from hippostream.lessons.playbook import Playbook
from hippostream.runs.model import Run
from hippostream.schemas import Trigger

NO_MOMENT = (
    "The run's last message is no moment for advice. That comes after a user's request, "
    "before a call, and after a failed or a repeated call."
)
CONTROL = "The run is in the control group, which is told nothing."
RETRACTED = "A run that the advice drew on has just been retracted."
NO_MEMORY = "The memory is empty."

_MOMENTS: dict[Trigger, str] = {
    "start": "The run is at a request of its user's.",
    "before_call": "The run is about to make a call.",
    "failure": "The run's last call failed.",
    "repetition": "The run has repeated a call, with the same result.",
}
_MOST_NAMED = 10


async def why_withheld(
    moment: Moment, history: History, playbook: Playbook, found: Sequence[Lesson]
) -> list[str]:
    """Says what the playbook has left out, or else why it has nothing. It has been searched."""
    why = [
        f"The lesson {lesson_id} is {standing.state}. {standing.reason}"
        for lesson_id, standing in islice(playbook.withheld.items(), _MOST_NAMED)
    ]
    if why or found:
        return why
    if not await playbook.summaries():
        return ["No earlier run with a call is in this scope, and no rule is for this moment."]
    if moment.trigger == "start":
        return ["The runs in this scope agree on nothing that this run needs at its start."]
    if moment.trigger == "before_call":
        return ["Runs do not agree that such a call fails, and no rule is about it."]
    failed = [each for each in history.attempts_of(moment.steps) if each.setback]
    causes = [await _why_no_fix(each, history, playbook) for each in failed[:_MOST_NAMED]]
    return list(dict.fromkeys(causes)) or ["Only a call that is repeated at once has lessons."]


def why_given(
    run: Run,
    trigger: Trigger,
    found: Sequence[Lesson],
    told: Sequence[str],
    given: Sequence[Lesson],
) -> Iterator[str]:
    """Says what became of each lesson that was found. `given` are those that were chosen."""
    yield _MOMENTS[trigger]
    new = new_to(run, found)
    unheard = untold(new, trigger, told)
    for lesson in found:
        if lesson in given:
            cause = f"bears on this, and {runs(len(lesson.rows))} support it"
            cause = "is a rule for this moment" if lesson.kind == "rule" else cause
        elif lesson in unheard:
            cause = "is left out, as the advice would be too long"
        elif lesson in new:
            cause = "has been told to this run already"
        else:
            cause = "already stands in the run's instructions or its user's messages"
        yield f"The lesson {lesson.id} {cause}."


async def _why_no_fix(failed: Attempt, history: History, playbook: Playbook) -> str:
    agreement, policy = playbook.agreement, playbook.agreement.policy
    if policy.mutes(failed.tool):
        return "The tool has been muted."
    exact, kind = history.error_topics(failed)
    rows = (read := await playbook.read({exact, kind}))[exact]
    if not rows:
        other = " Runs have met one of its kind, but about other names." if read[kind] else ""
        return f"No other run in this scope has met this error.{other}"
    if not agreement.are_two_people(rows):
        return "Only one person's runs have met this error, and they teach nobody else."
    if not agreement.holds(rows):
        return f"Fewer than {policy.min_runs} people's runs have met this error."
    unsafe = [row for row in rows if any(not policy.shows(e.action) for e in row.seen.remedies)]
    if agreement.holds(unsafe):
        return "The runs got past this error by an action that is unsafe to pass on, or is muted."
    return f"This error was met in {runs(len(rows))}, which do not agree on a way past it."
