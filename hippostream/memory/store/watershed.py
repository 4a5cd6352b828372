"""Where in the log the records begin whose place decides between versions of the same time."""

import orjson

from hippostream.database import Database
from hippostream.database.connections import Call
from hippostream.database.keys import log_keys
from hippostream.schemas.offsets import Partition, partition_name


class WatershedStore:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._key = log_keys(namespace).watershed
        self._offsets: dict[str, int] = {}

    async def read(self) -> dict[str, int]:
        """Empty unless the memory began in format 1."""
        if held := await self._database.read("GET", self._key):
            self._offsets = orjson.loads(held)
        return self._offsets

    async def set_once(self, offsets: dict[str, int]) -> dict[str, int]:
        """Returns those that were set first."""
        call = Call("general/set_once", [self._key], [orjson.dumps(offsets)], when_full=True)
        await self._database.run([call], durably=True)
        return await self.read()

    def is_beyond(self, partition: Partition, offset: int) -> bool:
        """As of the latest read."""
        return offset >= self._offsets.get(partition_name(partition), 0)
