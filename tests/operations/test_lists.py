"""An operator can page through what a tenant holds, at a cost that its size does not change."""

import itertools
import random

import pytest

from hippostream import Document, Feedback, Problem, Refusal, Trajectory
from hippostream.memory.model.listing import SourceFilter
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.write.writer import Writer
from hippostream.operations.browsing.lists import Paging, source_page
from tests.memory.test_convergence import source_change
from tests.support.changes import removal
from tests.support.formats import as_format_1
from tests.support.memory import APPLES, LIKE_APPLES, arrival, open_memory
from tests.support.samples.agents import FAILING, STARTING, TASK, repaired, taught
from tests.support.samples.agents import run as stored_run
from tests.support.samples.runs import says


async def pages(store, only, limit):
    found, cursor = [], None
    while cursor or not found:
        page = await source_page(store, "default", Paging.of(limit, cursor), only)
        found.append([each.id for each in page.sources])
        cursor = page.next
    return found


def alike(number, **fields):
    """They share their steps, so that only the first is embedded."""
    return arrival(APPLES, number // 3, id=f"s{number:04d}", **fields)


@pytest.mark.parametrize("shards", [1, 3])
async def test_the_pages_of_a_filter_hold_its_sources_once_and_newest_first(
    database, settings, shards
):
    store, embedder = await open_memory(database, settings.model_copy(update={"shards": shards}))
    rng, ids = random.Random(shards), [f"é{n}" for n in range(25)]
    changes = [source_change(rng, rng.choice(ids)) for _ in range(70)]
    await Writer(store, embedder).apply([*changes[:40], removal(1), *changes[40:]])
    heads = await store.heads.get("default", ids)
    held = {id_: await store.source("default", id_) for id_ in ids if heads[id_].live}
    newest_first = sorted(held, key=lambda id_: (heads[id_].live.time, id_), reverse=True)
    assert len(held) > 8

    for kind, outcome, values in itertools.product(
        [None, "trajectory", "document"], [None, "correct", "incorrect"], [[0], [0, 1]]
    ):
        expected = [
            id_
            for id_ in newest_first
            if kind in (None, held[id_].kind)
            and outcome in (None, isinstance(held[id_], StoredTrajectory) and held[id_].outcome)
            and held[id_].metadata["n"] in values
        ]
        listed = await pages(store, SourceFilter(kind, outcome, where={"n": values}), 3)
        assert list(itertools.chain(*listed)) == expected


async def test_a_rare_source_is_on_the_first_page_and_conditions_that_never_meet_end_it_early(
    writer, store
):
    rare = alike(0, data_subject="ilse", metadata={"odd": True, "even": True})
    others = [alike(n, metadata={"odd" if n % 2 else "even": True}) for n in range(1, 2200)]
    await writer.apply([rare, *others])
    assert await pages(store, SourceFilter(data_subject="ilse", where={"odd": True}), 5) == [
        ["s0000"]
    ]
    assert await pages(store, SourceFilter(where={"odd": True, "even": "true"}), 5) == [
        [],
        ["s0000"],
    ]


async def test_a_source_is_listed_with_its_request_and_its_failed_calls(
    workers, writer, http, client
):
    messages = [*says("user", "Hi!"), *says("assistant", "Hello."), *repaired()]
    await writer.apply([stored_run("a", messages, 1000, data_subject="ilse", metadata={"desk": 4})])
    await workers.gateway()
    listed = await http.get("/v1/sources?where.desk=4&where.desk=5&data_subject=ilse")
    assert listed.json() == {
        "sources": [
            {
                "id": "a",
                "kind": "trajectory",
                "title": f"Hi! {TASK}",
                "outcome": "unknown",
                "updated_at": "1970-01-01T00:00:01Z",
                "data_subject": "ilse",
                "metadata": {"desk": 4},
                "steps": 4,
                "failed_calls": 1,
            }
        ],
        "next": None,
    }
    assert (await http.get("/v1/sources?tenant=other")).json()["sources"] == []
    assert (await http.get("/v1/sources?cursor=nonsense")).status_code == 400
    assert (await http.get("/v1/runs/none")).status_code == 404
    with pytest.raises(Refusal, match="up to 100 values"):
        await client.sources(where={"desk": list(range(101))})


async def test_problems_are_listed_with_their_verdicts_and_say_when_a_source_has_gone(
    workers, client, run
):
    workers.stream()
    workers.query()
    await client.remember(Trajectory(**APPLES))
    await client.remember(Document(text="Leith is a port."))
    await client.ask(Problem(id="cites", problem=LIKE_APPLES, memory="task"))
    await client.ask(Problem(id="alone", problem="What is 6 times 7?", memory="off"))
    await client.feedback(Feedback(problem_id="alone", correct=False))
    await client.retract("apples")
    first = await client.problems(limit=1)
    second = await client.problems(limit=1, cursor=first.next)
    assert [
        (p.problem, p.status, p.answer, p.correct) for p in first.problems + second.problems
    ] == [
        ("What is 6 times 7?", "answered", "42", False),
        (LIKE_APPLES, "retracted", None, None),
    ]
    assert second.next is None
    assert "a source that it cited was retracted" in (await run("problems")).stdout
    await client.remove_tenant("default")
    assert (await client.problems(limit=1)).model_dump() == {"problems": [], "next": None}


async def test_advised_runs_are_listed_with_each_piece_in_its_place(writer, client, run):
    await writer.apply(taught(outcome="correct"))
    await client.advise(says("user", "Name a colour."), run_id="unadvised", tools=["paint"])
    await client.advise(STARTING, run_id="advised")
    await client.advise(FAILING, run_id="advised")
    [listed] = (await client.runs()).runs
    assert [(each.trigger, each.step) for each in listed.advice] == [("start", 0), ("failure", 1)]
    assert await client.run("advised") == listed
    assert "Before step 2 (failure)" in (await run("runs")).stdout
    assert (await client.run("unadvised")).advice == []


async def test_a_memory_of_format_1_asks_for_an_upgrade_and_then_lists_what_it_held(
    workers, client, database, settings, http
):
    workers.stream()
    workers.query()
    await client.remember(Trajectory(**APPLES))
    await client.ask(Problem(id="p", problem="Who?", memory="off"))
    await as_format_1(client)
    for pattern in ("*:lists", "recent:*", "question:*"):
        await database.delete_matching(f"{settings.namespace}:{pattern}")
    await workers.gateway()
    refusal = await http.get("/v1/sources")
    assert refusal.status_code == 409
    assert "hippostream upgrade" in refusal.json()["error"]["message"]
    await client.upgrade()
    assert [each.id for each in (await client.sources()).sources] == ["apples"]
    assert [each.problem_id for each in (await client.problems()).problems] == ["p"]
