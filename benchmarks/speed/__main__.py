"""Measures speed and scale on a stack of its own, and prints each ratio beside its target.

python -m benchmarks.speed DATA_FOLDER OUT_FOLDER [PART ...]

A part whose figures are in OUT_FOLDER is not run again, unless it is named.
"""

import argparse
import asyncio
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from benchmarks.speed.bench import Bench, Figure
from hippostream import Settings
from hippostream.stack.local import local_stack, on_free_ports

PARTS = "proxy growing advice ingest graph latency interfaces costs scaling shards million".split()


async def main(data: Path, out: Path, named: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    files = {name: out / f"{name}.json" for name in PARTS}
    with TemporaryDirectory() as home:
        bench = Bench(data, out, on_free_ports(Settings(), Path(home)))
        async with local_stack(bench.settings, commands=()):
            for name in named or [name for name in PARTS if not files[name].exists()]:
                print(f"Measuring {name}.", flush=True)
                figures = await import_module(f"benchmarks.speed.{name}").measure(bench)
                files[name].write_bytes(orjson.dumps(list(map(list, figures))))

    rows = (
        row for file in files.values() if file.exists() for row in orjson.loads(file.read_bytes())
    )
    for figure in (Figure(*row) for row in rows):
        print(f"| {figure.name} | {_rounded(figure.value)} | {figure.verdict} | {figure.detail} |")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.data.resolve(), arguments.out.resolve(), arguments.parts))
