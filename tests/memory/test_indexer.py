import asyncio
import random
import threading

import pytest

from hippostream import HippostreamError, Outage
from hippostream.database.keys import log_keys
from hippostream.memory.model.document import StoredDocument
from hippostream.memory.model.generation import FORMAT, Generations
from hippostream.memory.store.store import Stats
from hippostream.memory.write.indexer import Indexer
from tests.support.memory import APPLES, CIRCLE, arrival, open_memory, records
from tests.support.samples.agents import repaired, run, sql
from tests.support.samples.runs import says


def counts(trajectories, steps, entries):
    return Stats(trajectories=trajectories, steps=steps, index_entries=entries)


async def test_a_trajectory_is_stored_with_its_steps(indexer, store):
    assert await indexer.index([arrival(APPLES, metadata={"a": 1})]) == ["indexed"]
    source = await store.source("default", "apples")
    assert source.steps == ["Tom gives Ann 5 apples.", "He keeps 8 - 5 = 3 apples."]
    assert source.answer == "3"
    assert source.outcome == "correct"
    assert source.metadata == {"a": 1}
    assert await store.stats("default") == counts(1, 2, 2)


async def test_a_repeat_is_a_duplicate_at_any_time_and_in_the_same_batch(indexer, embedded):
    repeats = [arrival(APPLES, time) for time in (5, 5, 9, 1)]
    assert await indexer.index(repeats) == ["indexed", "duplicate", "duplicate", "duplicate"]
    assert len(embedded) == 3


async def test_a_step_known_in_the_same_state_gains_a_source_and_is_not_embedded(
    indexer, store, embedded
):
    await indexer.index([arrival(APPLES)])
    embedded.clear()
    await indexer.index([arrival(APPLES, id="b", steps=["Tom  gives Ann 5 apples. ", "3 remain."])])
    assert embedded == ["3 remain."]
    assert await store.stats("default") == counts(2, 3, 3)


async def test_a_run_that_grows_has_only_its_new_steps_embedded_and_indexed(
    indexer, store, embedded, monkeypatch
):
    async def spy(calls, **options):
        vectors.extend(a for call in calls for a in call.arguments if is_a_vector(a))
        return await send(calls, **options)

    def is_a_vector(argument):
        return isinstance(argument, bytes) and argument[:2] not in (b"", b'{"', b'["')

    await indexer.index([run("grows", messages := repaired())])
    embedded.clear()
    vectors, send = [], store.database.run
    monkeypatch.setattr(store.database, "run", spy)
    for time, table in enumerate(("tides", "ferries", "pilots"), start=2):
        messages = [*messages, *sql(f"DESCRIBE {table}", "[]")]
        await indexer.index([run("grows", messages, time)])
    assert embedded == [f"run sql query describe {t}" for t in ("tides", "ferries", "pilots")]
    assert len(vectors) == 3
    assert await store.stats("default") == counts(1, 6, 6)


async def test_what_recurs_with_other_numbers_is_embedded_once_for_each_tenant(indexer, embedded):
    def looking_up(order, tenant):
        messages = [*says("user", "Where is it?"), *sql(f"SELECT {order}", f"{order} has shipped")]
        return arrival({"id": order, "tenant": tenant, "messages": messages})

    await indexer.index([looking_up(41, "ours")])
    first = sorted(embedded)
    assert first == ["Where is it?", "has shipped", "run sql query select"]
    embedded.clear()
    assert await indexer.index([looking_up(57, "ours")]) == ["indexed"]
    assert not embedded
    await indexer.index([looking_up(57, "theirs")])
    assert sorted(embedded) == first


async def test_the_same_step_in_another_state_is_another_step(indexer, store):
    await indexer.index([arrival(APPLES), arrival(APPLES, id="b", problem="Who gives what?")])
    assert await store.stats("default") == counts(2, 4, 4)


