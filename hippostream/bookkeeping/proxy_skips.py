"""Counts what the proxies of all gateways went on without, so that `doctor` can say so."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import proxy_skips_key
from hippostream.schemas.fields import now_ms

_HOUR_S, _HOURS = 3600, 24


@dataclass(frozen=True)
class ProxySkips:
    database: Database
    namespace: str

    async def add(self, counts: Mapping[str, int]) -> None:
        key = self._key(hours_ago=0)
        adding = [command(key, "HINCRBY", name, count) for name, count in counts.items()]
        await self.database.run([*adding, command(key, "EXPIRE", (_HOURS + 1) * _HOUR_S)])

    async def of_last_day(self) -> Counter[str]:
        counts = Counter[str]()
        for hours_ago in range(_HOURS + 1):
            held = await self.database.read("HGETALL", self._key(hours_ago))
            counts.update({name: int(count) for name, count in held.items()})
        return counts

    def _key(self, hours_ago: int) -> str:
        return proxy_skips_key(self.namespace, now_ms() // 1000 // _HOUR_S - hours_ago)
