"""Each fault takes a run and a source of chance, and has mended what it broke when it returns."""

import asyncio
import random
import shutil
import signal
import time
from contextlib import asynccontextmanager, closing
from itertools import islice

from hippostream.schemas import Topics
from tests.faults.load import MARKS, make_bulk, make_poison
from tests.faults.rig import ROLES
from tests.support.kafka import Kafka
from tests.support.servers.scripted_llm import Events, Fault, delta
from tests.support.waiting import eventually

_SECONDS_A_FAULT = 4
_LONGER_THAN_A_SESSION = 13
_POISON_AT_ONCE = 40  # more than the workers have places
_BULK = 1000
_ROUNDS_AN_EVICTION = 5
_LONGEST_BACKLOG = 3000


def _some_worker(run, chance):
    role = chance.choice(ROLES)
    return role, run.fleet.workers[role][int(chance.random() * len(run.fleet.workers[role]))]


async def kill_a_worker(run, chance):
    await asyncio.sleep(chance.uniform(0, 3))
    role, worker = _some_worker(run, chance)
    run.fleet.end(role, worker, signal.SIGKILL)
    run.fleet.add(role)


async def freeze_a_worker(run, chance):
    _, worker = _some_worker(run, chance)
    worker.process.send_signal(signal.SIGSTOP)
    await asyncio.sleep(chance.choice([2, _LONGER_THAN_A_SESSION]))
    worker.process.send_signal(signal.SIGCONT)


async def add_or_remove_a_worker(run, chance):
    role, worker = _some_worker(run, chance)
    if len(run.fleet.workers[role]) > 1:
        run.fleet.end(role, worker, signal.SIGTERM)
    else:
        run.fleet.add(role)


async def kill_redis(run, chance):
    await asyncio.sleep(chance.uniform(0, 2))
    await run.rig.redis.kill()
    await asyncio.sleep(chance.uniform(0, 2))
    await run.rig.redis.start()


async def kill_the_broker(run, chance):
    await asyncio.sleep(chance.uniform(0, 2))
    await run.rig.kafka.kill()
    await run.rig.kafka.start()


async def cut_connections(run, chance):
    for _ in range(4):
        await asyncio.sleep(chance.uniform(0, 1))
        chance.choice(run.rig.proxies).cut()


async def fill_redis(run, chance):
    await run.limit_redis(1)
    await asyncio.sleep(chance.uniform(1, 4))
    await run.limit_redis(0)


async def restart_the_gateway(run, _):
    await run.close_gateway()
    run.fleet.add("gateway")


async def add_partitions(run, _):
    count = run.partitions + 1
    with closing(Kafka(run.settings)) as kafka:
        for topic in Topics(run.settings.namespace).all:
            await asyncio.to_thread(kafka.grow, topic.rpartition(".")[2], count)
    await run.use_partitions(count)


async def send_poison(run, chance):
    times = islice(run.spare_times, _POISON_AT_ONCE)
    await run.send(make_poison(chance.choice(list(MARKS)), times))


@asynccontextmanager
async def _replacing_redis(run):
    """Yields the primary, and a replica that is in step. That one is the rig's Redis afterwards."""

    async def is_in_step():
        about = await replica.info()
        is_rewriting = about["aof_rewrite_in_progress"] or about["aof_rewrite_scheduled"]
        return about["master_link_status"] == "up" and not is_rewriting

    old, new = run.rig.redis, run.rig.new_redis()
    await new.start()
    run.rig.redis = new
    try:
        async with old.connect() as primary, new.connect() as replica:
            await replica.replicaof("127.0.0.1", old.port)
            await eventually(is_in_step, 600)
            yield primary, replica
    finally:
        await old.kill()
        shutil.rmtree(old.folder)


async def switch_redis_over(run, chance):
    """By Redis's own command. The old primary stays, as a replica, and closes no connection."""

    async def has_switched():
        return (await primary.info())["master_failover_state"] == "no-failover"

    async with _replacing_redis(run) as (primary, _):
        await primary.execute_command("FAILOVER")
        await eventually(has_switched)
        run.rig.redis_relay.target = run.rig.redis.port
        await asyncio.sleep(chance.uniform(2, 5))