@pytest.mark.parametrize(
    ("step", "entries"),
    [
        ("Then Tom gives Ann 5 of the apples.", 1),
        ("Ann gives Tom 5 apples.", 2),
        ("Tom gives Ann 6 apples.", 2),
        ("Tom never gives Ann 5 apples.", 2),
        ("Tom drove Ann 5 miles along the coast road.", 2),
    ],
)
async def test_only_a_true_rewording_shares_an_index_entry(indexer, store, step, entries):
    first = arrival(APPLES, steps=["Tom gives Ann 5 apples."])
    await indexer.index([first, arrival(APPLES, id="b", steps=[step])])
    assert await store.stats("default") == counts(2, 2, entries)


async def test_a_shared_entry_goes_with_the_last_of_its_steps(indexer, store, recall):
    rewording = "Then Tom gives Ann 5 of the apples."
    await indexer.index([arrival(APPLES, steps=["Tom gives Ann 5 apples."])])
    await indexer.index([arrival(APPLES, id="b", steps=[rewording])])
    await indexer.index([arrival(CIRCLE, 2, id="apples")])
    [match] = await recall.steps("default", "Tom gives Ann 5 apples.", 1)
    assert match.source.id == "b"
    assert match.recalled.text == rewording
    await indexer.index([arrival(CIRCLE, 2, id="b")])
    assert await store.stats("default") == counts(2, 2, 2)


async def test_a_new_version_replaces_the_old_and_an_old_one_is_superseded(indexer, store):
    new = arrival(APPLES, 2, solution="Three apples are left.")
    statuses = await indexer.index([arrival(APPLES, 1), new, arrival(APPLES, 1)])
    assert statuses == ["indexed", "indexed", "superseded"]
    assert (await store.source("default", "apples")).steps == ["Three apples are left."]
    assert await store.stats("default") == counts(1, 1, 1)


async def test_updated_at_outranks_the_records_own_time(indexer):
    await indexer.index([arrival(APPLES, 1, updated_at=100)])
    assert await indexer.index([arrival(CIRCLE, 999, id="apples", updated_at=99)]) == ["superseded"]


async def test_workers_that_get_the_same_content_at_once_store_it_once(indexer, store):
    results = await asyncio.gather(*(indexer.index([arrival(APPLES, t % 3)]) for t in range(6)))
    assert sorted(status for [status] in results) == ["duplicate"] * 5 + ["indexed"]
    assert await store.stats("default") == counts(1, 2, 2)


async def test_a_write_that_was_cut_short_is_finished_by_its_redelivery(
    indexer, recall, monkeypatch
):
    async def crash(_):
        raise Outage("cut short")

    with monkeypatch.context() as patch:
        patch.setattr(recall.embedder, "embed", crash)
        with pytest.raises(Outage):
            await indexer.index([arrival(APPLES)])
    assert await indexer.index([arrival(APPLES)]) == ["indexed"]
    assert await recall.store.stats("default") == counts(1, 2, 2)


async def test_a_known_step_that_goes_before_the_write_is_embedded_after_all(indexer, store):
    await indexer.index([arrival(APPLES)])
    await indexer.index([arrival(CIRCLE, 2, id="apples"), arrival(APPLES, id="b")])
    assert await store.stats("default") == counts(2, 4, 4)


@pytest.mark.parametrize("shards", [1, 3])
async def test_order_repetition_and_concurrency_do_not_change_the_records(
    database, settings, shards
):
    store, embedder = await open_memory(database, settings.model_copy(update={"shards": shards}))
    indexer, rng = Indexer(store, embedder), random.Random(shards)
    events = [
        {
            "id": rng.choice("abcd"),
            "problem": f"Problem {rng.randrange(4)}",
            "steps": rng.choices(["Add 1.", "Now add 1.", "Halve 2."], k=rng.randint(1, 3)),
            "outcome": rng.choice(["correct", "incorrect"]),
        }
        for _ in range(12)
    ]
    events = [
        {**event, "updated_at": rng.randrange(4), "metadata": {"copy": rng.randrange(9)}}
        for event in events * 2
    ]
    results = []
    for tenant in map(str, range(8)):
        shuffled = [arrival(e, tenant=tenant) for e in rng.sample(events * 2, 2 * len(events))]
        await asyncio.gather(*(indexer.index(shuffled[worker::3]) for worker in range(3)))
        results.append(await records(store, tenant))
    assert sum(len(shard["sources"]) for shard in results[0].values()) == 4
    assert all(result == results[0] for result in results)


