"""Reads the log outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import GroupCoordinatorNotAvailableError
from aiokafka.structs import OffsetAndMetadata
from pydantic import BaseModel

from hippostream.kafka.brokers import Brokers, while_settling
from hippostream.kafka.consumer import Consumer
from hippostream.kafka.records import Record
from hippostream.outages import answering_within
from hippostream.schemas import Topics
from hippostream.schemas.offsets import Partition
from hippostream.settings import Settings

T = TypeVar("T")

_BATCH_SIZE = 64
_CLOSING_TIME = 5


class Activity(BaseModel):
    handled: int
    """Records so far. Its growth is the throughput."""
    lag: int


class Log:
    def __init__(self, settings: Settings) -> None:
        self.topics = Topics(settings.namespace)
        self.brokers = Brokers(settings)
        self.timings = settings.timings
        self._admin: AIOKafkaAdminClient | None = None
        self._connecting = asyncio.Lock()

    async def identity(self) -> str:
        """Names this log by its cluster and namespace, since offsets hold only within one log."""
        async with self._admin_client() as admin:
            cluster = await admin.describe_cluster()
        return f"{cluster['cluster_id']}/{self.topics.namespace}"

    async def committed(self) -> dict[Partition, int]:
        """How far the stream workers have acknowledged what the memory is made of."""
        topics = self.topics
        return await self.committed_by([topics.stream_group(topic) for topic in topics.replayed])

    async def committed_by(self, groups: Sequence[str]) -> dict[Partition, int]:
        offsets: dict[TopicPartition, OffsetAndMetadata] = {}
        async with self._admin_client() as admin:
            for group in groups:
                offsets |= await _once_coordinated(admin.list_consumer_group_offsets, group)
        return {(p.topic, p.partition): at.offset for p, at in offsets.items() if at.offset > 0}

    async def extents(self, topics: Sequence[str], since: int = 0) -> dict[Partition, range]:
        """The offsets that each partition still holds, from its first record since a time."""
        async with self._admin_client() as admin:
            described = await admin.describe_topics(list(topics))
        partitions = [
            TopicPartition(topic["topic"], partition["partition"])
            for topic in described
            for partition in topic["partitions"]
        ]
        async with self._consumer() as consumer:
            await consumer.find_leaders({partition.topic for partition in partitions})
            starts = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
            if since:
                firsts = await consumer.offsets_for_times(dict.fromkeys(partitions, since))
                starts = {p: first.offset if first else ends[p] for p, first in firsts.items()}
        return {(p.topic, p.partition): range(starts[p], ends[p]) for p in partitions}

    async def activity(self) -> dict[str, Activity]:
        consumed = *self.topics.inputs, self.topics.journal
        committed = await self.committed_by(self.topics.groups)
        found = {topic: Activity(handled=0, lag=0) for topic in consumed}
        for (topic, number), extent in (await self.extents(consumed)).items():
            reached = max(committed.get((topic, number), 0), extent.start)
            found[topic].handled += reached
            found[topic].lag += max(extent.stop - reached, 0)
        return {topic.rpartition(".")[2]: each for topic, each in found.items()}

    async def broker_count(self) -> int:
        async with self._admin_client() as admin:
            return len((await admin.describe_cluster())["brokers"])

    async def missing_topics(self) -> list[str]:
        async with self._admin_client() as admin:
            existing = await admin.list_topics()
        return [name for name in self.topics.all if name not in existing]

    async def has_topic(self, name: str) -> bool:
        """Looks in the list of all topics, since asking for one by its name may create it."""
        async with self._admin_client() as admin:
            return name in await admin.list_topics()

    async def configs(self) -> dict[str, dict[str, str]] | None:
        """Gives each topic's configs, or None if we may not see them."""
        wanted = [ConfigResource(ConfigResourceType.TOPIC, name) for name in self.topics.all]
        async with self._admin_client() as admin:
            [described] = await admin.describe_configs(wanted)
        if any(error for error, *_ in described.resources):
            return None
        return {name: {e[0]: e[1] for e in entries} for *_, name, entries in described.resources}

    async def member_count(self, group: str) -> int:
        async with self._admin_client() as admin:
            [described] = await _once_coordinated(admin.describe_consumer_groups, [group])
        return len(described.groups[0][5])

    async def read(
        self, partition: Partition, wanted: range
    ) -> AsyncGenerator[tuple[list[Record], range], None]:
        """Yields batches with the offsets that each covers, as not every offset has a record."""
        if not wanted:
            return
        async with self._consumer() as consumer:
            assigned, position = TopicPartition(*partition), wanted.start
            consumer.assign([assigned])
            consumer.seek(assigned, position)
            while position < wanted.stop:
                start, records = position, list[Record]()
                # Without its brokers, a consumer only finds nothing.
                patience = self.timings.log_read_patience
                async with answering_within(patience, "Kafka", self.brokers.address):
                    while position == start:
                        fetched = await consumer.getmany(timeout_ms=1000, max_records=_BATCH_SIZE)
                        records += map(Record.of, fetched.get(assigned, ()))
                        position = min(await consumer.position(assigned), wanted.stop)
                yield [each for each in records if each.offset in wanted], range(start, position)

    async def follow(self, topic: str) -> AsyncGenerator[list[Record], None]:
        """Yields all that a topic holds, and then what is added to it, without end."""
        wait_ms = round(1000 * self.timings.fetch_wait)
        async with self._consumer(fetch_max_wait_ms=wait_ms) as consumer:
            starts = await self.extents([topic])
            consumer.assign([TopicPartition(*partition) for partition in starts])
            for partition, extent in starts.items():
                consumer.seek(TopicPartition(*partition), extent.start)
            while True:
                for fetched in (await consumer.getmany(timeout_ms=wait_ms)).values():
                    yield list(map(Record.of, fetched))

    async def aclose(self) -> None:
        if self._admin:
            await self._admin.close()

    @asynccontextmanager
    async def _admin_client(self) -> AsyncIterator[AIOKafkaAdminClient]:
        async with self._connecting:
            self._admin = self._admin or await self.brokers.admin()
        with self.brokers.faults_as_outages():
            yield self._admin

    @asynccontextmanager
    async def _consumer(self, **options: int) -> AsyncIterator[Consumer]:
        consumer = Consumer(
            **self.brokers.options,
            **options,
            enable_auto_commit=False,
            auto_offset_reset="none",  # a stretch that is trimmed meanwhile must not be skipped
            isolation_level="read_committed",
        )
        try:
            with self.brokers.faults_as_outages():
                await consumer.start()
                yield consumer
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(consumer.stop(), _CLOSING_TIME)


async def _once_coordinated(ask: Callable[[T], Awaitable[Any]], about: T) -> Any:
    """A new cluster has no coordinator of groups, and begins to make one when it is first asked."""
    async for _ in while_settling():
        with suppress(GroupCoordinatorNotAvailableError):
            return await ask(about)
    return await ask(about)
