"""What the proxy adds to the requests of real runs, against what LiteLLM's proxy adds."""

import asyncio
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import chain, islice
from select import select
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
import orjson

from benchmarks.advice.cases import Run, runs_in
from benchmarks.speed.bench import Bench, Figure, p95
from benchmarks.speed.proxies import Messages, Server, gateway, litellm, upstream

REMEMBERED, REPLAYED, WARMING = 40, 20, 2  # runs of each set
CALLERS = 100
LONG_RUN, LAST_REQUESTS = 1010, 20  # so those around the 1,000th are timed

_PAUSE = 0.01  # for what a proxy does after its response


class _Request(NamedTuple):
    body: bytes
    headers: dict[str, str]


class _Timing(NamedTuple):
    """Milliseconds."""

    first_chunk: float
    whole: float


async def measure(bench: Bench) -> list[Figure]:
    sets = {name: runs_in(bench.data, name) for name in ("retail", "gemini")}
    remembered = [run for runs in sets.values() for run in runs[:REMEMBERED]]
    others = {name: runs[REMEMBERED:] for name, runs in sets.items()}
    script = Script()
    warming = script.in_turn(run for runs in others.values() for run in runs[-WARMING:])
    replayed = {name: script.in_turn(runs[:REPLAYED]) for name, runs in others.items()}
    crowd = [run for runs in others.values() for run in runs[REPLAYED:][: CALLERS * 2 // 5]]
    crowd += others["gemini"][-CALLERS:][: CALLERS - len(crowd)]
    callers = [list(script.requests(run)) for run in crowd]
    long_run = list(islice(script.requests(joined(others["gemini"][CALLERS:])), LONG_RUN))

    figures: list[Figure] = []
    async with (
        upstream(bench, script.replies) as direct,
        gateway(bench, direct, remembered) as ours,
    ):
        async with litellm(bench, direct) as theirs:
            await asyncio.to_thread(in_turns, warming, direct, ours, theirs)
            for name, requests in replayed.items():
                timings = await asyncio.to_thread(in_turns, requests, direct, ours, theirs)
                figures += _against_litellm(name, timings)
            rates = [await requests_a_cpu_second(callers, each) for each in (ours, theirs)]
        name = f"requests for each CPU second under {CALLERS} callers, over LiteLLM's"
        figures.append(Figure.of(name, *rates, "requests", at_least=4))
        await asyncio.to_thread(in_turns, long_run[:-LAST_REQUESTS], ours)
        figures += await asyncio.to_thread(
            _against_a_parse, long_run[-LAST_REQUESTS:], direct, ours
        )
    return figures


def _against_litellm(runs: str, timings: list[list[_Timing]]) -> Iterator[Figure]:
    for what, part, statistic in (
        ("at the median", "whole", statistics.median),
        ("at p95", "whole", p95),
        ("to the first chunk, at p95", "first_chunk", p95),
    ):
        direct, ours, theirs = (statistic([getattr(e, part) for e in way]) for way in timings)
        name = f"the proxy's added time on the {runs} runs {what}, over LiteLLM's"
        yield Figure.of(name, ours - direct, theirs - direct, "ms", at_most=0.25)


def _against_a_parse(requests: Sequence[_Request], direct: Server, ours: Server) -> list[Figure]:
    """Means, so that the requests count too that are advised."""
    before = ours.cpu_seconds
    bare, through = in_turns(requests, direct, ours)
    cpu = 1000 * (ours.cpu_seconds - before) / len(requests)
    added = statistics.mean(o.whole - d.whole for d, o in zip(bare, through, strict=True))
    started = time.perf_counter()
    for request in requests:
        orjson.loads(request.body)
    parse = 1000 * (time.perf_counter() - started) / len(requests)
    name = f"at call 1,000, over orjson's parse of its {len(requests[-1].body) / 1e6:.1f} MB"
    return [
        Figure.of(f"a request's added time {name}", added, parse, "ms", at_most=3),
        Figure.of(f"a request's CPU time {name}", cpu, parse, "ms", at_most=3),
    ]


class Script:
    """Makes the requests of runs, and collects the replies that the upstream is to give."""

    def __init__(self) -> None:
        self.replies: Messages = []

    def in_turn(self, runs: Iterable[Run]) -> list[_Request]:
        """Every other run asks for its replies as streams."""
        return [*chain(*(self.requests(run, stream=bool(n % 2)) for n, run in enumerate(runs)))]

    def requests(self, run: Run, **options: bool) -> Iterator[_Request]:
        fields = "role", "content", "tool_calls", "tool_call_id"  # the data sets have further ones
        messages = [{name: e[name] for name in fields if e.get(name)} for e in run["messages"]]
        names = {call["function"]["name"] for e in messages for call in e.get("tool_calls", ())}
        tools = [
            {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
            for name in sorted(names)
        ]
        headers = {"Content-Type": "application/json", "X-Hippostream-Scope": run.get("fleet", "")}
        for position, message in enumerate(messages):
            if position and message["role"] == "assistant":
                self.replies.append(message)
                asked = {"model": "scripted", "messages": messages[:position], "tools": tools}
                body = asked | {name: True for name in options if options[name]}
                yield _Request(orjson.dumps(body | {"seed": len(self.replies) - 1}), headers)


def joined(runs: Sequence[Run]) -> Run:
    """No run has 1,000 calls, so a long one takes on one task after another in its repository."""
    fleet = statistics.mode(run["fleet"] for run in runs)
    messages = [each for run in runs if run["fleet"] == fleet for each in run["messages"]]
    return {"fleet": fleet, "messages": messages}


async def requests_a_cpu_second(callers: Sequence[Sequence[_Request]], server: Server) -> float:
    async def call(requests: Sequence[_Request]) -> None:
        for body, headers in requests:
            async with http.post(url, data=body, headers=headers | server.headers) as response:
                await response.read()

    url, before = f"{server.url}/chat/completions", server.cpu_seconds
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await asyncio.gather(*map(call, callers))
    await asyncio.sleep(2)  # for what it has left to do
    return sum(map(len, callers)) / (server.cpu_seconds - before)


def in_turns(requests: Sequence[_Request], *servers: Server) -> list[list[_Timing]]:
    """For each server. They take turns, so that a change in load falls on all."""
    with ExitStack() as exits:
        ways = [
            (each, exits.enter_context(closing(HTTPConnection(urlsplit(each.url).netloc))))
            for each in servers
        ]
        turns = [[_timed(request, *way) for way in ways] for request in requests]
    return [list(timings) for timings in zip(*turns, strict=True)]


def _timed(request: _Request, server: Server, connection: HTTPConnection) -> _Timing:
    path = f"{urlsplit(server.url).path}/chat/completions"
    if not connection.sock or select([connection.sock], [], [], 0)[0]:  # closed for being idle
        connection.close()
        connection.connect()
    started = time.perf_counter()
    connection.request("POST", path, request.body, request.headers | server.headers)
    response = connection.getresponse()
    received, first_chunk = response.read1(), time.perf_counter() - started
    received, whole = received + response.read(), time.perf_counter() - started
    if response.status != 200:
        raise RuntimeError(f"{server.url} answered {response.status}: {received.decode()}")
    time.sleep(_PAUSE)
    return _Timing(1000 * first_chunk, 1000 * whole)
