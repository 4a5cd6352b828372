"""Times a page of sources in a small tenant and a large one; then weighs tombstones, and sweeps.

python -m benchmarks.operations.lists

It needs `hippostream up --services-only`, and runs its own worker.
"""

import asyncio
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.operations.upkeep import fill, fresh_memory
from hippostream import Client, Trajectory

SIZES = {"small": 1_000, "large": 20_000}
RETRACTED = 1_000
ROUNDS = 101
FILTERS: dict[str, dict[str, Any]] = {
    "none": {},
    "a person with the 5 oldest": {"data_subject": "person-0"},
    "an outcome and a key": {"outcome": "incorrect", "where": {"desk": 0}},
    "two common keys that never meet": {"where": {"desk": 0, "shift": 1}},
}


def source(tenant: str, number: int) -> Trajectory:
    """They share their step, which a list never reads, so that filling is quick."""
    return Trajectory(
        id=f"run-{number:06d}",
        tenant=tenant,
        problem="Where is my parcel?",
        steps=["It is on its way."],
        outcome="correct" if number % 3 else "incorrect",
        data_subject=f"person-{number // 5}",
        metadata={"desk": number % 2, "shift": number % 2},
    )


async def time_pages(client: Client) -> None:
    for name, only in FILTERS.items():
        seconds: dict[str, list[float]] = {tenant: [] for tenant in SIZES}
        for _ in range(ROUNDS):
            for tenant, taken in seconds.items():
                start = time.perf_counter()
                await client.sources(tenant=tenant, **only)
                taken.append(time.perf_counter() - start)
        small, large = map(median, seconds.values())
        print(f"{name}: {1000 * small:.1f} ms, and {large / small:.2f} times that", flush=True)


async def bytes_of(client: Client, tenant: str) -> int:
    redis = (await client.memory()).database.redis
    keys = await redis.keys(f"{client.settings.namespace}:*{{{tenant}/*")
    return sum([await redis.memory_usage(key, samples=0) for key in keys])


async def weigh_tombstones(client: Client, export: Path) -> None:
    sources = [
        source("gone", n).model_copy(update={"data_subject": None}) for n in range(RETRACTED)
    ]
    await fill(client, sources)
    await asyncio.gather(*(client.retract(each.source_id, tenant="gone") for each in sources))
    before = await bytes_of(client, "gone")
    await client.trim(export)
    await client.sweep(tenant="gone")
    after = await bytes_of(client, "gone")
    print(f"a retracted id: {before / RETRACTED:.0f} bytes, and {after / RETRACTED:.0f} once swept")


async def main() -> None:
    async with fresh_memory() as client:
        with TemporaryDirectory() as folder:
            await weigh_tombstones(client, Path(folder, "base.jsonl"))
        for tenant, size in SIZES.items():
            await fill(client, [source(tenant, number) for number in range(size)])
        await time_pages(client)


if __name__ == "__main__":
    asyncio.run(main())
