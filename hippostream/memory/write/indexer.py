"""Brings the shards in line with the heads. Any order and repetition gives the same memory."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from hippostream.errors import Outage
from hippostream.memory.model.changes import Arrival, Ruling, SourceChange
from hippostream.memory.model.document import StoredDocument
from hippostream.memory.model.head import Head
from hippostream.memory.model.placement import Placement
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.store.heads import Identity, StoredHead
from hippostream.memory.store.store import Store
from hippostream.memory.write.evidence import evidence_call
from hippostream.memory.write.passages import Extract, PassageWriter
from hippostream.memory.write.placing import Placing, place
from hippostream.memory.write.shard_choice import ShardChooser
from hippostream.memory.write.steps import StepWriter
from hippostream.models.embedder import Embedder, Embeddings, Unembeddable
from hippostream.outages import together
from hippostream.schemas import ReceiptStatus

_MOST_ATTEMPTS = 100
_TEXTS_A_PART = 128


@dataclass(eq=False)
class _Job:
    identity: Identity
    change: SourceChange | None
    texts: list[str] = field(default_factory=list)
    """What it is expected to need embedded."""
    foreseen: StoredHead | None = None
    """It is the source's head, if that was read a moment ago."""
    before: Head | None = None
    placed: str | None = None
    """The revision that this job has put on every shard."""
    status: ReceiptStatus = "applied"


