"""The long fault runs, how soon a killed worker's partitions move, and memory under a backlog.

python -m benchmarks.operations.faults [--seed N] [--events N] [--faults N] [--calls N] [PART ...]

It runs services and workers of its own, whose logs go to standard error. In the parts `storm`,
`agents` and `crowd`, the embedder is a stand-in that sums random vectors of words.
"""

import argparse
import asyncio
import random
import re
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import psutil

from benchmarks.speed.ingest import peak_megabytes
from hippostream import Client, Problem, Trajectory
from hippostream.schemas import Topics
from tests.faults.checker import History, history_of, violations
from tests.faults.faults import disturb, schedule
from tests.faults.load import Event, make_load
from tests.faults.long_runs import checker
from tests.faults.long_runs.jobs import TENANTS, make_jobs, plain_jobs
from tests.faults.long_runs.storm import FAULTS, open_storm, run_jobs
from tests.faults.rig import ROLES, Rig, Run, open_rig
from tests.support.kafka import Kafka

CALLERS_PAUSE = 2
KILLS = 3
BACKLOGS = 1_000, 10_000
AGENTS, LONGEST_THOUGHT_S = 24, 20
CROWD, CROWDS_CALLS = 30, 1000


async def storm(rig: Rig, options: argparse.Namespace) -> bool:
    started = time.monotonic()

    def tell(done: object, what: str) -> None:
        print(f"{time.monotonic() - started:6.0f} s: {done}, {what}", file=sys.stderr, flush=True)

    events = make_load(options.seed, options.events)
    async with rig.run("stormy", workers=2) as run:
        faults = schedule(options.seed, options.faults)
        await disturb(run, events, faults, options.seed, CALLERS_PAUSE, tell)
        history = await history_of(run)
    _describe(run, history)
    tell("The faults are over", f"with violations of {list(violations(history)) or 'nothing'}")
    async with rig.run("calm", partitions=run.partitions) as calm:
        await calm.send(history.repeatable)
        undisturbed = await history_of(calm)
    found = violations(history, undisturbed) | violations(undisturbed)
    print(
        f"Undisturbed: {len(undisturbed.receipts):,} receipts and {len(undisturbed.answers):,} "
        f"answers. Both runs took {(time.monotonic() - started) / 60:.0f} minutes"
    )
    return _holds(found)


def _holds(found: dict[str, list[object]]) -> bool:
    print("Violations:", {name: (len(cases), cases[:3]) for name, cases in found.items()} or "none")
    return not found


def _describe(run: Run, history: History) -> None:
    statuses = Counter(each.status for each in history.served)
    advised = sum("<hippostream>" in prompt for prompt in history.prompts)
    print(f"{run.faults.total()} faults:", dict(sorted(run.faults.items())))
    print(
        f"{len(history.acknowledged):,} in the log; {len(history.receipts):,} receipts and "
        f"{len(history.answers):,} answers; {len(run.fleet.crashes)} processes crashed"
    )
    print(
        f"{statuses.total():,} requests to the gateway, by status: {dict(statuses)}; "
        f"{len(history.conversations):,} runs through the proxy, {advised:,} prompts with advice"
    )
    print(
        f"Redis lost {len(history.lost_answers):,} stored answers, "
        f"{len(history.unjudged):,} of them before their verdicts",
        flush=True,
    )


async def agents(rig: Rig, options: argparse.Namespace) -> bool:
    """Long runs of coding agents through two gateways, and then through one that is left alone."""
    jobs = make_jobs(options.seed, AGENTS, options.calls, LONGEST_THOUGHT_S)
    faults = FAULTS * options.rounds
    random.Random(options.seed).shuffle(faults)
    stormy, calm = (
        rig.settings.model_copy(update={"namespace": name, "proxy_deadline_s": options.deadline})
        for name in ("agents-stormy", "agents-calm")
    )
    outcome = await run_jobs(stormy, jobs, faults, options.seed)
    print(
        f"{len(faults)} faults; {len(outcome.held)} conversations with "
        f"{sum(len(each.exchanges) for each in outcome.held):,} requests and {outcome.retries:,} "
        f"retries; {outcome.pieces_of_advice} pieces of advice, {len(outcome.lessons)} lessons; "
        f"{sum(map(len, outcome.runs.values())) - len(outcome.held)} runs stored beside those",
        flush=True,
    )
    return _holds(checker.violations(outcome, await run_jobs(calm, jobs)))


