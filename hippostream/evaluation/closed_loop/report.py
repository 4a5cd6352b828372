"""Sums up a closed loop, as a table and as learning curves."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from hippostream.evaluation.closed_loop.agent import Play
from hippostream.evaluation.closed_loop.fleets import LoopConditions, TaskResult
from hippostream.evaluation.display import markdown_table
from hippostream.intervals import Estimate, mean_of, paired_gain

_HEADINGS = {
    "solved": "Solved",
    "calls": "Calls",
    "failed_calls": "Failed calls",
    "tokens": "Tokens",
}
_FORMATS = {"solved": ".0%", "calls": ".1f", "failed_calls": ".2f", "tokens": ",.0f"}
_COLOURS = {"off": "#909090", "nearest": "#d9a441", "lessons": "#5b8db8"}

Plays = dict[str, dict[str, list[Play]]]
"""By world and by arm, in the order of the tasks."""


class FleetReport(BaseModel):
    means: dict[str, float]
    """Of a task, by measure."""
    differences: dict[str, dict[str, Estimate]]
    """From each arm before this one, by measure, and paired by task."""


class LoopReport(LoopConditions):
    tasks: int
    worlds: dict[str, dict[str, FleetReport]]

    @property
    def text(self) -> str:
        rows = []
        for world, arms in self.worlds.items():
            for arm, fleet in arms.items():
                rows.append([world, arm, *(f"{x:{_FORMATS[m]}}" for m, x in fleet.means.items())])
            for arm, fleet in arms.items():
                for other, gaps in fleet.differences.items():
                    rows.append([world, f"{arm} less {other}", *map(_difference, gaps.items())])
        return markdown_table(["World", "Arm", *_HEADINGS.values()], rows)


def plays_in(results: Sequence[TaskResult], arms: Sequence[str], tasks: int) -> Plays:
    return {
        world: {
            arm: [r.play for r in results if (r.world, r.arm) == (world, arm)][:tasks]
            for arm in arms
        }
        for world in sorted({result.world for result in results})
    }


def summarise(plays: Plays, conditions: LoopConditions, tasks: int) -> LoopReport:
    def report(arm: str, arms: dict[str, list[Play]]) -> FleetReport:
        return FleetReport(
            means={m: fmean(_values(arms[arm], m)) for m in _HEADINGS},
            differences={
                other: {m: _paired(arms[arm], arms[other], m) for m in _HEADINGS}
                for other in [*arms][: [*arms].index(arm)]
            },
        )

    worlds = {world: {arm: report(arm, arms) for arm in arms} for world, arms in plays.items()}
    return LoopReport(**dict(conditions), tasks=tasks, worlds=worlds)


def plot(plays: Plays, conditions: LoopConditions, path: Path) -> None:
    """The curves are sums, which need no smoothing: one that has learned changes its slope."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(8, 5.5), layout="constrained")
    rows = figure.subplots(2, len(plays), sharex=True, sharey="row", squeeze=False)
    for row, measure in zip(rows, ("solved", "failed_calls"), strict=True):
        row[0].set(ylabel=f"{_HEADINGS[measure]} so far")
        for axes, (world, arms) in zip(row, plays.items(), strict=True):
            for arm, its in arms.items():
                sums = list(accumulate(_values(its, measure), initial=0))
                axes.plot(sums, label=arm, color=_COLOURS[arm])
            axes.set(**{"title": world} if measure == "solved" else {"xlabel": "Tasks"})
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(integer=True))
    rows[0][0].legend()
    start = f"after {conditions.scripted} scripted runs" if conditions.scripted else "from nothing"
    figure.suptitle(f"{conditions.model} in made-up worlds, {start}", parse_math=False)
    figure.savefig(path, dpi=100)


def _values(plays: Sequence[Play], measure: str) -> list[int]:
    return [getattr(play, measure) for play in plays]


def _paired(plays: Sequence[Play], baseline: Sequence[Play], measure: str) -> Estimate:
    if measure == "solved":
        return paired_gain([each.solved for each in plays], [each.solved for each in baseline])
    pairs = zip(_values(plays, measure), _values(baseline, measure), strict=True)
    return mean_of([new - old for new, old in pairs])


def _difference(measured: tuple[str, Estimate]) -> str:
    measure, gap = measured
    value, low, high = (f"{x:+{_FORMATS[measure]}}" for x in (gap.value, gap.low, gap.high))
    return f"{value} ({low} to {high})"
