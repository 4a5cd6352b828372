"""What was found of a run's calls. A log that was misread shows at a glance in these counts."""

from collections import Counter
from typing import Self

from pydantic import BaseModel

from hippostream.lessons.episodes import repairs_in
from hippostream.lessons.history import History
from hippostream.runs.model import Run

_MOST_NAMES = 20


class Calls(BaseModel):
    calls: int = 0
    failed: int = 0
    repaired: int = 0
    without_result: int = 0
    unplaced: Counter[str] = Counter()
    """It counts by name what looked like a call or a result, and fitted no step."""

    @classmethod
    def of(cls, run: Run) -> Self:
        made = [step for step in run.steps if step.call]
        failed = sum(step.failed for step in made)
        return cls(
            calls=len(made),
            failed=failed,
            repaired=len(repairs_in(History(run))) if failed else 0,
            without_result=sum(not step.result for step in made),
            unplaced=run.unplaced + Counter({"a call with no result": _passed_over(run)}),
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


def _passed_over(run: Run) -> int:
    """Counts the calls after which the run went on with no result, in whatever form it came."""
    ends_with_calls = bool(run.steps and run.steps[-1].call) and not run.heard
    pending = run.latest_calls if ends_with_calls else []
    return sum(bool(step.call) and not step.result and step not in pending for step in run.steps)
