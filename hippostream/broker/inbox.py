"""A client's view of the receipts and answers: one consumer, however many callers wait."""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition

from hippostream.broker.cluster import faults_as_outages
from hippostream.broker.records import CORRELATION_HEADER, Headers, Record
from hippostream.errors import Outage, one_line

_CLOSING_TIME = 5


class Inbox:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._waiting: dict[bytes | None, asyncio.Future[bytes]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, servers: str, topic: str, numbers: set[int]) -> Self:
        """Everything that reaches these partitions after this returns is seen."""
        consumer = AIOKafkaConsumer(bootstrap_servers=servers, enable_auto_commit=False)
        try:
            with faults_as_outages(servers):
                await consumer.start()
                partitions = [TopicPartition(topic, number) for number in numbers]
                consumer.assign(partitions)
                for partition, end in (await consumer.end_offsets(partitions)).items():
                    consumer.seek(partition, end)
        except BaseException:
            await consumer.stop()
            raise
        return cls(consumer)

    @property
    def is_open(self) -> bool:
        return not self._reader.done()

    @contextmanager
    def expecting(self) -> Iterator[tuple[Headers, asyncio.Future[bytes]]]:
        """Headers to send with an event, and the value of the record that carries them back."""
        correlation = uuid.uuid4().hex.encode()
        self._waiting[correlation] = asyncio.Future()
        try:
            yield [(CORRELATION_HEADER, correlation)], self._waiting[correlation]
        finally:
            del self._waiting[correlation]

    async def close(self) -> None:
        self._reader.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._consumer.stop(), _CLOSING_TIME)

    async def _read(self) -> None:
        try:
            async for consumed in self._consumer:
                waiter = self._waiting.get(Record.of(consumed).header(CORRELATION_HEADER))
                if waiter and not waiter.done():
                    waiter.set_result(consumed.value)
        except Exception as error:  # noqa: BLE001 - raised again in each caller
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_exception(Outage(f"Cannot read from Kafka ({one_line(error)})."))
