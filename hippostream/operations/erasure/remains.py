"""Searches Redis and Kafka for a person's id and other texts, trusting no index."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel

from hippostream.kafka.log import Log
from hippostream.kafka.records import Record
from hippostream.memory import Memory
from hippostream.memory.store.side.contents import contents
from hippostream.schemas import Refusal
from hippostream.schemas.wire import parse_object, read_envelope

# A word also begins after an escape, and after the hash or time that leads an index's entry.
_WORD_START = (
    r"(?:(?<![^\W_])|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4})|(?<=%[0-9a-f]{2})|(?<=[0-9a-f]{15}))"
)
_WORD_END = r"(?![^\W_])"


class Remains(BaseModel):
    service: Literal["Redis", "Kafka"]
    place: str
    """A key, or a topic."""
    count: int = 0
    """Of its entries or records."""
    example: str
    """An entry's name, such as a source's id, or a record's `partition:offset`."""


class Sought:
    """Texts as whole words, in either case: `customer-1` is not found in `customer-17`."""

    def __init__(self, tenant: str, texts: Sequence[str]) -> None:
        if not texts or not all(text.strip() for text in texts):
            raise ValueError("give one or more texts to look for, and no blank one")
        self.tenant = tenant
        self._texts = {text.lower() for text in texts}
        self._spellings = {each.lower() for text in texts for each in _spellings(text)}
        choice = "|".join(map(re.escape, self._spellings))
        self._pattern = re.compile(f"{_WORD_START}(?:{choice}){_WORD_END}")

    def is_in(self, *texts: str) -> bool:
        text = "\n".join(texts).lower()
        return any(each in text for each in self._spellings) and bool(self._pattern.search(text))

    def is_in_record(self, record: Record) -> bool:
        """A record whose tenant cannot be read may be this tenant's."""
        headers = (value for name, value in record.headers if not _is_our_number(name, value))
        parts = record.key, record.value, *headers
        is_held = self.is_in(*(part.decode(errors="replace") for part in parts if part))
        return is_held and read_envelope(record.value).tenant in (self.tenant, None)

    def owns(self, record: Record) -> bool:
        """It holds one of the texts, and does not say that it is another person's."""
        if not self.is_in_record(record):
            return False
        try:
            owner = parse_object(record.value).get("data_subject")
        except Refusal:
            return True
        return not owner or not isinstance(owner, str) or owner.lower() in self._texts


async def find_remains(memory: Memory, log: Log, sought: Sought) -> list[Remains]:
    found: dict[tuple[str, str], Remains] = {}

    def note(service: Literal["Redis", "Kafka"], place: str, example: str) -> None:
        first = Remains(service=service, place=place, example=example)
        found.setdefault((service, place), first).count += 1

    async for entry in contents(memory.database, memory.namespace, sought.tenant):
        if sought.is_in(entry.name, entry.value):
            note("Redis", entry.key, entry.name)
    for partition, extent in (await log.extents(log.topics.all)).items():
        async with aclosing(log.read(partition, extent)) as batches:
            async for records, _ in batches:
                for record in filter(sought.is_in_record, records):
                    note("Kafka", record.topic, f"{record.partition}:{record.offset}")
    return sorted(found.values(), key=lambda each: (each.service != "Redis", each.place))


def _is_our_number(header: str, value: bytes | None) -> bool:
    """A dead letter's partition or offset may happen to be a person's number."""
    return header.startswith("hippostream.") and (value or b"").isdigit()


def _spellings(text: str) -> Iterator[str]:
    """As it is, in a key, in JSON, and in JSON within JSON, as a tool's result often is."""
    yield from (text, quote(text, safe=""))
    for is_ascii in (True, False):
        yield (escaped := json.dumps(text, ensure_ascii=is_ascii)[1:-1])
        yield json.dumps(escaped, ensure_ascii=is_ascii)[1:-1]
