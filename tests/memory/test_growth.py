"""The pieces of a run make the same run in any order, at a cost that follows what is new."""

import random

import pytest

from hippostream.memory.model.assembly import Assembly, Progress
from hippostream.memory.model.changes import Expiry, Piece
from hippostream.schemas.fields import now_ms
from tests.support.changes import removal, tombstone
from tests.support.samples.runs import says


def piece(name, after, rank, said, time=None, **fields):
    place = {"run_piece": name, "after": after, "rank": rank, "opened_at": 10, "logged_at": 10}
    time = time or 10 + rank
    return Piece(tenant="default", source_id="run", time=time, said=said, **place, **fields)


def chat(time=None):
    def turn(number, words):
        return [*says("user", f"Berth {number}?"), *says("assistant", words)]

    return [
        piece("a", None, 2, turn(1, "It is free."), time),
        piece("lost", "a", 4, turn(2, "Nobody read this."), time),
        piece("b", "a", 4, turn(2, "It is taken."), time),
        piece("c", "b", 6, turn(3, "It is closed."), time),
        piece("early", "missing", 10, turn(5, "It is dry."), time),
    ]


@pytest.mark.parametrize("seed", range(4))
async def test_any_order_and_repetition_gives_the_longest_whole_line(writer, store, seed):
    for each in random.Random(seed).sample(chat() * 2, 10):
        await writer.apply([each])
    run = await store.source("default", "run")
    assert run.steps == ["It is free.", "It is taken.", "It is closed."]


async def test_a_run_whose_last_piece_overtakes_another_is_stored_without_a_wait(writer, store):
    first, _, middle, last, _ = chat()
    for each in (first, last, middle.model_copy(update={"goes_on": True})):
        await writer.apply([each])
    assert len((await store.source("default", "run")).steps) == 3


@pytest.mark.parametrize("end", [tombstone("run", 20), removal(20)], ids=["retracted", "removed"])
@pytest.mark.parametrize("position", [0, 2, 5])
async def test_no_piece_outlasts_its_run(writer, store, holding, end, position):
    await writer.apply([*chat()[:position], end, *chat()[position:]])
    assert not await store.source("default", "run")
    assert await holding("Berth") == []


async def test_pieces_expire_with_their_run_unless_it_has_grown(writer, holding):
    await writer.apply(chat())
    for time, is_held in [(12, True), (20, False)]:
        await writer.apply([Expiry(tenant="default", logged_at=10, source_id="run", time=time)])
        assert bool(await holding("Nobody read")) is is_held


@pytest.mark.parametrize("is_recent", [True, False])
async def test_a_replay_keeps_only_the_pieces_of_runs_that_may_go_on(
    writer, store, holding, is_recent
):
    await writer.apply([e.model_copy(update={"goes_on": True}) for e in chat(now_ms() * is_recent)])
    assert not await store.source("default", "run")
    await writer.growth.settle()
    assert len((await store.source("default", "run")).steps) == 3
    assert bool(await holding("Nobody read")) is is_recent


@pytest.mark.parametrize("length", [300, 3000])
@pytest.mark.parametrize(
    ("goes_on", "step_s", "most"), [(True, 1, 0), (True, 11, 2), (True, 60, 6), (False, 11, 20)]
)
def test_a_message_is_stored_only_so_often_in_a_run_of_any_length(length, goes_on, step_s, most):
    latest, stored, ended, work = piece("a", None, 1, [], goes_on=goes_on), 0, 0, 0
    for held in range(2, length + 1, 2):
        if (wait := Assembly().wait_after(latest, Progress(held, stored, ended))) < step_s:
            stored, ended, work = held, ended if wait else held, work + held
    assert work <= most * length
