"""A run as steps, and the state in which each was taken."""

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from hippostream.actions.failures import reports_failure
from hippostream.runs.parts import Call
from hippostream.runs.turns import LONGEST_ACTION, LONGEST_RESULT, Move, Turns, bounded
from hippostream.schemas import Refusal
from hippostream.schemas.limits import MAX_STEPS
from hippostream.text.keywords import code_keywords_in
from hippostream.text.splitting import split_steps

_OF_THE_USER = 400
_OF_A_RESULT = 60
_OF_A_REPLY = 150
_LONGEST_GREETING = 500
_TOOLS_NAMED = 2
_REPAIR_WITHIN = 8
_LONGEST_TASK = 1000
_MOST_OMITTED = 500
_GREETING = re.compile(
    r"(?:hi|hello|hey|good \w+|greetings|help)\b(?:\W+\w+){0,3}\W*", re.IGNORECASE
)


class Turn(BaseModel):
    """What a step of a run has beside its text."""

    model_config = ConfigDict(frozen=True)

    heard: str = ""
    """What the user said just before it."""
    tool: str | None = None
    failed: bool = False
    result_length: int = 0
    omitted: list[str] = Field(default_factory=list)
    """The codes in what was cut from a long action or result, so that they still find the step."""

    def result_in(self, step: str) -> str:
        return step[len(step) - self.result_length :]


@dataclass(frozen=True)
class Run:
    problem: str
    steps: list[str]
    turns: list[Turn]
    """One for each step. None for one question and its answer, which is a solution as any other."""
    heard: str = ""
    """What the user has said since the last step."""
    moves: Sequence[Move] = field(default=(), compare=False, repr=False)
    unplaced: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def read(
        cls, messages: Sequence[Any], problem: str | None = None, failure_pattern: str | None = None
    ) -> Self:
        """`problem` stands in for an opening request that the messages lack."""
        read = Turns(messages, failure_pattern)
        moves, heard = read.moves, read.heard
        if moves and not moves[0].heard and not moves[0].call and not problem:
            if len(moves[0].text) > _LONGEST_GREETING:
                raise Refusal("invalid_event", "messages need a user's request before this reply")
            moves = moves[1:]
        opening = "\n\n".join(moves[0].heard if moves else heard) or problem
        if not opening:
            raise Refusal("invalid_event", "messages need a user's request, or else a problem")

        has_calls = any(move.call for move in moves)
        steps, turns = [], []
        for number, move in enumerate(moves):
            pieces = [move.text] if has_calls else split_steps(move.text, MAX_STEPS // len(moves))
            steps += pieces
            turns += [_turn(move, opens=number == 0), *[Turn()] * (len(pieces) - 1)]
        if not has_calls and len(moves) == 1:
            turns = []
        return cls(opening, steps, turns, "\n\n".join(heard) if moves else "", moves, read.unplaced)

    @property
    def latest_request(self) -> str:
        said = (self.problem, *(turn.heard for turn in self.turns), self.heard)
        return next(filter(None, reversed(said)))

    @property
    def cue(self) -> str:
        """Of the step that is to come."""
        turns = self.turns or [Turn()] * len(self.steps)
        return cues(self.problem, self.steps, [*turns, Turn(heard=self.heard)])[-1]


def read_run(
    problem: str | None,
    steps: Sequence[str],
    messages: Sequence[Any] | None,
    failure_pattern: str | None = None,
) -> Run:
    """A whole trajectory, or a run so far."""
    if messages and not (problem and steps):
        return Run.read(messages, problem, failure_pattern)
    return Run(problem or "", list(steps), [])


def cues(problem: str, steps: Sequence[str], turns: Sequence[Turn]) -> list[str]:
    """For each step, the text that stands for its state.

    After the first step that is the latest turns alone: openers are generic. A request that
    follows a greeting is the real opening.
    """
    has_calls = any(turn.tool for turn in turns)
    found, tools = [problem], deque[str](maxlen=_TOOLS_NAMED)
    for step, (last, turn) in zip(steps, pairwise(turns), strict=False):
        tools += [last.tool] if last.tool else []
        if not has_calls and not turn.heard:  # the sentences of a reply share their state
            found.append(found[-1])
        elif turn.heard and len(found) == 1 and is_greeting(problem):
            found.append(turn.heard)
        elif last.failed and not turn.heard:
            found.append(last.result_in(step) or step)
        else:
            result = f"{last.tool}: {last.result_in(step)[:_OF_A_RESULT]}"
            latest = bounded(turn.heard, _OF_THE_USER), result if last.tool else step[-_OF_A_REPLY:]
            found.append(" ".join([*latest, *(["after", *tools] if tools else [])]))
    return found


def task_of(said: Iterable[str]) -> str:
    """What a user asked for: their first words, and their next ones if those only greeted."""
    first, *later = [*islice(filter(None, said), 2)] or [""]
    return bounded(" ".join([first, *later]) if is_greeting(first) else first, _LONGEST_TASK)


def is_greeting(text: str) -> bool:
    return _GREETING.fullmatch(text.strip()) is not None


def moves_of(steps: Sequence[str], turns: Sequence[Turn]) -> list[Move]:
    """A stored run as it came, less what was cut from its long actions and results."""
    moves = []
    for step, turn in zip(steps, turns, strict=False):
        moves.append(move := Move([turn.heard]))
        if turn.tool:
            move.whole_result = result = turn.result_in(step)
            said = (
                step[: len(step) - len(result)]
                .removesuffix("\nFailed: ")
                .removesuffix("\nResult: ")
            )
            move.call = Call(turn.tool, f"\n{said}".rpartition("\nAction: ")[2])
            move.failed = turn.failed or reports_failure(result)
    return moves


def repair_of(turns: Sequence[Turn], position: int) -> int | None:
    """The next call of the same tool that worked; or else of any tool; or else the next reply."""
    working = (n for n in range(position + 1, len(turns)) if not turns[n].failed)
    later = list(islice(working, _REPAIR_WITHIN))
    same = (n for n in later if turns[n].tool == turns[position].tool)
    return next(same, next((n for n in later if turns[n].tool), next(iter(later), None)))


def _turn(move: Move, *, opens: bool) -> Turn:
    return Turn(
        heard="" if opens else "\n\n".join(move.heard),
        tool=move.call.tool if move.call else None,
        failed=move.failed,
        result_length=len(move.result or ""),
        omitted=_omitted(move),
    )


def _omitted(move: Move) -> list[str]:
    action, result = move.call.action if move.call else "", move.whole_result or ""
    if len(action) <= LONGEST_ACTION and len(result) <= LONGEST_RESULT:
        return []
    whole = f"{action}\n{result}"
    return sorted(code_keywords_in(whole) - code_keywords_in(move.text))[:_MOST_OMITTED]
