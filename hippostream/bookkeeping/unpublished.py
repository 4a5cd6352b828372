"""The pieces of runs that a gateway has answered for, and that Kafka may not have yet."""

from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import unpublished_keys
from hippostream.schemas import RunPiece, encode
from hippostream.schemas.pieces import TimedPiece


@dataclass(frozen=True)
class Unpublished:
    """An entry's name is its piece's time, a colon, and the piece's own name."""

    database: Database
    namespace: str

    def adding(self, timed: TimedPiece) -> RedisCall:
        return command(self._key(name := _name(timed)), "HSET", name, encode(timed.piece))

    async def remove(self, pieces: Iterable[TimedPiece]) -> None:
        names = map(_name, pieces)
        await self.database.run([command(self._key(n), "HDEL", n, when_full=True) for n in names])

    async def older_than(self, time: int, most: int) -> list[TimedPiece]:
        """Returns the oldest, in their order."""
        keys = unpublished_keys(self.namespace)
        listed = await self.database.run([command(key, "HKEYS", when_full=True) for key in keys])
        names = sorted(name for names in listed for name in names if _time(name) < time)[:most]
        reads = [command(self._key(name), "HGET", name, when_full=True) for name in names]
        texts = await self.database.run(reads)
        return [_parsed(name, text) for name, text in zip(names, texts, strict=True) if text]

    async def of(self, tenant: str) -> AsyncIterator[tuple[str, TimedPiece]]:
        """Yields a tenant's pieces, each with the key that holds it."""
        for key in unpublished_keys(self.namespace):
            async for page in self.database.scan("hscan", key):
                for name, text in page.items():
                    if (timed := _parsed(name, text)).piece.tenant == tenant:
                        yield key, timed

    async def drop_if(self, tenant: str, goes: Callable[[RunPiece], bool]) -> None:
        await self.remove([timed async for _, timed in self.of(tenant) if goes(timed.piece)])

    def _key(self, name: str) -> str:
        keys = unpublished_keys(self.namespace)
        return keys[ord(name[-1]) % len(keys)]


def _name(timed: TimedPiece) -> str:
    return f"{timed.time}:{timed.piece.run_piece}"


def _time(name: str) -> int:
    return int(name.partition(":")[0])


def _parsed(name: str, text: str) -> TimedPiece:
    return TimedPiece(RunPiece.model_validate_json(text), _time(name))
