"""A rebuild's pieces, on stream workers that may go at any moment."""

import asyncio
from collections import Counter
from contextlib import aclosing

import pytest

from hippostream import HippostreamError, Outage, Trajectory
from hippostream.bookkeeping.rebuild_pieces import PieceStore
from hippostream.kafka.log import Log
from hippostream.models.embedder import Embeddings, Unembeddable
from hippostream.operations import rebuild, sharing
from hippostream.runtime import rebuilding
from hippostream.runtime.fairness.backlog import Backlog
from hippostream.runtime.replay import replay_piece
from tests.support.changes import keys_holding
from tests.support.samples.history import everything
from tests.support.waiting import eventually

SOURCES = 12

# No stall of the machine then makes the command step in, or passes for an outage.
pytestmark = pytest.mark.timings(
    piece_lease=600, redis_patience=600, kafka_patience=600, unread_patience=600
)


class Replays:
    """Counts the records that the command and the workers replay, and can hold up either."""

    def __init__(self, monkeypatch):
        self.begun, self.ended = Counter(), Counter()
        self.gates = {"command": asyncio.Event(), "worker": asyncio.Event()}
        monkeypatch.setattr(rebuild, "replay_piece", self._counted("command"))
        monkeypatch.setattr(rebuilding, "replay_piece", self._counted("worker"))

    def let(self, *sides):
        for side in sides:
            self.gates[side].set()

    def _counted(self, side):
        async def replay(log, memory, writer, piece):
            self.begun[side] += piece.stop - piece.start
            await self.gates[side].wait()
            left_out = await replay_piece(log, memory, writer, piece)
            self.ended[side] += piece.stop - piece.start
            return left_out

        return replay


@pytest.fixture
def replays(monkeypatch):
    monkeypatch.setattr(sharing, "_FEWEST_RECORDS", 1)
    return Replays(monkeypatch)


@pytest.fixture
async def stored(workers, client):
    workers.stream()
    spellings = [Trajectory(problem=f"Spell {n}.", solution=f"It is {n}.") for n in range(SOURCES)]
    await asyncio.gather(*map(client.remember, spellings))
    return await everything(client)


@pytest.mark.parametrize("is_exported", [False, True], ids=["log", "export"])
async def test_workers_replay_side_by_side_and_the_command_then_leaves_it_to_them(
    workers, client, stored, replays, tmp_path, is_exported
):
    workers.stream()
    await client.export(path := tmp_path / "export.jsonl")
    running = asyncio.create_task(client.rebuild(from_export=path if is_exported else None))
    await eventually(lambda: replays.begun["worker"] == 2)
    replays.let("command", "worker")
    await running
    assert replays.ended["command"] <= 1
    assert replays.ended.total() == SOURCES
    assert await everything(client) == stored
    applied = await (await client.memory()).generations.applied()
    assert sum(applied.values()) == SOURCES


async def test_the_command_finishes_what_a_worker_held_when_it_went(
    workers, client, database, settings, stored, replays
):
    running = asyncio.create_task(client.rebuild())
    await eventually(lambda: replays.begun["worker"])
    await workers.stop()
    [taken] = await database.redis.keys(f"{settings.namespace}:*:taken")
    [piece] = await database.redis.hkeys(taken)
    assert await database.redis.hpexpire(taken, 1, piece, xx=True) == [1]  # its lease, cut short
    replays.let("command")
    await running
    assert replays.ended == {"command": SOURCES}
    assert await everything(client) == stored


@pytest.mark.usefixtures("stored")
async def test_a_worker_that_ends_its_piece_after_an_abort_leaves_nothing_of_it(client, replays):
    async def is_tidy():
        return not await keys_holding(memory.database.redis, memory.namespace, begun)

    memory, running = await client.memory(), asyncio.create_task(client.rebuild())
    await eventually(lambda: replays.begun["worker"])
    begun = (await memory.ensure_generations()).next.name
    assert await client.abort_rebuild()
    with pytest.raises(HippostreamError, match="aborted"):
        await running
    replays.let("worker")
    await eventually(lambda: replays.ended["worker"])
    await eventually(is_tidy)


