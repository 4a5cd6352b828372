"""What the proxy adds to the requests of the retail runs, against what LiteLLM's proxy adds."""

import asyncio
import secrets
import statistics
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from http.client import HTTPConnection
from itertools import chain, islice
from pathlib import Path
from select import select
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import orjson

from benchmarks.speed.bench import Bench, Figure, p95, processes
from benchmarks.speed.peers import run_to_success
from benchmarks.splits import read_rows
from hippostream import Trajectory
from hippostream.schemas import DEFAULT_TENANT
from hippostream.stack.ports import free_ports
from hippostream.stack.processes import running

LITELLM = "litellm[proxy]==1.108.22"
REMEMBERED, REPLAYED, WARMING = 40, 58, 2  # runs
LONG_RUNS = 4
EARLY, LATE = slice(2, 7), slice(195, 205)  # the requests around the 5th, and around the 200th

_PAUSE = 0.01  # for what a proxy does after its response
_NOT_TO_DOWNLOAD = """
    MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES
    """.split()

Messages = list[dict[str, Any]]


class _Timing(NamedTuple):
    """Milliseconds."""

    first_chunk: float
    whole: float
    cpu: float
    """Of all the server's threads, the pause after the response included."""


class _Server(NamedTuple):
    url: str
    process_id: int
    headers: dict[str, str]


