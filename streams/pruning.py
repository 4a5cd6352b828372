"""Takes out the sources that are past the age limit."""

import logging
from dataclasses import dataclass
from functools import partial

from hippostream.broker.publisher import Publisher
from hippostream.memory.changes import Expiry
from hippostream.memory.database import Call
from hippostream.memory.keys import LogKeys
from hippostream.memory.live import Memory
from hippostream.memory.store import Store
from hippostream.schemas import Topics
from hippostream.schemas.fields import now_ms
from hippostream.streams.intake import journal_entry

log = logging.getLogger(__name__)

_BATCH_SIZE = 256
_LONGEST_PAUSE_MS = 600_000


@dataclass(frozen=True)
class Pruning:
    topics: Topics
    memory: Memory
    publisher: Publisher
    max_age_s: int

    async def run(self) -> None:
        """One worker does it, every tenth of the limit."""
        pause_ms = min(100 * self.max_age_s, _LONGEST_PAUSE_MS)
        key = LogKeys(self.memory.namespace).pruning
        turn = Call("write", [key], ["SET", 1, "NX", "PX", pause_ms], when_full=True)
        if any(await self.memory.database.run([turn])):
            for tenant in await self.memory.read(Store.tenants) or ():
                await self._prune(tenant)

    async def _prune(self, tenant: str) -> None:
        while expiries := await self.memory.read(partial(self._due, tenant)):
            entries = [journal_entry(self.topics, each, each.source_id) for each in expiries]
            await self.publisher.publish(entries)
            await self.memory.apply(expiries, {})
            log.info("Pruned %d sources of the tenant %r.", len(expiries), tenant)

    async def _due(self, tenant: str, store: Store) -> list[Expiry]:
        limit = now_ms() - 1000 * self.max_age_s
        source_ids = await store.heads.not_after(tenant, limit, _BATCH_SIZE)
        return [
            Expiry(tenant=tenant, logged_at=live.logged_at, source_id=source_id, time=live.time)
            for source_id, head in (await store.heads.get(tenant, source_ids)).items()
            if (live := head.live) and live.time <= limit
        ]