async def test_any_string_is_a_tenant_or_an_id_and_none_meets_another(indexer, store):
    names = ["a", "a:b", "b:a", "{a}", "*", "a%3Ab", "\"'", "\0", " x", "河马", "a/0}"]
    await indexer.index([arrival(APPLES, tenant=name, id=name) for name in names])
    for name in names:
        assert await store.stats(name) == counts(1, 2, 2)
        assert (await store.source(name, name)).id == name
    assert await store.stats("default") == counts(0, 0, 0)


async def test_another_embedder_is_refused_and_the_same_one_in_a_folder_is_not(
    recall, database, settings, tmp_path
):
    from sentence_transformers import SentenceTransformer

    in_folder = settings.model_copy(update={"embedder": str(tmp_path)})
    model = SentenceTransformer(recall.embedder.name)
    model.save(str(tmp_path))
    store, _ = await open_memory(database, in_folder)
    assert store.generation == recall.store.generation

    model[0].auto_model.encoder.layer[-1].output.LayerNorm.weight.data[::2] *= -1
    model.save(str(tmp_path))
    with pytest.raises(HippostreamError, match="rebuild"):
        await open_memory(database, in_folder)


async def test_a_memory_in_a_later_format_is_refused(store, database, settings):
    later = Generations(live=store.generation.model_copy(update={"format": FORMAT + 1}))
    key = log_keys(settings.namespace).generations
    await database.redis.set(key, later.model_dump_json(exclude_none=True))
    with pytest.raises(HippostreamError, match="Upgrade"):
        await open_memory(database, settings)


def long_source(kind, word):
    lines = [f"The {word} at gauge {n} stood at {n * 7} cm. " * 6 for n in range(70)]
    if kind == "steps":
        return {"id": "long", "problem": word, "steps": lines}
    return {"id": "long", "text": "\f".join(lines)}


@pytest.mark.parametrize("kind", ["steps", "passages"])
async def test_a_long_source_is_placed_in_parts_and_one_cut_short_leaves_nothing(
    indexer, store, monkeypatch, kind
):
    run, scripts = store.database.run, []

    async def fail_at_the_switch(calls, **options):
        scripts.extend(call for call in calls if "/place_" in call.script)
        if scripts and scripts[-1].arguments[0] == "place":
            raise Outage("cut short")
        return await run(calls, **options)

    await indexer.index([arrival(long_source(kind, "tide"))])
    with monkeypatch.context() as patch:
        patch.setattr(store.database, "run", fail_at_the_switch)
        with pytest.raises(Outage):
            await indexer.index([arrival(long_source(kind, "river"), 2)])
    assert [call.arguments[0] for call in scripts] == ["stage"] * 3 + ["place"]

    await indexer.index([arrival(APPLES, 3, id="long"), arrival(APPLES, 3, id="long", tenant="b")])
    assert await records(store) == await records(store, "b")


async def test_two_documents_are_split_at_the_same_time(monkeypatch):
    """Or a large one would hold up every other tenant's."""
    both_have_begun, pieces = threading.Barrier(2, timeout=60), StoredDocument.pieces

    def waiting(document):
        both_have_begun.wait()
        return pieces(document)

    monkeypatch.setattr(StoredDocument, "pieces", waiting)
    documents = [StoredDocument(id=name, text=f"{name} hum.") for name in ("Bees", "Wasps")]
    splitting = (asyncio.to_thread(getattr, each, "own_passages") for each in documents)
    assert list(map(len, await asyncio.gather(*splitting))) == [1, 1]