async def _send_bulk(run, chance):
    """Other tenants' events are then served ahead of their place in the log."""
    await run.send(make_bulk(chance.choice(list(MARKS)), islice(run.spare_times, _BULK)))


async def kill_a_worker_during_bulk(run, chance):
    await _send_bulk(run, chance)
    await asyncio.sleep(chance.uniform(0, 1))
    run.fleet.end("stream-worker", run.fleet.workers["stream-worker"][0], signal.SIGKILL)
    run.fleet.add("stream-worker")


async def fail_redis_over(run, chance):
    """To a replica that lacks the last writes."""
    async with _replacing_redis(run) as (primary, replica):
        await _send_bulk(run, chance)
        await replica.replicaof("NO", "ONE")
        await asyncio.sleep(chance.uniform(0.2, 2))
        await primary.client_pause(600_000, all=False)
        run.lost_keys |= set(await primary.keys()) - set(await replica.keys())
        run.rig.redis_relay.target = run.rig.redis.port


async def evict(run, chance):
    """A third of the data, and then the operator does as the error says."""
    async with run.rig.redis.connect() as redis, redis.pubsub() as news:
        await news.subscribe("__keyevent@0__:evicted")
        await asyncio.sleep(chance.uniform(0, 2))
        about = await redis.info()
        limit = about["used_memory"] - about["used_memory_dataset"] // 3
        await redis.config_set("maxmemory-policy", "allkeys-random", "maxmemory", limit)
        await asyncio.sleep(chance.uniform(2, 4))
        await redis.config_set("maxmemory", 0, "maxmemory-policy", "noeviction")
        evicted = (await redis.info())["evicted_keys"] - about["evicted_keys"]
        assert evicted
        await news.get_message(timeout=None)  # which confirms the subscription
        run.lost_keys |= {(await news.get_message(timeout=None))["data"] for _ in range(evicted)}
    await run.callers.make_keys()
    await run.fleet.command("rebuild")


def _llm_fault(name, reply):
    async def fault(run, chance):
        llm = run.rig.llm
        usual, llm.reply = llm.reply, reply
        await asyncio.sleep(chance.uniform(1, 4))
        llm.reply = usual

    fault.__name__ = name
    return fault


LLM_FAULTS = [
    _llm_fault("llm_429", lambda _: Fault(429, headers={"retry-after": "1"})),
    _llm_fault("llm_401", lambda _: Fault(401)),
    _llm_fault("llm_500", lambda _: Fault(500)),
    _llm_fault("llm_hangs", lambda _: time.sleep(30)),
    _llm_fault("llm_breaks_off", lambda _: Events([delta(content="A false start.\nAnd")])),
]
FAULTS = [
    *[kill_a_worker, freeze_a_worker, add_or_remove_a_worker, kill_redis, kill_the_broker],
    *[cut_connections, fill_redis, switch_redis_over, fail_redis_over, evict, add_partitions],
    *[restart_the_gateway, send_poison, kill_a_worker_during_bulk, *LLM_FAULTS],
]


def schedule(seed, count):
    """Every fault once, and then again with workers' faults twice as often.

    An eviction is rarer, since each ends in a replay of the whole log.
    """
    chance, faults = random.Random(seed), []
    for round_ in range(count):
        pool = [f for f in FAULTS if f is not evict or round_ % _ROUNDS_AN_EVICTION == 0]
        pool += FAULTS[:3] * bool(round_)
        faults += chance.sample(pool, len(pool))
    return faults[:count]


async def disturb(run, events, faults, seed, pause=0.5, tell=lambda done, fault: None):
    """Sends a share of the events during each fault, while the gateway's callers go on."""

    async def is_keeping_up():
        return await run.lag() < _LONGEST_BACKLOG or await asyncio.sleep(1)

    chance = random.Random(seed)
    await run.open_gateway()
    async with run.callers.calling(seed, pause):
        for number, fault in enumerate(faults):
            start, end = (len(events) * n // len(faults) for n in (number, number + 1))
            await asyncio.gather(run.send(events[start:end], _SECONDS_A_FAULT), fault(run, chance))
            run.faults[fault.__name__] += 1
            tell(number + 1, fault.__name__)
            # Or the faults would be over before most of the events are handled.
            if end > _LONGEST_BACKLOG:
                await eventually(is_keeping_up, 1800)
    await run.close_gateway()  # or it may still be recording the last run
