"""Takes a forgotten person's ids off the lists of the problems and runs that used each source."""

from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import SideKeys

_PAGE = 500


@dataclass(frozen=True)
class Citations:
    database: Database
    namespace: str
    tenant: str

    async def drop_of(self, source_ids: Sequence[str]) -> None:
        await self.database.delete(list(map(self._keys.citing, source_ids)))

    async def gone_among(self, ids: Sequence[str]) -> list[str]:
        """Returns the ids under which nothing is stored, as another person may use the same id."""
        keys = self._keys
        held = [
            (id_, key)
            for id_ in ids
            for key in (keys.answer(id_), keys.question(id_), keys.run(id_), keys.spans(id_)[0])
        ]
        replies = await self.database.run([command(k, "EXISTS", when_full=True) for _, k in held])
        in_use = {id_ for (id_, _), exists in zip(held, replies, strict=True) if exists}
        return sorted({*ids} - in_use)

    async def drop_by(self, ids: Sequence[str], last: Sequence[str]) -> None:
        """Takes the ids off every list. The lists in `last` go last, as a retry reads them."""
        postponed = list(map(self._keys.citing, last))
        async for page in self.database.scan("scan", match=self._keys.citing()):
            await self._take_off([key for key in page if key not in postponed], ids)
        await self.drop_from(last, ids)

    async def drop_from(self, source_ids: Sequence[str], ids: Sequence[str]) -> None:
        await self._take_off(list(map(self._keys.citing, source_ids)), ids)

    async def _take_off(self, keys: Sequence[str], ids: Sequence[str]) -> None:
        for start in range(0, len(ids), _PAGE):
            page = ids[start : start + _PAGE]
            calls = [command(key, "ZREM", *page, when_full=True) for key in keys]
            await self.database.run(calls, durably=True)

    @property
    def _keys(self) -> SideKeys:
        return SideKeys(self.namespace, self.tenant)
