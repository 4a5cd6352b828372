"""Drops the tombstones and verdicts that are older than every record of the log.

No replay can then meet what a tombstone kept out, so the log needs no word of this.
"""

from contextlib import aclosing

from pydantic import BaseModel

from hippostream.errors import HippostreamError
from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.memory.store.store import Store
from hippostream.schemas.fields import now_ms


class Swept(BaseModel):
    tombstones: int = 0
    """It also counts the other heads that hold no source, such as those of pruned ones."""
    verdicts: int = 0


async def sweep(memory: Memory, log: Log, tenant: str | None, with_verdicts: bool) -> Swept:
    current, swept = await memory.generations.read(), Swept()
    if not current:
        return swept
    if current.next:
        raise HippostreamError("A rebuild is under way. Let it finish, or run `rebuild --abort`.")
    if current.live.is_of_format_1:
        raise HippostreamError("Storage format 1 cannot be swept. Run `hippostream upgrade`.")
    await memory.require_whole()
    store, horizon = memory.store(current.live), await _oldest_time(log)
    for name in [tenant] if tenant else await store.tenants():
        swept.tombstones += await _sweep_heads(store, name, horizon)
        if with_verdicts:
            swept.verdicts += await _sweep_verdicts(store, name, horizon)
    return swept


async def _oldest_time(log: Log) -> int:
    """Producers set the times, so a partition's first record need not be its oldest."""
    oldest = now_ms()
    for partition, extent in (await log.extents(log.topics.replayed)).items():
        async with aclosing(log.read(partition, extent)) as batches:
            async for records, _ in batches:
                oldest = min([oldest, *(record.timestamp_ms for record in records)])
    return oldest


async def _sweep_heads(store: Store, tenant: str, horizon: int) -> int:
    count = 0
    async for names in store.heads.names(tenant):
        read = await store.heads.read([(tenant, name) for name in names])
        spent = [
            held
            for held in read
            if not (head := held.head).live and head.settled and head.last_logged < horizon
        ]
        links = [link for held in spent for link in await store.lineage.parents(*held.identity)]
        await store.lineage.remove([link for link in links if link.logged_at < horizon])
        count += await store.heads.drop(spent)
    return count


async def _sweep_verdicts(store: Store, tenant: str, horizon: int) -> int:
    count = 0
    async for problem_ids in store.verdicts.problem_ids(tenant):
        count += await store.verdicts.drop_if(
            tenant, problem_ids, lambda verdict: max(verdict.logged_at, verdict.time) < horizon
        )
    return count
