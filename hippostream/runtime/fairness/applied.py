"""Keeps Redis's note of how far it holds a topic true, while records are applied in any order.

The note is an offset below which Redis holds everything. A record that is applied beyond it is
*out of order*, and is listed in Redis for a rebuild to find. This worker applies it again whenever
Redis has lost writes, or a rebuild has begun too early to find it. If the worker dies, Kafka
delivers it again.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing
from typing import NamedTuple

from hippostream.bookkeeping.loss_detector import LossDetector
from hippostream.bookkeeping.out_of_order import OutOfOrderStore
from hippostream.kafka.ledger import Ledger
from hippostream.kafka.log import Log
from hippostream.kafka.records import Record
from hippostream.memory import Memory
from hippostream.memory.model.generation import Generations
from hippostream.runtime.catch_up import CatchUp
from hippostream.runtime.parsing import AcceptedRecord
from hippostream.runtime.replay import changes_at
from hippostream.schemas.offsets import Offsets, Partition


class Before(NamedTuple):
    """How things stood when a batch began."""

    noted: Offsets
    """The offsets that Redis had noted for the batch's partitions."""
    restorations: int


class Applied:
    def __init__(self, log: Log, memory: Memory, catch_up: CatchUp, ledger: Ledger) -> None:
        self._log = log
        self._memory = memory
        self._catch_up = catch_up
        self._ledger = ledger
        self._loss_detector = LossDetector(memory.database, memory.namespace)
        self._listed = OutOfOrderStore(memory.database, memory.namespace)
        self._out_of_order: defaultdict[Partition, dict[int, bool]] = defaultdict(dict)
        """For each offset, whether it is noted: every generation has it then, or will find it."""
        self._written_to: set[str] = set()
        """The generations that hold every record that is out of order, or will once rebuilt."""
        self._restorations = 0
        """How often what is out of order has been applied again."""
        self._noting = asyncio.Lock()

    async def before(self, records: Sequence[Record]) -> Before:
        """Fills Redis if it has lost earlier records."""
        if not self._loss_detector.has_begun:
            async with self._noting:
                await self._restored()
        partitions = {(record.topic, record.partition) for record in records}
        noted = await self._catch_up.reach({p: self._ledger.first_open(p) for p in partitions})
        return Before({p: noted.get(p, 0) for p in partitions}, self._restorations)

    async def note(
        self, before: Before, records: Sequence[Record], written: Sequence[AcceptedRecord]
    ) -> None:
        """The records are applied. Those that are not among the `written` were refused."""
        noted, restorations = before
        while restorations != self._restorations:  # one that did not know of these records
            restorations = self._restorations
            await self._memory.apply([each.change for each in written], {})
        self._ledger.mark_applied(*records)
        coordinates = [each.record.coordinates for each in written]
        for topic, number, offset in coordinates:
            self._out_of_order[topic, number][offset] = False
        async with self._noting:
            while True:
                # Taken first, so that the loss detector is renewed after all that lies below them.
                ends = {p: self._ledger.applied_below(p) for p in noted}
                stretches = {p: range(noted[p], end) for p, end in ends.items()}
                await self._listed.add([(t, n, at) for t, n, at in coordinates if at >= ends[t, n]])
                if await self._memory.generations.note_applied(await self._restored(), stretches):
                    break
            for topic, number, offset in coordinates:
                self._out_of_order[topic, number][offset] = True
            await self._listed.drop_below(ends)
            for partition, end in ends.items():
                self._out_of_order[partition] = {
                    k: v for k, v in self._out_of_order[partition].items() if k >= end
                }

    async def keep(self) -> None:
        """Applies again what Redis has lost, also while no batch ends to notice the loss."""
        if any(self._out_of_order.values()):
            async with self._noting:
                await self._restored()

    async def _restored(self) -> Generations:
        """Returns the generations, once none of them can miss what is out of order."""
        for partition in self._out_of_order.keys() - self._ledger.partitions:
            del self._out_of_order[partition]  # it has caught up, or is delivered again
        if not await self._loss_detector.renew():
            self._written_to.clear()
        current = await self._memory.ensure_generations()
        if not (names := {each.name for each in current.all}) <= self._written_to:
            # The rebuild replays what is noted. That may be much, and every batch waits for us.
            is_listed = current.live.name in self._written_to and not (
                await self._memory.generations.evictions.have_hit_the_live_generation()
            )
            await self._apply_again(noted_too=not is_listed)
            await self._catch_up.run()
            self._written_to = names
        return current

    async def _apply_again(self, *, noted_too: bool) -> None:
        self._restorations += 1
        out_of_order = [
            (*partition, offset)
            for partition, offsets in self._out_of_order.items()
            for offset, is_noted in offsets.items()
            if noted_too or not is_noted
        ]
        await self._listed.add(out_of_order)
        async with aclosing(changes_at(self._log, self._memory, out_of_order)) as batches:
            async for changes in batches:
                await self._memory.apply(changes, {})
