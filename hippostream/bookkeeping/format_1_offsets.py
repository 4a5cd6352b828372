"""How far format 1 had applied the log.

It chose between versions of the same time by their hash. Only later records go by their offsets.
"""

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import log_keys
from hippostream.schemas.offsets import Partition, partition_name


class Format1OffsetStore:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._key = log_keys(namespace).watershed
        self._offsets: dict[str, int] = {}

    async def read(self) -> dict[str, int]:
        """Gives the offsets, of which there are none unless the memory began in format 1."""
        if held := await self._database.read("GET", self._key):
            self._offsets = orjson.loads(held)
        return self._offsets

    async def set_once(self, offsets: dict[str, int]) -> dict[str, int]:
        """Returns the offsets that hold, which are those that were set first."""
        call = RedisCall("general/set_once", [self._key], [orjson.dumps(offsets)], when_full=True)
        await self._database.run([call], durably=True)
        return await self.read()

    def is_beyond(self, partition: Partition, offset: int) -> bool:
        """Says whether format 1 never saw this record, going by the latest `read`."""
        return offset >= self._offsets.get(partition_name(partition), 0)
