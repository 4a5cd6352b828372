"""The one place that decides when an offset may be committed."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from hippostream.errors import one_line
from hippostream.kafka.records import Record
from hippostream.schemas.offsets import Partition

log = logging.getLogger(__name__)


class Ledger:
    """Records are opened when fetched, and closed once their result is durable, in any order.

    A commit never passes an open record. Offsets that were never fetched, such as a transaction's
    marker, do not hold it back.
    """

    def __init__(self) -> None:
        self._open: defaultdict[Partition, set[int]] = defaultdict(set)
        self._applied: defaultdict[Partition, set[int]] = defaultdict(set)
        """Of the open records, those that Redis holds, and that wait for their receipts."""
        self._unclaimed: defaultdict[Partition, dict[int, Record]] = defaultdict(dict)
        self._past_closed: dict[Partition, int] = {}
        self._committed: dict[Partition, int] = {}

    @property
    def partitions(self) -> set[Partition]:
        """Those that have an open record."""
        return {partition for partition, offsets in self._open.items() if offsets}

    def open(self, record: Record) -> None:
        self._open[record.topic, record.partition].add(record.offset)

    def keep(self, record: Record) -> None:
        """Opens it, and holds it until it is claimed."""
        self.open(record)
        self._unclaimed[record.topic, record.partition][record.offset] = record

    def claim(self, partition: Partition, last: int) -> list[Record]:
        """The records that are held, up to and with this offset."""
        held = self._unclaimed[partition]
        return [held.pop(offset) for offset in sorted(held) if offset <= last]

    def mark_applied(self, *records: Record) -> None:
        for record in records:
            if record.offset in self._open[partition := (record.topic, record.partition)]:
                self._applied[partition].add(record.offset)

    def applied_below(self, partition: Partition) -> int:
        """No commit will pass this offset until another record is applied."""
        applied = self._applied[partition]
        past = max(self._past_closed.get(partition, 0), max(applied, default=-1) + 1)
        return min([past, *self._open[partition] - applied])

    def first_open(self, partition: Partition) -> int:
        return min(self._open[partition], default=0)

    def close(self, *records: Record) -> None:
        for record in records:
            partition, past = (record.topic, record.partition), record.offset + 1
            if record.offset in self._open[partition]:
                self._open[partition].remove(record.offset)
                self._applied[partition].discard(record.offset)
                self._past_closed[partition] = max(self._past_closed.get(partition, 0), past)

    def committable(self) -> dict[Partition, int]:
        """The offsets that may be committed and are not yet."""
        safe = {p: min([end, *self._open[p]]) for p, end in self._past_closed.items()}
        return {p: offset for p, offset in safe.items() if offset != self._committed.get(p)}

    def mark_committed(self, offsets: dict[Partition, int]) -> None:
        self._committed |= offsets

    async def commit(self, send: Callable[[dict[TopicPartition, int]], Awaitable[object]]) -> None:
        """A commit that fails is made again by the next one, or costs a redelivery."""
        if offsets := self.committable():
            try:
                await send({TopicPartition(*partition): end for partition, end in offsets.items()})
            except KafkaError as error:
                log.debug("Offsets were not committed: %s", one_line(error))
            else:
                self.mark_committed(offsets)

    def forget(self) -> None:
        """At a rebalance: whatever is not committed will be fetched again, by some worker."""
        self._open.clear()
        self._applied.clear()
        self._unclaimed.clear()
        self._past_closed.clear()
        self._committed.clear()
