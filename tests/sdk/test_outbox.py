import json
import os
import subprocess
import sys
import time

import pytest

from hippostream_agent import Hippostream, NotForgotten, outbox
from hippostream_agent.gateway import Gateway
from tests.sdk.conftest import PATIENCE
from tests.support.commands import ROOT
from tests.support.samples.agents import LIKE_TASK, STARTING, repaired
from tests.support.servers.http_stub import http_stub
from tests.support.waiting import eventually

REPLY = {"advice": None, "trigger": None, "items": [], "group": None, "ids": ["run"]}


class Flaky:
    """A gateway that answers with `status`, and is down at first."""

    status = 503

    def memory(self, **options):
        return Hippostream(self.url, deadline=PATIENCE, **options)

    def recovers(self):
        self.status = 200
        self.requests.clear()

    @property
    def ids(self):
        return [id_ for _, body in self.requests if (id_ := json.loads(body).get("id"))]


@pytest.fixture
def gateway():
    flaky = Flaky()
    with http_stub(json.dumps(REPLY).encode(), lambda: flaky.status) as (flaky.url, flaky.requests):
        yield flaky


def kept(state):
    return list(state.glob("unsent-*/*"))


async def test_a_record_is_kept_privately_until_its_own_gateway_answers(gateway, state):
    assert not gateway.memory(key="s3cret").record(repaired(), run_id="kept")
    [file] = kept(state)
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert "s3cret" not in f"{file}{file.read_text()}"
    gateway.recovers()
    for other in (gateway.memory(key="another"), gateway.memory(key="s3cret", tenant="other")):
        assert other.record(repaired())
    assert gateway.ids == []

    async def is_sent():
        return not kept(state)

    gateway.memory(key="s3cret").advise(STARTING)
    await eventually(is_sent)
    assert gateway.ids == ["kept"]


async def test_a_late_record_is_stored_but_replaces_no_newer_one(tenant):
    box = outbox.Outbox(Gateway(tenant.url, tenant=tenant.name))
    for run_id in ("a", "b"):
        body = json.dumps({"id": run_id, "messages": repaired(LIKE_TASK)}).encode()
        box.keep("trajectories", body, None, time.time() - 5)
    assert await tenant.memory.record.aio(repaired("The newer one."), run_id="a")
    problems = {run["problem"] for run in await tenant.runs(2)}
    assert problems == {"The newer one.", LIKE_TASK}


def test_what_would_always_be_refused_is_not_kept(gateway, state):
    gateway.status = 400
    gateway.memory().record(repaired())
    assert not kept(state)


def test_several_processes_send_each_record_once(gateway, state):
    memory, ids = gateway.memory(), [f"run-{n:02}" for n in range(40)]
    for run_id in ids:
        memory.record(repaired(), run_id=run_id)
    gateway.recovers()
    program = """
import sys
from hippostream_agent.gateway import Gateway
from hippostream_agent.hook.sending import send_kept
send_kept(Gateway(sys.argv[1], deadline=60))
"""
    command = [sys.executable, "-c", program, gateway.url]
    senders = [subprocess.Popen(command, cwd=ROOT / "sdk") for _ in range(3)]
    assert [sender.wait() for sender in senders] == [0] * 3
    assert (sorted(gateway.ids), kept(state)) == (ids, [])


def test_what_a_killed_sender_held_is_sent_by_another(gateway, monkeypatch):
    gateway.memory().record(repaired())
    box = outbox.Outbox(Gateway(gateway.url))
    assert [len(list(box.claims())) for _ in range(2)] == [1, 0]
    later = time.time() + 100
    monkeypatch.setattr(time, "time", lambda: later)
    assert len(list(box.claims())) == 1


@pytest.mark.parametrize("limit", [("MOST_EVENTS", 1), ("MOST_BYTES", 1500)])
def test_it_is_bounded_in_size_and_in_time(limit, gateway, state, monkeypatch, caplog):
    monkeypatch.setattr(outbox, *limit)
    for _ in range(2):
        gateway.memory().record(repaired())
    [old] = kept(state)
    assert "is full" in caplog.text
    os.utime(old, (0, 0))
    gateway.memory().record(repaired())
    [new] = kept(state)
    assert new != old


def test_forgetting_a_person_deletes_their_kept_records_at_once(gateway, state):
    for person in ("ann", "bo"):
        gateway.memory().record(repaired(), data_subject=person)
    with pytest.raises(NotForgotten):
        gateway.memory().forget("ann")
    assert [json.loads(file.read_text())["data_subject"] for file in kept(state)] == ["bo"]
