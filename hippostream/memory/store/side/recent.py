"""A list of the ids of things that expire, in the order of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.memory.model.changes import END_OF_TIME
from hippostream.memory.model.listing import Position, Stretch
from hippostream.schemas.fields import now_ms


@dataclass(frozen=True)
class Recent:
    database: Database
    key: str

    def adding(self, id_: str, time: int, ttl_s: int) -> RedisCall:
        return RedisCall("answers/enlist", [self.key], [id_, time, now_ms(), ttl_s])

    async def keep_those(self, key_of: Callable[[str], str], ids: Sequence[str]) -> None:
        """Takes off the list those of these ids whose key has gone."""
        checks = [command(key_of(id_), "EXISTS", when_full=True) for id_ in ids]
        held = zip(ids, await self.database.run(checks), strict=True)
        calls = [
            command(self.key, "ZREM", id_, when_full=True) for id_, exists in held if not exists
        ]
        await self.database.run(calls, durably=True)

    async def review(self, key_of: Callable[[str], str]) -> None:
        """Takes off every id whose key has gone."""
        async for page in self.database.scan("zscan", self.key):
            await self.keep_those(key_of, [id_ for id_, _ in page])

    async def stretch(self, below: Position | None, count: int) -> Stretch:
        below = below or Position(END_OF_TIME, "")
        ties = await self.database.read("ZCOUNT", self.key, below.time, below.time)
        limits = below.time, 0, "WITHSCORES", "LIMIT", 0, ties + count + 1
        flat = await self.database.read("ZREVRANGEBYSCORE", self.key, *limits)
        read = (Position(int(time), id_) for id_, time in zip(flat[::2], flat[1::2], strict=True))
        found = [position for position in read if position < below]
        return Stretch(found[:count], found[count - 1] if len(found) > count else None)
