"""Makes the next generation from the log while the live one serves, and switches over.

From the moment that there is a next generation, the workers write to both. So a replay need
only reach the offsets that were applied by then, and the records that were applied beyond those.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from hippostream.bookkeeping.out_of_order import OutOfOrderStore
from hippostream.bookkeeping.rebuild_pieces import PieceStore, RebuildPiece
from hippostream.errors import HippostreamError
from hippostream.kafka.log import Log
from hippostream.kafka.records import Coordinates
from hippostream.memory import Memory
from hippostream.memory.model.changes import Arrival
from hippostream.memory.model.generation import Generation, Generations
from hippostream.memory.write.centroid_fitting import fit_centroids
from hippostream.operations.export_file import ExportFile
from hippostream.operations.sharing import Sharing, partition_of, pieces_of_export, pieces_of_log
from hippostream.outages import retry_outages
from hippostream.runtime.replay import (
    changes_at,
    describe_gaps,
    left_out_by,
    replay_piece,
    trimmed,
    with_whole_journal,
)
from hippostream.schemas.offsets import Offsets, Stretches, furthest, partition_name, shortfall
from hippostream.settings import Settings

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]
"""Called with the records that are done, and their total."""


class Rebuilt(BaseModel):
    generation: str
    embedder: str
    shards: int
    replayed: int
    """Records of the log."""
    missing: int
    """Records that the log had lost."""


class _Displaced(HippostreamError):
    def __init__(self) -> None:
        super().__init__("This rebuild was aborted, replaced or finished by another one.")


@dataclass(frozen=True)
class _Plan:
    current: Generations
    next: Generation
    skipped: Offsets
    """Below these, an export stands in for the log, or the log has lost its records."""
    until: Offsets
    out_of_order: list[Coordinates]


@dataclass(frozen=True)
class Rebuild:
    log: Log
    memory: Memory
    settings: Settings
    export: ExportFile | None
    allow_gaps: bool
    progress: Progress

    async def run(self) -> Rebuilt:
        start = await self._start()
        await self._reach(start)  # so that a refusal leaves everything as it was
        current = await self._begin()
        assert current.next
        # These are read first, since they leave their list as the offsets pass them.
        out_of_order = await self._out_of_order()
        until, gaps = await self._reach(start)
        skipped = furthest(start, {partition: gap.stop for partition, gap in gaps.items()})
        try:
            # One attempt from end to end: after a failover it goes on from what Redis has noted.
            await retry_outages(
                self._finish, _Plan(current, current.next, skipped, until, out_of_order)
            )
        except _Displaced:
            await self.memory.generations.tidy()
            raise
        await self.memory.generations.tidy()
        return Rebuilt(
            generation=current.next.name,
            embedder=current.next.embedder,
            shards=current.next.shards,
            replayed=shortfall(skipped, until),
            missing=sum(map(len, gaps.values())),
        )

    async def _finish(self, plan: _Plan) -> None:
        memory, generations = self.memory, self.memory.generations
        if (found := await generations.read()) and found.live.name == plan.next.name:
            return  # the reply to the switch was lost
        await self._copy_floors(plan.current.live, plan.next)
        await self._fill(plan)
        if plan.current.live.is_of_format_1:
            await memory.answers.list_all(memory.answer_ttl_s)
        if await generations.evictions.have_hit(plan.next.name):
            raise HippostreamError(
                "Redis has evicted keys during this rebuild. "
                "Set `maxmemory-policy noeviction`, and run it again."
            )
        if not await generations.switch(plan.current, Generations(live=plan.next)):
            raise _Displaced

    async def _fill(self, plan: _Plan) -> None:
        log, memory, export = self.log, self.memory, self.export
        writer = await memory.writer(plan.next)

        async def replay(piece: RebuildPiece) -> None:
            _warn_of(await replay_piece(log, memory, writer, piece))

        pieces = PieceStore(memory.database, plan.next.name, self.settings)
        sharing = Sharing(pieces, replay, partial(self._note, plan))

        async def share(until: Offsets, cut: Callable[[Offsets], Iterator[RebuildPiece]]) -> None:
            while shortfall(reached := await memory.generations.replayed(), until):
                await sharing.run(cut(reached))

        if export:
            await share(self._end_of_export, partial(pieces_of_export, export))
        await self._note(plan, {p: range(plan.skipped.get(p, 0)) for p in plan.until})
        for topic in log.topics.replayed:  # one by one, since the journal says what to skip
            until = {p: end for p, end in plan.until.items() if p[0] == topic}
            await share(until, partial(pieces_of_log, until=until))
        async with aclosing(changes_at(log, memory, plan.out_of_order)) as batches:
            async for changes in batches:
                _warn_of(await left_out_by(writer, changes))
        await writer.growth.settle()

    async def _note(self, plan: _Plan, stretches: Stretches) -> None:
        if not await self.memory.generations.note_replayed(plan.current, stretches):
            raise _Displaced
        if stretches:
            until = plan.until | self._end_of_export
            reached = furthest(plan.skipped, await self.memory.generations.replayed())
            total = shortfall(plan.skipped, until)
            self.progress(total - shortfall(reached, until), total)

    @property
    def _end_of_export(self) -> Offsets:
        return {partition_of(self.export): self.export.size} if self.export else {}

    async def _start(self) -> Offsets:
        if not self.export:
            return {}
        header, path = self.export.header, self.export.path
        if header.tenant is not None:
            raise HippostreamError(f"{path} holds one tenant. A rebuild needs an export of all.")
        if header.log != await self.log.identity():
            raise HippostreamError(
                f"{path} is from another Kafka cluster or namespace, so its offsets mean nothing "
                "here. Take it in with `hippostream restore`."
            )
        return header.applied

    async def _reach(self, start: Offsets) -> tuple[Offsets, Stretches]:
        """The offsets to reach, and the stretches before them that the log has lost."""
        until = furthest(await self.log.committed(), await self.memory.generations.applied(), start)
        extents = await self.log.extents(self.log.topics.replayed)
        for partition, offset in until.items():
            if offset > extents.get(partition, range(0)).stop:
                raise HippostreamError(
                    f"The memory holds more of {partition_name(partition)} than the log has ever "
                    "had, so Kafka was replaced. Export it, and restore that into a new namespace."
                )
        until = with_whole_journal(until, extents, self.log.topics.journal)
        gaps = trimmed(start, until, extents)
        if gaps and not self.allow_gaps:
            raise HippostreamError(describe_gaps(gaps))
        return until, gaps

    async def _out_of_order(self) -> list[Coordinates]:
        """Lists the records that were applied out of order, and that the log still has."""
        listed = await OutOfOrderStore(self.memory.database, self.memory.namespace).read()
        extents = await self.log.extents(self.log.topics.replayed)
        return [(topic, n, at) for topic, n, at in listed if at in extents.get((topic, n), ())]

    async def _begin(self) -> Generations:
        generations = self.memory.generations
        found = await generations.read()
        model = found.live if found else self.export.header.generation if self.export else None
        wanted = await self.memory.embedders.new_generation(model)
        while True:
            current = await self.memory.ensure_generations()
            begun = current.next
            if (
                begun
                and begun.has_probe(wanted.probe)
                and (begun.shards, begun.format) == (wanted.shards, wanted.format)
                and not await generations.evictions.have_hit(begun.name)
            ):
                logger.info("Going on with a rebuild that was begun before.")
                return current
            live, new = self.memory.store(current.live), self.memory.store(wanted)
            await retry_outages(generations.announce, wanted.name)
            await retry_outages(fit_centroids, live, new, await self.memory.embedders.of(wanted))
            if await generations.switch(
                current, begun_now := Generations(live=current.live, next=wanted)
            ):
                await generations.tidy()
                return begun_now

    async def _copy_floors(self, live: Generation, next_: Generation) -> None:
        """Copies the tenants' removals first, or older tombstones would hit what came later."""
        old, new = self.memory.store(live), self.memory.store(next_)
        for tenant in await old.tenants():
            if floor := await old.heads.floor(tenant):
                await new.raise_floor(tenant, floor)


async def abort_rebuild(memory: Memory) -> bool:
    """Deletes the next generation, and returns whether there was one."""
    while (current := await memory.generations.read()) and current.next:
        if await memory.generations.switch(current, Generations(live=current.live)):
            await memory.generations.tidy()
            return True
    return False


def _warn_of(left_out: list[Arrival]) -> None:
    for each in left_out:
        logger.warning(
            "%r of %r is left out: the embedder fails on it.", each.source_id, each.tenant
        )
