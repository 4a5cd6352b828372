"""Reads single records of the log again."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

from hippostream.errors import Outage
from hippostream.kafka.log import Log
from hippostream.kafka.records import Coordinates, Record
from hippostream.schemas.offsets import Partition, partition_name


async def read_again(
    log: Log, coordinates: Iterable[Coordinates]
) -> AsyncGenerator[list[Record], None]:
    """In batches. Those that the log no longer reaches back to are left out."""
    wanted: defaultdict[Partition, set[int]] = defaultdict(set)
    for topic, number, offset in coordinates:
        wanted[topic, number].add(offset)
    extents = await log.extents(list({topic for topic, _ in wanted})) if wanted else {}
    for partition, offsets in wanted.items():
        extent = extents.get(partition, range(0))
        if max(offsets) >= extent.stop:
            raise Outage(f"Kafka does not show records that {partition_name(partition)} has had.")
        stretch = range(max(min(offsets), extent.start), max(offsets) + 1)
        async with aclosing(log.read(partition, stretch)) as batches:
            async for records, _ in batches:
                if found := [record for record in records if record.offset in offsets]:
                    yield found
