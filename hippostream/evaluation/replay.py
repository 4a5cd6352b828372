"""Replays a file of runs in order, and counts what advice would have done. It needs no service."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel

from hippostream.actions.reading import run_of
from hippostream.advice.choosing import Chooser
from hippostream.advice.evidence import Evidence, Policy
from hippostream.advice.moment import Moment, moments_of
from hippostream.advice.wording import worded
from hippostream.errors import HippostreamError
from hippostream.evaluation.local_precedents import LocalPrecedents
from hippostream.importer.containers import find_files
from hippostream.importer.reading import Read, Reader
from hippostream.memory.model.precedent import Terms
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.models.embedder import Embedder
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import DEFAULT_TENANT, Trajectory
from hippostream.schemas.advice import DEFAULT_MAX_CHARS
from hippostream.settings import DEFAULT_EMBEDDER, Settings


class ReplayReport(BaseModel):
    runs: int = 0
    calls: int = 0
    errors: int = 0
    errors_seen_before: int = 0
    """An earlier run had met an error of the same kind."""
    errors_advised: int = 0
    """Advice would have shown a repair."""
    warned_rightly: int = 0
    """Calls that were warned of, and failed."""
    warned_wrongly: int = 0
    starts_advised: int = 0
    repetitions_advised: int = 0
    characters: int = 0
    """Of all the advice together."""
    skipped: list[str] = []
    """The rows that could not be read."""

    @property
    def text(self) -> str:
        def of(count: int, total: int) -> str:
            return f"{count:,} of {total:,} ({count / (total or 1):.1%})"

        rows = {
            "Errors that an earlier run had met": of(self.errors_seen_before, self.errors),
            "Errors that would have got a repair": of(self.errors_advised, self.errors),
            "Failing calls, warned of rightly": of(self.warned_rightly, self.errors),
            "Working calls, warned of wrongly": of(self.warned_wrongly, self.calls - self.errors),
            "Runs advised at their start": of(self.starts_advised, self.runs),
            "Repetitions advised": f"{self.repetitions_advised:,}",
            "Characters of advice": f"{self.characters // self.runs:,} a run",
        }
        return "\n".join(f"{label:38}{value}" for label, value in rows.items())


async def replay_runs(
    path: Path, settings: Settings, limit: int | None, progress: Callable[[int, None], None]
) -> ReplayReport:
    """Each run is advised from those before it, and then joins them."""
    embedder = await Embedder.load(settings.embedder or DEFAULT_EMBEDDER, settings)
    policy = Policy(settings.advice_min_runs, settings.advise_past_refusals)
    memories: dict[str, LocalPrecedents] = {}
    report = ReplayReport()
    for trajectory in _trajectories(path, settings, report.skipped):
        run = StoredTrajectory.of(trajectory, settings.failure_pattern)
        if not run.calls or not (whole := run_of(trajectory, settings.failure_pattern)):
            continue
        precedents = memories.setdefault(trajectory.tenant, LocalPrecedents(embedder))
        moments = moments_of(whole)
        await _advise(Chooser(Evidence(precedents, policy), embedder), moments, report)
        await precedents.add(run)
        report.runs += 1
        progress(report.runs, None)
        if report.runs == limit:
            break
    if not report.runs:
        cause = f" The first fault: {report.skipped[0]}." if report.skipped else ""
        raise HippostreamError(f"{path} holds no run with a tool call and its result.{cause}")
    return report


async def _advise(
    chooser: Chooser, moments: Iterator[tuple[Moment, bool]], report: ReplayReport
) -> None:
    told: list[str] = []
    for moment, fails in moments:
        if lines := await chooser.lines(moment, told, DEFAULT_MAX_CHARS):
            told.append(worded(lines))
        is_advised = bool(lines)
        match moment.trigger:
            case "start":
                report.starts_advised += is_advised
            case "repetition":
                report.repetitions_advised += is_advised
            case "before_call":
                report.calls += 1
                report.warned_rightly += is_advised and fails
                report.warned_wrongly += is_advised and not fails
            case "failure":
                report.errors += 1
                report.errors_advised += is_advised
                met = await chooser.evidence.counts(map(Terms.failure, moment.calls))
                report.errors_seen_before += any(met.values())
    report.characters += sum(map(len, told))


def _trajectories(path: Path, settings: Settings, skipped: list[str]) -> Iterator[Trajectory]:
    reader = Reader(DEFAULT_TENANT, Redactor(settings))
    for file in find_files([path])[0]:
        for read in reader.read(file):
            if not isinstance(read, Read):
                skipped.append(f"{file.path}:{read[0]}: {read[1]}")
            elif isinstance(read.source, Trajectory):
                yield read.source
