"""Which records a stream worker takes as its next batch.

Short lines are live traffic. They are gathered into small batches with slots of their own, so
that they never wait for bulk. A line has one batch in hand at a time, which keeps its order.
"""

from collections.abc import Collection, Iterable

from hippostream.runtime.fairness.lines import Line, Lines, Ticket

BATCH_SIZE = 256

_BATCH_BYTES = 2**19
_SHORT_LINE = 8
_SHORT_LINE_BYTES = 2**16
_SLOTS = 4  # for batches of short lines, and as many again for batches of long ones


def next_batch(lines: Lines, in_hand: Collection[list[Ticket]]) -> list[Ticket]:
    bulk = sum(map(_is_bulk, in_hand))
    live = _gather_short_lines(lines) if len(in_hand) - bulk < _SLOTS else []
    return live or (_head_of_a_long_line(lines) if bulk < _SLOTS else [])


def _gather_short_lines(lines: Lines) -> list[Ticket]:
    gathered: list[Line] = []
    count = size = 0
    for line in lines.in_turn():
        if not line.in_hand and _is_short(line.waiting):
            count, size = count + len(line.waiting), size + _bytes(line.waiting)
            if count > BATCH_SIZE or size > _BATCH_BYTES:
                break
            gathered.append(line)
    return [ticket for line in gathered for ticket in lines.take(line, len(line.waiting))]


def _head_of_a_long_line(lines: Lines) -> list[Ticket]:
    for line in lines.in_turn():
        if not line.in_hand and not _is_short(line.waiting):
            count = size = 0
            for ticket in line.waiting:
                count, size = count + 1, size + ticket.size
                if count == BATCH_SIZE or size >= _BATCH_BYTES:
                    break
            return lines.take(line, count)
    return []


def _is_bulk(batch: list[Ticket]) -> bool:
    return batch[0].line is batch[-1].line and not _is_short(batch)


def _is_short(tickets: Collection[Ticket]) -> bool:
    return len(tickets) <= _SHORT_LINE and _bytes(tickets) <= _SHORT_LINE_BYTES


def _bytes(tickets: Iterable[Ticket]) -> int:
    return sum(ticket.size for ticket in tickets)
