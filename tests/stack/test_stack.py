import asyncio
import json
import signal
import socket
import subprocess
import threading

import pytest

from hippostream import Client, HippostreamError, Settings, Trajectory
from hippostream.database import Database
from hippostream.stack.local import on_free_ports
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.waiting import eventually
from tests.support.workers import Workers


@pytest.fixture
def own(tmp_path, llm):
    return on_free_ports(Settings(llm_url=llm.url, partitions=1), tmp_path / "hippo's höme")


def processes():
    """Each live process's id and its parent's."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = map(str.split, listing.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if state[0] != "Z"}


def children_of(command):
    return {pid for pid, parent in processes().items() if parent == command.process.pid}


async def test_data_and_workers_outlast_a_restart_and_ctrl_c_leaves_no_process(spawn, own):
    up = await spawn(own, "up", "--services-only").ready("Ready:")
    async with Client(own) as client:  # a broker refuses the first question about a group
        assert (await client.activity())["problems"].lag == 0
    second = spawn(on_free_ports(own, own.home), "up")
    assert await second.status() == 1
    assert "HIPPOSTREAM_HOME" in second.stderr

    workers = Workers(own)
    workers.stream()
    workers.query()
    async with Client(own) as client:
        await client.remember(Trajectory(**APPLES, outcome="unknown"))
        await client.remember(Trajectory(**APPLES))  # this changes an index entry in place
        await client.ask("Is anyone there?")

    children = children_of(up)
    up.process.send_signal(signal.SIGINT)
    assert await up.status() == 0
    assert len(children) == 2
    assert children.isdisjoint(processes())

    up = await spawn(own, "up", "--services-only").ready("Ready:")
    async with Client(own) as client:
        assert (await client.remember(Trajectory(**CIRCLE))).offset == 2
        assert (await client.ask(LIKE_APPLES)).recalled[0].source_id == "apples"
    await workers.stop()

    children = children_of(up)
    up.process.kill()
    await eventually(lambda: children.isdisjoint(processes()))


async def test_a_taken_port_gets_one_line(spawn, own):
    with socket.create_server(("127.0.0.1", int(own.kafka.partition(":")[2]))):
        up = spawn(own, "up")
        assert await up.status() == 1
    [line] = up.stderr.splitlines()
    assert "already in use" in line
    assert "HIPPOSTREAM_KAFKA" in line


async def test_a_server_without_vector_sets_is_named():
    async def redis_7(reader, writer):
        while line := await reader.readline():
            if line.startswith(b"*"):
                writer.write(b"-ERR unknown command\r\n")
        writer.close()

    async with await asyncio.start_server(redis_7, "127.0.0.1", 0) as server:
        with pytest.raises(HippostreamError, match=r"no vector sets.*Redis 8"):
            await Database.connect(f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}")


async def test_the_demo_compares_answers_and_cleans_up(spawn, llm, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    usual, are_listed = llm.reply, threading.Event()
    llm.reply = lambda request: are_listed.wait(120) and usual(request)
    demo = spawn(Settings(llm_url=llm.url), "demo", "--json")
    await demo.ready("Publishing")
    children = children_of(demo)
    are_listed.set()
    assert await demo.status() == 0, demo.stderr

    assert [len(run["calls"]) for run in json.loads(demo.stdout)["runs"]] == [4, 4, 2]
    for problem in json.loads(demo.stdout)["problems"]:
        assert not problem["without_memory"]["steps"][0]["recalled"]
        assert problem["with_memory"]["steps"][0]["recalled"]
    assert len(children) == 4
    assert children.isdisjoint(processes())
    assert not list(tmp_path.glob("hippostream*"))
