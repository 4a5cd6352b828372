"""Deletes the start of partitions, and finds out who has yet to read it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete

from hippostream.kafka.brokers import Brokers
from hippostream.schemas.offsets import Offsets, Partition


async def readers_of(
    brokers: Brokers, partitions: Collection[Partition]
) -> dict[Partition, dict[str, int]]:
    """For each partition, every consumer group that has committed an offset, with that offset."""
    readers: defaultdict[Partition, dict[str, int]] = defaultdict(dict)
    async with _admin(brokers) as admin:
        for group, *_ in await admin.list_consumer_groups():
            for partition, at in (await admin.list_consumer_group_offsets(group)).items():
                if partition in partitions and at.offset >= 0:
                    readers[partition.topic, partition.partition][group] = at.offset
    return readers


async def delete_below(brokers: Brokers, offsets: Offsets) -> None:
    async with _admin(brokers) as admin:
        await admin.delete_records(
            {TopicPartition(*p): RecordsToDelete(before_offset=end) for p, end in offsets.items()}
        )


@asynccontextmanager
async def _admin(brokers: Brokers) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = await brokers.admin()
    try:
        with brokers.faults_as_outages():
            yield admin
    finally:
        await admin.close()
