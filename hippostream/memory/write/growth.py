"""Keeps the pieces of growing runs, and stores each run when it is due."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.memory.model.assembly import Assembly
from hippostream.memory.model.changes import Arrival, Expiry, Piece
from hippostream.memory.store.heads import Identity
from hippostream.memory.store.run_pieces import LIFETIME_S, new_lease
from hippostream.memory.store.store import Store
from hippostream.memory.write.indexer import Indexer
from hippostream.schemas import ReceiptStatus, Refusal
from hippostream.schemas.fields import now_ms

log = logging.getLogger(__name__)

_RUNS_AT_ONCE = 8
_parsed = Piece.model_validate_json


@dataclass(frozen=True)
class Growth:
    store: Store
    indexer: Indexer
    assembly: Assembly

    async def add(self, pieces: Sequence[Piece]) -> list[ReceiptStatus]:
        """A piece is written before its head is read, and a tombstone before pieces are dropped.

        So whichever comes second sees the other.
        """
        held, runs = self.store.run_pieces, [(each.tenant, each.source_id) for each in pieces]
        progress = await held.add(pieces)
        ended = {h.identity for h in await self.store.heads.read([*{*runs}]) if h.head.retracted}
        for run in ended:
            await held.drop(run)
        waits: dict[Identity, float] = {}
        for run, piece, so_far in zip(runs, pieces, progress, strict=True):
            if so_far and run not in ended and waits.get(run) != 0:
                waits[run] = self.assembly.wait_after(piece, so_far)
        now, lease = time.time(), new_lease()
        await held.set_due({run: now + wait if wait else lease for run, wait in waits.items()})
        ripe = [run for run, wait in waits.items() if not wait]
        stored = await self._store(ripe, lease, at_once=True)
        return [
            stored.get(run, "applied") if so_far and run not in ended else "retracted"
            for run, so_far in zip(runs, progress, strict=True)
        ]

    async def store_due(self, until: float) -> None:
        """Stores the runs that are due by that time, in seconds since the epoch."""
        held, lease = self.store.run_pieces, new_lease()
        while runs := await held.take_due(until, _RUNS_AT_ONCE, lease):
            await self._store(runs, lease)

    async def settle(self) -> None:
        """Ends a replay, which cannot tell which runs have broken off, and has brought old ones."""
        held, lease = self.store.run_pieces, new_lease()
        async for runs in held.waiting():
            await held.set_due(dict.fromkeys(runs, lease))
            for start in range(0, len(runs), _RUNS_AT_ONCE):
                await self._store(runs[start : start + _RUNS_AT_ONCE], lease)
        for tenant in await self.store.tenants():
            async for run in held.runs(tenant):
                await self._drop_by(run, now_ms() - 1000 * LIFETIME_S)

    async def expire(self, expiries: Sequence[Expiry]) -> None:
        for each in expiries:
            await self._drop_by((each.tenant, each.source_id), each.time)

    async def drop_below(self, tenant: str, floor: int) -> None:
        """What is left of a run is stored anew, as it may have lost to what the removal takes."""
        held = self.store.run_pieces
        async for run in held.runs(tenant):
            texts = await held.read(run)
            removed = [name for name, text in texts.items() if _parsed(text).logged_at < floor]
            if len(removed) == len(texts):
                await held.drop(run)
            elif removed:
                await held.drop(run, removed)
                await held.set_due({run: 0})

    async def _drop_by(self, run: Identity, time: int) -> None:
        """A run that has grown since that time keeps all of its pieces."""
        if 0 < await self.store.run_pieces.last_time(run) <= time:
            await self.store.runs.bookmarks.drop(*run)
            await self.store.run_pieces.drop(run)

    async def _store(
        self, runs: Sequence[Identity], lease: float, *, at_once: bool = False
    ) -> dict[Identity, ReceiptStatus]:
        arrivals: dict[Identity, Arrival] = {}
        for run in runs:
            texts = await self.store.run_pieces.read(run)
            try:
                if arrival := await asyncio.to_thread(self._arrival, [*texts.values()]):
                    arrivals[run] = arrival
            except Refusal as refusal:
                log.warning("The run %r of %r is not stored: %s.", run[1], run[0], refusal)
            except Exception:  # or it would end one worker after another, with no record to blame
                log.exception("The run %r of %r is not stored.", run[1], run[0])
        statuses = await self.indexer.index([*arrivals.values()])
        await self.store.run_pieces.note_stored(runs, lease, at_once)
        return dict(zip(arrivals, statuses, strict=True))

    def _arrival(self, texts: Sequence[str]) -> Arrival | None:
        return self.assembly.arrival([*map(_parsed, texts)], sum(map(len, texts)))
