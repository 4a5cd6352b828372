"""What release 0.2.0 had learned becomes lessons, and what it kept out of advice stays out.

In the sample, two runs each teach one of four fixes. One fix is muted by its shell command and one
by its query, and verdicts have retired a third, with a step of `chart-1`. The errors of `make`
stand in the part of a result that was not stored.
"""

import json
import random
from contextlib import asynccontextmanager

import pytest

from hippostream import Client, Trajectory
from hippostream.memory.model.changes import arrival_of
from hippostream.memory.write.writer import Writer
from tests.support.changes import keys_holding
from tests.support.formats import loaded, logged
from tests.support.memory import open_memory
from tests.support.samples.history import FORMAT_1

SAMPLE = FORMAT_1.with_name("2") / "advised"
EXPORT = SAMPLE / "export.jsonl"
RECORDS = [each for each in logged(SAMPLE) if each["topic"] == "trajectories"]
RUNS = {run.id: run for run in (Trajectory(**json.loads(each["value"])) for each in RECORDS)}
FIXES = {"tide-tables", "quill-legacy", "register_boat", "moorings"}


async def advice(client):
    """All that each kind of run is told at its start, before its first call, and at its error."""
    kinds = sorted(id_ for id_ in RUNS if id_.endswith("-1"))
    return [await client.advise(RUNS[id_].messages[:end]) for id_ in kinds for end in (1, 2, 3)]


async def fixes_shown(client):
    text = str([each.advice for each in await advice(client)])
    return {fix for fix in FIXES if fix in text}


async def meet_the_errors_again(client):
    for run in RUNS.values():
        again = {"id": f"{run.id} again", "data_subject": f"whoever asked {run.id}"}
        await client.remember(run.model_copy(update=again))


async def unmute_all(client):
    for target in await client.muted():
        await client.mute(target, muted=False)


@pytest.fixture
def opened(workers, settings, tmp_path):
    @asynccontextmanager
    async def opened(**options):
        async with loaded(SAMPLE, settings, tmp_path, **options) as client:
            workers.stream(redis=client.settings.redis, namespace=client.settings.namespace)
            try:
                yield client
            finally:
                await workers.stop()

    return opened


async def test_mutes_and_verdicts_outlive_the_upgrade_and_a_later_rebuild(opened):
    async with opened(is_trimmed=False) as client:
        await client.upgrade()
        assert await fixes_shown(client) == {"tide-tables"}
        assert [each.item.source_id for each in await client.retired()] == ["chart-1"]
        await client.rebuild()
        assert await fixes_shown(client) == {"tide-tables"}


@pytest.mark.parametrize("way", ["upgrade", "rebuild"])
async def test_a_whole_log_gives_the_lessons_that_its_events_give_in_any_order(
    opened, database, settings, way
):
    async with opened(is_trimmed=False) as client:
        await getattr(client, way)()
        assert await fixes_shown(client) == {"tide-tables"}
        await unmute_all(client)
        assert await fixes_shown(client) == FIXES
        upgraded = await advice(client)
    arrivals = [
        arrival_of(run, record["timestamp"])
        for run, record in zip(RUNS.values(), RECORDS, strict=True)
    ]
    for seed in range(2):
        own = settings.model_copy(update={"namespace": f"{settings.namespace}-{seed}"})
        writer = Writer(*await open_memory(database, own))
        for each in random.Random(seed).sample(arrivals, len(arrivals)):
            await writer.apply([each])
        async with Client(own) as fresh:
            assert await advice(fresh) == upgraded


async def test_mutes_keep_their_effect_where_the_log_was_trimmed(opened):
    async with opened() as client:
        await client.upgrade()
        await meet_the_errors_again(client)
        assert await fixes_shown(client) == {"tide-tables"}
        await unmute_all(client)
        assert await fixes_shown(client) == FIXES


async def test_a_run_that_was_stored_without_evidence_shows_its_repair(opened):
    async with opened() as client:
        await client.upgrade()
        await meet_the_errors_again(client)
        await unmute_all(client)
        lessons = (await client.lessons()).lessons
        [fix] = [each for each in lessons if each.kind == "fix" and "moorings" in each.text]
        supporting = (await client.lesson(fix.id)).evidence
    assert any(each.source_id in RUNS for each in supporting)
    assert all("moorings" in each.steps[-1] for each in supporting)


async def test_and_in_an_export_that_was_made_before_the_upgrade(opened, workers, client, tmp_path):
    async with opened() as earlier:
        await earlier.export(export := tmp_path / "export.jsonl")
    workers.stream()
    await client.restore(export)
    await meet_the_errors_again(client)
    assert await fixes_shown(client) == {"tide-tables"}


async def test_and_in_an_export_of_version_2_until_they_are_lifted(workers, client):
    workers.stream()
    await client.restore(EXPORT)
    await meet_the_errors_again(client)
    await client.rebuild()
    assert await fixes_shown(client) == {"tide-tables"}
    await unmute_all(client)
    await client.restore(EXPORT)
    assert await fixes_shown(client) == FIXES


async def test_a_run_that_goes_before_the_upgrade_leaves_nothing(opened):
    async with opened() as client:
        memory, namespace = await client.memory(), client.settings.namespace
        redis = memory.database.redis
        keys = memory.store((await memory.generations.read()).live).keys.evidence("default")
        await client.forget("ilse")
        for text in ("berth-1", "GB-4471", "ilse"):
            assert await keys_holding(redis, namespace, text) == []
        for id_ in RUNS.keys() - {"berth-1"}:
            await client.retract(id_)
        for text in (*FIXES, "NL-2093", "bash"):
            assert await keys_holding(redis, namespace, text) == []
        left = [key for key in keys if await redis.exists(key)]
        assert left == [keys.precedent_filings, keys.changes]
        assert [each for _, each in await redis.xrange(keys.changes)] == [{"topics": "*"}]
        filings = map(json.loads, await redis.hvals(keys.precedent_filings))
        assert {each["terms"] for each in filings} == {""}
