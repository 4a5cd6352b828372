"""An advisor that holds a playbook says what one that has just started would say."""

import random

import pytest
from anthropic.types import TextBlock

from hippostream.advice.advisor import Advisor
from hippostream.memory.store.evidence import EvidenceStore
from hippostream.schemas import AdviceRequest
from tests.support.changes import forgetting, removal, ruling, tombstone
from tests.support.samples.agents import (
    CALLING,
    FAILING,
    FIX,
    STARTING,
    TASK,
    repaired,
    run,
    taught,
)
from tests.support.samples.runs import acts, says


def unlocking(branch, task="Ship the fix."):
    failed = acts("bash", f"error: the branch '{branch}' is locked", command="git push")
    unlocked = acts("bash", "unlocked", command=f"branchctl unlock {branch}")
    return [*says("user", task), *failed, *unlocked, *acts("bash", "Pushed.", command="git push")]


@pytest.mark.parametrize("seed", range(3))
async def test_it_follows_any_changes(writer, memory, settings, advise, monkeypatch, seed):
    monkeypatch.setattr("hippostream.advice.holding._LONGEST_LAG_S", 0)
    chance, said = random.Random(seed), set()
    for time in range(1, 40):
        name, table = chance.choice("abcd"), chance.choice(["moorings", "moorings", "quays"])
        messages = repaired(f"{TASK} ({name})", right=f"SELECT harbour FROM {table}")
        arrived = run(name, messages, time, data_subject=name)
        others = tombstone(name, time), ruling(name, False, time), forgetting(name, time)
        await writer.apply([chance.choice([*[arrived] * 6, *others])])
        for asked in (STARTING, CALLING, FAILING):
            request = AdviceRequest(messages=asked, data_subject=chance.choice([None, *"ab"]))
            held = await advise(asked, data_subject=request.data_subject)
            assert held == await Advisor(memory, settings).advise(request)
            said.add(held.advice)
    assert len(said) >= 3


async def test_what_is_held_is_not_read_again(writer, advise, monkeypatch):
    await writer.apply(taught())
    first = await advise(FAILING)
    await writer.apply([run("other", unlocking("main"), scope="elsewhere")])
    for name in ("latest", "listed", "rows"):
        monkeypatch.setattr(EvidenceStore, name, lambda *a, **k: pytest.fail("It was read."))
    assert FIX in first.advice
    assert await advise(FAILING) == first


@pytest.mark.parametrize("end", [tombstone("a"), forgetting("ann", 5), removal(10**14)])
async def test_what_is_taken_back_goes_at_once_however_busy_the_fleet_is(
    writer, advise, monkeypatch, end
):
    monkeypatch.setattr("hippostream.advice.holding._BUSY_CHANGES_A_SECOND", 1)
    monkeypatch.setattr("hippostream.advice.holding._LONGEST_LAG_S", 3600)
    await writer.apply([run("a", data_subject="ann"), taught()[1]])
    assert FIX in (await advise(FAILING)).advice
    await writer.apply([run("other", unlocking("main"), scope="elsewhere")])
    assert FIX in (await advise(FAILING)).advice
    await writer.apply([end])
    assert (await advise(FAILING)).advice is None


async def test_a_lesson_with_one_askers_name_in_it_is_not_kept_for_another(writer, advise):
    await writer.apply([run(each, unlocking(f"{each}-work", f"Ship {each}.")) for each in "ab"])
    for branch in ("okoro-salary", "lindqvist-leave"):
        advice = (await advise(unlocking(branch)[:3])).advice
        assert f"branchctl unlock {branch}" in advice
    assert "okoro" not in advice


async def test_nor_is_what_only_one_persons_runs_agree_on(writer, advise):
    await writer.apply(taught(data_subject="ann"))
    for person in ("bob", "ann", "bob", None, "ann"):
        assert bool((await advise(FAILING, data_subject=person)).advice) is (person == "ann")


async def test_a_run_whose_messages_are_edited_in_place_is_read_again(writer, client):
    await writer.apply(taught())
    messages = [dict(each) for each in FAILING]
    error, messages[-1]["content"] = messages[-1]["content"], "[]"
    assert (await client.advise(messages, run_id="r")).trigger is None
    messages[-1]["content"] = error
    assert FIX in (await client.advise(messages, run_id="r")).advice


async def test_a_run_with_an_id_may_hold_objects_as_one_without_may(writer, client):
    await writer.apply(taught())
    reply = {"role": "assistant", "content": [TextBlock(type="text", text="I will look.")]}
    for run_id in (None, "r"):
        assert FIX in (await client.advise([FAILING[0], reply, *FAILING[1:]], run_id=run_id)).advice
