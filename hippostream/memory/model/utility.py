"""What the verdicts say of an item, and of the memory as a whole."""

from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel

from hippostream.intervals import Estimate, gain, mean_count, mean_of, share_of
from hippostream.schemas import Group
from hippostream.schemas.fields import digest

_WEIGHT = 0.3  # of utility, beside a similarity
_PRIOR_VERDICTS = 2
_FAILURES_TO_RETIRE = 5


class Tally(BaseModel):
    right: int = 0
    wrong: int = 0

    @property
    def count(self) -> int:
        return self.right + self.wrong


@dataclass(frozen=True)
class Utility:
    """An item is measured against the tenant's other answers: a weak model fails with any item."""

    own: Tally
    usual: float

    @classmethod
    def among(cls, everything: Tally, own: Tally) -> Self:
        right, count = max(everything.right - own.right, 0), max(everything.count - own.count, 0)
        return cls(own, (right + 1) / (count + 2))

    @property
    def bonus(self) -> float:
        """What is added to the item's score. 0 for an item with no verdicts."""
        surplus = self.own.right - self.usual * self.own.count
        return _WEIGHT * surplus / (self.own.count + _PRIOR_VERDICTS)

    @property
    def is_retired(self) -> bool:
        keeps_failing = self.own.wrong - self.own.right >= _FAILURES_TO_RETIRE
        return keeps_failing and self.own.right <= self.own.count * self.usual / 2


class Trial(BaseModel):
    """The verdicts on answers with memory, against those of the control group."""

    memory: Tally
    control: Tally
    gain: Estimate | None
    """In the share that is right, with its 95% interval. Null until both groups have a verdict."""

    @classmethod
    def of(cls, memory: Tally, control: Tally) -> Self:
        shares = [share_of(each.right, each.count) for each in (memory, control) if each.count]
        measured = gain(*shares) if memory.count and control.count else None
        return cls(memory=memory, control=control, gain=measured)

    @property
    def shows_harm(self) -> bool:
        return self.gain is not None and self.gain.high < 0


class RunCount(BaseModel):
    runs: int
    failed_calls: int


class FailedCalls(BaseModel):
    """Runs with advice against those of the control group. It needs no feedback."""

    memory: RunCount
    control: RunCount
    saved: Estimate | None
    """Failed calls a run, with the 95% interval. Null until each group has two runs."""

    @classmethod
    def of(cls, memory: list[int], control: list[int]) -> Self:
        """From how many runs of each side had no failed call, one, two, and so on."""
        with_, without = (
            RunCount(runs=sum(side), failed_calls=sum(n * runs for n, runs in enumerate(side)))
            for side in (memory, control)
        )
        saved = (
            gain(mean_count(control), mean_count(memory))
            if min(with_.runs, without.runs) > 1
            else None
        )
        return cls(memory=with_, control=without, saved=saved)


class Spent(BaseModel):
    runs: int
    total: int


class Spending(BaseModel):
    """The calls or the tokens of the latest runs with advice, and of the control group's."""

    memory: Spent
    control: Spent
    saved: Estimate | None
    """For each run, with the 95% interval. Null until each group has three runs."""

    @classmethod
    def of(cls, memory: list[int], control: list[int]) -> Self | None:
        """From what each run has spent. It is None without any run."""
        with_, without = (Spent(runs=len(side), total=sum(side)) for side in (memory, control))
        is_measured = min(with_.runs, without.runs) > 2
        saved = gain(mean_of(control), mean_of(memory)) if is_measured else None
        return cls(memory=with_, control=without, saved=saved) if memory or control else None


def signs_of_harm(trial: Trial | None, feedback: Trial, calls: FailedCalls | None) -> list[str]:
    """`feedback` sets the answers that used an item against those that used none.

    Those are other problems, and not a random share, so a control group overrules them.
    """
    signs = []
    if trial and trial.shows_harm:
        signs.append(f"Memory hurts: {_loss(trial)} in the control group.")
    elif feedback.shows_harm and not (trial and trial.gain and trial.gain.low > 0):
        signs.append(
            f"Memory may hurt: {_loss(feedback)} where nothing was recalled. "
            "Set HIPPOSTREAM_CONTROL_SHARE to be sure."
        )
    if calls and calls.saved and calls.saved.high < 0:
        signs.append("Advice hurts: runs with it have more failed calls than the control group's.")
    return signs


def _loss(trial: Trial) -> str:
    with_, without = (
        f"{side.right / side.count:.0%} of {side.count:,}" for side in (trial.memory, trial.control)
    )
    return f"{with_} answers are right with it, and {without}"


def group_of(tenant: str, problem_id: str, control_share: float) -> Group | None:
    """Chooses a group by the id alone, so that every worker and every redelivery agrees."""
    if not control_share:
        return None
    return "control" if int(digest(tenant, problem_id), 16) < control_share * 2**128 else "memory"
