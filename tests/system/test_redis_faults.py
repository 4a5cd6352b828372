"""A Redis that evicts, fails over, hangs, or finds fault with a script."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count

import pytest
from redis.asyncio import Redis

from hippostream import Document, HippostreamError, Outage, Trajectory
from hippostream.database.connections import command
from hippostream.memory.store import evictions
from hippostream.memory.write.indexer import Indexer
from hippostream.memory.write.writer import Writer
from hippostream.operations import rebuild, sharing
from hippostream.outages import impatiently, retry_outages
from hippostream.runtime.replay import replay_piece
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import redis_server
from hippostream.streams.worker import run_stream_worker
from hippostream.workers.worker import run_query_worker
from tests.faults.proxy import Proxy
from tests.operations.test_operating import findings
from tests.proxy.test_outages import frozen
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES
from tests.support.waiting import eventually


@pytest.fixture
async def servers(tmp_path):
    """Two of the test's own, and an address that leads to the first."""
    [address, *ports] = free_ports(3)
    async with AsyncExitStack() as exits:
        for port in ports:
            changes = {"repl-diskless-sync-delay": 0}
            await exits.enter_async_context(redis_server(tmp_path / str(port), port, changes))
        clients = [await exits.enter_async_context(Redis(port=port)) for port in ports]
        yield await exits.enter_async_context(Proxy(address, ports[0])), *clients


@pytest.fixture
def settings(settings, servers):
    return settings.model_copy(update={"redis": f"redis://127.0.0.1:{servers[0].port}"})


def port_of(redis):
    return redis.get_connection_kwargs()["port"]


async def replicate(replica, primary):
    async def is_in_step():
        return (await replica.info()).get("master_link_status") == "up"

    await replica.replicaof("127.0.0.1", port_of(primary))
    await eventually(is_in_step)


async def evict_a_key(redis):
    """The least that can happen: it is not even one of ours."""
    # Not sent whole: Redis would soon free a buffer as large, and be below the limit by that.
    await redis.setrange("another's", 2**23, "x")
    await redis.expire("another's", 600)
    limit = (await redis.info())["used_memory"] - 2**21
    await redis.config_set("maxmemory-policy", "volatile-ttl", "maxmemory", limit)
    await eventually(lambda: has_evicted(redis))
    await redis.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")


async def has_evicted(redis):
    return (await redis.info())["evicted_keys"]


@pytest.mark.parametrize("run_worker", [run_stream_worker, run_query_worker])
async def test_a_worker_refuses_a_redis_that_evicts(servers, settings, run_worker):
    await servers[1].config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(Outage, match="maxmemory-policy noeviction"):
        await run_worker(settings)


async def test_an_eviction_is_lost_data_until_a_rebuild(servers, workers, client, http, settings):
    async def is_noticed():
        """Each process trusts for a second what it last saw."""
        return (
            (await client.stats()).missing
            and (await http.get("/v1/sources/apples")).is_error
            and (await client.ask(LIKE_APPLES)).warnings
        )

    await workers.everything()
    await client.remember(Trajectory(**APPLES))
    await evict_a_key(servers[1])
    await eventually(is_noticed)
    await servers[1].config_resetstat()  # as a restart does
    assert "hippostream rebuild" in (await findings(settings))["memory"]

    again = asyncio.create_task(client.remember(Trajectory(**APPLES)))
    assert "hippostream rebuild" in (await client.stats()).warnings[0]
    for response in (
        await http.post("/v1/recall", json={"text": LIKE_APPLES}),
        await http.get("/v1/sources/apples"),
    ):
        assert response.status_code == 503
        assert "hippostream rebuild" in response.json()["error"]["message"]
    assert "recall was skipped" in (await client.ask(LIKE_APPLES)).warnings[0]
    assert not again.done()

    await client.rebuild()
    assert (await again).status == "duplicate"
    assert await client.recall(LIKE_APPLES)
    await workers.stop()


@pytest.mark.parametrize("evicted", ["sources", "placements"])
async def test_a_recall_that_meets_an_eviction_before_it_is_noticed_names_it(
    servers, workers, client, monkeypatch, evicted
):
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await workers.stop()
    monkeypatch.setattr(evictions, "_TRUSTED_FOR", 600)
    assert await client.recall(LIKE_APPLES)
    await servers[1].delete(*await servers[1].keys(f"*}}:{evicted}"))
    await evict_a_key(servers[1])
    with pytest.raises(Outage, match="hippostream rebuild"):
        await client.recall(LIKE_APPLES)


