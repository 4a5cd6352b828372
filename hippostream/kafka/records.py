"""Kafka records, free of any one client library's types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from hippostream.errors import Refusal
from hippostream.schemas import Error
from hippostream.schemas.fields import now_ms

Headers = Sequence[tuple[str, bytes | None]]
Coordinates = tuple[str, int, int]
"""A topic, a partition and an offset."""

CORRELATION_HEADER = "kafka_correlationId"
SENDER_HEADER = "hippostream.sender"  # a tenant's senders take turns
_CARRIED_HEADERS = (CORRELATION_HEADER, "traceparent")
_LONGEST_CARRIED = 2**16
_LAST_MILLISECOND = 253_402_300_799_999  # of the year 9999


@dataclass(frozen=True)
class Record:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers

    @classmethod
    def of(cls, consumed: Any) -> Self:
        """Converts a ConsumerRecord of aiokafka."""
        return cls(
            consumed.topic,
            consumed.partition,
            consumed.offset,
            max(consumed.timestamp or 0, 0),  # -1 when the producer set none
            consumed.key,
            consumed.value,
            consumed.headers or (),
        )

    @property
    def coordinates(self) -> Coordinates:
        return self.topic, self.partition, self.offset

    @property
    def position(self) -> str:
        """Names the record in its topic. The time tells it from one in a topic made anew."""
        return f"{self.partition}-{self.offset}-{self.timestamp_ms}"

    @property
    def reference(self) -> str:
        """Names the record among those of all topics."""
        return f"{self.topic}:{self.position}"

    @property
    def logged_at(self) -> int:
        """Raises a `Refusal` for a time in another unit, which would outrank every true one."""
        if self.timestamp_ms > _LAST_MILLISECOND:
            raise Refusal("invalid_event", "the record's timestamp must be in milliseconds")
        return self.timestamp_ms

    @property
    def carried_headers(self) -> Headers:
        """Gives the headers that go on to the record's receipt or answer."""
        values = ((name, self.header(name)) for name in _CARRIED_HEADERS)
        return [(name, value) for name, value in values if value and len(value) <= _LONGEST_CARRIED]

    @property
    def size(self) -> int:
        """Gives the record's size in bytes, uncompressed."""
        headers = (len(name.encode()) + len(value or b"") + 10 for name, value in self.headers)
        return len(self.key or b"") + len(self.value or b"") + sum(headers)

    def header(self, name: str) -> bytes | None:
        return dict(self.headers).get(name)

    def header_text(self, name: str) -> str:
        """Gives a header's value as text, which is empty if there is no such header."""
        return (self.header(name) or b"").decode(errors="replace")


@dataclass(frozen=True)
class Ending:
    """What became of a record."""

    record: Record
    kind: str
    tenant: str | None
    event_id: str | None
    status: str
    error: Error | None = None


@dataclass(frozen=True)
class Outgoing:
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    partition: int | None = None
    timestamp_ms: int | None = None
    ending: Ending | None = None
    """It is reported once this record is published."""


class Clock:
    """Gives each record of one key its own millisecond, so that the later version wins."""

    def __init__(self) -> None:
        self._now = 0
        self._latest: dict[bytes, int] = {}

    def time_for(self, key: bytes | None) -> int:
        if (now := now_ms()) != self._now:
            self._now, self._latest = now, {k: t for k, t in self._latest.items() if t >= now}
        if key is None:
            return now
        self._latest[key] = self._latest.get(key, now - 1) + 1
        return self._latest[key]
