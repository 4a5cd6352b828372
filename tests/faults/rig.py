"""Kafka, Redis, an LLM, workers and a gateway of its own, which faults are free to break."""

import asyncio
import itertools
import json
import math
import signal
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

from confluent_kafka import Producer
from redis.asyncio import Redis

from hippostream import Client, Outage, Settings
from hippostream.kafka.topics import ensure_topics
from hippostream.schemas import Topics
from hippostream.stack.ports import free_ports
from hippostream.stack.servers import kafka_server, redis_server
from tests.faults.callers import Callers, agents_model
from tests.faults.load import POISON, START
from tests.faults.proxy import Proxy
from tests.support.commands import Command
from tests.support.servers.scripted_llm import Fault, ScriptedLLM
from tests.support.servers.upstream import ScriptedUpstream
from tests.support.waiting import eventually

ROLES = ("stream-worker", "query-worker")
THRIFTY = "tests.faults.thrifty"

_MOST_QUEUED = 50_000  # half of what librdkafka takes


class Service:
    def __init__(self, run):
        self._run, self._exits = run, AsyncExitStack()

    async def start(self):
        self._server = await self._exits.enter_async_context(self._run())

    async def kill(self):
        self._server.process.kill()
        await self._server.process.wait()
        await self._exits.aclose()


class RedisService(Service):
    def __init__(self, folder):
        self.folder = folder
        [self.port] = free_ports(1)
        changes = {"repl-diskless-sync-delay": 0, "notify-keyspace-events": "Ee"}
        super().__init__(lambda: redis_server(folder, self.port, changes))

    def connect(self):
        """Past the relay, and so past its faults."""
        return Redis(port=self.port, protocol=2, decode_responses=True, socket_timeout=None)


class Fleet:
    """Like a supervisor, it replaces a worker that has ended."""

    def __init__(self, settings, module):
        self.settings = settings
        self.workers = {role: [] for role in (*ROLES, "gateway")}
        self.crashes = []
        self._module = module
        self._ended = []

    def add(self, role, settings=None):
        self.workers[role].append(Command(settings or self.settings, role, module=self._module))

    async def command(self, *words):
        with closing(Command(self.settings, *words, module=self._module)) as command:
            await eventually(lambda: command.process.poll() is not None, 3600)
            assert command.process.returncode == 0, command.stderr

    def end(self, role, worker, how):
        self.workers[role].remove(worker)
        self._ended.append(worker)
        worker.process.send_signal(how)

    async def ready(self):
        for workers in self.workers.values():
            for worker in list(workers):
                await worker.ready(" ready: ")

    async def supervise(self):
        while True:
            await asyncio.sleep(1)
            for role, workers in self.workers.items():
                for worker in [each for each in workers if each.process.poll() is not None]:
                    # One that starts during an outage ends with a line, as it should.
                    self.crashes += [worker.stderr] if "Traceback" in worker.stderr else []
                    self.end(role, worker, signal.SIGKILL)
                    self.add(role)

    def close(self):
        for worker in (*self._ended, *(w for each in self.workers.values() for w in each)):
            worker.process.kill()
            worker.close()


class Rig:
    def __init__(self, home, llm, upstream):
        kafka, kafka_relay, redis_relay, gateway = free_ports(4)
        changes = {
            "advertised.listeners": f"PLAINTEXT://127.0.0.1:{kafka_relay}",
            "broker.session.timeout.ms": 3000,  # a killed broker cannot come back before it
            "broker.heartbeat.interval.ms": 500,
        }
        self.llm, self.upstream = llm, upstream
        usual, upstream.reply = llm.reply, agents_model
        llm.reply = lambda asked: Fault(500) if POISON in json.dumps(asked) else usual(asked)
        self._redis_folders = (home / f"redis-{n}" for n in itertools.count())
        self.kafka = Service(lambda: kafka_server(home / "kafka", kafka, 4, changes))
        self.redis = self.new_redis()
        self.redis_relay = Proxy(redis_relay, self.redis.port)
        self.proxies = Proxy(kafka_relay, kafka), self.redis_relay
        self.settings = Settings(
            kafka=f"127.0.0.1:{kafka_relay}",
            redis=f"redis://127.0.0.1:{redis_relay}",
            gateway=f"127.0.0.1:{gateway}",
            upstream_url=upstream.url,
            partitions=4,
            llm_url=llm.url,
            llm_timeout_s=3,
            embedder_threads=1,
        )

    def new_redis(self):
        return RedisService(next(self._redis_folders))

    @asynccontextmanager
    async def run(self, namespace, workers=1, module=THRIFTY, **changes):
        """A namespace with its workers."""
        settings = self.settings.model_copy(update={"namespace": namespace, **changes})
        await ensure_topics(settings)
        with closing(Fleet(settings, module)) as fleet:
            for role in ROLES * workers:
                fleet.add(role)
            await fleet.ready()
            supervising = asyncio.create_task(fleet.supervise())
            try:
                async with Client(settings) as client:
                    yield Run(self, fleet, client)
            finally:
                supervising.cancel()


