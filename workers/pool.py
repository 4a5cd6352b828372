"""Consumes a topic with many records in flight, within one partition too."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from hippostream.broker import commits
from hippostream.broker.cluster import faults_as_outages
from hippostream.broker.ledger import Ledger
from hippostream.broker.records import Record
from hippostream.outages import together

_POLL_INTERVAL = 1.0
_CLOSING_TIME = 5.0


class ConsumerPool(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, servers: str, group: str, size: int, handle: Callable[[Record], Awaitable[None]]
    ) -> None:
        self._servers = servers
        self._size = size
        self._handle = handle
        self._ledger = Ledger()
        self._tasks: dict[tuple[TopicPartition, int], asyncio.Task[None]] = {}
        self._consumer = AIOKafkaConsumer(
            bootstrap_servers=servers,
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            heartbeat_interval_ms=int(commits.HEARTBEAT_INTERVAL * 1000),
            session_timeout_ms=int(commits.SESSION_TIMEOUT * 1000),
            rebalance_timeout_ms=int(commits.REBALANCE_TIMEOUT * 1000),
        )

    async def start(self, topic: str) -> None:
        self._consumer.subscribe([topic], listener=self)
        with faults_as_outages(self._servers):
            await self._consumer.start()

    async def run(self) -> None:
        """Until cancelled. A handler's exception ends it, with that record not committed."""
        async with together() as group:
            group.create_task(self._keep_committing())
            while True:
                await self._poll()

    async def stop(self) -> None:
        if self._tasks:
            _, unfinished = await asyncio.wait(self._tasks.values(), timeout=commits.DRAIN_TIME)
            for task in unfinished:
                task.cancel()
        for closing in (self._commit, self._consumer.stop):
            with suppress(TimeoutError):
                await asyncio.wait_for(closing(), _CLOSING_TIME)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        # Work goes on: an LLM call outlasts any rebalance, and most partitions come back.
        await self._commit()
        self._ledger.forget()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        for (partition, _), task in self._tasks.items():
            if partition not in assigned:
                task.cancel()

    async def _poll(self) -> None:
        if not self._room():
            await asyncio.wait(
                self._tasks.values(), timeout=_POLL_INTERVAL, return_when=asyncio.FIRST_COMPLETED
            )
        # A consumer that stops polling is put out of its group, so a full one polls paused.
        room = self._room()
        (self._consumer.resume if room else self._consumer.pause)(*self._consumer.assignment())
        fetched = await self._consumer.getmany(
            timeout_ms=int(_POLL_INTERVAL * 1000) if room else 0, max_records=room or 1
        )
        for partition, records in fetched.items():
            if not room:  # a rebalance has cleared the pauses
                self._consumer.seek(partition, records[0].offset)
                continue
            for consumed in records:
                self._begin(partition, Record.of(consumed))

    def _room(self) -> int:
        for position, task in list(self._tasks.items()):
            if task.done():
                del self._tasks[position]
                if not task.cancelled():
                    task.result()
        return max(self._size - len(self._tasks), 0)

    def _begin(self, partition: TopicPartition, record: Record) -> None:
        self._ledger.open(record)
        # After a rebalance, a record that is still being worked on is fetched again.
        earlier = self._tasks.get((partition, record.offset))
        if earlier and not earlier.done() and not earlier.cancelling():
            return
        self._tasks[partition, record.offset] = asyncio.create_task(self._work(record))

    async def _work(self, record: Record) -> None:
        await self._handle(record)
        self._ledger.close(record)

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(commits.COMMIT_INTERVAL)
            await self._commit()

    async def _commit(self) -> None:
        await commits.commit(self._ledger, self._consumer.commit)
