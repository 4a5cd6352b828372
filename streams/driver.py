"""faust's Kafka consumer, with its offsets kept in our ledger.

faust's own bookkeeping can commit past an event that was never handled: it acks what it skips
during a rebalance, steps over a held-back ack, and counts the record after a transaction's marker
as done. So the topic is declared with `acks=False`, and a commit reads the ledger alone.

faust takes longer to pass an event to the agent than the agent takes to put it in line, and a live
write would wait for that behind a backlog. So the last event of each fetch stands for all of it.
"""

import logging
from collections.abc import Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.tables import TableManager
from faust.transport.consumer import RecordMap
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from hippostream.kafka.consumer import Consumer
from hippostream.kafka.records import Record
from hippostream.runtime.fairness.serving import Serving

# Without a logger that it has not seen before, faust logs a subclass's chatter under our name.
_FAUST_LOG = logging.getLogger("faust.transport.ledger")


class NoTables(TableManager):
    """faust's own sleeps for a second before the consumer may start, in case a table is to come."""

    logger = _FAUST_LOG

    async def on_start(self) -> None:
        await self._update_channels()
        await self.recovery.start()


class LedgerConsumer(driver.Consumer):
    logger = _FAUST_LOG

    def __init__(self, *args: Any, serving: Serving, **kwargs: Any) -> None:
        self._serving = serving
        self._ledger = serving.backlog.ledger
        super().__init__(*args, **kwargs)

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        await self._ledger.commit(self._send_commit)
        return True

    async def wait_empty(self) -> None:
        """faust calls this before it gives up its partitions, at a rebalance or a stop."""
        async with self._serving.drained():
            await self.force_commit()
            self._serving.backlog.forget()

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> RecordMap:
        if not await self._serving.backlog.has_room_within(timeout):
            return {}
        fetched = await super()._getmany(active_partitions, timeout)
        for records in fetched.values():
            for record in records:
                self._ledger.keep(Record.of(record))
        return {partition: records[-1:] for partition, records in fetched.items()}

    async def _send_commit(self, offsets: dict[TopicPartition, int]) -> None:
        # Not through faust's commit, which ends the app on any error.
        await self._thread.call_thread(self._thread._ensure_consumer().commit, offsets)

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """The ledger needs no list of gaps, and nothing would empty it."""

    async def verify_all_partitions_active(self) -> None:
        """faust would report as stalled every partition that it sees no acks on."""

    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer.__class__ = Consumer  # faust has no setting for the class
        consumer._isolation_level = "read_committed"  # or aborted events would be remembered
        return consumer

    async def _fetch_records(self, *args: Any, **kwargs: Any) -> RecordMap:
        """A stop ends the wait for records, which faust would sit out."""
        return (await self.wait(super()._fetch_records(*args, **kwargs))).result or {}

    async def seek_to_committed(self) -> Mapping[TP, int]:
        committed: Mapping[TP, int] = await self.call_thread(self._rewind)
        return committed

    async def _rewind(self) -> Mapping[TP, int]:
        # faust drops what it fetched during a rebalance and seeks back, which aiokafka does only
        # for partitions that have a commit.
        consumer = self._ensure_consumer()
        committed: Mapping[TP, int] = await consumer.seek_to_committed()
        for partition, offset in committed.items():
            if not offset:  # asking for a trimmed partition's start would wait behind a fetch
                consumer.seek(partition, 0)  # from where the consumer moves on to the earliest
        return committed
