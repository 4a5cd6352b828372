"""What real runs with slow steps cost Kafka and a stream worker, as they grow through the proxy.

The worker's part is done in this process, with a clock that moves on by a step's time after each
record. Its embedder is a stand-in, since a step is embedded once however its run is stored.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from itertools import chain, islice
from unittest.mock import patch

import orjson

from benchmarks.advice.cases import runs_in
from benchmarks.speed.bench import Bench, Figure, processes
from benchmarks.speed.proxies import Server, upstream
from benchmarks.speed.proxy import Script, in_turns, joined
from hippostream import Client
from hippostream.kafka.log import Log
from hippostream.kafka.records import Record
from hippostream.runtime.parsing import parse_all
from hippostream.stack.ports import free_ports
from tests.faults.thrifty import WordEncoder

RUNS = 10  # of each set
LONG_RUN, EARLY = 1000, 100  # calls
STEP_S = 30


async def measure(bench: Bench) -> list[Figure]:
    script, sets = Script(), {name: runs_in(bench.data, name) for name in ("retail", "gemini")}
    requests = {
        f"the {name} runs": [[*script.requests(run)] for run in runs[:RUNS]]
        for name, runs in sets.items()
    }
    long_run = f"a run of {LONG_RUN:,} calls"
    requests[long_run] = [[*islice(script.requests(joined(sets["gemini"][RUNS:])), LONG_RUN)]]

    figures, address = [], f"127.0.0.1:{free_ports(1)[0]}"
    async with upstream(bench, script.replies) as model:
        for name, runs in requests.items():
            options = {"gateway": address, "upstream_url": model.url, "proxy_deadline_s": 60}
            async with bench.namespace(**options) as client:
                async with processes(client.settings, "gateway") as [gateway]:
                    ours = Server(f"http://{address}/proxy/v1", gateway.process.pid, {})
                    await asyncio.to_thread(in_turns, [*chain(*runs)], ours)
                records = await _logged(client, sum(map(len, runs)))
                costs, receipts = await _worked(client, records)
            asked = [orjson.loads(run[-1].body) for run in runs]
            own = sum(_own_text(each["messages"], script.replies[each["seed"]]) for each in asked)
            logged = sum(record.size for record in records) + receipts
            figures.append(
                Figure.of(
                    f"Kafka's bytes for {name}, over their text",
                    logged / 1e3,
                    own / 1e3,
                    "KB",
                    at_most=2,
                )
            )
            figures.append(
                Figure(
                    f"a worker's CPU ms for a step of {name}",
                    1000 * sum(costs) / len(costs),
                    None,
                    False,
                    "",
                )
            )
    name = f"a worker's CPU for a step after call {EARLY}, over one before"
    late, early = (1000 * sum(each) / len(each) for each in (costs[EARLY:], costs[:EARLY]))
    return [*figures, Figure.of(name, late, early, "ms", at_most=2)]


def _own_text(messages: Sequence[dict[str, object]], reply: object) -> int:
    """A system prompt is not recorded, so it does not count."""
    return len(orjson.dumps([*(each for each in messages if each["role"] != "system"), reply]))


async def _logged(client: Client, count: int) -> list[Record]:
    records: list[Record] = []
    async with aclosing(Log(client.settings)) as log:
        for partition, extent in (await log.extents([log.topics.trajectories])).items():
            async with aclosing(log.read(partition, extent)) as batches:
                records += [record async for batch, _ in batches for record in batch]
        if len(records) < count:
            raise RuntimeError(f"The log has only {len(records)} records of {count} requests.")
    return records


async def _worked(client: Client, records: Sequence[Record]) -> tuple[list[float], int]:
    """Returns the CPU seconds for each record, and the bytes of all the receipts."""
    topics, costs, receipts = Log(client.settings).topics, [], 0
    with patch("hippostream.models.embedder.open_encoder", lambda *_: WordEncoder()):
        memory = await client.memory()
        growth = (await memory.writer((await memory.ensure_generations()).live)).growth
        for record in records:
            started = time.process_time()
            [accepted], _ = parse_all(topics, memory, [record])
            [status] = await memory.apply([accepted.change], {})
            receipt = accepted.receipt(topics, status)
            if record is records[-1]:
                await growth.settle()
            await growth.store_due(time.time() + STEP_S)
            costs.append(time.process_time() - started)
            receipts += len(receipt.key or b"") + len(receipt.value or b"")
    return costs, receipts
