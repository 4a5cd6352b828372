"""The records that a consumer has read and not finished.

It reads far ahead of its work, to find the tenants whose records lie behind another's. Of a long
line it keeps only the offsets, and reads the records again when their turn comes.
"""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

from hippostream.kafka.ledger import Ledger
from hippostream.kafka.log import Log
from hippostream.kafka.records import Record
from hippostream.kafka.rereading import read_again
from hippostream.outages import retry_outages
from hippostream.runtime.fairness.lines import Lines, Ticket

logger = logging.getLogger(__name__)

MOST_READ_AHEAD = 100_000

_BYTES_HELD = 16 * 2**20
_BYTES_HELD_A_LINE = 2 * 2**20


class Backlog:
    def __init__(self, log: Log) -> None:
        self.ledger = Ledger()
        self.lines = Lines()
        self.changed = asyncio.Event()
        self.bytes_held = 0
        self._log = log
        self._unfinished = 0
        self._postponed: dict[Ticket, asyncio.TimerHandle] = {}
        self._has_shrunk = asyncio.Event()
        self._reading = asyncio.Lock()

    @property
    def is_full(self) -> bool:
        return self._unfinished >= MOST_READ_AHEAD

    async def has_room_within(self, seconds: float) -> bool:
        if self.is_full:
            self._has_shrunk.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._has_shrunk.wait()
        return not self.is_full

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self._unfinished += 1
            self._hold(self.lines.join(record), record)
        self.changed.set()

    async def records(self, tickets: Sequence[Ticket]) -> list[Record]:
        """Returns the records of tickets that are in hand."""
        found = {each.coordinates: each.record for each in tickets if each.record}
        if any(each.coordinates not in found for each in tickets):
            async with self._reading:
                found |= {each.coordinates: each.record for each in tickets if each.record}
                if missing := [each for each in tickets if each.coordinates not in found]:
                    wanted = {
                        t.coordinates: t for t in chain(missing, self._next_to_hold(missing[0]))
                    }
                    for record in await retry_outages(self._read, wanted.values()):
                        found[record.coordinates] = record
                        self._hold(wanted[record.coordinates], record)
        return [found[each.coordinates] for each in tickets]

    def finish(self, tickets: Iterable[Ticket]) -> None:
        for ticket in tickets:
            self.lines.put_down(ticket)
            self._discard(ticket)

    def postpone(self, ticket: Ticket, seconds: float) -> None:
        """It comes back to the front of its line, and holds no place until then."""

        def come_back() -> None:
            del self._postponed[ticket]
            self.lines.come_back(ticket)
            self.changed.set()

        self.lines.put_down(ticket)
        self._postponed[ticket] = asyncio.get_running_loop().call_later(seconds, come_back)

    def forget(self) -> None:
        """Drops what waits, at a rebalance. What is in hand is left for its task to finish."""
        self.ledger.forget()
        for line in list(self.lines.in_turn()):
            self.finish(self.lines.take(line, len(line.waiting)))
        while self._postponed:
            ticket, timer = self._postponed.popitem()
            timer.cancel()
            self._discard(ticket)

    def _room_for(self, ticket: Ticket) -> int:
        return min(_BYTES_HELD - self.bytes_held, _BYTES_HELD_A_LINE - ticket.line.bytes_held)

    def _hold(self, ticket: Ticket, record: Record) -> None:
        if not ticket.record and not ticket.is_void and ticket.size <= self._room_for(ticket):
            ticket.record = record
            self._count(ticket, ticket.size)

    def _discard(self, ticket: Ticket) -> None:
        if ticket.record:
            self._count(ticket, -ticket.size)
        ticket.record, ticket.is_void = None, True
        self.lines.leave(ticket)
        self._unfinished -= 1
        self._has_shrunk.set()

    def _count(self, ticket: Ticket, size: int) -> None:
        ticket.line.bytes_held += size
        self.bytes_held += size

    def _next_to_hold(self, first: Ticket) -> Iterable[Ticket]:
        room = self._room_for(first) - first.size
        for ticket in first.line.waiting:
            if not ticket.record:
                if (room := room - ticket.size) < 0:
                    return
                yield ticket

    async def _read(self, tickets: Iterable[Ticket]) -> list[Record]:
        """A record that the log has lost meanwhile comes back empty, and so is refused."""
        wanted = {ticket.coordinates for ticket in tickets}
        records = [r async for batch in read_again(self._log, wanted) for r in batch]
        if lost := wanted - {each.coordinates for each in records}:
            logger.warning("Kafka has deleted %d records before their turn came.", len(lost))
        return records + [Record(*each, 0, None, None, ()) for each in lost]
