"""Times each interface that users call, on a few runs of a coding agent and on many.

The embedder is the static one, so that a model's time hides nothing. The part `costs` has that.
"""

import asyncio
import logging
import os
import statistics
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import httpx
import orjson
import psutil

from benchmarks.advice.cases import Message, Run, runs_in
from benchmarks.speed.bench import Bench, Figure, processes, seconds
from hippostream.settings import STATIC_EMBEDDER
from hippostream_agent import Hippostream
from hippostream_agent.gateway import Gateway
from hippostream_agent.hook.run import JournalledRun

SIZES = ((10, 5), (390, 200))
"""How many runs the memory holds, and how many calls the asking run has made."""
RUNS_OF_A_PERSON = 10
SCOPE, QUERY = "gemini/sympy", "No module named pytest"
LISTS = "console/lessons console/export failures sources runs stats activity dead-letters".split()
MOST_MS = {"hook: a tool call": 100, "CLI: learn": 20_000}

HOOK = "from hippostream_agent.hook import main; main()"
HOOKS_OF_A_CALL = "PreToolUse", "PostToolUse", "PostToolBatch"  # Claude Code runs the most

Timed = tuple[str, Callable[[], Awaitable[object]], int]
"""A name, the work, and how often it is done."""


class Time(NamedTuple):
    median_ms: float
    cpu_ms: float
    """The mean, of the caller, the gateway and the worker together."""


async def measure(bench: Bench) -> list[Figure]:
    runs = runs_in(bench.data, "gemini")
    joined = [message for run in runs for message in run["messages"][1:] if _is_of_a_call(message)]
    few, many = [
        await _times(bench, runs[:held], [runs[0]["messages"][0], *joined[: 2 * calls]])
        for held, calls in SIZES
    ]
    detail = "{0.cpu_ms:,.0f} of CPU; on few, {1.median_ms:,.0f} and {1.cpu_ms:,.0f} of CPU".format
    return [
        Figure(f"{name}, ms", time.median_ms, MOST_MS.get(name), False, detail(time, few[name]))
        for name, time in many.items()
    ]


async def _times(bench: Bench, runs: list[Run], so_far: list[Message]) -> dict[str, Time]:
    async with (
        bench.namespace(embedder=STATIC_EMBEDDER) as client,
        processes(client.settings, "stream-worker", "gateway") as servers,
        httpx.AsyncClient(base_url=(url := f"http://{client.settings.gateway}")) as http,
    ):
        environment = client.settings.as_environment() | {
            "HIPPOSTREAM_URL": url,
            "HIPPOSTREAM_SCOPE": SCOPE,
            "HIPPOSTREAM_DEADLINE_S": "30",
            # An installed program has its bytecode.
            "PYTHONPYCACHEPREFIX": str(bench.out / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
        }
        serving = [psutil.Process(each.process.pid) for each in servers]
        with TemporaryDirectory() as home, patch.dict(os.environ, environment, XDG_STATE_HOME=home):
            user = User(http, Path(home), runs, so_far)
            return {name: await _time(*work, serving) async for name, *work in user.works()}


async def _time(
    work: Callable[[], Awaitable[object]], repeats: int, serving: list[psutil.Process]
) -> Time:
    def cpu() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in (psutil.Process(), *serving))

    if repeats > 1:
        await work()
    before = cpu()
    times = [await seconds(work()) for _ in range(repeats)]
    return Time(1000 * statistics.median(times), 1000 * (cpu() - before) / repeats)


@dataclass
class User:
    http: httpx.AsyncClient
    home: Path
    runs: list[Run]
    so_far: list[Message]

    async def works(self) -> AsyncIterator[Timed]:
        file, cli = self.home / "runs.jsonl", partial(partial, _python, "-m", "hippostream")
        rows = (
            run | {"scope": run["fleet"], "data_subject": f"user-{n // RUNS_OF_A_PERSON}"}
            for n, run in enumerate(self.runs)
        )
        file.write_bytes(b"\n".join(map(orjson.dumps, rows)))
        yield "CLI: --help", cli("--help"), 3
        yield "CLI: learn", cli("learn", file), 1
        yield "CLI: import", cli("import", file), 1
        yield "CLI: stats", cli("stats"), 2
        yield "CLI: lessons", cli("lessons", "list"), 2
        yield "CLI: recall", cli("recall", QUERY), 2

        run = JournalledRun.of(Gateway(), "session", None)
        run.begin(str(self.home))
        run.note(request=self.so_far[0]["content"])
        run.add(*self.so_far[1:])
        yield "Python: a bare start", partial(_python, "-c", "pass"), 10
        yield "hook: a tool call", partial(self._hooks, count()), 10

        sdk = Hippostream()
        logging.getLogger("hippostream_agent").addFilter(_raise)  # it would fail open, and fast
        yield "SDK: advise", partial(sdk.advise.aio, self.so_far, run_id="sdk", scope=SCOPE), 20
        yield "HTTP: recall", partial(self._request, "/v1/recall", text=QUERY), 20
        yield "MCP: recall", partial(self._tool, "recall", text=QUERY), 20
        yield "MCP: advise", partial(self._tool, "advise", messages=self.so_far, scope=SCOPE), 10
        for name in LISTS:
            yield (
                f"console: {name.removeprefix('console/')}",
                partial(self._request, f"/v1/{name}"),
                3,
            )

        yield "CLI: rebuild", cli("rebuild"), 1
        yield "CLI: forget", cli("forget", "--data-subject", "user-0"), 1
        # It comes last, as the worker goes on with it.
        yield "SDK: record", partial(sdk.record.aio, self.so_far, run_id="sdk", scope=SCOPE), 5

    async def _hooks(self, numbers: "count[int]") -> None:
        call = {"tool_name": "Bash", "tool_use_id": f"call-{(n := next(numbers))}"}
        call |= {"tool_input": {"command": f"cat {n}.py"}, "tool_response": "import sys"}
        for name in HOOKS_OF_A_CALL:
            event = {"hook_event_name": name, "session_id": "session", "tool_calls": [call], **call}
            assert not (complaint := await _python("-c", HOOK, given=event)), complaint

    async def _tool(self, name: str, **arguments: Any) -> None:
        call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        assert not (await self._request("/mcp", jsonrpc="2.0", id=1, **call))["result"]["isError"]

    async def _request(self, path: str, **body: Any) -> Any:
        method = "POST" if body else "GET"
        reply = await self.http.request(method, path, json=body or None, timeout=60)
        return reply.raise_for_status().json()


async def _python(*arguments: str | Path, given: object = None) -> str:
    """Runs it to success, and returns what it wrote to standard error."""
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, **pipes)
    _, complaint = await process.communicate(orjson.dumps(given))
    assert not process.returncode, (arguments, complaint.decode())
    return complaint.decode()


def _raise(record: logging.LogRecord) -> bool:
    raise AssertionError(record.getMessage())


def _is_of_a_call(message: Message) -> bool:
    return message["role"] == "tool" or bool(message.get("tool_calls"))
