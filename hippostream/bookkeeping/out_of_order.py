"""Lists the records that were applied before an earlier one. A rebuild must replay them too."""

from collections.abc import Sequence

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import log_keys
from hippostream.schemas.offsets import Offsets, Partition, parse_partition, partition_name

_RECORDS_A_CALL = 1000


class OutOfOrderStore:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._key = log_keys(namespace).ahead

    async def add(self, records: Sequence[tuple[str, int, int]]) -> None:
        words = [w for topic, n, offset in records for w in ("0", _name((topic, n), offset))]
        for start in range(0, len(words), size := 2 * _RECORDS_A_CALL):
            call = command(self._key, "ZADD", *words[start : start + size], when_full=True)
            await self._database.run([call], durably=True)

    async def drop_below(self, applied: Offsets) -> None:
        spans = [(f"[{_name(p, 0)}", f"({_name(p, end)}") for p, end in applied.items()]
        calls = [command(self._key, "ZREMRANGEBYLEX", *span, when_full=True) for span in spans]
        await self._database.run(calls)

    async def read(self) -> list[tuple[str, int, int]]:
        """Gives each record's topic, partition and offset."""
        pages = self._database.scan("zscan", self._key)
        names = [name.rpartition(":") async for page in pages for name, _ in page]
        return [(*parse_partition(partition), int(offset)) for partition, _, offset in names]


def _name(partition: Partition, offset: int) -> str:
    """A partition's names sort as their offsets do."""
    return f"{partition_name(partition)}:{offset:019d}"
