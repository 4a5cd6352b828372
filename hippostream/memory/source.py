"""A trajectory as the memory holds it, and the ids that come from its content."""

import unicodedata
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from hippostream.memory.signature import names_in, signature
from hippostream.memory.splitting import split_steps
from hippostream.schemas import Origin, Outcome, Recalled, Trajectory
from hippostream.schemas.fields import digest

# A step's sources are sorted by this, so that recall names a correct one if there is any.
OUTCOME_RANKS: dict[Outcome, int] = {"correct": 0, "unknown": 1, "incorrect": 2}

_BUCKET_LENGTH = 16


class Source(BaseModel):
    model_config = ConfigDict(frozen=True)
    kind: ClassVar[str] = Trajectory.kind

    id: str
    problem: str
    steps: list[str]
    answer: str | None = None
    problem_type: str | None = None
    outcome: Outcome
    stated_outcome: Outcome | None = None
    """What the trajectory itself says, where feedback has set another outcome."""
    learned_from: Origin | None = None
    metadata: dict[str, Any] | None = None

    @classmethod
    def of(cls, trajectory: Trajectory) -> Self:
        return cls(
            id=trajectory.source_id,
            problem=trajectory.problem,
            steps=trajectory.given_steps or split_steps(trajectory.solution or ""),
            answer=trajectory.answer,
            problem_type=trajectory.problem_type,
            outcome=trajectory.resolved_outcome,
            learned_from=trajectory.learned_from,
            metadata=trajectory.metadata,
        )

    def judged(self, outcome: Outcome | None) -> Self:
        """With the outcome that feedback has set, or with its own."""
        stated = self.stated_outcome or self.outcome
        differs = outcome not in (None, stated)
        return self.model_copy(
            update={"outcome": outcome or stated, "stated_outcome": stated if differs else None}
        )

    @cached_property
    def problem_id(self) -> str:
        return digest(normalise(self.problem))

    @cached_property
    def step_ids(self) -> list[str]:
        """Each id covers the state before its step, so sources that begin alike share steps."""
        ids = [self.problem_id]
        for step in self.steps:
            ids.append(digest(ids[-1], normalise(step)))
        return ids[1:]

    def buckets(self) -> list[str]:
        """For each step, a name that it shares with every step that could be its rewording."""
        names = names_in(normalise(self.problem))
        return [
            digest(self.problem_id, position, signature(normalise(step), names))[:_BUCKET_LENGTH]
            for position, step in enumerate(self.steps)
        ]

    def shard(self, shards: int) -> int:
        return int(self.problem_id, 16) % shards

    def recalled(self, position: int, score: float) -> Recalled:
        return Recalled(
            kind="step",
            id=self.step_ids[position],
            source_id=self.id,
            text=self.steps[position],
            score=round(score, 4),
            state="\n".join([self.problem, *self.steps[:position]]),
            outcome=self.outcome,
            next=self.steps[position + 1] if position + 1 < len(self.steps) else None,
        )


def normalise(text: str) -> str:
    """For ids and vectors only: every source keeps its own text as it was sent."""
    return " ".join(unicodedata.normalize("NFC", text).split())
