"""Makes the next generation from the log while the live one serves, and switches over.

From the moment that there is a next generation, the workers write to both. So a replay need
only reach the offsets that were applied by then, and the records that were ahead of those.
"""

import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import NoReturn

from pydantic import BaseModel

from hippostream.errors import HippostreamError
from hippostream.kafka.log import Log
from hippostream.kafka.records import Coordinates
from hippostream.memory import Memory
from hippostream.memory.model.changes import Arrival, Change
from hippostream.memory.model.generation import Generation, Generations
from hippostream.memory.store.ahead import AheadStore
from hippostream.operations.export_file import ExportFile
from hippostream.outages import outlast
from hippostream.runtime.replay import (
    Replay,
    changes_at,
    describe_gaps,
    trimmed,
    with_whole_journal,
)
from hippostream.schemas.offsets import Offsets, Stretches, furthest, partition_name, shortfall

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


@dataclass(frozen=True)
class Rebuild:
    log: Log
    memory: Memory
    export: ExportFile | None
    allow_gaps: bool
    progress: Progress

    async def run(self) -> Rebuilt:
        start = await self._start()
        await self._plan(start)  # so that a refusal leaves everything as it was
        current = await self._begin()
        assert current.next
        ahead = await self._ahead()  # first, since they leave the list as the offsets pass them
        until, gaps = await self._plan(start)
        writer = await self.memory.writer(current.next)
        generations = self.memory.generations

        async def apply_once(changes: Sequence[Change], stretches: Stretches) -> None:
            statuses = await writer.apply(changes)
            for change, status in zip(changes, statuses, strict=True):
                if status == "rejected" and isinstance(change, Arrival):
                    where = change.source_id, change.tenant
                    logger.warning("%r of %r is left out: the embedder fails on it.", *where)
            if not await generations.note_replayed(current, stretches):
                await self._give_way()
            reached = await generations.replayed()
            self.progress(sum(min(reached.get(p, 0), until[p]) for p in until), sum(until.values()))

        async def apply(changes: Sequence[Change], stretches: Stretches) -> None:
            # Tried again as a whole, or after a failover a batch that was lost would be noted.
            await outlast(apply_once, changes, stretches)

        await self._copy_floors(current.live, current.next)
        if self.export:
            for batch in self.export.batches():
                await apply(batch, {})
        skipped = furthest(start, {partition: gap.stop for partition, gap in gaps.items()})
        await apply([], {partition: range(offset) for partition, offset in skipped.items()})
        await outlast(Replay(self.log, self.memory, generations.replayed, apply).run, until)
        await outlast(self._replay_ahead, ahead, apply)

        if current.live.format < current.next.format:
            await self.memory.answers.list_all(self.memory.answer_ttl_s)
        if not await generations.switch(current, Generations(live=current.next)):
            await self._give_way()
        await generations.tidy()
        return Rebuilt(
            generation=current.next.name,
            embedder=current.next.embedder,
            shards=current.next.shards,
            replayed=shortfall(skipped, until),
            missing=sum(map(len, gaps.values())),
        )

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

    async def _plan(self, start: Offsets) -> tuple[Offsets, Stretches]:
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

    async def _ahead(self) -> list[Coordinates]:
        """Without those of a topic that has been deleted since."""
        listed = await AheadStore(self.memory.database, self.memory.namespace).read()
        extents = await self.log.extents(self.log.topics.replayed)
        return [(topic, n, at) for topic, n, at in listed if at in extents.get((topic, n), ())]

    async def _replay_ahead(
        self,
        ahead: list[Coordinates],
        apply: Callable[[Sequence[Change], Stretches], Awaitable[None]],
    ) -> None:
        async with aclosing(changes_at(self.log, self.memory, ahead)) as batches:
            async for changes in batches:
                await apply(changes, {})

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
            ):
                logger.info("Going on with a rebuild that was begun before.")
                return current
            if await generations.switch(
                current, begun_now := Generations(live=current.live, next=wanted)
            ):
                await generations.tidy()
                return begun_now

    async def _copy_floors(self, live: Generation, next_: Generation) -> None:
        """First of all, or a tombstone from before a tenant's removal would hit what came after."""
        old, new = self.memory.store(live), self.memory.store(next_)
        for tenant in await old.tenants():
            if floor := await old.heads.floor(tenant):
                await new.heads.raise_floor(tenant, floor)

    async def _give_way(self) -> NoReturn:
        await self.memory.generations.tidy()
        raise HippostreamError("This rebuild was aborted, replaced or finished by another one.")


async def abort_rebuild(memory: Memory) -> bool:
    """Whether there was one."""
    while (current := await memory.generations.read()) and current.next:
        if await memory.generations.switch(current, Generations(live=current.live)):
            await memory.generations.tidy()
            return True
    return False
