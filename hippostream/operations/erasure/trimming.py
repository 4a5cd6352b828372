"""Replaces the log so far by an export, and deletes what else has been read from Kafka.

Kafka deletes only from the start of a partition. So one person's records go with everybody's, and
what others still need is first put somewhere else: the memory into the export, and their dead
letters at the end of that topic.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from hippostream.errors import HippostreamError
from hippostream.kafka.deleting import delete_below, readers_of
from hippostream.kafka.log import Log
from hippostream.kafka.records import Outgoing
from hippostream.memory import Memory
from hippostream.operations.backup import export
from hippostream.operations.erasure.remains import Sought
from hippostream.operations.export_file import ExportFile
from hippostream.schemas.offsets import Offsets, Partition, Stretches, shortfall

_PAUSE = 0.25


class Trimmed(BaseModel):
    exported: dict[str, int]
    """The export's entries, by type."""
    deleted: dict[str, int]
    """Records, by topic."""
    unread: dict[str, list[str]]
    """The topics that keep earlier records, each with the consumer groups that need them."""


@dataclass(frozen=True)
class Trimming:
    memory: Memory
    log: Log
    publish: Callable[[Sequence[Outgoing]], Awaitable[None]]

    async def run(self, path: Path, erasing: Sought | None) -> Trimmed:
        topics = self.log.topics
        if (current := await self.memory.generations.read()) and current.next:
            raise HippostreamError("A rebuild is reading the log. Let it finish, or abort it.")
        # 1. Find what has been read, by the workers and by anybody else.
        await self._let_workers_commit()
        wanted = [topic for topic in topics.all if erasing or topic != topics.dead_letters]
        extents = await self.log.extents(wanted)
        below, unread = await self._read_by_all(extents)
        # The newest records are the person's too, and a group that keeps up commits them soon.
        deadline = time.monotonic() + self.log.timings.trim_wait
        while erasing and unread and time.monotonic() < deadline:
            await asyncio.sleep(_PAUSE)
            below, unread = await self._read_by_all(extents)
        # 2. Write the export, and read all of it back.
        exported = await export(self.memory, self.log, path, None)
        held = (await asyncio.to_thread(ExportFile, path)).header.applied
        below |= {p: min(below[p], held.get(p, 0)) for p in below if p[0] in topics.replayed}
        # 3. Save the dead letters that are not the person's.
        doomed = {p: range(extents[p].start, end) for p, end in below.items()}
        deleted: Counter[str] = Counter()
        for partition, stretch in doomed.items():
            if erasing and partition[0] == topics.dead_letters:
                doomed[partition], count = await self._save_letters(partition, stretch, erasing)
            else:
                count = len(stretch)
            deleted[partition[0].rpartition(".")[2]] += count
        # 4. Delete.
        await delete_below(self.log.brokers, {p: s.stop for p, s in doomed.items() if s})
        return Trimmed(exported=exported, deleted=dict(sorted((+deleted).items())), unread=unread)

    async def _let_workers_commit(self) -> None:
        """What has just had its receipt is committed a moment later."""
        topics = self.log.topics
        extents = await self.log.extents([*topics.inputs, topics.journal])
        ends = {partition: extent.stop for partition, extent in extents.items() if extent}
        with suppress(TimeoutError):
            async with asyncio.timeout(self.log.timings.trim_wait):
                while shortfall(await self.log.committed_by(topics.groups), ends):
                    await asyncio.sleep(_PAUSE)

    async def _read_by_all(self, extents: Stretches) -> tuple[Offsets, dict[str, list[str]]]:
        topics = self.log.topics
        ours = {topic: topics.stream_group(topic) for topic in topics.streamed}
        ours[topics.problems] = topics.query_group
        readers = await readers_of(self.log.brokers, list(extents))
        below: Offsets = {}
        unread: defaultdict[str, set[str]] = defaultdict(set)
        for partition, extent in extents.items():
            topic = partition[0]
            # A worker that has committed nothing has all of it still to read.
            reached = ({ours[topic]: 0} if topic in ours else {}) | readers.get(partition, {})
            below[partition] = min([extent.stop, *reached.values()])
            unread[topic] |= {group for group, at in reached.items() if extent and at < extent.stop}
        return below, {topic: sorted(groups) for topic, groups in unread.items() if groups}

    async def _save_letters(
        self, partition: Partition, stretch: range, erasing: Sought
    ) -> tuple[range, int]:
        """Returns the stretch up to the person's last letter, and the count of theirs in it."""
        async with aclosing(self.log.read(partition, stretch)) as batches:
            theirs = {
                record.offset
                async for records, _ in batches
                for record in filter(erasing.owns, records)
            }
        doomed = range(stretch.start, max(theirs, default=-1) + 1)
        async with aclosing(self.log.read(partition, doomed)) as batches:
            async for records, _ in batches:
                await self.publish(
                    [
                        Outgoing(r.topic, r.value, r.key, r.headers, r.partition, r.timestamp_ms)
                        for r in records
                        if r.offset not in theirs
                    ]
                )
        return doomed, len(theirs)
