"""The second promise to users: what a release has stored still opens, whole."""

import asyncio
import json
import re
from contextlib import suppress
from itertools import count

import pytest

from hippostream import Client, Document, Feedback, Trajectory
from hippostream.memory.model.changes import dump_change
from hippostream.memory.model.generation import FORMAT
from hippostream.memory.model.vectors import halves, weighted_sum
from hippostream.memory.store.snapshot import snapshot
from hippostream.operations.export_file import ExportFile
from tests.support.changes import keys_holding
from tests.support.formats import as_format_1, loaded
from tests.support.memory import LIKE_APPLES, live_view
from tests.support.samples.agents import FAILING, FIX, LESSON_RUNS
from tests.support.samples.documents import QUESTION
from tests.support.samples.history import FORMAT_1, make_history
from tests.support.samples.runs import acts, says

EXPORT = FORMAT_1 / "export.jsonl"
RUNS_OF_FORMAT_1, FORMAT_2 = FORMAT_1 / "runs", FORMAT_1.parent / "2"


@pytest.fixture
async def dumped(settings, tmp_path):
    async with loaded(FORMAT_1, settings, tmp_path) as client:
        yield client


async def assert_is_the_history(client):
    stats = await client.stats()
    assert (stats.trajectories, stats.steps, stats.documents, stats.verdicts) == (3, 6, 2, 2)
    assert (await client.source("apples")).metadata == {"by": "Zoé"}
    assert (await client.source("circle")).stated_outcome == "unknown"
    assert await client.knows(LIKE_APPLES)
    passages = await client.recall(QUESTION, kind="passage")
    assert [item.source_id for item in passages] == ["film", "director"]


def changes_in(export):
    return [json.loads(line) for line in export.read_bytes().splitlines()[1:-1]]


