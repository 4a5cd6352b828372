"""Redis Cluster and several brokers, for real."""

import asyncio

from hippostream import Client, Problem, Trajectory
from hippostream.database.keys import log_keys
from hippostream.memory.model.changes import arrival_of
from tests.faults.load import make_load
from tests.support.memory import APPLES, LIKE_APPLES, live_view
from tests.support.samples.history import everything, make_history
from tests.support.servers.clusters import kafka_cluster, migrate, redis_cluster
from tests.support.waiting import eventually


def trajectories(count):
    events = (e for e in make_load(3, 4 * count) if e.is_valid and e.topic == "trajectories")
    by_id = {event.fields["id"]: event.fields for event in events}
    return [Trajectory(**fields | {"tenant": "one"}) for fields in by_id.values()][:count]


async def test_a_tenant_spreads_over_a_redis_cluster_whose_slots_move_under_load(
    workers, settings, client, tmp_path
):
    sources = trajectories(300)
    queries = [f"There are {n} crates and {n % 7} are sold." for n in range(20, 60)]
    await (await client.memory()).apply([arrival_of(each, 0) for each in sources], {})

    async def recalls(client):
        found = [await client.recall(query, tenant="one", limit=10) for query in queries]
        return {(n, item.id) for n, items in enumerate(found) for item in items}

    async with redis_cluster(tmp_path) as nodes:
        own = {"redis": f"redis://127.0.0.1:{next(iter(nodes))}", "shards": 16}
        own["namespace"] = f"{settings.namespace}-clustered"
        workers.stream(**own)
        workers.query(**own)
        async with Client(settings.model_copy(update=own)) as clustered:
            await asyncio.gather(*map(clustered.remember, sources[:100]))
            keys = (await live_view(await clustered.memory())).store.keys

            async def write_and_ask():
                for source in sources[100:]:
                    await clustered.publish(source)
                    if source.id.endswith("0"):
                        answer = await clustered.ask(Problem(problem=source.problem, tenant="one"))
                        assert answer.recalled
                        assert answer.warnings == []

            async def move_slots():
                await migrate(nodes, log_keys(keys.namespace).applied)
                for shard in range(4):
                    await migrate(nodes, keys.shard("one", shard).vectors)

            await asyncio.gather(write_and_ask(), move_slots())
            await asyncio.gather(*map(clustered.remember, sources))
            assert await clustered.stats(tenant="one") == await client.stats(tenant="one")
            assert all([await node.keys("*:vectors") for node in nodes.values()])
            alone = await recalls(client)
            assert len(await recalls(clustered) & alone) >= 0.95 * len(alone)

            await clustered.remove_tenant("one")
            await make_history(clustered)
            before = await everything(clustered)
            await clustered.export(tmp_path / "export")
            await clustered.rebuild()
            assert await everything(clustered) == before
            assert not any([await node.keys(f"*{keys.generation}*") for node in nodes.values()])
            await workers.stop()


async def test_three_brokers_go_on_when_one_is_killed(spawn, settings, tmp_path):
    async def holds_all():
        return (await client.stats(tenant="one")).trajectories == len(sources)

    sources = trajectories(120)
    async with kafka_cluster(tmp_path) as brokers:
        servers = ",".join(f"127.0.0.1:{port}" for port in brokers)
        settings = settings.model_copy(update={"kafka": servers, "partitions": 3})
        workers = [
            await spawn(settings, role).ready() for role in ("stream-worker", "query-worker")
        ]
        async with Client(settings) as client:
            await client.remember(Trajectory(**APPLES))
            await client.publish(*sources[:60])
            next(iter(brokers.values())).process.kill()

            receipts = await asyncio.gather(*map(client.remember, sources[60:]))
            answers = await asyncio.gather(*(client.ask(LIKE_APPLES) for _ in range(9)))
            assert {receipt.status for receipt in receipts} <= {"indexed", "duplicate"}
            assert {answer.status for answer in answers} == {"answered"}
            await eventually(holds_all)  # those that were only published wait in another line
        for worker in workers:
            assert worker.process.poll() is None
            worker.process.kill()
