"""Reads from a run's last message whether this is a moment for advice."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hippostream.runs.model import Run, Step, task_of
from hippostream.runs.rendering import call_text
from hippostream.schemas import Trigger
from hippostream.text.calls.outline import MaskedCall, masked_calls
from hippostream.text.calls.placeholders import masked_task


@dataclass(frozen=True)
class Moment:
    trigger: Trigger
    said: Sequence[str]
    """By the user, turn by turn."""
    so_far: Sequence[Step] = ()
    moves: Sequence[Step] = ()
    """Those whose calls failed, are about to be run, or were repeated."""

    @cached_property
    def calls(self) -> list[MaskedCall]:
        return masked_calls(self.so_far, self.moves, self.said[0] if self.said else "")

    @cached_property
    def task(self) -> str:
        return masked_task(task_of(self.said))

    @property
    def step(self) -> int:
        """How many steps come before this moment, once the run is stored."""
        if not self.so_far:
            return 0
        is_before = self.trigger == "before_call"
        return self.so_far.index(self.moves[0]) if is_before else len(self.so_far)

    def has_used(self, word: str) -> bool:
        """In a call of this very run that worked."""
        return _holds(word, (call_text(move.call) for move in self._worked if move.call))

    def was_shown(self, word: str) -> bool:
        """By a result in this very run."""
        return _holds(word, (m.result.text for m in self._worked if m.result))

    @cached_property
    def _worked(self) -> list[Step]:
        return [m for m in self.so_far if m.result and not m.failed]


def moment_of(run: Run) -> Moment | None:
    latest, said = run.latest_calls, run.said
    if run.is_at_start:
        return Moment("start", said)
    if run.heard and not run.ends_with_a_result:
        return None
    if not latest:
        return None
    # A model may write a few words after its calls, in the same message.
    if pending := [move for move in latest if move.result is None]:
        return Moment("before_call", said, run.steps, pending)
    if latest[-1] is not run.steps[-1]:
        return None
    if failed := [move for move in latest if move.failed]:
        return Moment("failure", said, run.steps, failed)
    repeated = [move for move in latest if _is_repeat(move, run.steps)]
    return Moment("repetition", said, run.steps, repeated) if repeated else None


def moments_of(run: Run) -> Iterator[tuple[Moment, bool]]:
    """All that a finished run went through, each with whether its call failed."""
    said = run.said
    yield Moment("start", said), False
    for position, move in enumerate(run.steps):
        if move.call and move.result:
            before, pending = run.steps[:position], replace(move, result=None, outcome=None)
            yield Moment("before_call", said, [*before, pending], [pending]), move.failed
            if move.failed or _is_repeat(move, run.steps):
                trigger: Trigger = "failure" if move.failed else "repetition"
                yield Moment(trigger, said, [*before, move], [move]), move.failed


def _is_repeat(move: Step, moves: Sequence[Step]) -> bool:
    call, text = move.call, move.result and move.result.text
    return any(
        call and m.call and m.call.repeats(call) and m.result and m.result.text == text
        for m in moves[: moves.index(move)]
    )


def _holds(word: str, texts: Iterable[str]) -> bool:
    whole = re.compile(rf"(?<!\w){re.escape(word.rpartition('.')[2])}(?!\w)", re.IGNORECASE)
    return any(map(whole.search, texts))
