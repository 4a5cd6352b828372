"""Finds the topics in which events wait although their workers run."""

import asyncio
import time
from contextlib import aclosing, suppress

from hippostream.errors import Outage
from hippostream.kafka.log import Log
from hippostream.schemas.offsets import Partition


async def stalled_topics(log: Log, seconds: float) -> list[str]:
    """Watches for up to so many seconds, and gives the topics whose offsets did not move."""
    topics = log.topics
    groups = {topic: topics.stream_group(topic) for topic in topics.streamed}
    groups[topics.problems] = topics.query_group
    consumed = [topic for topic, group in groups.items() if await log.member_count(group)]
    before, until = await log.committed_by(topics.groups), time.monotonic() + seconds
    waiting = {
        partition[0]
        for partition, extent in (await log.extents(consumed) if consumed else {}).items()
        if await _has_records(
            log, partition, extent[max(before.get(partition, 0) - extent.start, 0) :]
        )
    }
    while waiting and time.monotonic() < until:
        await asyncio.sleep(1)
        moved = (await log.committed_by(topics.groups)).items() - before.items()
        waiting -= {topic for (topic, _), _ in moved}
    return sorted(waiting)


async def _has_records(log: Log, partition: Partition, stretch: range) -> bool:
    """A transaction's marker counts as lag, and waits for nobody."""
    if not stretch:
        return False
    with suppress(Outage):  # an operator may not read every topic
        async with aclosing(log.read(partition, stretch)) as batches:
            async for records, _ in batches:
                if records:
                    return True
        return False
    return True
