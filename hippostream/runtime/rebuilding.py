"""A stream worker's share of a rebuild: it replays pieces, whenever its own records leave it time.

Which partitions it reads has no bearing on that, so a rebalance does not touch a rebuild.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.bookkeeping.rebuild_pieces import PieceStore, RebuildPiece
from hippostream.errors import Outage
from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.memory.model.generation import Generation
from hippostream.memory.write.writer import Writer
from hippostream.outages import impatiently, together
from hippostream.runtime.fairness.backlog import Backlog
from hippostream.runtime.quarantine import Quarantine
from hippostream.runtime.replay import replay_piece
from hippostream.settings import Settings
from hippostream.telemetry.health import Health

logger = logging.getLogger(__name__)

_PAUSE = 0.05
_LEASES_OF_REST = 3


@dataclass
class Rebuilding:
    log: Log
    memory: Memory
    settings: Settings
    quarantine: Quarantine
    health: Health
    backlogs: Sequence[Backlog]
    _written_to: str | None = None
    _resting_until: float = 0

    @property
    def _lease(self) -> float:
        return self.settings.timings.piece_lease

    async def run(self) -> None:
        """Replays pieces while there are any. After one it looks often for the next to come."""
        counted_on_until = 0.0
        while generation := await self._next_generation():
            writer = await self.memory.writer(generation)
            pieces = PieceStore(self.memory.database, generation.name, self.settings)
            if self._has_time() and (piece := await pieces.take()):
                self._written_to = generation.name
                await self._holding(pieces, piece, writer)
                counted_on_until = time.monotonic() + self._lease
            elif time.monotonic() < counted_on_until:
                await asyncio.sleep(_PAUSE)
            else:
                return

    async def _next_generation(self) -> Generation | None:
        if not (current := await self.memory.generations.read()):
            return None
        if self._written_to and self._written_to not in current.names:
            await self.memory.generations.tidy()  # the last piece has brought some of its keys back
            self._written_to = None
        return current.next

    def _has_time(self) -> bool:
        """Says whether no live record waits. One held by an outage may need this very rebuild."""
        if time.monotonic() < self._resting_until:
            return False
        return bool(self.health.waits) or not any(any(b.lines.in_turn()) for b in self.backlogs)

    async def _holding(self, pieces: PieceStore, piece: RebuildPiece, writer: Writer) -> None:
        async with together() as tasks:
            replaying = tasks.create_task(self._replay(piece, writer))
            while not (await asyncio.wait([replaying], timeout=self._lease / 4))[0]:
                await pieces.hold(piece)
        # The command does a dropped piece itself, and so can tell its user what is left out.
        await (pieces.finish if replaying.result() else pieces.drop)(piece)

    async def _replay(self, piece: RebuildPiece, writer: Writer) -> bool:
        """Says whether the whole piece was applied. After an outage, others go on without us."""
        try:
            async with self.quarantine.in_company(), self.memory.using(writer.generation):
                with impatiently():
                    return not await replay_piece(self.log, self.memory, writer, piece)
        except Outage as outage:
            logger.warning("%s Leaving the rebuild to the others for a while.", outage)
            self._resting_until = time.monotonic() + _LEASES_OF_REST * self._lease
            return False
