"""Precedents that are held in this process, so that a file of runs is replayed with no service."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from hippostream.advice.evidence import task_vector
from hippostream.memory.model.precedent import Postings, Precedent
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.embedder import Embedder, Vector


class LocalPrecedents:
    """Runs are only added, each later than the one before."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._precedents: dict[str, Precedent] = {}
        self._postings: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._failures: Counter[tuple[str, str]] = Counter()
        self._tasks: dict[str, Vector] = {}

    async def add(self, run: StoredTrajectory) -> None:
        if run.id in self._precedents:
            return
        self._precedents[run.id] = precedent = run.precedent(run.metadata)
        self._failures += precedent.failure_counts()
        for term in precedent.terms():
            self._postings[term].append((len(self._precedents), run.id))
        if precedent.calls and precedent.task not in self._tasks:
            self._tasks[precedent.task] = await task_vector(run.task, self._embedder)

    async def postings(self, terms: Collection[str], count: int) -> dict[str, Postings]:
        found = {term: self._postings.get(term, []) for term in terms}
        return {term: Postings(len(each), each[: -count - 1 : -1]) for term, each in found.items()}

    async def get(self, source_ids: Sequence[str]) -> dict[str, Precedent]:
        return {source_id: self._precedents[source_id] for source_id in source_ids}

    async def nearest_tasks(self, vector: Vector, count: int) -> dict[str, float]:
        cosines = np.array(list(self._tasks.values())) @ vector if self._tasks else np.empty(0)
        terms = list(self._tasks)
        return {terms[n]: float(cosines[n]) for n in np.argsort(-cosines)[:count]}

    async def commonest_failures(self, tools: Collection[str], limit: int) -> dict[str, int]:
        found = [
            (term, n)
            for (tool, term), n in self._failures.most_common()
            if not tools or tool in tools
        ]
        return dict(found[:limit])
