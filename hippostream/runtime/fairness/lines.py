"""Whose turn it is. Each tenant's records wait in lines, one for each sender.

A sender is one of a tenant's producers, such as a client or an import.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from hippostream.kafka.records import SENDER_HEADER, Coordinates, Record
from hippostream.schemas import DEFAULT_TENANT, Refusal
from hippostream.schemas.limits import MAX_NAME_LENGTH
from hippostream.schemas.wire import check_size, parse_object

_LARGE = 2**16  # bytes. A sender's large records have a line of their own

_LineName = tuple[int, bool]
"""The hash of a sender, and whether its records are large."""


@dataclass(eq=False, slots=True)
class Ticket:
    """A record's position in a line."""

    coordinates: Coordinates
    size: int
    key: int | None
    """The hash of the record's."""
    line: "Line"
    record: Record | None = None
    """It is None while only the log has the record."""
    is_void: bool = False


@dataclass(eq=False, slots=True)
class Line:
    tenant: "_Tenant"
    name: _LineName
    waiting: deque[Ticket] = field(default_factory=deque)
    in_hand: int = 0
    unfinished: int = 0
    """It counts the tickets that wait, are in hand, or are postponed."""
    bytes_held: int = 0


@dataclass(eq=False, slots=True)
class _Tenant:
    name: str
    lines: dict[_LineName, Line] = field(default_factory=dict)
    latest: dict[int, Ticket] = field(default_factory=dict)
    """For each key, its last unfinished record."""
    in_hand: int = 0


_Party = TypeVar("_Party", Line, _Tenant)


class Lines:
    def __init__(self) -> None:
        self._tenants: dict[str, _Tenant] = {}

    def join(self, record: Record) -> Ticket:
        """A record never passes one that has its tenant and its key."""
        owner = _tenant_of(record)
        tenant = self._tenants.get(owner) or self._tenants.setdefault(owner, _Tenant(owner))
        name = hash(record.header(SENDER_HEADER)), record.size > _LARGE
        key = hash(record.key) if record.key else None
        if key is not None and key in tenant.latest:
            name = tenant.latest[key].line.name
        line = tenant.lines.get(name) or tenant.lines.setdefault(name, Line(tenant, name))
        ticket = Ticket(record.coordinates, record.size, key, line)
        if key is not None:
            tenant.latest[key] = ticket
        line.waiting.append(ticket)
        line.unfinished += 1
        return ticket

    def in_turn(self) -> Iterator[Line]:
        """Whoever has least in hand comes first, and of those whoever has waited longest."""
        for tenant in _least_busy_first(self._tenants.values()):
            yield from (line for line in _least_busy_first(tenant.lines.values()) if line.waiting)

    def take(self, line: Line, count: int) -> list[Ticket]:
        tenant = line.tenant
        line.in_hand += count
        tenant.in_hand += count
        tenant.lines[line.name] = tenant.lines.pop(line.name)  # to the back
        self._tenants[tenant.name] = self._tenants.pop(tenant.name)
        return [line.waiting.popleft() for _ in range(count)]

    def put_down(self, ticket: Ticket) -> None:
        """It is no longer in hand. It must then come back, or leave."""
        ticket.line.in_hand -= 1
        ticket.line.tenant.in_hand -= 1

    def come_back(self, ticket: Ticket) -> None:
        ticket.line.waiting.appendleft(ticket)

    def leave(self, ticket: Ticket) -> None:
        line, tenant = ticket.line, ticket.line.tenant
        if ticket.key is not None and tenant.latest.get(ticket.key) is ticket:
            del tenant.latest[ticket.key]
        line.unfinished -= 1
        if not line.unfinished:
            del tenant.lines[line.name]
        if not tenant.lines:
            del self._tenants[tenant.name]


def _least_busy_first(parties: Iterable[_Party]) -> Iterator[_Party]:
    """It is lazy, since thousands may wait and few are busy."""
    busy = []
    for party in parties:
        if party.in_hand:
            busy.append(party)
        else:
            yield party
    yield from sorted(busy, key=lambda party: party.in_hand)


def _tenant_of(record: Record) -> str:
    """A record that names none, or cannot be read, waits with the default tenant's."""
    try:
        check_size(record.value or b"")
        tenant = parse_object(record.value).get("tenant")
    except Refusal:
        return DEFAULT_TENANT
    return str(tenant)[:MAX_NAME_LENGTH] if isinstance(tenant, str | int) else DEFAULT_TENANT
