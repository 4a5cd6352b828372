"""The fault run, short. benchmarks/operations/faults.py is the long one."""

import json
import signal

import pytest

from tests.faults.callers import Conversation, Served
from tests.faults.checker import History, history_of, violations
from tests.faults.faults import FAULTS, disturb, schedule
from tests.faults.load import MARKS, make_load
from tests.faults.rig import open_rig
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture
async def rig(tmp_path):
    async with open_rig(tmp_path) as rig:
        yield rig


async def test_every_fault_in_turn_loses_nothing_and_changes_nothing(rig):
    events = make_load(seed=1, count=600)
    async with rig.run("stormy", workers=2) as run:
        await disturb(run, events, schedule(seed=1, count=len(FAULTS)), seed=1)
        history = await history_of(run)
    async with rig.run("calm", partitions=run.partitions) as calm:
        await calm.send(history.repeatable)
        undisturbed = await history_of(calm)
    assert len(history.events) > 2550
    assert len(run.faults) == len(FAULTS)
    assert history.conversations
    assert any("<hippostream>" in prompt for prompt in history.prompts)
    assert any(history.memory[tenant, "evidence"]["observations"] for tenant in MARKS)
    assert violations(undisturbed) == {}
    assert violations(history, undisturbed) == {}


async def test_the_checker_fails_when_the_ack_comes_before_the_write(rig):
    events = [event for event in make_load(seed=2, count=20) if event.topic == "trajectories"]

    async def has_acknowledged():
        return (await run.client.activity())["trajectories"].handled

    async with rig.run("hasty", module="tests.faults.hasty") as run:
        await run.limit_redis(1)
        await run.send(events)
        await eventually(has_acknowledged)
        [worker] = run.fleet.workers["stream-worker"]
        run.fleet.end("stream-worker", worker, signal.SIGKILL)
        await run.limit_redis(0)
        run.fleet.add("stream-worker")
        assert "lost" in violations(await history_of(run))


@pytest.mark.parametrize(
    "served",
    [
        Served("default", "/v1/recall", 200, json.dumps({"items": [MARKS["*"]]})),
        Served("default", "/v1/documents", 200, json.dumps({"tenant": "*"})),
        Served(None, "/v1/whoami", 200, "{}"),
    ],
)
def test_the_checker_fails_when_a_caller_gets_what_is_not_its_own(served):
    assert violations(History(served=[served])) == {"served to the wrong tenant": [served]}


def test_the_checker_fails_when_the_proxy_has_not_recorded_a_run():
    history = History(conversations=[Conversation("default", "Count.", "Seven.")])
    assert list(violations(history)) == ["runs not recorded once"]