class Run:
    def __init__(self, rig, fleet, client):
        self.rig, self.fleet, self.client = rig, fleet, client
        self.settings = fleet.settings
        self.sent = {}
        self.faults = Counter()
        self.callers = Callers(client)
        self.partitions = self.settings.partitions
        self.spare_times = itertools.count(START - 1, -1)
        """For the events that a fault sends itself."""
        self.lost_keys = set()
        """Those of Redis that an eviction or a failover has taken."""
        config = {"enable.idempotence": True, "message.timeout.ms": 0, "log_level": 0}
        self._producer = Producer({"bootstrap.servers": self.settings.kafka, **config})

    async def send(self, events, seconds=0):
        for event in events:
            self.sent[event.time, event.value] = event
            topic = f"{self.settings.namespace}.{event.topic}"
            partition = event.time % self.partitions if event.partition is None else event.partition
            while len(self._producer) > _MOST_QUEUED:
                await asyncio.to_thread(self._producer.poll, 0.1)
            self._producer.produce(topic, event.value, partition=partition, timestamp=event.time)
            self._producer.poll(0)
            await asyncio.sleep(seconds / len(events))

    async def open_gateway(self):
        await self.callers.make_keys()
        self.fleet.add("gateway")
        await self.fleet.ready()

    async def close_gateway(self):
        [gateway] = self.fleet.workers["gateway"]
        self.fleet.end("gateway", gateway, signal.SIGTERM)
        await gateway.status()

    async def use_partitions(self, count):
        def has_seen_them():
            topics = self._producer.list_topics(timeout=60).topics
            names = Topics(self.settings.namespace).inputs
            return all(len(topics[name].partitions) == count for name in names)

        await eventually(lambda: asyncio.to_thread(has_seen_them))
        self.partitions = count

    async def limit_redis(self, size):
        async with self.rig.redis.connect() as redis:
            await redis.config_set("maxmemory", size)

    async def lag(self):
        with suppress(Outage):
            return sum(each.lag for each in (await self.client.activity()).values())
        return math.inf

    async def settle(self, patience=180):
        """Waits until all is handled. Returns the lag that stood still for too long, if any."""
        await asyncio.to_thread(self._producer.flush, patience)
        clock = asyncio.get_running_loop().time
        before, changed_at = {}, clock()
        while True:
            await asyncio.sleep(1)
            try:
                now = await self.client.activity()
            except Outage:
                now = None
            lag = {topic: each.lag for topic, each in (now or before).items() if each.lag}
            if now and now != before:
                before, changed_at = now, clock()
            elif (now and not lag) or clock() - changed_at > patience:
                return lag


@asynccontextmanager
async def open_rig(home):
    async with AsyncExitStack() as exits:
        servers = (exits.enter_context(closing(each())) for each in (ScriptedLLM, ScriptedUpstream))
        rig = Rig(home, *servers)
        for proxy in rig.proxies:
            await exits.enter_async_context(proxy)
        await rig.redis.start()
        exits.push_async_callback(lambda: rig.redis.kill())  # whichever is the primary by then
        await rig.kafka.start()
        exits.push_async_callback(rig.kafka.kill)
        yield rig
