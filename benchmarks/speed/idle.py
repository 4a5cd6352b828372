"""The CPU that a whole local stack takes when it has had nothing to do for a while."""

import asyncio
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.speed.bench import Bench, Figure, processes
from hippostream import Client, Trajectory
from hippostream.stack.local import on_free_ports
from tests.support.servers.scripted_llm import ScriptedLLM

SETTLING, MEASURED = 75, 90  # in seconds


async def measure(bench: Bench) -> list[Figure]:
    with TemporaryDirectory() as home, closing(ScriptedLLM()) as llm:
        settings = on_free_ports(bench.settings, Path(home)).model_copy(update={"llm_url": llm.url})
        async with processes(settings, "up") as [up]:
            await up.ready("Ready:")
            async with Client(settings) as client:
                await client.remember(Trajectory(problem="Is it running?", solution="It is."))
            await asyncio.sleep(SETTLING)
            before = _cpu_seconds(up.process.pid)
            await asyncio.sleep(MEASURED)
            used = _cpu_seconds(up.process.pid) - before
    detail = ", ".join(f"{name} {100 * each / MEASURED:.2f}" for name, each in used.most_common())
    return [Figure("an idle stack, % of a core", 100 * used.total() / MEASURED, 1, False, detail)]


def _cpu_seconds(pid: int) -> Counter[str]:
    up, used = psutil.Process(pid), Counter[str]()
    for each in (up, *up.children(recursive=True)):
        name = each.cmdline()[-1] if "python" in each.name() else each.name()
        used[name] += each.cpu_times().user + each.cpu_times().system
    return used
