"""Does recall name the tool that an agent called next? Each run is left out of the memory in turn.

python -m benchmarks.experience.next_tool tau_bench_gpt-4o-airline.first40.json

It needs the Redis of `hippostream up`.
"""

import argparse
import asyncio
import secrets
from collections import Counter
from pathlib import Path

import orjson

from benchmarks.splits import Row
from hippostream import Client, Recalled, Settings, Trajectory
from hippostream.memory.model.changes import Expiry, arrival_of
from hippostream.memory.model.trajectory import StoredTrajectory


def named_tool(items: list[Recalled]) -> str | None:
    """That of the best item that is a call, and not a reply."""
    return next((item.tool for item in items if item.tool), None)


async def predict(client: Client, messages: list[Row], commonest: str) -> Counter[str]:
    opening = next(message["content"] for message in messages if message["role"] == "user")
    from_opening = await client.recall(opening, kind="step", limit=100, correct_only=True)
    hits: Counter[str] = Counter()
    for number, message in enumerate(messages):
        if calls := message.get("tool_calls"):
            called = calls[0]["function"]["name"]
            items = await client.recall(messages=messages[:number], kind="step")
            hits["calls"] += 1
            hits["from the run so far"] += items[0].tool == called
            hits["from the run so far, among five"] += called in {item.tool for item in items}
            hits["from the opening request"] += named_tool(from_opening) == called
            hits["always the commonest tool"] += commonest == called
            hits["with a failed step among the items"] += any(i.outcome != "correct" for i in items)
    return hits


async def show_repairs(client: Client, sources: list[StoredTrajectory]) -> None:
    for source in (source for source in sources if source.outcome == "correct"):
        for position, turn in enumerate(source.turns):
            if turn.failed and (repair := source.repair(position)):
                error = turn.result or ""
                [first] = await client.recall(error, kind="step", limit=1)
                print(f"{error!r} recalls its repair first: {first.id == source.step_ids[repair]}")


async def main(path: Path) -> None:
    runs = [
        Trajectory(id=number, messages=row["traj"], reward=row["reward"])
        for number, row in enumerate(orjson.loads(path.read_bytes()))
    ]
    sources = list(map(StoredTrajectory.of, runs))
    [(commonest, _)] = Counter(t.tool for s in sources for t in s.turns if t.tool).most_common(1)
    settings = Settings(namespace=f"next-tool-{secrets.token_hex(4)}")
    hits: Counter[str] = Counter()
    async with Client(settings) as client:
        memory = await client.memory()
        await memory.apply([arrival_of(run, 1) for run in runs], {})
        await show_repairs(client, sources)
        for run in runs:
            left_out = Expiry(tenant=run.tenant, logged_at=1, source_id=run.source_id, time=1)
            await memory.apply([left_out], {})
            hits.update(await predict(client, run.messages or [], commonest))
            await memory.apply([arrival_of(run, 2)], {})
        await memory.database.delete_matching(f"{settings.namespace}:*")
    calls = hits.pop("calls")
    for name, count in hits.items():
        print(f"{name}: {count} of {calls}, {count / calls:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    asyncio.run(main(parser.parse_args().file))
