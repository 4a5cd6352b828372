"""Notices that Redis has evicted keys, and remembers which generations that has damaged.

Redis only counts evictions, and forgets the count at a restart. So any eviction is taken to have
hit every generation that there was, and the first process to see it writes that down.
"""

import math
import time

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import log_keys
from hippostream.errors import Outage

_TRUSTED_FOR = 1
_SAFE = "noeviction"


class Evictions:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._keys = log_keys(namespace)
        self._policies: set[str] = set()
        self._was_intact_at = -math.inf

    async def have_hit_the_live_generation(self) -> bool:
        """A Redis that may not evict is asked only once a second."""
        return time.monotonic() - self._was_intact_at > _TRUSTED_FOR and await self.note()

    async def have_hit(self, generation: str) -> bool:
        await self.note()
        return bool(await self._database.read("HEXISTS", self._keys.evictions, generation))

    async def note(self) -> bool:
        """Returns whether the live generation is damaged."""
        servers = await self._database.info("server", "memory", "stats")
        self._policies = {each.get("maxmemory_policy") or _SAFE for each in servers} - {_SAFE}
        keys = self._keys.generations, self._keys.evictions
        # A managed service may leave out any field.
        counts = {
            str(each.get("run_id") or f"server {number}"): each.get("evicted_keys") or 0
            for number, each in enumerate(servers)
        }
        arguments = [word for pair in counts.items() for word in pair]
        [(has_news, is_damaged)] = await self._database.run(
            [RedisCall("log/damage", keys, arguments)]
        )
        if has_news:
            noting = RedisCall("log/note_evictions", keys, arguments, when_full=True)
            [is_damaged] = await self._database.run([noting], durably=True)
        self._was_intact_at = -math.inf if is_damaged or self._policies else time.monotonic()
        return bool(is_damaged)

    async def require_none_to_come(self) -> None:
        await self.note()
        if self._policies:
            raise Outage(
                f"Redis at {self._database.address} evicts keys ({min(self._policies)}), "
                "which would damage the memory. Set `maxmemory-policy noeviction`."
            )
