"""Prepares the writes that keep a run's precedent, or take it out."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from hippostream.database.connections import Call
from hippostream.memory.model.head import Head
from hippostream.memory.model.listing import Position
from hippostream.memory.model.precedent import Terms
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.model.vectors import packed, weighted_sum
from hippostream.memory.store.heads import Identity
from hippostream.memory.store.store import Store
from hippostream.models.embedder import Embeddings
from hippostream.text.tasks import weighted_parts


@dataclass(frozen=True)
class PrecedentWriter:
    store: Store

    async def calls(
        self, heads: Sequence[tuple[Identity, Head]], embeddings: Embeddings
    ) -> list[Call]:
        """The heads are not settled, so they hold their sources."""
        if not heads:
            return []
        runs = [_run_of(head) for _, head in heads]
        new: set[tuple[str, str]] = set()
        for tenant in {tenant for (tenant, _), _ in heads}:
            tasks = {
                Terms.task(run.task): run.task
                for (identity, _), run in zip(heads, runs, strict=True)
                if run and identity[0] == tenant
            }
            known = await self.store.precedents(tenant).postings(tasks, 0)
            new |= {(tenant, task) for term, task in tasks.items() if not known[term].runs}
        embedded = await embeddings.of(part for _, task in new for part in weighted_parts(task))

        def call(identity: Identity, head: Head, run: StoredTrajectory | None) -> Call:
            tenant, source_id = identity
            vector = b""
            if run and (tenant, run.task) in new:
                vector = packed(weighted_sum(weighted_parts(run.task), embedded))
            arguments = source_id, head.revision, *_record_and_filing(head, run), vector
            return Call("precedents/place", self.store.keys.precedents(tenant), arguments)

        return await asyncio.to_thread(
            lambda: [call(*h, r) for h, r in zip(heads, runs, strict=True)]
        )


def _run_of(head: Head) -> StoredTrajectory | None:
    source = head.source
    return source if isinstance(source, StoredTrajectory) and source.sets_precedent else None


def _record_and_filing(head: Head, run: StoredTrajectory | None) -> tuple[str, bytes]:
    if not run or not head.live:
        return "", orjson.dumps({"terms": "", "failures": {}})
    precedent = run.precedent(orjson.loads(head.live.metadata))
    filing = {
        "time": str(Position(head.live.time, "")),
        "terms": " ".join(precedent.terms()),
        "failures": {term + tool: n for (tool, term), n in precedent.failure_counts().items()},
        **({"task": precedent.task} if precedent.calls else {}),
    }
    return precedent.model_dump_json(exclude_defaults=True), orjson.dumps(filing)
