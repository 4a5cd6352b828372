"""What the log says of how the workers are doing."""

from contextlib import aclosing

from pydantic import BaseModel

from hippostream.broker.log import Log
from hippostream.broker.records import Record
from hippostream.schemas.wire import read_envelope

_LETTERS_A_PARTITION = 200
_MOST_LETTERS = 100
_EXCERPT = 2000


class Activity(BaseModel):
    handled: int
    """Records so far. Its growth is the throughput."""
    lag: int


class DeadLetter(BaseModel):
    event_id: str | None
    tenant: str | None
    code: str
    message: str
    topic: str
    refused_at: int
    excerpt: str


async def activity(log: Log) -> dict[str, Activity]:
    topics = log.topics
    groups = [topics.query_group, *map(topics.stream_group, set(topics.inputs) - {topics.problems})]
    committed, extents = await log.committed_by(groups), await log.extents(topics.inputs)
    found = {topic: Activity(handled=0, lag=0) for topic in topics.inputs}
    for (topic, number), extent in extents.items():
        reached = max(committed.get((topic, number), 0), extent.start)
        found[topic].handled += reached
        found[topic].lag += max(extent.stop - reached, 0)
    return {topic.rpartition(".")[2]: each for topic, each in found.items()}


async def latest_dead_letters(log: Log, tenant: str | None) -> list[DeadLetter]:
    letters = []
    for partition, extent in (await log.extents([log.topics.dead_letters])).items():
        if extent:
            async with aclosing(log.read(partition, extent[-_LETTERS_A_PARTITION:])) as batches:
                letters += [_letter(record) async for records, _ in batches for record in records]
    wanted = (letter for letter in letters if tenant in (None, letter.tenant))
    return sorted(wanted, key=lambda letter: -letter.refused_at)[:_MOST_LETTERS]


def _letter(record: Record) -> DeadLetter:
    envelope = read_envelope(record.value)
    code, message, topic = (
        (record.header(f"hippostream.{name}") or b"").decode(errors="replace")
        for name in ("code", "message", "topic")
    )
    return DeadLetter(
        event_id=envelope.id,
        tenant=envelope.tenant,
        code=code,
        message=message,
        topic=topic,
        refused_at=record.timestamp_ms,
        excerpt=(record.value or b"")[:_EXCERPT].decode(errors="replace"),
    )