async def measure(bench: Bench) -> list[Figure]:
    rows = read_rows(bench.data / "agents" / "retail.jsonl")
    runs = [_as_sent(row["messages"]) for row in rows[REMEMBERED:]]
    script = _Script(runs)
    warming = [body for run in runs[-WARMING:] for body in script.requests(run, stream=True)]
    warming += [body for run in runs[-WARMING:] for body in script.requests(run)]
    whole = [body for run in runs[:REPLAYED:2] for body in script.requests(run)]
    streamed = [body for run in runs[1:REPLAYED:2] for body in script.requests(run, stream=True)]
    long_runs = [
        list(islice(script.requests(_joined(runs[start:] + runs[:start])), LATE.stop))
        for start in range(0, len(runs), len(runs) // LONG_RUNS)
    ]

    async with (
        _upstream(bench, script) as direct,
        _gateway(bench, direct, rows[:REMEMBERED]) as ours,
    ):
        async with _litellm(bench, direct) as theirs:
            _, of_whole, of_streamed = [
                await asyncio.to_thread(_in_turns, bodies, direct, ours, theirs)
                for bodies in (warming, whole, streamed)
            ]
        of_long = [await asyncio.to_thread(_in_turns, run, direct, ours) for run in long_runs]

    wholes = [[each.whole for each in way] for way in of_whole]
    firsts = [[each.first_chunk for each in way] for way in of_streamed]
    added = [[o.whole - d.whole for d, o in zip(*run, strict=True)] for run in of_long]
    cpu = [[each.cpu for each in through] for _, through in of_long]
    return [
        _against_litellm("at p95", *map(p95, wholes)),
        _against_litellm("at the median", *map(statistics.median, wholes)),
        _against_litellm("to the first chunk, at p95", *map(p95, firsts)),
        _against_litellm("to the first chunk, at the median", *map(statistics.median, firsts)),
        _late_over_early("added time", added),
        _late_over_early("CPU time", cpu),
    ]


def _against_litellm(what: str, direct: float, ours: float, theirs: float) -> Figure:
    detail = f"{ours - direct:.1f} and {theirs - direct:.1f} ms, on top of {direct:.1f}"
    name = f"the proxy's added time {what}, over LiteLLM's"
    return Figure(name, (ours - direct) / (theirs - direct), 1, False, detail)


def _late_over_early(what: str, runs: list[list[float]]) -> Figure:
    """Means, so that the requests count too that are advised, or after which a run is published."""
    late, early = (statistics.mean(chain(*(run[each] for run in runs))) for each in (LATE, EARLY))
    name = f"the proxy's {what} on a run's 200th request, over its 5th"
    return Figure(name, late / early, 3, False, f"{late:.1f} and {early:.1f} ms")


class _Script:
    """Makes the requests of runs, and collects the replies that the upstream is to give."""

    def __init__(self, runs: Sequence[Messages]) -> None:
        self.replies: Messages = []
        calls = (call for run in runs for each in run for call in each.get("tool_calls", ()))
        self._tools = [
            {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
            for name in sorted({call["function"]["name"] for call in calls})
        ]

    def requests(self, run: Messages, **options: bool) -> Iterator[bytes]:
        for position, message in enumerate(run):
            if position and message["role"] == "assistant":
                self.replies.append(message)
                asked = {"model": "scripted", "messages": run[:position], "tools": self._tools}
                yield orjson.dumps(asked | options | {"seed": len(self.replies) - 1})


def _as_sent(messages: Messages) -> Messages:
    """Without the fields that only the data set has."""
    fields = "role", "content", "tool_calls", "tool_call_id"
    return [{name: each[name] for name in fields if each.get(name)} for each in messages]


def _joined(runs: Sequence[Messages]) -> Messages:
    """No retail run has 200 requests, so a long one serves one customer after another."""
    return [message for run in runs for message in run]


def _in_turns(bodies: Sequence[bytes], *servers: _Server) -> list[list[_Timing]]:
    """For each server. They take turns, so that a change in load falls on all."""
    with ExitStack() as exits:
        ways = [
            (each, exits.enter_context(closing(HTTPConnection(urlsplit(each.url).netloc))))
            for each in servers
        ]
        turns = [[_timed(body, *way) for way in ways] for body in bodies]
    return [list(timings) for timings in zip(*turns, strict=True)]


def _timed(body: bytes, server: _Server, connection: HTTPConnection) -> _Timing:
    path = f"{urlsplit(server.url).path}/chat/completions"
    if not connection.sock or select([connection.sock], [], [], 0)[0]:  # closed for being idle
        connection.close()
        connection.connect()
    cpu_clock = ~server.process_id << 3 | 2  # as clock_getcpuclockid(3) gives it on Linux
    cpu, started = time.clock_gettime(cpu_clock), time.perf_counter()
    connection.request("POST", path, body, {"Content-Type": "application/json"} | server.headers)
    response = connection.getresponse()
    received, first_chunk = response.read1(), time.perf_counter() - started
    received, whole = received + response.read(), time.perf_counter() - started
    if response.status != 200:
        raise RuntimeError(f"{server.url} answered {response.status}: {received.decode()}")
    time.sleep(_PAUSE)
    return _Timing(1000 * first_chunk, 1000 * whole, 1000 * (time.clock_gettime(cpu_clock) - cpu))


@asynccontextmanager
async def _upstream(bench: Bench, script: _Script) -> AsyncIterator[_Server]:
    (replies := bench.out / "replies.json").write_bytes(orjson.dumps(script.replies))
    command = [sys.executable, "-m", "benchmarks.speed.upstream", str(replies)]
    async with _listening(command, bench.out / "upstream.log") as server:
        yield server


@asynccontextmanager
async def _gateway(bench: Bench, upstream: _Server, rows: Messages) -> AsyncIterator[_Server]:
    """It publishes the runs, but no worker takes them in, as that would load LiteLLM's turns."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    async with bench.namespace(gateway=address, upstream_url=upstream.url) as client:
        async with processes(client.settings, "stream-worker"):
            runs = (Trajectory(messages=row["messages"], reward=row["reward"]) for row in rows)
            await asyncio.gather(*(client.remember(run, timeout=None) for run in runs))
        memory = await client.memory()
        key, _ = await memory.api_keys.create(DEFAULT_TENANT, "write")
        async with processes(client.settings, "gateway") as [gateway]:
            url = f"http://{address}/proxy/v1"
            yield _Server(url, gateway.process.pid, {"X-Hippostream-Key": key})
        if not (await memory.runs.recent(DEFAULT_TENANT).stretch(None, 1)).positions:
            raise RuntimeError("The proxy gave no advice, so its times would be too good.")


@asynccontextmanager
async def _litellm(bench: Bench, upstream: _Server) -> AsyncIterator[_Server]:
    """With one model, the one key that it requires, and no database, cache or callbacks."""
    home, uv = bench.out / "litellm", [sys.executable, "-m", "uv"]
    if not (program := home / "bin" / "litellm").exists():
        await run_to_success(*uv, "venv", "--clear", "--python", sys.executable, home)
        await run_to_success(*uv, "pip", "install", "--python", home, LITELLM)
    model = {"model": "openai/scripted", "api_base": upstream.url, "api_key": "none"}
    config = {"model_list": [{"model_name": "scripted", "litellm_params": model}]}
    (config_file := home / "config.yaml").write_bytes(orjson.dumps(config))
    options = "--config", config_file, "--telemetry", "False", "--host", "127.0.0.1", "--port"
    key = f"sk-{secrets.token_hex(32)}"
    async with _listening(
        [program, *options],
        bench.out / "litellm.log",
        LITELLM_MASTER_KEY=key,
        LITELLM_MODE="PRODUCTION",
        LITELLM_LOG="ERROR",
        **{f"LITELLM_LOCAL_{name}": "True" for name in _NOT_TO_DOWNLOAD},
    ) as server:
        yield server._replace(headers={"Authorization": f"Bearer {key}"})


@asynccontextmanager
async def _listening(
    command: Sequence[str | Path], log: Path, **environment: str
) -> AsyncIterator[_Server]:
    """The command gets a port as its last argument."""
    [port] = free_ports(1)
    with log.open("wb") as output:
        async with running([*command, str(port)], output, environment) as process:
            while not await _is_open(port):
                if process.returncode is not None:
                    raise RuntimeError(log.read_text())
                await asyncio.sleep(0.2)
            yield _Server(f"http://127.0.0.1:{port}/v1", process.pid, {})


async def _is_open(port: int) -> bool:
    with suppress(OSError):
        _, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.close()
        return True
    return False
