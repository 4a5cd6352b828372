"""Applies stretches of the log again. A replay publishes nothing."""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing

from hippostream.bookkeeping.rebuild_pieces import RebuildPiece
from hippostream.kafka.log import Log
from hippostream.kafka.records import Coordinates, Outgoing
from hippostream.kafka.rereading import read_again
from hippostream.memory import Memory
from hippostream.memory.model.changes import Arrival, Change, Format1Offsets, parse_change
from hippostream.memory.model.remasking import remasked
from hippostream.memory.write.writer import Writer
from hippostream.runtime.parsing import journal_entry, parse_all
from hippostream.schemas import DEFAULT_TENANT, Topics
from hippostream.schemas.offsets import Offsets, Partition, Stretches, partition_name


async def replay_until(log: Log, memory: Memory, until: Offsets) -> None:
    """Processes that replay at once begin at different partitions, and so share the work."""
    for topic in log.topics.replayed:
        partitions = [partition for partition in until if partition[0] == topic]
        for partition in random.sample(partitions, len(partitions)):
            end = until[partition]
            while (start := (await memory.generations.applied()).get(partition, 0)) < end:
                reading = _changes_in(log, memory, partition, range(start, end))
                async with aclosing(reading) as batches:
                    async for changes, stretch in batches:
                        await memory.apply(changes, {partition: stretch})


async def replay_piece(
    log: Log, memory: Memory, writer: Writer, piece: RebuildPiece
) -> list[Arrival]:
    """Returns the sources that are left out, because the embedder fails on them."""
    if piece.entries is not None:
        entries = (remasked(parse_change(each), memory.redactor) for each in piece.entries)
        return await left_out_by(writer, await asyncio.to_thread(list, entries))
    wanted = range(piece.start, piece.stop)
    async with aclosing(_changes_in(log, memory, piece.partition, wanted)) as batches:
        return [each async for changes, _ in batches for each in await left_out_by(writer, changes)]


async def left_out_by(writer: Writer, changes: Sequence[Change]) -> list[Arrival]:
    """Applies the changes, and returns the sources on which the embedder fails."""
    ends = zip(changes, await writer.apply(changes), strict=True)
    return [each for each, status in ends if status == "rejected" and isinstance(each, Arrival)]


async def changes_since(log: Log, memory: Memory, time: int) -> AsyncIterator[list[Change]]:
    for partition, extent in (await log.extents(log.topics.replayed, since=time)).items():
        async with aclosing(_changes_in(log, memory, partition, extent)) as batches:
            async for changes, _ in batches:
                yield changes


async def changes_at(
    log: Log, memory: Memory, coordinates: Iterable[Coordinates]
) -> AsyncGenerator[list[Change], None]:
    await memory.format_1_offsets.read()
    async with aclosing(read_again(log, coordinates)) as batches:
        async for records in batches:
            accepted, _ = await asyncio.to_thread(parse_all, log.topics, memory, records)
            yield [each.change for each in accepted]


async def note_format_1_offsets(
    memory: Memory, publish: Callable[[Sequence[Outgoing]], Awaitable[None]]
) -> None:
    """Notes how far format 1 has come, so that no replay overturns the ties that it decided."""
    current = await memory.generations.read()
    if current and current.live.format == 1:
        applied = await memory.generations.applied()
        offsets = await memory.format_1_offsets.set_once(
            {partition_name(p): applied[p] for p in applied}
        )
        change = Format1Offsets(tenant=DEFAULT_TENANT, logged_at=0, offsets=offsets)
        await publish([journal_entry(Topics(memory.namespace), change)])
    await memory.format_1_offsets.read()


async def _changes_in(
    log: Log, memory: Memory, partition: Partition, wanted: range
) -> AsyncGenerator[tuple[list[Change], range], None]:
    await memory.format_1_offsets.read()
    async with aclosing(log.read(partition, wanted)) as batches:
        async for records, stretch in batches:
            excluded = await memory.bookkeeping.exclusions.members_among(
                [each.reference for each in records]
            )
            admitted = [each for each in records if each.reference not in excluded]
            accepted, _ = await asyncio.to_thread(parse_all, log.topics, memory, admitted)
            yield [each.change for each in accepted], stretch


def with_whole_journal(until: Offsets, extents: Stretches, journal: str) -> Offsets:
    """Extends the offsets to the journal's end, as any entry may exclude an earlier record."""
    return until | {p: extent.stop for p, extent in extents.items() if p[0] == journal}


def trimmed(reached: Offsets, until: Offsets, extents: Stretches) -> dict[Partition, range]:
    """The stretches that are wanted, and that the log no longer has."""
    gaps = {
        partition: range(reached.get(partition, 0), min(extent.start, until.get(partition, 0)))
        for partition, extent in extents.items()
    }
    return {partition: gap for partition, gap in sorted(gaps.items()) if gap}


def describe_gaps(gaps: Stretches) -> str:
    partition, gap = next(iter(gaps.items()))
    return (
        f"The log no longer reaches back far enough: {partition_name(partition)} has lost offsets "
        f"{gap.start} to {gap.stop - 1}. Run `hippostream rebuild --from EXPORT` with an export "
        "made since, or `hippostream rebuild --allow-gaps` to do without them."
    )
