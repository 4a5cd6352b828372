"""Reading the dead letters, and publishing them again."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from pydantic import BaseModel

from hippostream.kafka.log import Log
from hippostream.kafka.records import Outgoing, Record
from hippostream.memory import Memory
from hippostream.schemas.limits import MAX_INPUT_RECORD_BYTES
from hippostream.schemas.wire import read_envelope

_PREFIX = "hippostream."
_EXCERPT = 2000
_FRAMING_BYTES = 128


class DeadLetter(BaseModel):
    origin: str
    """The refused record, as `topic:partition:offset`."""
    event_id: str | None
    tenant: str | None
    code: str
    message: str
    topic: str
    refused_at: int
    excerpt: str


class Unowned(BaseModel):
    """Dead letters whose tenant could not be read. They may be anybody's, so none is quoted."""

    topic: str
    code: str
    count: int
    refused_at: int
    """When the latest of them was refused."""


@dataclass(frozen=True)
class DeadLetterFilter:
    tenant: str | None = None
    code: str | None = None
    origins: Sequence[str] = ()

    def has(self, letter: DeadLetter) -> bool:
        is_named = not self.origins or letter.origin in self.origins
        return (
            is_named and self.tenant in (None, letter.tenant) and self.code in (None, letter.code)
        )


@dataclass(frozen=True)
class DeadLetterQueue:
    log: Log
    memory: Memory

    async def latest(
        self, choice: DeadLetterFilter, limit: int, reach: int | None
    ) -> list[DeadLetter]:
        """Lists the letters in the last `reach` records of each partition, newest first."""
        letters: list[DeadLetter] = []
        async for batch in self._waiting(choice, reach):
            letters += [letter for letter, _ in batch]
            letters = sorted(letters, key=lambda letter: -letter.refused_at)[:limit]
        for letter in letters:
            letter.excerpt = self.memory.redactor.value(letter.excerpt, Counter())[:_EXCERPT]
        return letters

    async def unowned(self, reach: int | None) -> list[Unowned]:
        """Counts the letters that have no tenant by their topic and code, newest first."""
        times: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        async for batch in self._waiting(DeadLetterFilter(), reach):
            for letter, _ in batch:
                if letter.tenant is None:
                    times[letter.topic, letter.code].append(letter.refused_at)
        counted = [
            Unowned(topic=topic, code=code, count=len(refused), refused_at=max(refused))
            for (topic, code), refused in times.items()
        ]
        return sorted(counted, key=lambda each: -each.refused_at)

    async def republish(
        self, choice: DeadLetterFilter, publish: Callable[[Sequence[Outgoing]], Awaitable[None]]
    ) -> dict[str, int]:
        """Sends the letters back to their topics. One that is refused again makes a new letter."""
        counts = {"republished": 0, "skipped": 0}
        async for batch in self._waiting(choice, None):
            originals = [(record, self._original(record)) for _, record in batch]
            fit = {_identity(record): original for record, original in originals if original}
            await publish(list(fit.values()))
            await self.memory.bookkeeping.republished.add(fit)
            counts["republished"] += len(fit)
            counts["skipped"] += len(batch) - len(fit)
        return counts

    async def _waiting(
        self, choice: DeadLetterFilter, reach: int | None
    ) -> AsyncIterator[list[tuple[DeadLetter, Record]]]:
        """Yields each chosen letter once, unless it has been published again."""
        seen: set[str] = set()
        for partition, extent in (await self.log.extents([self.log.topics.dead_letters])).items():
            if not extent:
                continue
            async with aclosing(self.log.read(partition, extent[-(reach or 0) :])) as batches:
                async for records, _ in batches:
                    new = {name: r for r in records if (name := _identity(r)) not in seen}
                    seen.update(new)
                    sent = await self.memory.bookkeeping.republished.members_among(list(new))
                    letters = [(_letter(r), r) for name, r in new.items() if name not in sent]
                    yield [(letter, record) for letter, record in letters if choice.has(letter)]

    def _original(self, letter: Record) -> Outgoing | None:
        """Gives the refused record, or None if the letter lacks it or no topic would take it."""
        topic, time = _said(letter, "topic"), _said(letter, "timestamp")
        headers = [(name, value) for name, value in letter.headers if not name.startswith(_PREFIX)]
        original = Record(topic, 0, 0, 0, letter.key, letter.value, headers)
        is_whole = time.isdecimal() and not _said(letter, "omitted_bytes")
        fits = original.size + _FRAMING_BYTES <= MAX_INPUT_RECORD_BYTES
        if topic not in self.log.topics.inputs or not is_whole or not fits:
            return None
        return Outgoing(topic, letter.value, letter.key, headers, timestamp_ms=int(time))


def _said(letter: Record, name: str) -> str:
    return letter.header_text(_PREFIX + name)


def _origin(letter: Record) -> str:
    return ":".join(_said(letter, name) for name in ("topic", "partition", "offset"))


def _identity(letter: Record) -> str:
    return f"{_origin(letter)}:{_said(letter, 'timestamp')}"


def _letter(record: Record) -> DeadLetter:
    envelope = read_envelope(record.value)
    return DeadLetter(
        origin=_origin(record),
        event_id=envelope.id,
        tenant=envelope.tenant,
        code=_said(record, "code"),
        message=_said(record, "message"),
        topic=_said(record, "topic"),
        refused_at=record.timestamp_ms,
        # It is cut to length once it is masked, so that no secret is cut in two.
        excerpt=(record.value or b"")[: 4 * _EXCERPT].decode(errors="replace"),
    )
