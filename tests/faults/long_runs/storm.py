"""Runs the agents' jobs through two gateways, which faults kill, freeze and stop."""

import asyncio
import random
import signal
import time
from collections import deque
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass

import httpx2

from hippostream import Client
from hippostream.kafka.topics import ensure_topics
from hippostream.memory.model.changes import END_OF_TIME
from hippostream.outages import together
from hippostream.stack.ports import free_ports
from tests.faults.long_runs.agents import PATIENCE_S, Agents, Balancer, Model
from tests.faults.long_runs.checker import outcome_of
from tests.faults.long_runs.jobs import first_jobs
from tests.faults.rig import THRIFTY, Fleet
from tests.support.servers.upstream import ScriptedUpstream
from tests.support.waiting import eventually

_LONGEST_WAIT = 1800


@dataclass
class Storm:
    fleet: Fleet
    client: Client
    balancer: Balancer
    agents: Agents
    chance: random.Random
    share_ends: int = 0
    """How many requests the agents will have made when this fault's share of them is over."""

    def some_gateway(self):
        return self.chance.choice(self.fleet.workers["gateway"])

    async def replace(self, gateways, how):
        for each in gateways:
            self.fleet.end("gateway", each, how)
        for each in gateways:
            await each.status()
            self.fleet.add("gateway", each.settings)
        await self.fleet.ready()

    async def until(self, requests):
        await eventually(lambda: self.agents.requests >= requests, _LONGEST_WAIT)

    async def settle(self):
        """A run that would be stored only after a long wait is checked as it is."""
        memory = await self.client.memory()
        due = memory.store((await memory.ensure_generations()).live).keys.due_runs

        async def has_stored_all():
            if await memory.runs.unpublished.older_than(END_OF_TIME, 1):
                return False
            has_lag = any(each.lag for each in (await self.client.activity()).values())
            soon = int(time.time() + 2 * self.client.settings.timings.run_silence)
            return not has_lag and not await memory.database.read("ZCOUNT", due, 0, soon)

        await eventually(has_stored_all, _LONGEST_WAIT)

    async def end(self, how):
        await self.balancer.wait_for_stragglers()
        for gateway in [*self.fleet.workers["gateway"]]:
            self.fleet.end("gateway", gateway, how)
            await gateway.status()
        await self.settle()
        return await outcome_of(self.client, self.agents.held, self.balancer)


async def kill_a_gateway(storm):
    await storm.replace([storm.some_gateway()], signal.SIGKILL)


async def kill_both_gateways(storm):
    await storm.replace([*storm.fleet.workers["gateway"]], signal.SIGKILL)


async def stop_a_gateway(storm):
    await storm.replace([storm.some_gateway()], signal.SIGTERM)


async def freeze_a_gateway(storm):
    """It wakes with requests in hand whose runs have gone on at the other one."""
    gateway, storm.balancer.is_impatient = storm.some_gateway(), True
    gateway.process.send_signal(signal.SIGSTOP)
    try:
        await storm.until(storm.share_ends)
        await asyncio.sleep(2 * PATIENCE_S)
    finally:
        gateway.process.send_signal(signal.SIGCONT)
        storm.balancer.is_impatient = False


async def lose_replies(storm):
    """A kill does this if it comes after a reply is recorded and before the caller has it."""
    storm.balancer.replies_to_lose += 12


FAULTS = [kill_a_gateway, freeze_a_gateway, lose_replies, stop_a_gateway, kill_both_gateways]


async def run_jobs(settings, jobs, faults=(), seed=0):
    """Each fault strikes during its share of the requests. After the last, both gateways die.

    The worker is away meanwhile. A run that was told a lesson does not count for it, so the lessons
    would otherwise depend on which runs happened to be stored when another began.
    """
    async with open_storm(settings, 2 if faults else 1, seed) as storm:
        storm.fleet.end("stream-worker", *storm.fleet.workers["stream-worker"], signal.SIGTERM)
        async with together() as tasks:
            tasks.create_task(_disturb(storm, jobs, faults))
            tasks.create_task(storm.agents.do(jobs))
        storm.fleet.add("stream-worker")
        return await storm.end(signal.SIGKILL if faults else signal.SIGTERM)


@asynccontextmanager
async def open_storm(settings, gateways, seed=0):
    """Its memory has learned from the first jobs."""
    async with AsyncExitStack() as exits:
        upstream = exits.enter_context(closing(ScriptedUpstream()))
        upstream.reply, upstream.requests = Model(), deque(maxlen=1)
        settings = settings.model_copy(update={"upstream_url": upstream.url})
        addresses = [f"127.0.0.1:{port}" for port in free_ports(gateways)]
        await ensure_topics(settings)
        fleet = exits.enter_context(closing(Fleet(settings, THRIFTY)))
        fleet.add("stream-worker")
        for address in addresses:
            fleet.add("gateway", settings.model_copy(update={"gateway": address}))
        await fleet.ready()
        client = await exits.enter_async_context(Client(settings))
        unlimited = httpx2.Limits(max_connections=None)  # a frozen gateway holds many
        http = httpx2.AsyncClient(timeout=None, trust_env=False, limits=unlimited)
        await exits.enter_async_context(http)
        balancer = Balancer(http, addresses, upstream.reply)
        storm = Storm(fleet, client, balancer, Agents(balancer), random.Random(seed))
        await storm.agents.do(first_jobs())
        await storm.settle()
        yield storm


async def _disturb(storm, jobs, faults):
    total = sum(len(each.steps) + 1 for job in jobs for each in job.with_subagents)
    start = storm.share_ends = storm.agents.requests
    for number, fault in enumerate(faults, 1):
        before, storm.share_ends = storm.share_ends, start + total * number // len(faults)
        await storm.agents.allow(storm.share_ends)
        await storm.until(storm.chance.randint(before, (before + storm.share_ends) // 2))
        await fault(storm)
        await storm.until(storm.share_ends)
