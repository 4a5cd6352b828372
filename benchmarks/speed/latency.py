"""On 20,000 steps: a recall against mem0's search and over HTTP, and a problem to its answer."""

import asyncio
import statistics
from contextlib import closing

import orjson
import psutil

from benchmarks.speed.bench import Bench, Figure, in_turns, p95, processes
from benchmarks.speed.ingest import peak_megabytes
from benchmarks.speed.peers import ask_peer, pgvector
from hippostream import Client
from hippostream.kafka.exchange import Exchange
from hippostream.kafka.records import Outgoing
from hippostream.memory.model.recipes import Excerpts
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas import Topics
from tests.support.servers.scripted_llm import ScriptedLLM
from tests.support.waiting import eventually

WAITING_CLIENTS = 200


async def measure(bench: Bench) -> list[Figure]:
    with closing(ScriptedLLM()) as llm:
        async with bench.namespace(llm_url=llm.url) as client:
            return [
                await _fill(bench, client),
                await _against_mem0(bench, client),
                *await _over_http(bench, client),
                *await _to_an_answer(bench, client),
            ]


async def _fill(bench: Bench, client: Client) -> Figure:
    async def used() -> int:
        database = (await client.memory()).database
        return (await database.info("memory"))[0]["used_memory"]

    before = await used()
    async with processes(client.settings, "stream-worker"):
        await asyncio.gather(*map(client.remember, bench.remembered))
    steps = (await client.stats()).steps
    return Figure("Redis a step, bytes", (await used() - before) / steps, 3000, False, "with text")


async def _against_mem0(bench: Bench, client: Client) -> Figure:
    steps = [step for each in bench.remembered for step in StoredTrajectory.of(each).steps]
    known = await bench.vectors()
    inputs = {
        "steps": steps,
        "vectors": [known[text] for step in steps for text in Excerpts().step(step)],
    }
    async with pgvector(bench) as url:
        theirs = p95(await ask_peer(bench, "mem0_search", url=url, queries=bench.queries, **inputs))
    ours = p95(
        (await in_turns(bench.queries, ours=lambda q: client.recall(q, kind="step")))["ours"]
    )
    detail = f"{theirs:.1f} ms and {ours:.1f} ms"
    return Figure("mem0's search p95 over our recall's", theirs / ours, 3, True, detail)


async def _over_http(bench: Bench, client: Client) -> list[Figure]:
    """The requests are written by hand, so that no HTTP library's time is counted."""
    host, port = client.settings.gateway.split(":")
    broker_port = int(client.settings.kafka.rpartition(":")[2])

    def post(writer: asyncio.StreamWriter, route: str, **body: str) -> None:
        content = orjson.dumps(body)
        head = (
            f"POST /v1/{route} HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        writer.write(head.encode() + content)

    async def over_http(text: str) -> None:
        post(writer, "recall", text=text, kind="step")
        head = await reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length: ")[2].split()[0])
        assert orjson.loads(await reader.readexactly(length))["items"]

    async def connections_with(count: int) -> int:
        async def all_are_asked() -> bool:
            return (await client.activity())["problems"].lag >= count

        while len(waiting) < count:
            waiting.append((await asyncio.open_connection(host, port))[1])
            post(waiting[-1], "problems", problem="Is anybody there?", memory="off")
        await eventually(all_are_asked)
        counts = []
        for _ in range(10):  # the check of the lag comes and goes
            held = psutil.Process(gateway.process.pid).net_connections()
            counts.append(sum(each.raddr[1:] == (broker_port,) for each in held))
            await asyncio.sleep(0.2)
        return min(counts)

    async with processes(client.settings, "gateway") as [gateway]:
        reader, writer = await asyncio.open_connection(host, port)
        times = await in_turns(
            bench.queries, http=over_http, direct=lambda text: client.recall(text, kind="step")
        )
        waiting: list[asyncio.StreamWriter] = []
        one, many = await connections_with(1), await connections_with(WAITING_CLIENTS)
        for each in (writer, *waiting):
            each.close()
    http, direct = p95(times["http"]), p95(times["direct"])
    return [
        Figure(
            "recall p95, over HTTP against in process",
            http / direct,
            1.5,
            False,
            f"{http:.1f} ms and {direct:.1f} ms",
        ),
        Figure(
            f"a gateway's Kafka connections, {WAITING_CLIENTS} waiting clients over 1",
            many / one,
            1,
            False,
            f"{many} and {one}",
        ),
    ]


async def _to_an_answer(bench: Bench, client: Client) -> list[Figure]:
    exchange, topic = Exchange(client.settings), Topics(client.settings.namespace).receipts

    async def is_idle() -> bool:
        return not (await client.activity())["problems"].lag

    async with processes(client.settings, "query-worker") as [worker]:
        await eventually(is_idle)
        times = await in_turns(
            bench.queries,
            answer=client.ask,
            recall=lambda text: client.recall(text, kind="step"),
            hop=lambda text: exchange.request(Outgoing(topic, text.encode()), topic, None),
        )
        megabytes = peak_megabytes(worker)
    await exchange.close()
    answer, recall, hop = (statistics.median(each) for each in times.values())
    return [
        Figure(
            "problem to answer, over two recalls and two hops",
            answer / (2 * recall + 2 * hop),
            1,
            False,
            f"medians: {answer:.1f} ms; a recall {recall:.1f} ms, a hop {hop:.1f} ms",
        ),
        Figure("a query worker's peak, MB", megabytes, 1000, False, "resident"),
    ]
