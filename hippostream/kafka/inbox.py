"""A client's view of the receipts and answers: one consumer, however many callers wait."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from aiokafka import TopicPartition

from hippostream.errors import Outage, one_line
from hippostream.kafka.brokers import Brokers
from hippostream.kafka.consumer import Consumer
from hippostream.kafka.records import CORRELATION_HEADER, SENDER_HEADER, Headers, Record

_CLOSING_TIME = 5
_MOST_UNREAD = 1000
_POLL_MS = 1000


class Follower:
    """Gets every record whose key begins so. One that falls far behind is cut off."""

    def __init__(self, key_prefix: bytes) -> None:
        self.key_prefix = key_prefix
        self._is_cut_off = False
        self._unread: asyncio.Queue[bytes | Outage] = asyncio.Queue()

    def offer(self, value: bytes | Outage) -> None:
        if not self._is_cut_off:
            self._is_cut_off = self._unread.qsize() >= _MOST_UNREAD
            too_slow = Outage("The answers came faster than they were read.")
            self._unread.put_nowait(too_slow if self._is_cut_off else value)

    async def next(self) -> bytes:
        if isinstance(value := await self._unread.get(), Outage):
            raise value
        return value


class Inbox:
    def __init__(self, consumer: Consumer, topic: str, positions: dict[int, int]) -> None:
        self._consumer = consumer
        self._topic = topic
        self._positions = positions
        self._sender = uuid.uuid4().hex[:8].encode()
        self._waiting: dict[bytes | None, asyncio.Future[bytes]] = {}
        self._followers: set[Follower] = set()
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, brokers: Brokers, topic: str, numbers: set[int]) -> Self:
        """Everything that reaches the topic after this returns is seen."""
        # A partition that is added, or made anew, is read from its start.
        consumer = Consumer(
            **brokers.options,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=round(1000 * brokers.timings.fetch_wait),
        )
        try:
            with brokers.faults_as_outages():
                await consumer.start()
                await consumer.find_leaders([topic])
                ends = await consumer.end_offsets([TopicPartition(topic, n) for n in numbers])
        except BaseException:
            await consumer.stop()
            raise
        return cls(consumer, topic, {each.partition: end for each, end in ends.items()})

    @property
    def is_open(self) -> bool:
        return not self._reader.done()

    @contextmanager
    def expecting(self) -> Iterator[tuple[Headers, asyncio.Future[bytes]]]:
        """Headers to send with an event, and the value of the record that carries them back."""
        correlation = uuid.uuid4().hex.encode()
        self._waiting[correlation] = asyncio.Future()
        try:
            headers = [(CORRELATION_HEADER, correlation), (SENDER_HEADER, self._sender)]
            yield headers, self._waiting[correlation]
        finally:
            del self._waiting[correlation]

    @contextmanager
    def following(self, key_prefix: bytes) -> Iterator[Follower]:
        self._followers.add(follower := Follower(key_prefix))
        try:
            yield follower
        finally:
            self._followers.remove(follower)

    async def close(self) -> None:
        self._reader.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._consumer.stop(), _CLOSING_TIME)

    async def _read(self) -> None:
        try:
            while True:
                self._take_up_new_partitions()
                for records in (await self._consumer.getmany(timeout_ms=_POLL_MS)).values():
                    for consumed in records:
                        self._deliver(Record.of(consumed))
        except Exception as error:  # noqa: BLE001 - raised again in each caller
            outage = Outage(f"Cannot read from Kafka ({one_line(error)}).")
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_exception(outage)
            for follower in self._followers:
                follower.offer(outage)

    def _take_up_new_partitions(self) -> None:
        numbers = {*self._positions, *(self._consumer.partitions_for_topic(self._topic) or ())}
        if len(numbers) > len(self._consumer.assignment()):
            self._consumer.assign([TopicPartition(self._topic, number) for number in numbers])
            for number, position in self._positions.items():
                self._consumer.seek(TopicPartition(self._topic, number), position)

    def _deliver(self, record: Record) -> None:
        self._positions[record.partition] = record.offset + 1
        waiter = self._waiting.get(record.header(CORRELATION_HEADER))
        if waiter and not waiter.done():
            waiter.set_result(record.value or b"")
        for follower in self._followers:
            if (record.key or b"").startswith(follower.key_prefix):
                follower.offer(record.value or b"")
