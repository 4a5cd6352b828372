"""The pointer in Redis, and the offsets up to which its generations hold the log."""

from collections.abc import Mapping

from hippostream.memory.database import Call, Database
from hippostream.memory.generation import Pointer
from hippostream.memory.keys import LogKeys, any_generation, generation_of

Partition = tuple[str, int]
Offsets = dict[Partition, int]
"""For each partition, the offset below which everything is meant."""
Stretches = Mapping[Partition, range]


class Pointers:
    def __init__(self, database: Database, namespace: str) -> None:
        self.last: Pointer | None = None
        """What the latest read found."""
        self._text: str | None = None
        self._tidied: tuple[str, str] | None = None
        self._database = database
        self._keys = LogKeys(namespace)

    async def read(self) -> Pointer | None:
        text = await self._database.read(lambda redis: redis.get(self._keys.pointer))
        if text != self._text:
            self.last, self._text = Pointer.parse(text) if text else None, text
        return self.last

    async def move(self, old: Pointer | None, new: Pointer) -> bool:
        """False if another process has moved it first."""
        keys = self._keys
        call = Call(
            "move_pointer",
            [keys.pointer, keys.applied, keys.replayed],
            [*(old.names if old else ("", "")), new.model_dump_json(exclude_none=True)],
            when_full=True,  # giving up a rebuild makes room
        )
        return bool(*await self._database.run([call], durably=True))

    async def applied(self) -> Offsets:
        """Of the live generation."""
        return await self._offsets(self._keys.applied)

    async def replayed(self) -> Offsets:
        """Of the next generation."""
        return await self._offsets(self._keys.replayed)

    async def note_applied(self, pointer: Pointer, stretches: Stretches) -> bool:
        """False if the pointer has moved, so that a generation may have missed them."""
        return await self._advance(self._keys.applied, pointer, stretches)

    async def note_replayed(self, pointer: Pointer, stretches: Stretches) -> bool:
        return await self._advance(self._keys.replayed, pointer, stretches)

    async def tidy(self) -> None:
        """Delete every generation that the pointer does not name. None is written before it is."""
        namespace = self._keys.namespace
        async for page in self._database.scan("scan", match=any_generation(namespace)):
            if pointer := await self.read():
                former = [k for k in page if generation_of(namespace, k) not in pointer.names]
                await self._database.delete(former)

    async def tidy_after_a_move(self) -> None:
        """Whoever moved the pointer may have died before it had tidied."""
        if (pointer := await self.read()) and pointer.names != self._tidied:
            await self.tidy()
            self._tidied = pointer.names

    async def _offsets(self, key: str) -> Offsets:
        held = await self._database.read(lambda redis: redis.hgetall(key))
        return {parse_partition(name): int(offset) for name, offset in held.items()}

    async def _advance(self, key: str, pointer: Pointer, stretches: Stretches) -> bool:
        arguments: list[str | int] = list(pointer.names)
        for partition, stretch in stretches.items():
            arguments += [partition_name(partition), stretch.start, stretch.stop]
        call = Call("advance", [self._keys.pointer, key], arguments, when_full=True)
        return bool(*await self._database.run([call], durably=True))


def partition_name(partition: Partition) -> str:
    return "{}:{}".format(*partition)


def parse_partition(name: str) -> Partition:
    topic, _, number = name.rpartition(":")
    return topic, int(number)


def furthest(*several: Offsets) -> Offsets:
    partitions = {partition for offsets in several for partition in offsets}
    return {p: max(offsets.get(p, 0) for offsets in several) for p in partitions}


def shortfall(reached: Offsets, wanted: Offsets) -> int:
    """How many of the wanted offsets lie beyond those that were reached."""
    return sum(max(end - reached.get(partition, 0), 0) for partition, end in wanted.items())
