"""Reads from a run's last message whether this is a moment for advice."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hippostream.runs.run import Run, is_greeting, task_of
from hippostream.runs.turns import Move, Turns
from hippostream.schemas import Trigger
from hippostream.text.calls.outline import MaskedCall, masked_calls
from hippostream.text.calls.placeholders import masked_task


@dataclass(frozen=True)
class Moment:
    trigger: Trigger
    said: Sequence[str]
    """By the user, turn by turn."""
    so_far: Sequence[Move] = ()
    moves: Sequence[Move] = ()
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
        made = (
            self.so_far.index(self.moves[0]) if self.trigger == "before_call" else len(self.so_far)
        )
        opens_with_a_greeting = not self.so_far[0].heard and not self.so_far[0].call
        return made - opens_with_a_greeting

    def has_used(self, word: str) -> bool:
        """In a call of this very run that worked."""
        return _holds(word, (move.call.action for move in self._worked if move.call))

    def was_shown(self, word: str) -> bool:
        """By a result in this very run."""
        return _holds(word, (move.whole_result or "" for move in self._worked))

    @cached_property
    def _worked(self) -> list[Move]:
        return [m for m in self.so_far if m.whole_result is not None and not m.failed]


def moment_of(turns: Turns) -> Moment | None:
    latest, said = turns.latest_calls, _said(turns)
    if turns.heard and not turns.ends_with_a_result:
        earlier = [text for move in turns.moves for text in move.heard]
        is_opening = not latest and len(earlier) <= 1 and all(map(is_greeting, earlier))
        return Moment("start", said) if is_opening else None
    if not latest:
        return None
    # A model may write a few words after its calls, in the same message.
    if pending := [move for move in latest if move.whole_result is None]:
        return Moment("before_call", said, turns.moves, pending)
    if latest[-1] is not turns.moves[-1]:
        return None
    if failed := [move for move in latest if move.failed]:
        return Moment("failure", said, turns.moves, failed)
    repeated = [move for move in latest if _is_repeat(move, turns.moves)]
    return Moment("repetition", said, turns.moves, repeated) if repeated else None


def moments_of(run: Run) -> Iterator[tuple[Moment, bool]]:
    """All that a finished run went through, each with whether its call failed."""
    said = [run.problem, *(turn.heard for turn in run.turns if turn.heard)]
    yield Moment("start", said), False
    for position, move in enumerate(run.moves):
        if move.call and move.whole_result is not None:
            before, pending = run.moves[:position], replace(move, whole_result=None, failed=False)
            yield Moment("before_call", said, [*before, pending], [pending]), move.failed
            if move.failed or _is_repeat(move, run.moves):
                trigger: Trigger = "failure" if move.failed else "repetition"
                yield Moment(trigger, said, [*before, move], [move]), move.failed


def _is_repeat(move: Move, moves: Sequence[Move]) -> bool:
    made = move.call and move.call.action, move.whole_result
    return any(
        m.call and (m.call.action, m.whole_result) == made for m in moves[: moves.index(move)]
    )


def _holds(word: str, texts: Iterable[str]) -> bool:
    whole = re.compile(rf"(?<!\w){re.escape(word.rpartition('.')[2])}(?!\w)", re.IGNORECASE)
    return any(map(whole.search, texts))


def _said(turns: Turns) -> list[str]:
    said = [*(move.heard for move in turns.moves), turns.heard]
    return ["\n\n".join(texts) for texts in said if texts]
