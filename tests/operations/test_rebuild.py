import asyncio
from itertools import count

import pytest

from hippostream import Feedback, HippostreamError, Problem, Trajectory
from hippostream.memory.store.store import Stats
from hippostream.operations.export_file import ExportFile
from tests.support.changes import keys_holding
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.samples.history import empty_redis, everything, make_history
from tests.support.waiting import eventually

OUTPUTS = ("receipts", "dead-letters", "journal", "trajectories")


@pytest.fixture
async def history(workers, client, kafka):
    workers.stream()
    workers.query()
    kafka.send("documents", b"not JSON")
    await make_history(client)
    await kafka.records("dead-letters", 1)
    await workers.stop()
    return await everything(client)


@pytest.fixture
def has_again(client):
    async def same_as(expected):
        try:
            return await everything(client) == expected
        except AssertionError:  # it was read in the middle of a write
            return False

    return lambda expected: eventually(lambda: same_as(expected))


@pytest.fixture(scope="module")
def other_embedder(tmp_path_factory):
    """The real model, with vectors of another length."""
    from sentence_transformers import SentenceTransformer

    from hippostream.settings import DEFAULT_EMBEDDER

    folder = str(tmp_path_factory.mktemp("embedder"))
    model = SentenceTransformer(DEFAULT_EMBEDDER)
    pooling = model[1]
    model[1] = type(pooling)(384, pooling_mode=("mean", "max"))
    model.save(folder)
    return folder


async def test_a_rebuild_gives_the_same_records_and_publishes_nothing(client, kafka, history):
    published = [kafka.size(topic) for topic in OUTPUTS]
    memory = await client.memory()
    former = (await memory.ensure_generations()).live.name
    await client.rebuild()
    assert await everything(client) == history
    assert await keys_holding(memory.database.redis, memory.namespace, former) == []
    await empty_redis(client)
    await client.rebuild()
    assert await everything(client) == history
    assert [kafka.size(topic) for topic in OUTPUTS] == published


async def test_workers_fill_an_empty_redis_by_themselves(
    workers, client, kafka, history, has_again
):
    published = [kafka.size(topic) for topic in OUTPUTS]
    await empty_redis(client)
    workers.stream()
    await has_again(history)
    assert [kafka.size(topic) for topic in OUTPUTS] == published

    await client.remember(Trajectory(**CIRCLE, tenant="acme"))
    expected = await everything(client)
    await empty_redis(client)  # under a running worker, and before its commit
    await has_again(expected)


async def test_a_redis_with_older_data_is_caught_up(workers, client, database, settings, has_again):
    redis = database.redis
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    keys = await redis.keys(f"{settings.namespace}:*")
    older = {key: await redis.execute_command("DUMP", key, NEVER_DECODE=True) for key in keys}
    await client.retract("apples")
    await client.remember(Trajectory(**CIRCLE))
    await workers.stop()
    expected = await everything(client)

    await empty_redis(client)
    for key, dump in older.items():
        if dump:  # the count of deaths goes a moment after the receipt
            await redis.restore(key, 0, dump)
    workers.stream()
    await has_again(expected)


async def test_the_embedder_and_the_shards_change_under_steady_writes_and_questions(
    workers, client, other_embedder
):
    workers.stream()
    workers.query()
    await client.remember(Trajectory(**APPLES))
    written, answers = [], []

    async def write():
        for n in count():
            await client.remember(Trajectory(id=n, problem=f"Spell {n}.", solution=f"It is {n}."))
            assert await client.source(str(n))
            if n % 3 == 0:
                await client.retract(str(n))
            written.append(n)

    async def ask():
        while True:
            answers.append(await client.ask(Problem(problem=LIKE_APPLES)))

    async def more():
        before = len(written), len(answers)
        await eventually(lambda: len(written) > before[0] + 5 and len(answers) > before[1] + 5)

    async with asyncio.TaskGroup() as tasks:
        load = [tasks.create_task(write()), tasks.create_task(ask())]
        await more()
        rebuilt = await client.rebuild(embedder=other_embedder, shards=3)
        await more()
        for task in load:
            task.cancel()

    assert rebuilt.embedder == other_embedder
    assert rebuilt.shards == 3
    assert len((await (await client.memory()).ensure_generations()).live.probe) == 768
    assert [bool(await client.source(str(n))) for n in written] == [n % 3 > 0 for n in written]
    assert {(a.status, a.recalled[0].source_id, *a.warnings) for a in answers} == {
        ("answered", "apples")
    }