def holds(whole, part):
    """Fields may have been added, at any depth."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(name in whole and holds(whole[name], part[name]) for name in part)
    if isinstance(whole, list) and isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def lacking_from(changes, ignoring=(), sample=FORMAT_1):
    exported = changes_in(sample / "export.jsonl")
    for change in exported:  # format 2's masked calls were made from the steps, which stay
        change.get("source", {}).pop("calls", None)
    stored = [{n: v for n, v in old.items() if n not in ignoring} for old in exported]
    return [old for old in stored if not any(holds(new, old) for new in changes)]


async def spellings(client):
    """Each key without its namespace and generation: its type, and the fields of its JSON."""
    redis, namespace = (await client.memory()).database.redis, client.settings.namespace
    found = set()
    for key in await redis.keys(f"{namespace}:*"):
        name = re.sub(r"^g[0-9a-f]{8}:", "GENERATION:", key.removeprefix(f"{namespace}:"))
        found.add(f"{name} is a {(kind := await redis.type(key))}")
        values = [await redis.get(key)] if kind == "string" else []
        for value in await redis.hvals(key) if kind == "hash" else values:
            with suppress(json.JSONDecodeError):
                found |= {f"{name} has {field}" for field in fields_in(json.loads(value))}
    return found


def fields_in(value):
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name
            yield from (f"{name}.{field}" for field in fields_in(inner))
    elif isinstance(value, list):
        for inner in value:
            yield from fields_in(inner)


async def test_an_export_of_format_1_opens(workers, client):
    workers.stream()
    await client.restore(EXPORT)
    await assert_is_the_history(client)
    again = Trajectory(id="wrong", problem="What is 1 + 1?", solution="It is 3.")
    assert (await client.remember(again)).status == "retracted"


def test_every_field_of_an_export_of_format_1_is_read_and_keeps_its_spelling():
    rewritten = [json.loads(dump_change(change)) for change in ExportFile(EXPORT).changes()]
    assert lacking_from(rewritten) == []


@pytest.mark.parametrize("sample", [FORMAT_1, FORMAT_2], ids=["1", "2"])
async def test_a_restore_loses_no_change(workers, client, tmp_path, sample):
    workers.stream()
    await client.restore(sample / "export.jsonl")
    await client.export(tmp_path / "again.jsonl")
    restored = changes_in(tmp_path / "again.jsonl")
    assert lacking_from(restored, {"logged_at"}, sample) == []  # a restore logs them anew


async def test_a_redis_dump_of_format_1_opens_and_takes_changes(workers, dumped):
    await assert_is_the_history(dumped)
    workers.stream(redis=dumped.settings.redis, namespace=dumped.settings.namespace)
    assert (await dumped.feedback(Feedback(problem_id="p", correct=False))).status == "applied"
    await dumped.retract("film")
    stats = await dumped.stats()
    await workers.stop()
    assert (stats.trajectories, stats.documents) == (2, 1)


@pytest.mark.parametrize("number", ["1", "2"])
async def test_a_dump_is_whole_before_and_after_its_upgrade(workers, settings, tmp_path, number):
    async def every_change(store):
        return [json.loads(dump_change(change)) async for change in snapshot(store, None)]

    async def what_readers_see():
        steps = await client.recall("How many apples does she keep?", kind="step", limit=20)
        passages = await client.recall(QUESTION, kind="passage")
        report = await client.report("apples")
        assert lacking_from(await memory.read(every_change), sample=sample) == []
        assert {"apples", "new"} <= {step.source_id for step in steps}
        assert "film" in {passage.source_id for passage in passages}
        assert (await client.source("circle")).outcome == "correct"  # by feedback
        assert await client.muted() == (["oven"] if number == "2" else [])
        assert (await client.remember(retracted)).status == "retracted"
        return (await client.stats()).model_dump(exclude={"index_entries", "calls"}), report

    sample = FORMAT_1.with_name(number)
    retracted = Trajectory(id="wrong", problem="What is 1 + 1?", solution="It is 3.")
    async with loaded(sample, settings, tmp_path) as client:
        workers.stream(redis=client.settings.redis, namespace=client.settings.namespace)
        memory = await client.memory()
        await client.remember(Trajectory(id="new", problem="How many apples?", solution="Two."))
        if number == "2":
            assert (await client.sources(data_subject="ilse")).sources[0].id == "hers"
        before = await what_readers_see()
        await client.upgrade()
        assert (await memory.generations.read()).live.format == FORMAT == 3
        assert await what_readers_see() == before
        await client.export(tmp_path / "again.jsonl")
        assert ExportFile(tmp_path / "again.jsonl").header.version == 3
        await workers.stop()


@pytest.mark.parametrize("sample", [RUNS_OF_FORMAT_1, FORMAT_2], ids=["1", "2"])
async def test_the_steps_of_a_dump_are_still_embedded_as_they_were(settings, tmp_path, sample):
    async with loaded(sample, settings, tmp_path) as client:
        view = await live_view(await client.memory())
        reader = view.store.steps("default")
        sources = await reader.sources([each.id async for each in reader.sample(100)])
        stored = await reader.at((s, n) for s in sources.values() for n in range(len(s.steps)))
        assert any(position and source.turn(position).tool for source, position, _ in stored)
        for source, position, vector in stored:
            [embedded] = source.embedded(view.store.generation.recipe, [position])
            for parts, half in zip(embedded, halves(vector), strict=True):
                assert weighted_sum(parts, await view.embedder.embed_distinct(parts)) @ half > 0.97


async def test_redis_keys_and_their_json_fields_keep_their_spelling(workers, client, dumped):
    workers.stream()
    workers.query()
    await make_history(client)
    assert sorted(await spellings(dumped) - await spellings(client)) == []


async def assert_advises(client):
    """One run teaches nothing, so the stored run must count beside this new one."""
    await client.remember(LESSON_RUNS[1])
    assert FIX in (await client.advise(FAILING)).advice


@pytest.mark.parametrize("sample", [RUNS_OF_FORMAT_1, FORMAT_2], ids=["1", "2"])
async def test_an_upgrade_under_load_serves_throughout_and_loses_nothing(
    workers, settings, tmp_path, sample
):
    async def write(writer):
        """Of each three sources, a run and a document stay, and a solution is retracted."""
        for turn in count():
            run, document, gone = (f"{writer}-{turn}-{kind}" for kind in ("run", "text", "gone"))
            sources = [
                Trajectory(id=run, messages=[*says("user", run), *acts("look", "Calm.", at=run)]),
                Document(id=document, text=f"The buoy {document} is red."),
                Trajectory(id=gone, problem=f"What is {gone}?", solution="A number."),
            ]
            assert {each.status for each in await client.submit_all(sources)} == {"indexed"}
            assert (await client.retract(gone)).status == "retracted"
            kept.update((run, document))
            if upgrading.done():
                return

    async def read():
        while not upgrading.done():
            assert "berths" in {each.source_id for each in await client.recall("berths")}
            assert (await client.advise(FAILING)).advice is None  # one run teaches nothing

    async with loaded(sample, settings, tmp_path) as client:
        for _ in range(2):
            workers.stream(redis=client.settings.redis, namespace=client.settings.namespace)
        await client.remember(Trajectory(id="first", problem="Any worker?", solution="Yes."))
        before, kept = await client.stats(), set()
        upgrading = asyncio.create_task(client.upgrade())
        await asyncio.gather(upgrading, read(), *map(write, range(4)))

        after, more = await client.stats(), len(kept) // 2
        assert after.trajectories == before.trajectories + more
        assert after.documents == before.documents + more
        assert all([await client.source(each) for each in kept])
        await assert_advises(client)
        assert await client.upgrade() is None
        await workers.stop()


@pytest.mark.parametrize("sample", [RUNS_OF_FORMAT_1, FORMAT_2], ids=["1", "2"])
async def test_the_runs_of_an_export_give_advice(workers, client, sample):
    workers.stream()
    await client.restore(sample / "export.jsonl")
    await assert_advises(client)


async def test_a_redis_dump_of_format_2_opens_and_advises_once_upgraded(
    workers, settings, tmp_path
):
    async with loaded(FORMAT_2, settings, tmp_path) as client:
        assert await client.muted() == ["oven"]
        assert (await client.source("hers")).data_subject == "ilse"
        assert await client.source("his") is None
        assert (await client.recall("moorings", data_subject="ilse"))[0].source_id == "hers"
        await client.upgrade()
        workers.stream(redis=client.settings.redis, namespace=client.settings.namespace)
        await assert_advises(client)
        await workers.stop()


@pytest.mark.parametrize("way", ["upgrade", "restore"])
async def test_a_secret_that_an_earlier_release_stored_is_masked_on_its_way_in(
    workers, client, kafka, settings, tmp_path, way
):
    call = acts("bash", "Wrong: Tr0ub4dor", command="mysql -u ann -pTr0ub4dor")
    run = Trajectory(id="run", messages=[*says("user", "Log in."), *call])
    async with Client(settings.model_copy(update={"redact": "none"})) as earlier:
        workers.stream(redact="none")
        await earlier.remember(run)
        await earlier.export(export := tmp_path / "earlier.jsonl")
    assert "Tr0ub4dor" in export.read_text()
    await workers.stop()
    workers.stream()
    await client.remember(Trajectory(problem="Is the new worker there?", solution="It is."))
    if way == "upgrade":
        await as_format_1(client)
        await client.upgrade()
    else:
        await client.remove_tenant("default")
        await client.restore(export)
        assert "Tr0ub4dor" not in str(await kafka.events("journal", 1))
    assert "mysql -u ann -p[masked password]" in (await client.source("run")).steps[0]
    redis = (await client.memory()).database.redis
    assert await keys_holding(redis, settings.namespace, "Tr0ub4dor") == []
