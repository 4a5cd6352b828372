"""Where a rebuild offers its work to the stream workers, a piece at a time.

It all expires within seconds, and to lose any of it only means that a piece is done again.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from hippostream.bookkeeping.workers import intake_of
from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import piece_keys
from hippostream.schemas.fields import digest
from hippostream.schemas.offsets import Partition, partition_name
from hippostream.settings import Settings


class RebuildPiece(BaseModel):
    """Some records of one partition, or some entries of an export."""

    partition: Partition
    start: int
    stop: int
    entries: list[str] | None = None
    """An export's changes, since only the command can read its file."""

    @property
    def name(self) -> str:
        """A partition's names sort as their offsets do."""
        return f"{partition_name(self.partition)}:{self.start:019d}-{self.stop}"


class PieceStates(NamedTuple):
    has_workers: bool
    waiting: list[RebuildPiece]
    done: list[RebuildPiece]
    dropped: list[RebuildPiece]
    """These are neither on offer nor in a worker's hands."""


class PieceStore:
    """Only processes that would make the same of a record see the same pieces."""

    def __init__(self, database: Database, generation: str, settings: Settings) -> None:
        llm = settings.llm_model if settings.extraction == "llm" else None
        terms = digest(generation, intake_of(settings), llm)
        self._database = database
        self._keys = self._waiting, self._taken = piece_keys(settings.namespace, terms)
        self._lease_ms = round(1000 * settings.timings.piece_lease)

    async def offer(self, pieces: Sequence[RebuildPiece]) -> None:
        words = [word for piece in pieces for word in (piece.name, piece.model_dump_json())]
        if words:
            await self._write(self._waiting, "HSETEX", *self._leased(len(pieces)), *words)

    async def states(self, pieces: Sequence[RebuildPiece]) -> PieceStates:
        arguments: list[int | str] = [self._lease_ms, *(piece.name for piece in pieces)]
        call = RedisCall("log/read_pieces", self._keys, arguments)
        [(has_workers, *states)] = await self._database.run([call])
        found: defaultdict[str, list[RebuildPiece]] = defaultdict(list)
        for piece, state in zip(pieces, states, strict=True):
            found[state].append(piece)
        return PieceStates(bool(has_workers), found["waiting"], found["done"], found["dropped"])

    async def withdraw(self, piece: RebuildPiece) -> bool:
        """Returns False if a worker has already taken the piece."""
        return bool(await self._write(self._waiting, "HDEL", piece.name))

    async def take(self) -> RebuildPiece | None:
        [text] = await self._database.run(
            [RedisCall("log/take_piece", self._keys, [self._lease_ms])]
        )
        return RebuildPiece.model_validate_json(text) if text else None

    async def hold(self, piece: RebuildPiece) -> None:
        await self._write(self._taken, "HPEXPIRE", self._lease_ms, "FIELDS", 1, piece.name)

    async def finish(self, piece: RebuildPiece) -> None:
        await self._write(self._taken, "HSETEX", *self._leased(1), piece.name, "done")

    async def drop(self, piece: RebuildPiece) -> None:
        await self._write(self._taken, "HDEL", piece.name)

    def _leased(self, fields: int) -> tuple[str | int, ...]:
        return "PX", self._lease_ms, "FIELDS", fields

    async def _write(self, key: str, name: str, *arguments: str | int) -> object:
        [reply] = await self._database.run([command(key, name, *arguments)])
        return reply