async def test_a_write_that_fails_on_an_unnoticed_eviction_waits_for_the_rebuild(
    servers, workers, client, monkeypatch
):
    async def meet_half_a_record(*_):
        monkeypatch.undo()
        await evict_a_key(servers[1])
        has_met_it.set()
        raise AttributeError("'NoneType' object has no attribute 'find'")

    has_met_it = asyncio.Event()
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    monkeypatch.setattr(Writer, "apply", meet_half_a_record)
    receipt = asyncio.create_task(client.remember(Trajectory(**CIRCLE)))
    await has_met_it.wait()
    await client.rebuild()
    assert await client.source((await receipt).event_id)
    await workers.stop()


async def test_a_rebuild_that_an_eviction_has_hit_is_begun_anew(
    servers, workers, client, monkeypatch
):
    async def replay_and_evict(*arguments):
        monkeypatch.undo()
        left_out = await replay_piece(*arguments)
        await evict_a_key(servers[1])
        return left_out

    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await workers.stop()
    monkeypatch.setattr(rebuild, "replay_piece", replay_and_evict)
    with pytest.raises(HippostreamError, match="evicted keys during this rebuild"):
        await client.rebuild()
    damaged = (await (await client.memory()).ensure_generations()).next.name
    assert (await client.rebuild()).generation != damaged
    assert await client.recall(LIKE_APPLES)


async def test_evictions_from_before_a_memory_was_made_do_not_count(servers, workers, client):
    await evict_a_key(servers[1])
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    assert await client.recall(LIKE_APPLES)
    await workers.stop()


async def test_writes_go_on_after_a_switchover_that_closes_no_connection(servers, workers, client):
    address, first, second = servers
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await replicate(second, first)
    await second.replicaof("NO", "ONE")
    address.target = port_of(second)
    await replicate(first, second)

    await (await client.memory()).api_keys.create("default", "read")
    assert (await client.remember(Trajectory(**CIRCLE))).status == "indexed"
    assert (await client.remember(Document(text="Bees hum."))).status == "indexed"
    assert (await client.stats()).trajectories == 2
    await workers.stop()


async def test_a_failover_that_loses_the_middle_of_a_write_does_not_lose_the_event(
    servers, workers, client, monkeypatch
):
    address, first, second = servers
    workers.stream()
    await client.remember(Trajectory(**APPLES))
    await replicate(second, first)

    async def place_and_fail_over(*arguments, place=Indexer._place, **options):
        monkeypatch.undo()
        await first.set("mark", 1)  # WAIT speaks only for its own connection
        await first.wait(1, 0)
        await second.replicaof("NO", "ONE")
        placed = await place(*arguments, **options)
        address.target = port_of(second)
        address.cut()
        return placed

    monkeypatch.setattr(Indexer, "_place", place_and_fail_over)
    await client.remember(Trajectory(**CIRCLE))
    assert address.target == port_of(second)
    assert (await client.stats()).trajectories == 2
    await workers.stop()


async def test_a_failover_that_loses_a_rebuilds_first_entries_of_an_export_has_them_made_again(
    servers, workers, client, monkeypatch, tmp_path
):
    address, first, second = servers
    workers.stream()
    for event in (APPLES, CIRCLE):
        await client.remember(Trajectory(**event))
    await workers.stop()
    await client.export(tmp_path / "export.jsonl")
    await replicate(second, first)
    batches = count()

    async def apply_and_fail_over(self, changes, apply=Writer.apply):
        if (batch := next(batches)) == 0:
            await first.set("mark", 1)
            await first.wait(1, 0)
            await second.replicaof("NO", "ONE")
        elif batch == 1:
            address.target = port_of(second)
            address.cut()
        return await apply(self, changes)

    monkeypatch.setattr(Writer, "apply", apply_and_fail_over)
    monkeypatch.setattr(sharing, "_FEWEST_RECORDS", 1)
    await client.rebuild(from_export=tmp_path / "export.jsonl")
    assert address.target == port_of(second)
    assert (await client.stats()).trajectories == 2


async def test_an_error_that_is_no_outage_is_not_waited_out(database):
    await database.run([command("text", "SET", "a")])
    with impatiently(), pytest.raises(RuntimeError, match="WRONGTYPE"):
        await retry_outages(database.run, [command("text", "HSET", "a", "b")])


async def test_a_redis_that_wants_more_replicas_is_an_outage(servers, database):
    await servers[1].config_set("min-replicas-to-write", 1)
    with impatiently(), pytest.raises(Outage, match="NOREPLICAS"):
        await retry_outages(database.run, [command("text", "SET", "a")])


@pytest.mark.real_timings
async def test_the_gateway_says_that_redis_hangs(servers, workers, http):
    await workers.gateway()
    with frozen((await servers[1].info())["process_id"]):
        response = await http.get("/v1/stats")
    assert response.status_code == 503
    assert response.json()["error"]["message"] == "Redis has not answered for 4 s"
    assert (await http.get("/v1/stats")).status_code == 200
    await workers.stop()
