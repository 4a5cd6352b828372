"""Gets into the log the pieces of runs that Redis holds for a gateway, also for a dead one."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.kafka.publisher import Publisher
from hippostream.kafka.records import Outgoing
from hippostream.kafka.results import identity_key
from hippostream.memory import Memory
from hippostream.schemas import Topics, encode
from hippostream.schemas.fields import now_ms
from hippostream.schemas.pieces import TimedPiece

log = logging.getLogger(__name__)

MOST_AT_ONCE = 256


async def without_the_forgotten(memory: Memory, pieces: Sequence[TimedPiece]) -> list[TimedPiece]:
    """A stream worker would keep the run of a forgotten person out, but Kafka would hold it."""
    people = [*{(piece.tenant, name) for piece, _ in pieces if (name := piece.pseudonym)}]
    read = await memory.read(lambda store: store.heads.read(people)) if people else None
    heads = {held.identity: held.head for held in read or ()}
    return [
        each
        for each in pieces
        if not (owner := heads.get((each.piece.tenant, each.piece.pseudonym or "")))
        or not owner.ends(each.piece.existed_at)
    ]


@dataclass(frozen=True)
class Takeover:
    """A piece that is published twice does no harm, so nobody has to know who is still alive."""

    topics: Topics
    memory: Memory
    publisher: Publisher
    patience_s: float

    async def run(self) -> None:
        held, before = self.memory.runs.unpublished, now_ms() - round(1000 * self.patience_s)
        while left := await held.older_than(before, MOST_AT_ONCE):
            kept = await without_the_forgotten(self.memory, left)
            await self.publisher.publish([*map(self._record, kept)])
            await held.remove(left)
            log.info("Published %d pieces of runs that a gateway had left.", len(kept))

    def _record(self, timed: TimedPiece) -> Outgoing:
        key = identity_key(timed.piece.tenant, timed.piece.id)
        return Outgoing(self.topics.trajectories, encode(timed.piece), key, timestamp_ms=timed.time)
