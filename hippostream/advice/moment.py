"""Reads from a run's last message whether this is a moment for advice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hippostream.runs.model import Run, Step
from hippostream.schemas import Trigger


class Moment(NamedTuple):
    trigger: Trigger
    position: int
    """How many of the run's steps come before it."""
    steps: Sequence[Step] = ()
    """Those whose calls failed, are about to be run, or were repeated."""


def moment_of(run: Run) -> Moment | None:
    latest, end = run.latest_calls, len(run.steps)
    if run.is_at_start or (run.heard and not run.ends_with_a_result):
        return Moment("start", end)
    if not latest:
        return None
    # A model may write a few words after its calls, in the same message.
    if pending := [step for step in latest if step.result is None]:
        return Moment("before_call", run.steps.index(pending[0]), pending)
    if latest[-1] is not run.steps[-1]:
        return None
    if failed := [step for step in latest if step.outcome in ("failed", "refused")]:
        return Moment("failure", end, failed)
    repeated = [step for step in latest if _is_repeat(step, run.steps)]
    return Moment("repetition", end, repeated) if repeated else None


def moments_of(run: Run) -> Iterator[tuple[Run, Moment, Step | None]]:
    """Yields those of a finished run, each with the run so far and its step as it ended."""

    def so_far(steps: list[Step], **changes: object) -> Run:
        return replace(run, **{"steps": steps, "heard": [], "latest_calls": steps[-1:], **changes})  # type: ignore[arg-type]

    yield so_far([]), Moment("start", 0), None
    for position, step in enumerate(run.steps):
        before = run.steps[:position]
        if step.heard:
            yield so_far(before, heard=step.heard), Moment("start", position), None
        if step.call and step.result:
            pending = replace(step, result=None, outcome=None)
            yield so_far([*before, pending]), Moment("before_call", position, [pending]), step
            if moment := moment_of(after := so_far([*before, step])):
                yield after, moment, step


def _is_repeat(step: Step, steps: Sequence[Step]) -> bool:
    return any(map(step.repeats, steps[: steps.index(step)]))
