"""The long fault run, how soon a killed worker's partitions move, and memory under a backlog.

python -m benchmarks.operations.faults [--seed N] [--events N] [--faults N] [PART ...]

It runs services and workers of its own, whose logs go to standard error. In the storm, the
embedder is a stand-in that sums random vectors of words.
"""

import argparse
import asyncio
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.ingest import peak_megabytes
from hippostream import Client, Problem, Trajectory
from hippostream.schemas import Topics
from tests.faults.checker import History, history_of, violations
from tests.faults.faults import disturb, schedule
from tests.faults.load import Event, make_load
from tests.faults.rig import ROLES, Rig, Run, open_rig
from tests.support.kafka import Kafka

CALLERS_PAUSE = 2
KILLS = 3
BACKLOGS = 1_000, 10_000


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


PARTS = {part.__name__: part for part in (storm, takeover, backlog)}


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
    sys.exit(asyncio.run(main(parser.parse_args())))
