"""Keeps a tenant's centroids.

While they are there, they have placed every one of its trajectories. So they may go at any
time, after which all shards are searched, and they never come once a generation is named.
"""

from base64 import b64decode, b64encode
from dataclasses import dataclass

import numpy as np

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.memory.model.centroids import FEWEST_SHARDS, Centroids
from hippostream.memory.model.vectors import packed

_MOST_KEPT = 64
_kept: dict[str, Centroids] = {}
"""By their keys, under which they never change. They are too large to read for each recall."""


@dataclass(frozen=True)
class CentroidStore:
    database: Database
    key: str
    shards: int

    async def read(self) -> Centroids | None:
        if self.shards < FEWEST_SHARDS:
            return None
        if not await self.database.read("EXISTS", self.key):
            _kept.pop(self.key, None)
            return None
        if centroids := _kept.pop(self.key, None) or await self._load():
            _kept[self.key] = centroids
            if len(_kept) > _MOST_KEPT:
                del _kept[next(iter(_kept))]
        return centroids

    async def save(self, centroids: Centroids) -> None:
        rows = b64encode(packed(np.column_stack([centroids.vectors, centroids.handicaps])))
        call = command(self.key, "HSET", "floor", centroids.floor, "rows", rows)
        await self.database.run([call], durably=True)

    async def drop_below(self, floor: int) -> None:
        """Drops the centroids if they were fitted before the tenant's removal at this floor."""
        call = RedisCall("steps/drop_centroids", [self.key], [floor], when_full=True)
        await self.database.run([call], durably=True)

    async def _load(self) -> Centroids | None:
        floor, text = await self.database.read("HMGET", self.key, "floor", "rows")
        if not text:
            return None
        rows = np.frombuffer(b64decode(text), "<f4").reshape(self.shards, -1)
        return Centroids(rows[:, :-1], rows[:, -1], int(floor))