async def test_an_interrupted_rebuild_is_resumed_or_given_up(workers, client, history):
    def interrupt(done, total):
        if done:
            raise InterruptedError

    memory = await client.memory()
    for finish in (client.abort_rebuild, client.rebuild):
        with pytest.raises(InterruptedError):
            await client.rebuild(progress=interrupt)
        begun = (await memory.ensure_generations()).next.name
        assert await finish()
        is_there = bool(await keys_holding(memory.database.redis, memory.namespace, begun))
        assert is_there == (finish == client.rebuild)
        assert await everything(client) == history
    assert not await client.abort_rebuild()


async def test_a_trimmed_log_is_named_and_an_export_stands_in_for_it(
    workers, client, kafka, history, tmp_path, caplog
):
    async def has_committed_all():
        return not any(each.lag for each in (await client.activity()).values())

    await client.export(tmp_path / "export.jsonl")
    for name, offset in ExportFile(tmp_path / "export.jsonl").header.offsets.items():
        kafka.trim(*name.split(":"), offset)
    workers.stream()
    await client.retract("apples")
    await client.remember(Trajectory(**CIRCLE, tenant="acme"))
    expected = await everything(client)
    with pytest.raises(HippostreamError, match="--from EXPORT"):
        await client.rebuild()
    assert (await (await client.memory()).ensure_generations()).next is None

    await eventually(has_committed_all)  # only the commits then tell a rebuild how far to go
    await empty_redis(client)
    await eventually(lambda: "--from EXPORT" in caplog.text)
    with pytest.raises(HippostreamError, match="behind the log"):
        await client.export(tmp_path / "partial.jsonl")
    assert (await client.rebuild(from_export=tmp_path / "export.jsonl")).replayed >= 2
    assert await everything(client) == expected
    assert (await client.remember(Trajectory(**APPLES))).status == "retracted"

    assert (await client.rebuild(allow_gaps=True)).missing
    assert await client.stats() == Stats()
    assert (await client.stats(tenant="acme")).trajectories == 1


async def test_a_replay_passes_over_aborted_transactions(workers, client, kafka):
    producer = kafka.producer(**{"transactional.id": kafka.topic("writer")})
    producer.init_transactions()
    for number in range(4):
        producer.begin_transaction()
        event = Trajectory(**APPLES | {"id": number})
        producer.produce(kafka.topic("trajectories"), event.model_dump_json(), partition=0)
        producer.flush()
        producer.commit_transaction() if number % 2 else producer.abort_transaction()
    workers.stream()
    await kafka.records("receipts", 2)
    await client.rebuild()
    assert [bool(await client.source(id_)) for id_ in "0123"] == [False, True, False, True]


async def test_a_tombstone_from_before_a_removal_does_not_reach_what_came_after(workers, client):
    workers.stream()
    workers.query()
    await client.retract("apples")
    await client.remove_tenant("default")
    await client.remember(Trajectory(**APPLES))
    await client.ask(Problem(id="p", problem=LIKE_APPLES))
    await client.rebuild()
    assert (await client.feedback(Feedback(problem_id="p", correct=False))).status == "applied"
    assert await client.source("apples")


async def test_a_read_that_fails_as_its_generation_is_deleted_is_made_again(client, history):
    async def count_sources(store):
        if store.generation == former:
            await client.rebuild()
            raise AttributeError("'NoneType' object has no attribute 'find'")
        return await store.stats("default")

    memory = await client.memory()
    former, before = (await memory.ensure_generations()).live, await client.stats()
    assert await memory.read(count_sources) == before


async def test_a_read_that_fails_on_a_whole_generation_keeps_its_error(client):
    async def divide(_):
        return 1 / 0

    memory = await client.memory()
    await memory.ensure_generations()
    with pytest.raises(ZeroDivisionError):
        await memory.read(divide)


async def test_a_worker_deletes_what_is_left_of_a_former_generation(workers, database, settings):
    async def is_gone():
        return not await database.redis.exists(left)

    await database.redis.set(left := f"{settings.namespace}:g0123abcd:tenants", "left")
    workers.stream()
    await eventually(is_gone)
