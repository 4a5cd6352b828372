"""The records that were refused for a quota, or for killing workers. A replay must skip them."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from hippostream.memory.changes import Exclusion
from hippostream.memory.database import Call, Database
from hippostream.memory.keys import LogKeys


@dataclass(frozen=True)
class Exclusions:
    database: Database
    namespace: str

    async def add(self, exclusions: Sequence[Exclusion]) -> None:
        calls = [Call("write", [self._key], ["SADD", each.record]) for each in exclusions]
        await self.database.run(calls, durably=True)

    async def among(self, records: Sequence[str]) -> set[str]:
        if not records:
            return set()
        found = await self.database.read(lambda redis: redis.smismember(self._key, list(records)))
        return {record for record, is_member in zip(records, found, strict=True) if is_member}

    async def pages(self) -> AsyncIterator[list[str]]:
        async for page in self.database.scan("sscan", self._key):
            yield page

    @property
    def _key(self) -> str:
        return LogKeys(self.namespace).refused
