"""Evidence follows its sources, in any order."""

import json
import random
import re

from hippostream.cli.output import format_stats
from hippostream.memory.store.snapshot import snapshot
from hippostream.memory.write.writer import Writer
from tests.support.changes import keys_holding, removal, ruling, tombstone
from tests.support.memory import APPLES, arrival, evidence_in, open_memory
from tests.support.samples.agents import FAILING, RIGHT, TASK, repaired, run, sql, taught
from tests.support.samples.runs import acts, says


async def test_any_order_of_the_same_changes_gives_the_same_evidence(database, settings):
    changes = [
        run("a", time=1),
        run("a", time=4, metadata={"again": True}),
        run("b", time=2),
        run("b", [*says("user", "Count tides."), *sql(RIGHT, "[]")], time=3),
        run("c", time=2),
        arrival(APPLES, 3, id="c"),
        run("d", repaired("Which quay is deepest?")),
        tombstone("d"),
        ruling("a", False),
    ]
    found = []
    for seed in range(4):
        store, embedder = await open_memory(
            database,
            settings.model_copy(update={"namespace": f"{settings.namespace}-{seed}", "shards": 2}),
        )
        for change in random.Random(seed).sample(changes * 2, 2 * len(changes)):
            await Writer(store, embedder).apply([change])
        found.append(await evidence_in(store))
    assert set(found[0]["facts"]) == {"a", "b"}
    assert found[1:] == found[:1] * 3


async def test_a_retraction_leaves_nothing_of_a_run_nor_of_the_advice_from_it(
    writer, store, advise, settings
):
    await writer.apply(taught())
    assert (await advise(FAILING, run_id="r")).advice
    await writer.apply([tombstone("a")])
    assert (await advise(FAILING)).advice is None
    await writer.apply([tombstone("b")])
    assert not any((await evidence_in(store)).values())
    assert await keys_holding(store.database.redis, settings.namespace, "moorings") == []


async def test_nor_does_the_removal_of_its_tenant(writer, store, advise, memory):
    await writer.apply(taught())
    assert (await advise(FAILING, run_id="r")).advice
    await writer.apply([removal(10**14)])
    assert not any((await evidence_in(store)).values())
    assert await memory.runs.get("default", "r") is None


async def test_evidence_holds_no_value_that_could_never_be_shown_and_not_the_task(writer, store):
    paid = acts("pay", "Error: card 4471 is closed", card="4471", note="for Ilse")
    await writer.apply([run("a", [*says("user", "Ilse here, use 4471."), *paid])])
    stored = json.dumps([*(await evidence_in(store))["observations"].values()])
    assert "is closed" in stored
    assert not re.search(r"\b4471\b|Ilse", stored)


async def test_a_snapshot_gives_the_same_evidence(writer, store, database, settings):
    await writer.apply([run("a", data_subject="ilse"), ruling("a", True)])
    copy, embedder = await open_memory(
        database, settings.model_copy(update={"namespace": f"{settings.namespace}-2"})
    )
    await Writer(copy, embedder).apply([change async for change in snapshot(store)])
    assert await evidence_in(copy) == await evidence_in(store)
    assert (await copy.source("default", "a")).data_subject == "ilse"


async def test_failed_calls_are_counted_for_each_side_of_the_trial(writer, store):
    clean = [*says("user", TASK), *sql(RIGHT, "[]")]
    sides = [run(f"m{n}", clean, group="memory") for n in range(30)]
    await writer.apply(sides + [run(f"c{n}", group="control") for n in range(30)])
    counted = (await store.stats("default")).failed_calls
    assert (counted.memory.failed_calls, counted.control.failed_calls) == (0, 30)
    assert 0.8 < counted.saved.low < counted.saved.value == 1


async def test_stats_have_the_calls_and_tokens_that_advice_saves(writer, store):
    def spending(group, tokens):
        usage = {"prompt_tokens": tokens - 10, "completion_tokens": 10}
        messages = repaired() if group == "control" else [repaired()[0], *repaired()[3:]]
        return run(f"{group}{tokens}", messages, group=group, usage=usage)

    await writer.apply([spending("memory", n) for n in (90, 100, 110)])
    await writer.apply([spending("control", n) for n in (290, 300, 310)])
    await writer.apply([run("other", group="control", usage={"total": "many"})])
    stats = await store.stats("default")
    assert (stats.calls.saved.value, stats.calls.control.runs) == (1, 4)
    assert (stats.tokens.saved.value, stats.tokens.control.runs) == (200, 3)
    assert 160 < stats.tokens.saved.low < 170
    assert "+200 of 300 tokens a run" in format_stats(stats)
