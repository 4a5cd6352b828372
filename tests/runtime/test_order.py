"""Of two versions of one time the later record wins, but what won in format 1 stays."""

from hippostream import Document
from hippostream.bookkeeping.format_1_offsets import Format1OffsetStore
from hippostream.schemas.fields import now_ms
from tests.support.formats import as_format_1
from tests.support.samples.history import empty_redis

# The first has the greater hash, by which format 1 went.
GREATER, LESSER = sorted(
    ["It is in Leith.", "It is in Hull."], key=lambda t: Document(text=t).content_hash, reverse=True
)


async def send(kafka, source_id, time, *texts):
    receipts = len(kafka.seen("receipts"))
    versions = ({"id": source_id, "text": text} for text in texts)
    kafka.send("documents", *versions, key=source_id, timestamp=time)
    await kafka.records("receipts", receipts + len(texts))


async def texts(client, *source_ids):
    return [(await client.source(source_id)).text for source_id in source_ids]


async def test_the_later_record_wins_also_in_a_replay_and_through_an_export(
    workers, client, kafka, tmp_path
):
    workers.stream()
    await send(kafka, "tie", time := now_ms(), GREATER)
    await client.export(earlier := tmp_path / "earlier.jsonl")
    await send(kafka, "tie", time, LESSER)
    await client.export(later := tmp_path / "later.jsonl")
    assert await texts(client, "tie") == [LESSER]
    await client.rebuild()
    assert await texts(client, "tie") == [LESSER]
    await client.remove_tenant("default")
    for export in (later, earlier):
        await client.restore(export)
    assert await texts(client, "tie") == [LESSER]


async def test_a_tie_that_format_1_decided_stays_when_the_log_is_replayed(
    workers, client, kafka, monkeypatch
):
    with monkeypatch.context() as as_in_format_1:
        as_in_format_1.setattr(Format1OffsetStore, "is_beyond", lambda *_: False)
        workers.stream()
        await send(kafka, "old", now_ms(), GREATER, LESSER)
        await workers.stop()
    await as_format_1(client)

    workers.stream()
    await send(kafka, "new", now_ms(), GREATER, LESSER)
    await workers.stop()
    await empty_redis(client)
    await client.rebuild()
    assert await texts(client, "old", "new") == [GREATER, LESSER]
