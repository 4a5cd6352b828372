"""Cuts a rebuild's work into pieces, and has the stream workers do them.

A piece is some records of the log, or some entries of an export.
The command does pieces itself while no worker takes any. It also does each that a worker has
dropped, so that a record that kills a process does not go on from worker to worker.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

from hippostream.bookkeeping.rebuild_pieces import PieceStates, PieceStore, RebuildPiece
from hippostream.memory.model.changes import dump_change
from hippostream.operations.export_file import ExportFile
from hippostream.outages import together
from hippostream.schemas.offsets import Offsets, Partition, Stretches, shortfall

_FEWEST_RECORDS, _MOST_RECORDS = 8, 256
_MOST_BYTES = 2**19
_ON_OFFER = 16
_MOST_UNNOTED = 256  # they are held until every piece before them is done
_PAUSE = 0.05


@dataclass
class Sharing:
    store: PieceStore
    replay: Callable[[RebuildPiece], Coroutine[Any, Any, None]]
    note: Callable[[Stretches], Awaitable[None]]
    """It is given what has been done since its last call, which may be nothing."""
    _unnoted: list[RebuildPiece] = field(default_factory=list)
    _undone: dict[str, RebuildPiece] = field(default_factory=dict)

    async def run(self, pieces: Iterator[RebuildPiece]) -> None:
        own: asyncio.Task[None] | None = None
        room = _ON_OFFER
        async with together() as tasks:
            while await self._offer(list(islice(pieces, max(room, 0)))):
                states = await self.store.states(list(self._undone.values()))
                for piece in states.done:
                    self._undone.pop(piece.name, None)
                if (not own or own.done()) and (left := await self._left_to_us(states)):
                    own = tasks.create_task(self._do(left))
                if own and not own.done():
                    await asyncio.wait([own], timeout=_PAUSE)
                elif not states.done:
                    await asyncio.sleep(_PAUSE)
                await self._note_in_order()
                waiting = sum(piece.name in self._undone for piece in states.waiting)
                room = min(_ON_OFFER - waiting, _MOST_UNNOTED - len(self._unnoted))

    async def _offer(self, pieces: list[RebuildPiece]) -> bool:
        """Whether there is anything to wait for."""
        await self.store.offer(pieces)
        self._unnoted += pieces
        self._undone |= {piece.name: piece for piece in pieces}
        return bool(self._unnoted)

    async def _left_to_us(self, states: PieceStates) -> RebuildPiece | None:
        for piece in states.dropped:
            if piece.name in self._undone:  # or we have just done it
                return piece
        if states.waiting and not states.has_workers:
            return states.waiting[0] if await self.store.withdraw(states.waiting[0]) else None
        return None

    async def _do(self, piece: RebuildPiece) -> None:
        await self.replay(piece)
        self._undone.pop(piece.name, None)

    async def _note_in_order(self) -> None:
        gapless = list(takewhile(lambda piece: piece.name not in self._undone, self._unnoted))
        starts = {piece.partition: piece.start for piece in reversed(gapless)}
        await self.note({p.partition: range(starts[p.partition], p.stop) for p in gapless})
        del self._unnoted[: len(gapless)]


def pieces_of_log(reached: Offsets, until: Offsets) -> Iterator[RebuildPiece]:
    left = shortfall(reached, until)
    for partition, end in sorted(until.items()):
        start = reached.get(partition, 0)
        while start < end:
            stop = min(start + _size(left), end)
            yield RebuildPiece(partition=partition, start=start, stop=stop)
            start, left = stop, left - (stop - start)


def pieces_of_export(export: ExportFile, reached: Offsets) -> Iterator[RebuildPiece]:
    partition = partition_of(export)
    start, size = reached.get(partition, 0), 0
    entries: list[str] = []
    for change in islice(export.changes(), start, None):
        entries.append(dump_change(change).decode())
        stop, size = start + len(entries), size + len(entries[-1])
        if stop == export.size or size >= _MOST_BYTES or len(entries) == _size(export.size - start):
            yield RebuildPiece(partition=partition, start=start, stop=stop, entries=entries)
            start, size, entries = stop, 0, []


def partition_of(export: ExportFile) -> Partition:
    """Names an export like a partition, so that its progress is noted in the same way."""
    return f"export/{export.header.created_at}/{export.size}", 0


def _size(left: int) -> int:
    """Pieces get smaller towards the end, so that the workers finish together."""
    return min(max(left // 16, _FEWEST_RECORDS), _MOST_RECORDS)
