"""Notices what no error reports: a topic that was deleted, and a consumer that stands still."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from hippostream.errors import HippostreamError, Outage
from hippostream.kafka.log import Log
from hippostream.memory import Memory
from hippostream.outages import answering_within, retry_outages, together
from hippostream.runtime.fairness.serving import Serving
from hippostream.runtime.pace import Pace
from hippostream.schemas.offsets import Offsets, Partition, Stretches, furthest, partition_name

logger = logging.getLogger(__name__)

_NOT_REBUILDABLE = (
    "The memory can no longer be rebuilt from this log. "
    "Run `hippostream export`, and `hippostream restore` the file into a new namespace."
)


@dataclass(frozen=True, eq=False)
class WatchedConsumer:
    """One consumer of a worker."""

    topic: str
    group: str
    serving: Serving
    assignment: Callable[[], Collection[Partition]]
    signs_of_life: Callable[[], int] = int
    """A count that grows while long work is getting on."""


class Watch:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._ends: Offsets = {}
        """The furthest that each partition was seen to reach."""
        self._waiting: dict[Partition, tuple[object, float]] = {}
        """For each partition with lag, how things stand, and since when."""

    async def begin(self, memory: Memory) -> None:
        """Notes where the topics end. Call it before a consumer starts to read them."""
        # In a task, since both clients can swallow a cancellation, and the worker would run on.
        async with together() as tasks:
            reading = tasks.create_task(self._applied_and_extents(memory))
        applied, extents = reading.result()
        self._ends = {partition: extent.stop for partition, extent in extents.items()}
        if short := {p[0] for p, offset in applied.items() if offset > self._ends.get(p, 0)}:
            names = ", ".join(sorted(short))
            logger.warning("The memory holds more of %s than Kafka. %s", names, _NOT_REBUILDABLE)

    async def run(self, readings: Sequence[WatchedConsumer], pace: Pace) -> NoReturn:
        """Raises if a topic is deleted. A stall counts as an outage, so the worker is not ready."""
        await pace.repeat(partial(self._check, readings), self._log.timings.watch_interval)

    async def _check(self, readings: Sequence[WatchedConsumer]) -> None:
        if self._deleted(extents := await self._extents()):
            await asyncio.sleep(1)  # a broker that has just started may know less than the others
            if deleted := self._deleted(extents := await self._extents()):
                raise HippostreamError(self._describe(deleted))
        self._ends = furthest(self._ends, {p: extent.stop for p, extent in extents.items()})
        committed = await self._log.committed_by([reading.group for reading in readings])
        for reading in readings:
            await self._require_progress(reading, extents, committed)

    async def _applied_and_extents(self, memory: Memory) -> tuple[Offsets, Stretches]:
        return await retry_outages(memory.generations.applied), await retry_outages(self._extents)

    async def _extents(self) -> Stretches:
        log = self._log
        async with answering_within(log.timings.kafka_patience, "Kafka", log.brokers.address):
            missing = await log.missing_topics()  # asking about one of those may create it
            present = [topic for topic in log.topics.all if topic not in missing]
            return await log.extents(present) if present else {}

    def _deleted(self, extents: Stretches) -> set[str]:
        """A broker may have made the topic anew at once, and it is then shorter than it was."""
        return {p[0] for p, end in self._ends.items() if p not in extents or extents[p].stop < end}

    def _describe(self, deleted: set[str]) -> str:
        replayed = deleted & set(self._log.topics.replayed)
        is_lost = any(end for (topic, _), end in self._ends.items() if topic in replayed)
        return (
            f"Kafka no longer has what it had of {', '.join(sorted(deleted))}, as when a topic is "
            f"deleted. Start this worker again. {_NOT_REBUILDABLE if is_lost else ''}"
        ).rstrip()

    async def _require_progress(
        self, reading: WatchedConsumer, extents: Stretches, committed: Offsets
    ) -> None:
        backlog, own = reading.serving.backlog, set(reading.assignment())
        work, timings = (reading.serving.ended, reading.signs_of_life()), self._log.timings
        for partition, extent in extents.items():
            if partition[0] != reading.topic:
                continue
            lag = range(max(committed.get(partition, 0), extent.start), extent.stop)
            if not lag or (own and partition not in own):
                self._waiting.pop(partition, None)
                continue
            # A worker with no partition may be a spare one, and the records in another's hand.
            is_in_work = not own or backlog.is_full or partition in backlog.ledger.partitions
            patience = timings.work_patience if is_in_work else timings.unread_patience
            if self._unchanged_for(partition, (lag.start, is_in_work and work)) > patience:
                await self._require_no_record(partition, lag, patience)

    def _unchanged_for(self, partition: Partition, state: object) -> float:
        if partition not in self._waiting or self._waiting[partition][0] != state:
            self._waiting[partition] = state, time.monotonic()
        return time.monotonic() - self._waiting[partition][1]

    async def _require_no_record(self, partition: Partition, lag: range, seconds: float) -> None:
        """A transaction's marker counts as lag for good, and is nothing to work on."""
        async with aclosing(self._log.read(partition, lag)) as batches:
            async for records, _ in batches:
                if records:
                    raise Outage(
                        f"Records wait in {partition_name(partition)}, and this worker has made no "
                        f"progress for {seconds:g} s. If it names no other fault, restart it."
                    )
        del self._waiting[partition]
