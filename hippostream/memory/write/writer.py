"""Applies changes to one generation, and follows each to all that was derived from its source."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import groupby
from typing import Any

from hippostream.bookkeeping.format_1_offsets import Format1OffsetStore
from hippostream.bookkeeping.workers import Bookkeeping
from hippostream.memory.model.alias import alias_of, is_alias
from hippostream.memory.model.assembly import Assembly
from hippostream.memory.model.changes import (
    Arrival,
    Change,
    Descent,
    Exclusion,
    Expiry,
    Format1Offsets,
    Muting,
    Pardon,
    Piece,
    Removal,
    Revision,
    Ruling,
    SourceChange,
    Tombstone,
    Verdict,
)
from hippostream.memory.model.document import StoredDocument
from hippostream.memory.model.revisions import head_name, links_of, parts_of, rule_named
from hippostream.memory.store.heads import StoredHead
from hippostream.memory.store.lineage import descents_of
from hippostream.memory.store.side.extractions import ExtractionCache
from hippostream.memory.store.store import Store
from hippostream.memory.write.forgetting import Forgetting
from hippostream.memory.write.growth import Growth
from hippostream.memory.write.indexer import Indexer
from hippostream.memory.write.passages import Extract
from hippostream.models.embedder import Embedder
from hippostream.schemas import ReceiptStatus

_Statuses = list[ReceiptStatus]

Reread = Callable[[int], AsyncIterator[Sequence[Change]]]
"""Gives the changes that the log holds from a time on, in batches."""


class Writer:
    def __init__(
        self,
        store: Store,
        embedder: Embedder,
        extract: Extract | None = None,
        reread: Reread | None = None,
        assembly: Assembly | None = None,
    ) -> None:
        self.generation = store.generation
        self._store = store
        self._reread = reread
        self._indexer = Indexer(store, embedder, extract)
        self.growth = Growth(store, self._indexer, assembly or Assembly())
        self._forgetting = Forgetting(store)
        self._extractions = ExtractionCache(store.database, store.keys.namespace)
        self._exclusions = Bookkeeping(store.database, store.keys.namespace).exclusions
        self._format_1_offsets = Format1OffsetStore(store.database, store.keys.namespace)

    async def apply(self, changes: Sequence[Change]) -> _Statuses:
        """Applies the changes, and returns their statuses once they are on Redis's disk."""
        statuses: _Statuses = []
        for _, alike in groupby(changes, type):
            statuses += await self._apply_alike(list(alike))
        if by_id := await self._by_id(changes):
            await self.apply(by_id)
        return statuses

    async def _apply_alike(self, changes: list[Any]) -> _Statuses:
        match changes[0]:
            case Arrival():
                return await self._add(changes)
            case Piece():
                await self._link(list({link for each in changes for link in descents_of(each)}))
                return await self.growth.add(changes)
            case Tombstone():
                return await self._retract(changes)
            case Expiry():
                statuses = await self._indexer.index(changes)
                await self._drop_extractions(changes)
                await self.growth.expire(changes)
                return statuses
            case Verdict():
                return await self._judge(changes)
            case Pardon() | Muting():
                return await self._store.verdicts.apply(changes)
            case Revision():
                return [await self._revise(revision) for revision in changes]
            case Removal():
                return [await self._remove(removal) for removal in changes]
            case Descent():
                await self._link(changes)
            case Exclusion():
                await self._exclusions.add([each.record for each in changes])
            case Format1Offsets() as reached:
                await self._format_1_offsets.set_once(reached.offsets)
            case _:
                return await self._indexer.index(changes)
        return ["applied"] * len(changes)

    async def _by_id(self, changes: Sequence[Change]) -> list[Change]:
        """An export names a forgotten source by its alias, and we may hold it by its id."""
        by_alias: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
        for change in changes:
            if isinstance(change, Tombstone | Expiry | Ruling) and is_alias(change.source_id):
                by_alias[change.tenant, change.source_id].append(change)
        return [
            change.model_copy(update={"source_id": source_id})
            for tenant in {tenant for tenant, _ in by_alias}
            async for source_ids in self._store.heads.ids(tenant)
            for source_id in source_ids
            for change in by_alias.get((tenant, alias_of(source_id)), ())
        ]

    async def _add(self, arrivals: list[Arrival]) -> _Statuses:
        await self._link([descent for each in arrivals for descent in descents_of(each)])
        statuses = await self._indexer.index(arrivals)
        ends = [(each, s == "retracted") for each, s in zip(arrivals, statuses, strict=True)]
        # Its links may have gone as spent, under a forgetting that a removal has undone since.
        await self._link(
            [link for each, is_out in ends if not is_out for link in descents_of(each)]
        )
        # A document may be taken out while the LLM reads it.
        await self._drop_extractions(
            [each for each, is_out in ends if is_out and isinstance(each.source, StoredDocument)]
        )
        return statuses

    async def _judge(self, verdicts: list[Verdict]) -> _Statuses:
        await self._link([descent for each in verdicts for descent in descents_of(each)])
        await self._indexer.index(_unlearning(verdicts))
        statuses = await self._store.verdicts.apply(verdicts)
        forgotten = await self._forgetting.turn_away(verdicts)
        return ["retracted" if f else status for f, status in zip(forgotten, statuses, strict=True)]

    async def _revise(self, revision: Revision) -> ReceiptStatus:
        """It is written before its head is read, and a tombstone before the lesson is dropped.

        So whichever comes second sees the other.
        """
        tenant, lesson_id, store = revision.tenant, revision.lesson_id, self._store
        await self._link(links_of(revision))
        statuses = await store.verdicts.apply(list(parts_of(revision)))
        [held] = await store.heads.read([(tenant, head_name(lesson_id))])
        if held.head.retracted and rule_named(held.identity[1]):
            await store.verdicts.drop_written(tenant, lesson_id)
            return "retracted"
        return "applied" if "applied" in statuses else next(iter(statuses), "duplicate")

    async def _link(self, links: list[Descent]) -> None:
        """A link is written before its ends are read, and a tombstone before the links are.

        So whichever comes second sees the other.
        """
        await self._store.lineage.add(links)
        ends = {(link.tenant, name) for link in links for name in (link.parent, link.child)}
        heads = {held.identity: held.head for held in await self._store.heads.read(list(ends))}
        orphanings = [heads[link.tenant, link.parent].orphaning(link) for link in links]
        await self._retract(list(filter(None, orphanings)))
        children = [(link, heads[link.tenant, link.child]) for link in links]
        await self._store.lineage.remove([link for link, c in children if link.logged_at < c.floor])
        await self._forgetting.drop_spent([link for link, c in children if c.has_spent(link)])

    async def _retract(self, tombstones: list[Tombstone]) -> _Statuses:
        statuses = await self._indexer.index(tombstones)
        followed: set[Tombstone] = set()
        retracted: list[StoredHead] = []
        while tombstones:
            followed.update(tombstones)
            await self._drop_extractions(tombstones)
            read = await self._store.heads.read(list({(t.tenant, t.source_id) for t in tombstones}))
            orphanings = {each for held in read for each in await self._follow(held)}
            await self._indexer.index(tombstones := list(orphanings - followed))
            retracted += [held for held in read if held.head.retracted]
        await self._forgetting.finish(retracted)
        return statuses

    async def _follow(self, held: StoredHead) -> list[Tombstone]:
        """Takes out what cites a retracted source. Returns the tombstones of its children."""
        store, head = self._store, held.head
        await store.answers.drop_citing(*held.identity, head)
        await store.runs.drop_citing(*held.identity)
        await store.spans.drop(*held.identity)
        if head.retracted:
            await store.run_pieces.drop(held.identity)
        if head.retracted and (lesson_id := rule_named(held.identity[1])):
            await store.verdicts.drop_written(held.identity[0], lesson_id)
        return list(filter(None, map(head.orphaning, await store.lineage.children(*held.identity))))

    async def _remove(self, removal: Removal) -> ReceiptStatus:
        """What was logged after the removal stays, even if it was applied before."""
        tenant, store = removal.tenant, self._store
        await store.raise_floor(tenant, removal.logged_at + 1)
        floor = await store.heads.floor(tenant)
        shadowed: set[str] = set()
        async for names in store.heads.names(tenant):
            heads = await store.heads.get(tenant, names)
            shadowed |= {alias_of(name) for name, head in heads.items() if head.shadowed}
            await self._extractions.drop(tenant, [n for n, head in heads.items() if not head.live])
            await self._indexer.review(tenant, names)
        await self.growth.drop_below(tenant, floor)
        await store.verdicts.review(tenant)
        async for descents in store.lineage.pages(tenant):
            await store.lineage.remove([each for each in descents if each.logged_at < floor])
        await self._store.runs.drop_below(tenant, floor)
        await self._store.spans.drop_below(tenant, floor)
        await self._store.answers.drop_below(tenant, floor)
        if self._reread and (shadowed or await store.verdicts.shadowed(tenant) >= floor):
            async for changes in self._reread(floor):
                await self.apply(
                    [each for each in changes if _may_have_lost(each, tenant, shadowed)]
                )
        return "retracted"

    async def _drop_extractions(self, changes: Sequence[SourceChange]) -> None:
        for tenant, of_tenant in groupby(changes, lambda change: change.tenant):
            await self._extractions.drop(tenant, [change.source_id for change in of_tenant])


def _may_have_lost(change: Change, tenant: str, shadowed: set[str]) -> bool:
    """Says whether a change may have lost to one that the removal took. `shadowed` has aliases."""
    if change.tenant != tenant or isinstance(change, Removal):
        return False
    return not isinstance(change, Arrival) or alias_of(change.source_id) in shadowed


def _unlearning(verdicts: list[Verdict]) -> list[Expiry]:
    return [
        Expiry(tenant=each.tenant, logged_at=each.logged_at, source_id=each.lesson, time=each.time)
        for each in verdicts
        if each.lesson and not each.correct
    ]