@dataclass(frozen=True)
class _Batch:
    embeddings: Embeddings
    when_full: bool
    preparing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Parts that were prepared side by side would all be ready late, and Redis idle till then."""


class Indexer:
    def __init__(self, store: Store, embedder: Embedder, extract: Extract | None = None) -> None:
        self._store = store
        self._embedder = embedder
        self._waits_for_an_llm = extract is not None
        self._heads = store.heads
        self._writers: dict[str, StepWriter | PassageWriter] = {
            StoredTrajectory.kind: StepWriter(store),
            StoredDocument.kind: PassageWriter(store, extract),
        }

    async def index(self, changes: Sequence[SourceChange]) -> list[ReceiptStatus]:
        """Applies the changes, and returns their statuses once they are on Redis's disk."""
        jobs = [_Job((change.tenant, change.source_id), change) for change in changes]
        makes_room = not any(isinstance(change, Arrival | Ruling) for change in changes)
        batch = _Batch(Embeddings(self._embedder), when_full=makes_room)
        for round_ in _one_change_at_a_time(jobs):
            await self._foresee(round_, ShardChooser(self._store, batch.embeddings))
            async with together() as writing:  # Redis takes one part while the next is embedded
                for part in _parts(round_):
                    fit = await _embedded(part, batch.embeddings)
                    writing.create_task(self._finish(fit, batch))
        return [job.status for job in jobs]

    async def review(self, tenant: str, source_ids: Sequence[str]) -> None:
        """Take out what lies below the tenant's floor."""
        jobs = [_Job((tenant, each), None) for each in source_ids]
        await self._finish(jobs, _Batch(Embeddings(self._embedder), when_full=True))

    async def _foresee(self, jobs: list[_Job], chooser: ShardChooser) -> None:
        """Texts are embedded before a head takes their version, which could not be undone."""
        arrivals = {job: job.change for job in jobs if isinstance(job.change, Arrival)}
        read = await self._heads.read([job.identity for job in arrivals])
        by_kind: defaultdict[str, dict[_Job, Placement[Any]]] = defaultdict(dict)
        for (job, arrival), held in zip(arrivals.items(), read, strict=True):
            head = held.head.after(arrival)
            job.foreseen = held if head.settled else None
            if not head.settled and head.live and head.live.content == arrival.content_hash:
                source = arrival.source  # the head's copy takes along what is worked out on it
                by_kind[source.kind][job] = Placement(*job.identity, head.revision, source)
        for kind, placements in by_kind.items():
            texts = await self._writers[kind].texts(await chooser.foreseen(placements.values()))
            for job, its_texts in zip(placements, texts, strict=True):
                job.texts = its_texts

    async def _finish(self, jobs: list[_Job], batch: _Batch) -> None:
        """A job takes two turns, and more only if another worker changes its source meanwhile."""
        chooser = ShardChooser(self._store, batch.embeddings)
        for attempt in range(_MOST_ATTEMPTS):
            # 1. The head takes the change, or in the second turn is marked as settled.
            known = {job: job.foreseen for job in jobs if job.foreseen and not attempt}
            fresh = iter(await self._heads.read([job.identity for job in jobs if job not in known]))
            read = [known.get(job) or next(fresh) for job in jobs]
            offers = [
                (j, h, await self._offer(j, h, chooser)) for j, h in zip(jobs, read, strict=True)
            ]
            made = [(job, held, head) for job, held, head in offers if head]
            swaps = [offer[1:] for offer in made]
            swapped = await self._heads.swap(swaps, when_full=batch.when_full)
            taken = {job: head for (job, _, head), ok in zip(made, swapped, strict=True) if ok}
            jobs = [job for job in jobs if job not in taken or not taken[job].settled]
            if not jobs:
                return
            # 2. The shards take the head's revision.
            unsettled = {job: taken[job] for job in jobs if job in taken}
            await self._place(unsettled, batch)
            await asyncio.sleep(0.001 * attempt)
        raise Outage(f"Redis at {self._store.database.address} does not keep what is written.")

    async def _offer(self, job: _Job, held: StoredHead, chooser: ShardChooser) -> Head | None:
        """Gives the head to write, or None if the one that was read is already out of date."""
        head = held.head
        job.before = job.before or head
        head = head.after(job.change) if job.change else head
        if job.placed == head.revision:
            head = head.as_settled()
        for content in head.lacking:
            if not (record := await self._heads.record(job.identity, held.as_written.shards[-1])):
                return None
            head = head.holding(content, record)
        head = await chooser.assigned(head, held)
        if job.change and head.settled:
            job.status = head.status_of(job.change, job.before)
        return head.as_announced() if job.status == "indexed" and head.settled else head

    async def _place(self, heads: dict[_Job, Head], batch: _Batch) -> None:
        """A shard refuses if an item that it held has gone in the meantime."""
        by_kind: defaultdict[str, dict[_Job, Placement[Any]]] = defaultdict(dict)
        removals: list[tuple[_Job, Placing]] = []
        for job, head in heads.items():
            placement = Placement(*job.identity, head.revision, source := head.source)
            if source:
                by_kind[source.kind][job] = replace(placement, shard=head.shards[-1].number)
            for kind, shard in head.shards[:-1] if source else head.shards:
                removals.append((job, self._writers[kind].removal(placement, shard)))
        writes: list[tuple[_Job, Placing]] = []
        runs = {job: head for job, head in heads.items() if head.has_evidence}
        async with nullcontext() if self._waits_for_an_llm else batch.preparing:
            for kind, placements in by_kind.items():
                writer = self._writers[kind]
                placings = await writer.placings(list(placements.values()), batch.embeddings)
                writes += zip(placements, placings, strict=True)
            filing = (evidence_call(self._store.keys, job.identity, h) for job, h in runs.items())
            calls = await asyncio.to_thread(list, filing) if runs else []
        writes += removals

        placings = [placing for _, placing in writes]
        replies = await place(self._store.database, placings, calls, when_full=batch.when_full)
        jobs = [*(job for job, _ in writes), *runs]
        refused = {job for job, taken in zip(jobs, replies, strict=True) if not taken}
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


def _parts(jobs: list[_Job]) -> Iterator[list[_Job]]:
    part: list[_Job] = []
    texts: set[str] = set()
    for job in jobs:
        if len(texts) >= _TEXTS_A_PART:
            yield part
            part, texts = [], set()
        part.append(job)
        texts.update(job.texts)
    yield part


async def _embedded(jobs: list[_Job], embeddings: Embeddings) -> list[_Job]:
    """Returns the jobs whose texts the embedder takes, and rejects the others."""
    try:
        await embeddings.prepare((job.identity[0], text) for job in jobs for text in job.texts)
    except Unembeddable:
        if len(jobs) > 1:
            return [fit for job in jobs for fit in await _embedded([job], embeddings)]
        jobs[0].status = "rejected"
        return []
    return jobs
