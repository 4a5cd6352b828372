"""Consumes a topic with many records in flight, within one partition too."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from aiokafka import ConsumerRebalanceListener, TopicPartition

from hippostream.kafka.consumer import REBALANCE_TIMEOUT, SESSION_TIMEOUT, Consumer
from hippostream.kafka.log import Log
from hippostream.kafka.records import Coordinates, Record
from hippostream.outages import together
from hippostream.runtime.fairness.backlog import Backlog
from hippostream.runtime.fairness.lines import Lines, Ticket
from hippostream.runtime.fairness.serving import Serving
from hippostream.workers.tries import Tries

Handler = Callable[[Record, Tries, bool], Awaitable[None]]
"""Is told too whether the record is new since its partition came to this consumer."""

_RECORDS_A_POLL = 256
_POLL_INTERVAL = 1.0
_CLOSING_TIME = 5.0


class ConsumerPool(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, log: Log, group: str, size: int, handle: Handler) -> None:
        self._brokers = log.brokers
        self._size = size
        self._handle = handle
        self._backlog = Backlog(log)
        self._ledger = self._backlog.ledger
        self.serving = Serving(self._backlog, self._next, self._work, log.timings.drain)
        self._tries: dict[Coordinates, Tries] = {}
        """Of the records that are postponed."""
        self._new_from: dict[TopicPartition, float] = {}
        self._consumer = Consumer(
            **log.brokers.options,
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=int(log.timings.fetch_wait * 1000),
            heartbeat_interval_ms=int(log.timings.heartbeat_interval * 1000),
            session_timeout_ms=int(SESSION_TIMEOUT * 1000),
            rebalance_timeout_ms=int(REBALANCE_TIMEOUT * 1000),
        )

    async def start(self, topic: str) -> None:
        self._consumer.subscribe([topic], listener=self)
        with self._brokers.faults_as_outages():
            await self._consumer.start()

    async def run(self) -> None:
        """Until cancelled. A handler's exception ends it, with that record not committed."""
        async with together() as group:
            group.create_task(self._keep_committing())
            group.create_task(self.serving.run())
            while True:
                await self._poll()

    async def stop(self) -> None:
        async with self.serving.drained():
            for closing in (self._commit, self._consumer.stop):
                with suppress(TimeoutError):
                    await asyncio.wait_for(closing(), _CLOSING_TIME)

    def assignment(self) -> set[TopicPartition]:
        return set(self._consumer.assignment())

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        # Work goes on: an LLM call outlasts any rebalance, and most partitions come back.
        await self._commit()
        self._backlog.forget()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._new_from.clear()
        self._tries = {at: tries for at, tries in self._tries.items() if at[:2] in assigned}
        for task, [ticket] in self.serving.in_hand.items():
            if ticket.coordinates[:2] not in assigned:
                task.cancel()

    async def _poll(self) -> None:
        # A consumer that stops polling is put out of its group, so a full one polls paused.
        has_room = await self._backlog.has_room_within(_POLL_INTERVAL)
        (self._consumer.resume if has_room else self._consumer.pause)(*self.assignment())
        fetched = await self._consumer.getmany(
            timeout_ms=int(_POLL_INTERVAL * 1000) if has_room else 0, max_records=_RECORDS_A_POLL
        )
        for partition, consumed in fetched.items():
            self._new_from.setdefault(partition, self._consumer.highwater(partition) or math.inf)
            self._add(list(map(Record.of, consumed)))

    def _add(self, records: list[Record]) -> None:
        for record in records:
            self._ledger.open(record)
        # After a rebalance, a record that is still being worked on is fetched again.
        going_on = {
            ticket.coordinates
            for task, [ticket] in self.serving.in_hand.items()
            if not task.done() and not task.cancelling()
        }
        self._backlog.add(record for record in records if record.coordinates not in going_on)

    def _next(self, lines: Lines, in_hand: Collection[list[Ticket]]) -> list[Ticket]:
        line = next(lines.in_turn(), None) if len(in_hand) < self._size else None
        return lines.take(line, 1) if line else []

    async def _work(self, tickets: list[Ticket]) -> float | None:
        [record] = await self._backlog.records(tickets)
        tries = self._tries.pop(record.coordinates, None) or Tries()
        tries.pause = None
        new_from = self._new_from.get(TopicPartition(record.topic, record.partition), math.inf)
        await self._handle(record, tries, record.offset >= new_from)
        if tries.pause is None:
            self._ledger.close(record)
        else:
            self._tries[record.coordinates] = tries
        return tries.pause

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(self._brokers.timings.commit_interval)
            await self._commit()

    async def _commit(self) -> None:
        await self._ledger.commit(self._consumer.commit)
