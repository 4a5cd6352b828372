"""Measures speed and scale on a stack of its own, and prints each ratio beside its target.

python -m benchmarks.speed DATA_FOLDER OUT_FOLDER [PART ...]

A part whose figures are in OUT_FOLDER is not run again, unless it is named.
"""

import argparse
import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson
from matplotlib import figure as plots

from benchmarks.speed import ingest, latency, million, scaling
from benchmarks.speed.bench import Bench, Figure
from hippostream import Settings
from hippostream.stack.local import local_stack, on_free_ports

PARTS = {part.__name__.rpartition(".")[2]: part for part in (ingest, latency, scaling, million)}


def plot(figures: list[Figure], path: Path) -> None:
    drawing = plots.Figure(figsize=(8.5, 0.32 * len(figures) + 1), layout="constrained")
    axes = drawing.subplots()
    bars = axes.barh(
        [figure.name for figure in figures],
        [figure.margin for figure in figures],
        color=["#2b6ca3" if figure.margin >= 1 else "#c2571a" for figure in figures],
    )
    axes.bar_label(bars, [_rounded(figure.value) for figure in figures], padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set(xlabel="Times better than the target")
    drawing.savefig(path, dpi=110)


async def main(data: Path, out: Path, named: list[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    files = {name: out / f"{name}.json" for name in PARTS}
    with TemporaryDirectory() as home:
        bench = Bench(data, out, on_free_ports(Settings(), Path(home)))
        async with local_stack(bench.settings, commands=()):
            for name in named or [name for name in PARTS if not files[name].exists()]:
                print(f"Measuring {name}.", flush=True)
                files[name].write_bytes(
                    orjson.dumps(list(map(list, await PARTS[name].measure(bench))))
                )

    rows = (
        row for file in files.values() if file.exists() for row in orjson.loads(file.read_bytes())
    )
    figures = [Figure(*row) for row in rows]
    for figure in figures:
        target = f"{'at least' if figure.more_is_better else 'at most'} {figure.target:,g}"
        verdict = "met" if figure.margin >= 1 else "missed"
        print(
            f"| {figure.name} | {_rounded(figure.value)} | {target}: {verdict} | {figure.detail} |"
        )
    plot(figures, out / "speed.png")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.data.resolve(), arguments.out.resolve(), arguments.parts))