@pytest.mark.usefixtures("stored")
async def test_a_worker_outlives_a_piece_that_fails_as_an_abort_deletes_its_generation(
    workers, client, replays, monkeypatch, caplog
):
    async def meet_half_a_record(*_):
        await client.abort_rebuild()
        raise AttributeError("'NoneType' object has no attribute 'find'")

    monkeypatch.setattr(rebuilding, "replay_piece", meet_half_a_record)
    running = asyncio.create_task(client.rebuild())
    await eventually(lambda: "deleted while it was in use" in caplog.text)
    replays.let("command")
    with pytest.raises(HippostreamError, match="aborted"):
        await running
    assert (await client.remember(Trajectory(problem="Why?", solution="So."))).status == "indexed"
    await workers.stop()


@pytest.mark.usefixtures("stored")
async def test_the_command_names_a_source_that_a_worker_has_left_out(
    client, replays, monkeypatch, caplog
):
    async def refuse(self, texts):
        raise Unembeddable

    running = asyncio.create_task(client.rebuild())
    await eventually(lambda: replays.begun["worker"])
    monkeypatch.setattr(Embeddings, "of", refuse)
    replays.let("command", "worker")
    await eventually(lambda: caplog.text.count("is left out") == SOURCES)
    await running


async def test_a_worker_with_an_outage_of_its_own_leaves_the_rest_to_the_command(
    client, stored, replays, monkeypatch
):
    async def away(*_):
        failed.append("piece")
        raise Outage("Kafka is away.")

    failed = []
    monkeypatch.setattr(rebuilding, "replay_piece", away)
    running = asyncio.create_task(client.rebuild())
    await eventually(lambda: failed)
    replays.let("command")
    await running
    assert (len(failed), replays.ended) == (1, {"command": SOURCES})
    assert await everything(client) == stored


@pytest.mark.timings(log_read_patience=0.5)
async def test_a_read_of_the_log_that_gets_nowhere_is_an_outage(settings, kafka):
    async with aclosing(Log(settings)) as log:
        with pytest.raises(Outage, match="has not answered"):
            await anext(log.read((log.topics.documents, 0), range(1)))


@pytest.fixture
def looks(monkeypatch):
    """One for each time that a worker finds a rebuild, and considers taking a piece."""
    looks = []

    def counted(*arguments):
        looks.append(arguments)
        return PieceStore(*arguments)

    monkeypatch.setattr(rebuilding, "PieceStore", counted)
    return looks


async def assert_is_left_to_the_command(running, replays, looks):
    await eventually(lambda: replays.begun["command"])
    looks.clear()
    await eventually(lambda: len(looks) > 1)
    assert not replays.begun["worker"]
    replays.let("command", "worker")
    await running


@pytest.mark.usefixtures("stored")
@pytest.mark.timings(drain=0.1)
async def test_a_worker_takes_no_piece_while_its_own_records_wait(
    client, kafka, replays, looks, monkeypatch
):
    held_up = []

    async def never(backlog, tickets):
        held_up.append(backlog)
        await asyncio.Future()

    monkeypatch.setattr(Backlog, "records", never)
    kafka.send("documents", *[{"text": "Bees hum."}] * 2000, partition=0)
    await eventually(lambda: held_up and any(held_up[0].lines.in_turn()))
    await assert_is_left_to_the_command(asyncio.create_task(client.rebuild()), replays, looks)


@pytest.mark.usefixtures("stored")
async def test_a_worker_takes_no_piece_of_a_rebuild_that_masks_more_than_it_does(
    client, settings, replays, looks
):
    client.settings = settings.model_copy(update={"redact_pattern": "Spell"})
    await assert_is_left_to_the_command(asyncio.create_task(client.rebuild()), replays, looks)
    memory = await client.memory()
    live = (await memory.ensure_generations()).live.name
    assert await keys_holding(memory.database.redis, f"{memory.namespace}:{live}", "Spell") == []
