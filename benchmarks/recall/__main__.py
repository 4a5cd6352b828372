"""What a recall finds, and what it leaves out.

python -m benchmarks.recall DATA_FOLDER [codes] [relevance] [routine]

It needs the Redis of `hippostream up`, and keeps its memories there for the next run.
"""

import argparse
import asyncio
from pathlib import Path

from benchmarks.recall import codes, relevance, routine
from hippostream import Client, Settings

PARTS = {"codes": codes.measure, "relevance": relevance.measure, "routine": routine.measure}


async def main(data: Path, parts: list[str]) -> None:
    async with Client(Settings(namespace="recall-benchmark")) as client:
        for part in parts:
            await PARTS[part](client, data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    asyncio.run(main(arguments.data, arguments.parts))
