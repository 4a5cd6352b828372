"""How long one tenant's write or answer takes while another has a backlog, against its idle time.

python -m benchmarks.speed.fairness DATA_FOLDER [CASE ...]
"""

import argparse
import asyncio
import itertools
import statistics
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed.bench import Bench, processes, seconds
from benchmarks.speed.ingest import peak_megabytes
from hippostream import Client, Document, Problem, Settings, Trajectory
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.stack.local import local_stack, on_free_ports
from hippostream.streams.batches import BATCH_SIZE
from tests.support.servers.scripted_llm import Fault, ScriptedLLM, question_of

ROWS = 7000
PROBLEMS = 1000
LLM_SECONDS = 0.5
IDLE_SAMPLES = 15
LONGEST_CASE = 45
PAUSE = 0.2

Live = Callable[[int], Awaitable[object]]
"""Makes the live request with this number, and waits for its result."""


async def rows(bench: Bench, *, tenant: str) -> str:
    """A second client publishes the rows at once, so that they all lie before the first write."""
    solved = bench.solved("gsm8k")
    async with (
        bench.namespace() as client,
        Client(client.settings) as other,
        processes(client.settings, "stream-worker") as [worker],
    ):

        async def write(number: int) -> None:
            problem, solution = f"What is {number} + 1?", f"It is {number + 1}."
            await client.remember(Trajectory(tenant=tenant, problem=problem, solution=solution))

        batch = await seconds(asyncio.gather(*map(other.remember, solved[-BATCH_SIZE:])))
        burden = partial(other.publish, *solved[:ROWS])
        figures = await _compared(write, burden, partial(client.source, solved[ROWS - 1].source_id))
        return f"{figures} one batch takes {batch:.1f} s; peak {peak_megabytes(worker):.0f} MB |"


async def document(bench: Bench) -> str:
    whole = "\n\n".join(each.problem or "" for each in bench.solved("gsm8k"))
    large = Document(text=whole.encode()[: MAX_EVENT_BYTES * 97 // 100].decode(errors="ignore"))
    async with bench.namespace() as client, processes(client.settings, "stream-worker") as [worker]:

        async def write(number: int) -> None:
            await client.remember(Document(tenant="live", text=f"Ann keeps {number} bees."))

        burden = partial(client.publish, large)
        figures = await _compared(write, burden, partial(client.source, large.source_id))
        return f"{figures} peak {peak_megabytes(worker):.0f} MB |"


async def problems(bench: Bench, *, word: str) -> str:
    def reply(request: dict[str, Any]) -> Fault | str:
        if "poison" in question_of(request):
            return Fault(500)
        time.sleep(LLM_SECONDS)
        return "The answer is 1."

    queued = [Problem(id=f"p{n}", problem=f"{word} {n}") for n in range(PROBLEMS)]
    with closing(ScriptedLLM()) as llm:
        llm.reply = reply
        async with (
            bench.namespace(llm_url=llm.url) as client,
            processes(client.settings, "query-worker"),
        ):

            async def ask(number: int) -> None:
                answer = await client.ask(Problem(tenant="live", problem=f"What is {number}?"))
                assert answer.status == "answered"

            burden = partial(client.publish, *queued)
            figures = await _compared(ask, burden, partial(client.answer, f"p{PROBLEMS - 1}"))
    return f"{figures} one LLM call takes {LLM_SECONDS} s |"


async def _compared(
    live: Live, burden: Callable[[], Awaitable[None]], is_served: Callable[[], Awaitable[object]]
) -> str:
    """Live requests are made one after another, for as long as the burden lasts."""
    numbers = itertools.count()

    async def sample() -> float:
        taken = await seconds(live(next(numbers)))
        await asyncio.sleep(PAUSE)
        return taken

    await sample()
    idle = statistics.median([await sample() for _ in range(IDLE_SAMPLES)])
    await burden()
    times: list[float] = []
    deadline = time.monotonic() + LONGEST_CASE
    while time.monotonic() < deadline and not (times and await is_served()):
        times.append(await sample())
    median, longest = statistics.median(times), max(times)
    return (
        f"{idle:.2f} s | {len(times)} | {median:.2f} s | {median / idle:.1f} | "
        f"{longest:.2f} s | {longest / idle:.1f} |"
    )


CASES: dict[str, tuple[str, Callable[[Bench], Awaitable[str]]]] = {
    "rows": (f"a write, behind {ROWS:,} rows", partial(rows, tenant="live")),
    "own-rows": (f"a write, behind {ROWS:,} rows of its tenant", partial(rows, tenant="default")),
    "document": ("a document, behind one of 1 MB", document),
    "problems": (f"an answer, behind {PROBLEMS:,} problems", partial(problems, word="sound")),
    "poison": (f"an answer, behind {PROBLEMS:,} poison problems", partial(problems, word="poison")),
}


async def measure(bench: Bench, names: list[str]) -> None:
    print("| Case | Idle | Requests | Median | Ratio | Longest | Ratio | |")
    for name in names or CASES:
        title, case = CASES[name]
        print(f"| {title} | {await case(bench)}", flush=True)


async def main(data: Path, names: list[str]) -> None:
    with TemporaryDirectory() as home:
        bench = Bench(data, Path(home), on_free_ports(Settings(), Path(home)))
        async with local_stack(bench.settings, commands=()):
            await measure(bench, names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"of {', '.join(CASES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()!r}")
    asyncio.run(main(arguments.data.resolve(), arguments.cases))
