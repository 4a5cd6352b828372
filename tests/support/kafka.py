"""Kafka as a user's own program sees it, through a client that we did not write."""

import asyncio
import json
import time
import uuid

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.support.waiting import eventually

# A broker confirms a new topic, partition or group a moment before it can serve it.
NOT_YET = {
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._UNKNOWN_PARTITION,
}


def once_served(ask, is_current=lambda answer: True, deadline=120):
    end, answer = time.monotonic() + deadline, None
    while time.monotonic() < end:
        try:
            if is_current(answer := ask()):
                return answer
        except KafkaException as error:
            if (answer := error.args[0]).code() not in NOT_YET:
                raise
        time.sleep(0.02)
    raise TimeoutError(f"The broker still answers {answer}.")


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
        """An event is a dict, or the record's raw value. A retry does not change their order."""
        producer = self.producer(**{"compression.type": codec, "max.in.flight": 1})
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
        self.ends(name, partitions)

    def grow(self, name, partitions):
        wanted = NewPartitions(self.topic(name), partitions)
        self._admin.create_partitions([wanted])[wanted.topic].result()
        self.ends(name, partitions)

    def delete(self, name):
        """A worker may make another topic of that name at once."""
        deleted = once_served(lambda: self._id(name), bool)
        self._admin.delete_topics([self.topic(name)])[self.topic(name)].result()
        once_served(lambda: self._id(name), lambda found: found != deleted)

    def size(self, name):
        return sum(self.ends(name).values())

    def trim(self, topic, partition, offset):
        before = [TopicPartition(topic, int(partition), offset)]
        for deletion in self._admin.delete_records(before).values():
            deletion.result()

    def ends(self, name, partitions=1):
        """Each partition's next offset, once the broker serves so many."""

        def ask():
            latest = {
                TopicPartition(self.topic(name), each.id): OffsetSpec.latest()
                for each in self._described(name).partitions
            }
            ends = self._admin.list_offsets(latest).items()
            return {each.partition: end.result().offset for each, end in ends}

        return once_served(ask, lambda ends: len(ends) >= partitions)

    def _described(self, name):
        topic = self.topic(name)
        return self._admin.describe_topics(TopicCollection([topic]))[topic].result()

    def _id(self, name):
        try:
            return str(self._described(name).topic_id)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise

    def seen(self, name):
        """Every record of the topic that has arrived so far."""
        if name not in self._readers:
            unseen = {"group.id": uuid.uuid4().hex, "enable.auto.commit": False}  # by a trim
            consumer = Consumer(self._config | unseen)
            consumer.assign([TopicPartition(self.topic(name), p, 0) for p in self.ends(name)])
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
        wanted = [ConsumerGroupTopicPartitions(group)]
        offsets = await asyncio.to_thread(
            once_served, lambda: self._admin.list_consumer_group_offsets(wanted)[group].result()
        )
        return sum(max(partition.offset, 0) for partition in offsets.topic_partitions)

    def members(self, group):
        """How many partitions each member of the group has."""
        described = once_served(
            lambda: self._admin.describe_consumer_groups([group])[group].result()
        )
        return [len(member.assignment.topic_partitions) for member in described.members]

    def close(self):
        for consumer, _ in self._readers.values():
            consumer.close()
