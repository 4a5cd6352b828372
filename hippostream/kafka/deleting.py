"""Deletes the start of partitions, and finds out who has yet to read it."""

from collections import defaultdict
from collections.abc import Collection

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from hippostream.kafka.brokers import Brokers
from hippostream.schemas.offsets import Offsets, Partition


async def readers_of(
    brokers: Brokers, partitions: Collection[Partition]
) -> dict[Partition, dict[str, int]]:
    """For each partition, every consumer group that has committed an offset, with that offset."""
    readers: defaultdict[Partition, dict[str, int]] = defaultdict(dict)
    async with brokers.brief_admin() as admin:
        for group, *_ in await admin.list_consumer_groups():
            for partition, at in (await admin.list_consumer_group_offsets(group)).items():
                if partition in partitions and at.offset >= 0:
                    readers[partition.topic, partition.partition][group] = at.offset
    return readers


async def delete_below(brokers: Brokers, offsets: Offsets) -> None:
    async with brokers.brief_admin() as admin:
        await admin.delete_records(
            {TopicPartition(*p): RecordsToDelete(before_offset=end) for p, end in offsets.items()}
        )
