"""Brings the shelves in line with the heads. Any order and repetition gives the same records."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hippostream.errors import Outage
from hippostream.memory.changes import Arrival, Ruling, SourceChange
from hippostream.memory.database import Call
from hippostream.memory.graph.document import DocumentSource
from hippostream.memory.graph.writer import Extract, PassageWriter
from hippostream.memory.head import Head
from hippostream.memory.heads import Held, Identity
from hippostream.memory.placement import Placement
from hippostream.memory.source import Source
from hippostream.memory.step_writer import StepWriter
from hippostream.memory.store import Store
from hippostream.models.embedder import Embedder
from hippostream.schemas import ReceiptStatus

_MOST_ATTEMPTS = 100


@dataclass(eq=False)
class _Job:
    identity: Identity
    change: SourceChange | None
    before: Head | None = None
    placed: str | None = None
    """The revision that this job has put on every shelf."""
    status: ReceiptStatus = "applied"


class Indexer:
    def __init__(self, store: Store, embedder: Embedder, extract: Extract | None = None) -> None:
        self._store = store
        self._heads = store.heads
        self._writers: dict[str, StepWriter | PassageWriter] = {
            Source.kind: StepWriter(store, embedder),
            DocumentSource.kind: PassageWriter(store, embedder, extract),
        }

    async def index(self, changes: Sequence[SourceChange]) -> list[ReceiptStatus]:
        """Each change's status. What it reports is on Redis's disk."""
        jobs = [_Job((change.tenant, change.source_id), change) for change in changes]
        makes_room = not any(isinstance(change, Arrival | Ruling) for change in changes)
        for round_ in _one_change_at_a_time(jobs):
            await self._finish(round_, when_full=makes_room)
        return [job.status for job in jobs]

    async def review(self, tenant: str, source_ids: Sequence[str]) -> None:
        """Take out what lies below the tenant's floor."""
        await self._finish([_Job((tenant, each), None) for each in source_ids], when_full=True)

    async def _finish(self, jobs: list[_Job], *, when_full: bool) -> None:
        """A job takes two turns, and more only if another worker changes its source meanwhile."""
        for attempt in range(_MOST_ATTEMPTS):
            # 1. The head takes the change, or in the second turn is marked as settled.
            read = await self._heads.read([job.identity for job in jobs])
            offers = [(j, h, await self._offer(j, h)) for j, h in zip(jobs, read, strict=True)]
            made = [(job, held, head) for job, held, head in offers if head]
            swapped = await self._heads.swap([offer[1:] for offer in made], when_full=when_full)
            taken = {job: head for (job, _, head), ok in zip(made, swapped, strict=True) if ok}
            jobs = [job for job in jobs if job not in taken or not taken[job].settled]
            if not jobs:
                return
            # 2. The shelves take the head's revision.
            await self._place({job: taken[job] for job in jobs if job in taken}, when_full)
            await asyncio.sleep(0.001 * attempt)
        raise Outage(f"Redis at {self._store.database.address} does not keep what is written.")

    async def _offer(self, job: _Job, held: Held) -> Head | None:
        """The head to write. None if the one that was read is already out of date."""
        head = held.head
        job.before = job.before or head
        head = head.after(job.change) if job.change else head
        if job.placed == head.revision:
            head = head.as_settled()
        for content in head.lacking:
            if not (record := await self._heads.record(job.identity, held.stored.shelves[-1])):
                return None
            head = head.holding(content, record)
        head = head.shelved(self._store.generation.shards)
        if job.change and head.settled:
            job.status = head.status_of(job.change, job.before)
        return head.as_announced() if job.status == "indexed" and head.settled else head

    async def _place(self, heads: dict[_Job, Head], when_full: bool) -> None:
        """A shelf refuses if an item that it held has gone in the meantime."""
        by_kind: defaultdict[str, dict[_Job, Placement[Any]]] = defaultdict(dict)
        removals: list[tuple[_Job, Call]] = []
        for job, head in heads.items():
            placement = Placement(*job.identity, head.revision, source := head.source)
            if source:
                by_kind[source.kind][job] = placement
            for kind, shard in head.shelves[:-1] if source else head.shelves:
                removals.append((job, self._writers[kind].removal(placement, shard)))
        writes: list[tuple[_Job, Call]] = []
        for kind, placements in by_kind.items():
            calls = await self._writers[kind].calls(list(placements.values()))
            writes += zip(placements, calls, strict=True)
        writes += removals

        calls = [call._replace(when_full=when_full) for _, call in writes]
        replies = await self._store.database.run(calls, durably=True)
        refused = {job for (job, _), taken in zip(writes, replies, strict=True) if not taken}
        for job, head in heads.items():
            job.placed = None if job in refused else head.revision


def _one_change_at_a_time(jobs: Sequence[_Job]) -> list[list[_Job]]:
    """Rounds in which no id comes twice, so that receipts read as if events came one by one."""
    rounds: defaultdict[int, list[_Job]] = defaultdict(list)
    seen: Counter[Identity] = Counter()
    for job in jobs:
        rounds[seen[job.identity]].append(job)
        seen[job.identity] += 1
    return list(rounds.values())
