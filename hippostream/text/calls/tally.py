"""What was found of a run's calls. A log that was misread shows at a glance in these counts."""

from collections import Counter
from typing import Self

from pydantic import BaseModel

from hippostream.runs.model import Run
from hippostream.text.calls.repairs import Attempt, repair_of

_MOST_NAMES = 20


class Calls(BaseModel):
    calls: int = 0
    failed: int = 0
    repaired: int = 0
    without_result: int = 0
    unplaced: Counter[str] = Counter()
    """By name, what looked like a call or a result and could not be placed."""

    @classmethod
    def of(cls, run: Run) -> Self:
        made = [Attempt(move.call, move) for move in run.steps if move.call]
        attempts = [each for each in made if each.move.result]
        failed = [n for n, each in enumerate(attempts) if each.move.failed]
        return cls(
            calls=len(made),
            failed=len(failed),
            repaired=sum(repair_of(attempts, n) is not None for n in failed),
            without_result=len(made) - len(attempts),
            unplaced=Counter(run.unplaced),
        )

    @property
    def warnings(self) -> list[str]:
        counted = ", ".join(f"{name} {count:,}" for name, count in self.unplaced.most_common())
        what = "these look like calls or results, and could not be placed"
        return [f"{what}: {counted}"] if counted else []

    def add(self, other: Self) -> None:
        self.calls += other.calls
        self.failed += other.failed
        self.repaired += other.repaired
        self.without_result += other.without_result
        for name, count in other.unplaced.items():
            has_room = name in self.unplaced or len(self.unplaced) < _MOST_NAMES
            self.unplaced[name if has_room else "others"] += count
