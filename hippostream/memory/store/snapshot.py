"""A generation's content, as the changes that would make it again."""

from collections.abc import AsyncIterator

from hippostream.bookkeeping.format_1_offsets import Format1OffsetStore
from hippostream.bookkeeping.workers import Bookkeeping
from hippostream.errors import Outage
from hippostream.memory.model.alias import alias_of, is_alias
from hippostream.memory.model.changes import Change, Exclusion, Format1Offsets, Piece, Removal
from hippostream.memory.model.head import Head
from hippostream.memory.store.heads import StoredHead
from hippostream.memory.store.store import Store
from hippostream.schemas import DEFAULT_TENANT

_MOST_ATTEMPTS = 100


async def snapshot(store: Store, tenant: str | None = None) -> AsyncIterator[Change]:
    """Yields the changes that make one tenant's memory, or all tenants'.

    They hold at least all that was applied before the snapshot began.
    """
    for name in [tenant] if tenant else await store.tenants():
        if floor := await store.heads.floor(name):
            yield Removal(tenant=name, logged_at=floor - 1)
        # The forgotten come first, while a copy has no ids to compare them with, and again last,
        # for the sources that were forgotten in between.
        aliases: set[str] = set()
        async for change in _of_heads(store, name, store.heads.aliases(name), aliases):
            yield change
        async for descents in store.lineage.pages(name):
            for descent in descents:
                yield descent
        async for change in _of_heads(store, name, store.heads.names(name), aliases):
            yield change
        async for run in store.run_pieces.runs(name):
            for text in (await store.run_pieces.read(run)).values():
                yield Piece.model_validate_json(text)
        async for verdict in store.verdicts.as_changes(name):
            yield verdict
    if not tenant:
        if offsets := await Format1OffsetStore(store.database, store.keys.namespace).read():
            yield Format1Offsets(tenant=DEFAULT_TENANT, logged_at=0, offsets=offsets)
        async for records in Bookkeeping(store.database, store.keys.namespace).exclusions.pages():
            for record in records:
                yield Exclusion(tenant=DEFAULT_TENANT, logged_at=0, record=record)


async def _of_heads(
    store: Store, tenant: str, pages: AsyncIterator[list[str]], aliases: set[str]
) -> AsyncIterator[Change]:
    """`aliases` gathers those that are done."""
    async for page in pages:
        for held in await store.heads.read([(tenant, n) for n in page if n not in aliases]):
            head, name = await _with_records(store, held), held.identity[1]
            if head.is_nameless or is_alias(name):
                aliases.add(name := alias_of(name))
            for change in head.as_changes(tenant, name):
                yield change


async def _with_records(store: Store, held: StoredHead) -> Head:
    for _ in range(_MOST_ATTEMPTS):
        head, stored = held.head, held.as_written
        if not head.live or not stored.live or not stored.settled:
            return head
        record = await store.heads.record(held.identity, stored.shards[-1])
        [held] = await store.heads.read([held.identity])
        if record and held.as_written.revision == stored.revision:
            return head.holding(stored.live.content, record)
    raise Outage(f"Redis at {store.database.address} has lost the source {held.identity[1]!r}.")
