"""What the earlier runs of one tenant say, as one request may see it."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hippostream.memory.model.precedent import Postings, Precedent, item_id_of
from hippostream.memory.model.utility import Utility
from hippostream.memory.model.vectors import weighted_sum
from hippostream.models.embedder import Embedder, Vector
from hippostream.schemas import Outcome
from hippostream.text.calls.outline import MaskedCall
from hippostream.text.tasks import weighted_parts

_OUTCOME_BONUS: dict[Outcome, float] = {"correct": 0.05, "unknown": 0, "incorrect": -0.1}
_NEAREST_TASKS = 24
_RUNS_A_TASK = 3


class Precedents(Protocol):
    """In Redis, or in the process that replays a file of runs."""

    async def postings(self, terms: Collection[str], count: int) -> dict[str, Postings]: ...

    async def get(self, source_ids: Sequence[str]) -> dict[str, Precedent]: ...

    async def nearest_tasks(self, vector: Vector, count: int) -> dict[str, float]: ...

    async def commonest_failures(self, tools: Collection[str], limit: int) -> dict[str, int]: ...


@dataclass(frozen=True)
class Policy:
    """What an operator, or the request, keeps out of advice."""

    min_runs: int = 1
    past_refusals: bool = False
    muted: Collection[str] = ()
    own_run: str | None = None
    """The asking run, which may be in the memory already."""


@dataclass(frozen=True)
class Evidence:
    precedents: Precedents
    policy: Policy = field(default_factory=Policy)
    read_utilities: Callable[[Iterable[str]], Awaitable[dict[str, Utility]]] | None = None
    """None while there has been no verdict."""
    _utilities: dict[str, Utility] = field(default_factory=dict)

    def shows(self, call: MaskedCall) -> bool:
        item_id, policy = item_id_of(call), self.policy
        if call.tool in policy.muted or item_id in policy.muted:
            return False
        is_retired = item_id in self._utilities and self._utilities[item_id].is_retired
        return not is_retired and (policy.past_refusals or not call.is_bypass)

    def bonus(self, run: Precedent, call: MaskedCall) -> float:
        """What the run's outcome and the verdicts on the call add to a cosine."""
        utility = self._utilities.get(item_id_of(call)) if self._utilities else None
        return _OUTCOME_BONUS[run.outcome] + (utility.bonus if utility else 0)

    async def runs_with(self, terms: Collection[str], count: int) -> dict[str, Precedent]:
        """The latest runs of each term, by their ids."""
        return await self.runs_of((await self.precedents.postings(terms, count)).values())

    async def runs_of(self, postings: Iterable[Postings]) -> dict[str, Precedent]:
        source_ids = dict.fromkeys(source_id for each in postings for _, source_id in each.latest)
        found = await self.precedents.get(list(source_ids))
        runs = {id_: each for id_, each in found.items() if id_ != self.policy.own_run}
        if self.read_utilities and runs:
            item_ids = {item_id_of(call) for run in runs.values() for call in run.calls}
            self._utilities.update(await self.read_utilities(item_ids))
        return runs

    async def counts(self, terms: Iterable[str]) -> dict[str, int]:
        """How many runs have each term."""
        return {
            term: each.runs
            for term, each in (await self.precedents.postings(set(terms), 0)).items()
        }

    async def like_tasks(self, task: str, embedder: Embedder) -> dict[str, float]:
        vector = await task_vector(task, embedder)
        return await self.precedents.nearest_tasks(vector, _NEAREST_TASKS)

    async def runs_of_tasks(
        self, tasks: Collection[str], others: Iterable[Postings] = ()
    ) -> dict[str, Precedent]:
        of_tasks = await self.precedents.postings(tasks, _RUNS_A_TASK)
        return await self.runs_of([*others, *of_tasks.values()])


async def task_vector(task: str, embedder: Embedder) -> Vector:
    parts = weighted_parts(task)
    return weighted_sum(parts, await embedder.embed_distinct(parts))