async def crowd(rig: Rig, _: argparse.Namespace) -> bool:
    """One tenant brings long runs to a gateway all at once, while another's agent is at work."""
    [neighbour] = plain_jobs(TENANTS[0], 1, 200)
    jobs = plain_jobs(TENANTS[1], CROWD, CROWDS_CALLS + 1, resumed_at=CROWDS_CALLS)
    async with open_storm(rig.settings.model_copy(update={"namespace": "crowd"}), 1) as storm:
        gateway = storm.some_gateway()
        process = psutil.Process(gateway.process.pid)
        cpu = storm.agents.clock = lambda: sum(process.cpu_times()[:2])
        working = asyncio.create_task(storm.agents.do([neighbour]))
        await storm.until(storm.agents.requests + 50)
        exchanges, before = storm.agents.held[-1].exchanges, cpu()
        await storm.agents.do(jobs)
        spent = cpu() - before
        await working
        metrics = httpx2.get(f"{gateway.monitor}/metrics", trust_env=False).text
        outcome = await storm.end(signal.SIGTERM)
    missed = re.findall(r'proxy_skipped_total{cause="outage",part="(\w+)"} (\d+)', metrics)
    print(
        f"{2 * CROWD} requests of runs of {CROWDS_CALLS:,} calls took the gateway {spent:.1f} CPU "
        f"seconds, and it spent at most {max(each.seconds for each in exchanges):.2f} during one "
        f"request of another tenant. Deadlines missed: {dict(missed) or 'none'}"
    )
    return _holds(checker.violations(outcome, outcome))


async def takeover(rig: Rig, _: argparse.Namespace) -> bool:
    """From the kill until events sent just after it, to every partition, all have results."""
    async with rig.run("takeover", workers=2, module="hippostream") as run:
        topics, kafka, longest = Topics("takeover"), Kafka(run.settings), 0.0
        groups = topics.stream_group(topics.trajectories), topics.query_group
        for role, group in zip(ROLES, groups, strict=True):
            times = []
            for kill in range(KILLS):
                while await asyncio.to_thread(kafka.members, group) != [2, 2]:
                    await asyncio.sleep(0.5)
                await _results(run.client, role, f"before {kill}")
                run.fleet.end(role, run.fleet.workers[role][0], signal.SIGKILL)
                started = time.perf_counter()
                await _results(run.client, role, f"after {kill}")
                times.append(time.perf_counter() - started)
                run.fleet.add(role)
                await run.fleet.ready()
            print(f"A killed {role}'s partitions move after", *(f"{t:.1f} s" for t in times))
            longest = max(longest, *times)
    return longest <= 20


async def backlog(rig: Rig, _: argparse.Namespace) -> bool:
    """Events of 4 KB, so that a worker which held its backlog would show it."""
    peaks: dict[str, list[float]] = {role: [] for role in ROLES}
    fields = {"problem": "What is 6 * 7?", "solution": "It is 42.", "unused": "x" * 4000}
    for size in BACKLOGS:
        async with rig.run(f"backlog-{size}", workers=0, module="hippostream") as run:
            for topic in ("trajectories", "problems"):
                await run.send([Event(topic, n + 1, fields | {"id": n}) for n in range(size)])
            for role in ROLES:
                run.fleet.add(role)
            assert not await run.settle()
            for role in ROLES:
                peaks[role].append(peak_megabytes(*run.fleet.workers[role]))
    for role, (small, large) in peaks.items():
        print(f"A {role}'s peak: {small:.0f} MB, and {large:.0f} MB with ten times the backlog")
    return all(large <= 1.1 * small for small, large in peaks.values())


async def _results(client: Client, role: str, name: str) -> None:
    ids = [f"{name} {n}" for n in range(40)]
    if role == "query-worker":
        await asyncio.gather(*(client.ask(Problem(id=id_, problem="Why?")) for id_ in ids))
    else:
        sources = (Trajectory(id=id_, problem="Why?", solution="So.") for id_ in ids)
        await asyncio.gather(*map(client.remember, sources))


PARTS = {part.__name__: part for part in (storm, agents, crowd, takeover, backlog)}


async def main(options: argparse.Namespace) -> int:
    with TemporaryDirectory() as home:
        async with open_rig(Path(home)) as rig:
            passed = [await PARTS[name](rig, options) for name in options.parts or PARTS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--calls", type=int, default=300, help="of each agent")
    parser.add_argument("--rounds", type=int, default=6, help="of faults for the agents")
    parser.add_argument("--deadline", type=float, default=60, help="of the agents' gateways")
    sys.exit(asyncio.run(main(parser.parse_args())))
