"""The pieces of the runs that may still grow, and when each of those runs is to be stored."""

import random
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import Keys, RunPieceKeys
from hippostream.memory.model.alias import head_shard_of
from hippostream.memory.model.assembly import Progress
from hippostream.memory.model.changes import Piece, dump_change
from hippostream.memory.store.heads import Identity

LIFETIME_S = 2 * 24 * 3600  # a gateway goes on from a piece for a day, and workers may lag

_LEASE_S = 300


def new_lease() -> float:
    """Returns the time at which another worker takes a run over. It also names this attempt."""
    return round(time.time() + _LEASE_S + random.random(), 5)


@dataclass(frozen=True)
class RunPieceStore:
    database: Database
    keys: Keys
    shards: int

    async def add(self, pieces: Sequence[Piece]) -> list[Progress | None]:
        """Returns the progress of each one's run, or None if it is from before a removal."""
        calls = []
        for each in pieces:
            name = f"{each.opened_at}:{each.time:015d}:{each.run_piece}"
            held = each.source_id, name, dump_change(each), max(len(each.said), 1)
            times = (
                each.logged_at,
                each.erases_until or 0,
                LIFETIME_S,
                0 if each.goes_on else each.time,
            )
            keys = self._keys_of((each.tenant, each.source_id))
            calls.append(RedisCall("pieces/add", keys, (*held, *times)))
        enrolments = [command(self.keys.tenants, "SADD", t) for t in {p.tenant for p in pieces}]
        replies = await self.database.run([*calls, *enrolments], durably=True)
        return [Progress(*counts) if counts else None for counts in replies[: len(calls)]]

    async def read(self, run: Identity) -> dict[str, str]:
        """Returns a run's pieces as JSON, by their names, and always in the same order."""
        held = await self.database.read("HGETALL", self._keys_of(run).pieces)
        return {name: held[name] for name in sorted(held) if ":" in name}

    async def last_time(self, run: Identity) -> int:
        names = await self.database.read("HKEYS", self._keys_of(run).pieces)
        return max((int(name.split(":")[1]) for name in names if ":" in name), default=0)

    async def runs(self, tenant: str) -> AsyncIterator[Identity]:
        for number in range(self.shards):
            growing = self.keys.run_pieces(tenant, number, "").growing
            async for page in self.database.scan("zscan", growing):
                for source_id, _ in page:
                    yield tenant, source_id

    async def unstored(self, tenant: str) -> set[str]:
        """Returns the ids of the runs that have pieces, and have not been stored yet."""
        sets = (self.keys.run_pieces(tenant, n, "").unstored for n in range(self.shards))
        return {id_ for key in sets for id_ in await self.database.read("SMEMBERS", key)}

    async def waiting(self) -> AsyncIterator[list[Identity]]:
        """Yields in pages the runs that are due at any time."""
        async for page in self.database.scan("zscan", self.keys.due_runs):
            yield [tuple(orjson.loads(run)) for run, _ in page]

    async def set_due(self, times: Mapping[Identity, float]) -> None:
        due = self.keys.due_runs
        calls = [command(due, "ZADD", repr(at), orjson.dumps(run)) for run, at in times.items()]
        await self.database.run(calls, durably=True)

    async def take_due(self, until: float, most: int, lease: float) -> list[Identity]:
        call = RedisCall("pieces/take_due", [self.keys.due_runs], (until, most, lease), True)
        [taken] = await self.database.run([call])
        return [tuple(orjson.loads(each)) for each in taken]

    async def note_stored(self, runs: Sequence[Identity], lease: float, at_once: bool) -> None:
        """A run that has had another piece since the lease was taken stays due."""
        due, counts = [self.keys.due_runs], ["stored", *["ended"] * at_once]
        calls = [
            RedisCall("pieces/note_stored", self._keys_of(run), (run[1], *counts), True)
            for run in runs
        ]
        calls += [RedisCall("pieces/release", due, (orjson.dumps(r), lease), True) for r in runs]
        await self.database.run(calls)

    async def drop(self, run: Identity, names: Sequence[str] = ()) -> None:
        """Drops these pieces of a run, or else all."""
        keys, due = self._keys_of(run), self.keys.due_runs
        calls = [command(keys.pieces, "HDEL", name, when_full=True) for name in names] or [
            RedisCall("pieces/drop", keys, [run[1]], True),
            command(due, "ZREM", orjson.dumps(run), when_full=True),
        ]
        await self.database.run(calls, durably=True)

    def _keys_of(self, run: Identity) -> RunPieceKeys:
        tenant, source_id = run
        return self.keys.run_pieces(tenant, head_shard_of(source_id, self.shards), source_id)
