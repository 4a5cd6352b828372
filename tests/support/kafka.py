"""Kafka as a user's own program sees it, through a client that we did not write."""

import asyncio
import json
import time
import uuid

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.waiting import eventually


class Kafka:
    def __init__(self, settings):
        self._namespace = settings.namespace
        self._config = {"bootstrap.servers": settings.kafka, "log_level": 0}
        self._admin = AdminClient(self._config)
        self._readers = {}

    def topic(self, name):
        return f"{self._namespace}.{name}"

    def producer(self, **config):
        return Producer({**self._config, "message.max.bytes": 20_000_000, **config})

    def send(self, name, *events, codec="none", **options):
        """An event is a dict, or the record's raw value."""
        producer = self.producer(**{"compression.type": codec})
        failures = []
        for event in events:
            value = json.dumps(event) if isinstance(event, dict) else event
            producer.produce(
                self.topic(name), value, on_delivery=lambda e, _: failures.append(e), **options
            )
        assert producer.flush(30) == 0
        assert not any(failures)

    def create(self, name, partitions, config=None):
        topic = NewTopic(self.topic(name), partitions, config=config or {})
        self._admin.create_topics([topic])[topic.topic].result()

    def grow(self, name, partitions):
        wanted = NewPartitions(self.topic(name), partitions)
        self._admin.create_partitions([wanted])[wanted.topic].result()

    def delete(self, name):
        self._admin.delete_topics([self.topic(name)])[self.topic(name)].result()

    def size(self, name):
        return sum(end.offset for end in self._ends(name))

    def trim(self, topic, partition, offset):
        before = [TopicPartition(topic, int(partition), offset)]
        for deletion in self._admin.delete_records(before).values():
            deletion.result()

    def _partitions(self, name):
        """The broker lists a topic a moment after it has confirmed its creation."""
        while not (topic := self._admin.list_topics(timeout=30).topics.get(self.topic(name))):
            time.sleep(0.05)
        return list(topic.partitions)

    def _ends(self, name):
        topic = self.topic(name)
        wanted = {TopicPartition(topic, p): OffsetSpec.latest() for p in self._partitions(name)}
        ends = self._admin.list_offsets(wanted).items()
        return [TopicPartition(p.topic, p.partition, end.result().offset) for p, end in ends]

    def seen(self, name):
        """Every record of the topic that has arrived so far."""
        if name not in self._readers:
            consumer = Consumer({**self._config, "group.id": uuid.uuid4().hex})
            partitions = self._partitions(name)
            consumer.assign([TopicPartition(self.topic(name), p, 0) for p in partitions])
            self._readers[name] = consumer, []
        consumer, records = self._readers[name]
        records += [record for record in consumer.consume(1000, 0.01) if not record.error()]
        return records

    def seen_events(self, name):
        return [json.loads(record.value()) for record in self.seen(name)]

    async def records(self, name, count):
        await eventually(lambda: len(self.seen(name)) >= count)
        return self.seen(name)

    async def events(self, name, count):
        await self.records(name, count)
        return self.seen_events(name)

    async def committed(self, group):
        """The sum of the group's committed offsets."""
        request = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        offsets = await asyncio.wrap_future(request[group])
        return sum(max(partition.offset, 0) for partition in offsets.topic_partitions)

    def members(self, group):
        """How many partitions each member of the group has."""
        described = self._admin.describe_consumer_groups([group])[group].result()
        return [len(member.assignment.topic_partitions) for member in described.members]

    def close(self):
        for consumer, _ in self._readers.values():
            consumer.close()
