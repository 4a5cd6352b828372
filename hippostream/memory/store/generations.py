"""Which generations there are, and the offsets up to which each holds the log."""

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import any_generation, generation_of, log_keys
from hippostream.memory.model.generation import Generations
from hippostream.memory.store.evictions import Evictions
from hippostream.schemas.offsets import (
    Offsets,
    Stretches,
    furthest,
    parse_partition,
    partition_name,
)


class GenerationStore:
    def __init__(self, database: Database, namespace: str) -> None:
        self.last: Generations | None = None
        """What the latest read found."""
        self.noted: Offsets = {}
        """The furthest that this process has applied. Its commit follows up to a second later."""
        self.evictions = Evictions(database, namespace)
        self._text: str | None = None
        self._tidied: tuple[str, str] | None = None
        self._database, self._namespace = database, namespace
        self._keys = log_keys(namespace)

    async def read(self) -> Generations | None:
        text = await self._database.read("GET", self._keys.generations)
        if text != self._text:
            self.last, self._text = Generations.parse(text) if text else None, text
        return self.last

    async def announce(self, name: str) -> None:
        """Keeps `tidy` off a coming generation until the next switch, which names it or not."""
        call = command(self._keys.announced, "SADD", name, when_full=True)
        await self._database.run([call], durably=True)

    async def switch(self, old: Generations | None, new: Generations) -> bool:
        """False if another process has switched first."""
        await self.evictions.note()  # so that none is laid to a generation that came after it
        keys = self._keys
        call = RedisCall(
            "log/switch",
            [keys.generations, keys.applied, keys.replayed, keys.announced],
            [*(old.names if old else ("", "")), new.model_dump_json(exclude_none=True)],
            when_full=True,  # giving up a rebuild makes room
        )
        return bool(*await self._database.run([call], durably=True))

    async def applied(self) -> Offsets:
        """Returns how far the live generation has applied the log."""
        return await self._offsets(self._keys.applied)

    async def replayed(self) -> Offsets:
        """Returns how far the next generation has replayed the log."""
        return await self._offsets(self._keys.replayed)

    async def note_applied(self, current: Generations, stretches: Stretches) -> bool:
        """False if there has been a switch, so that a generation may have missed them."""
        if is_noted := await self._advance(self._keys.applied, current, stretches):
            self.noted = furthest(self.noted, {p: each.stop for p, each in stretches.items()})
        return is_noted

    async def note_replayed(self, current: Generations, stretches: Stretches) -> bool:
        return await self._advance(self._keys.replayed, current, stretches)

    async def tidy(self) -> None:
        """Delete every generation that is neither live, next nor announced."""
        namespace = self._namespace
        async for page in self._database.scan("scan", match=any_generation(namespace)):
            # In this order, since a switch moves a name from the first to the second.
            announced = await self._database.read("SMEMBERS", self._keys.announced)
            if current := await self.read():
                kept = {*announced, *current.names}
                former = [key for key in page if generation_of(namespace, key) not in kept]
                await self._database.delete(former)

    async def tidy_after_a_switch(self) -> None:
        """Whoever switched may have died before it had tidied."""
        if (current := await self.read()) and current.names != self._tidied:
            await self.tidy()
            self._tidied = current.names

    async def _offsets(self, key: str) -> Offsets:
        held = await self._database.read("HGETALL", key)
        return {parse_partition(name): int(offset) for name, offset in held.items()}

    async def _advance(self, key: str, current: Generations, stretches: Stretches) -> bool:
        arguments: list[str | int] = list(current.names)
        for partition, stretch in stretches.items():
            arguments += [partition_name(partition), stretch.start, stretch.stop]
        call = RedisCall("log/advance", [self._keys.generations, key], arguments, when_full=True)
        return bool(*await self._database.run([call], durably=True))
