"""The product's advice for the rows of the data folder, with no service."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from benchmarks.advice.cases import Message, Run
from hippostream import Settings, Trajectory
from hippostream.actions.reading import read_run
from hippostream.advice.moment import moment_of
from hippostream.evaluation.replay import LocalAdvisor
from hippostream.lessons.evidence import Evidence
from hippostream.privacy.redaction import Redactor

_REDACTOR = Redactor(Settings())


@dataclass
class Memory:
    """Each fleet is a scope. No run is given with its outcome or its data subject."""

    advisor: LocalAdvisor = field(default_factory=LocalAdvisor)

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "Memory":
        memory = cls()
        for run in runs:
            memory.add(run)
        return memory

    def add(self, run: Run) -> Evidence:
        messages = _REDACTOR.value(run["messages"], Counter())
        return self.advisor.remember(trajectory_of(run), read_run(messages))

    async def advice(self, run: Run, messages: list[Message], told: Sequence[str] = ()) -> str:
        """Returns the advice after these messages, which are the run's first."""
        moment = moment_of(so_far := read_run(messages))
        return await self.advisor.advise(trajectory_of(run), so_far, moment, told) if moment else ""


def trajectory_of(run: Run) -> Trajectory:
    fields = {"id": run["id"], "scope": run.get("fleet", ""), "messages": run["messages"]}
    return Trajectory.model_construct(**fields)
