"""Replays a file of runs in order, and counts what advice would have done. It needs no service."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel

from hippostream.actions.reading import run_of
from hippostream.advice.matching import lessons_for
from hippostream.advice.moment import moments_of
from hippostream.advice.wording import chosen, worded
from hippostream.errors import HippostreamError
from hippostream.importer.containers import find_files
from hippostream.importer.reading import Read, Reader
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.history import History
from hippostream.lessons.observing import evidence_of
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.source import LocalEvidence
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import DEFAULT_TENANT, Trajectory
from hippostream.schemas.advice import DEFAULT_MAX_CHARS
from hippostream.settings import Settings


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
    policy = Policy(settings.advice_min_runs, settings.advise_past_refusals)
    memories: defaultdict[str, LocalEvidence] = defaultdict(LocalEvidence)
    report = ReplayReport()
    for trajectory in _trajectories(path, settings, report.skipped):
        run = run_of(trajectory, settings.failure_pattern)
        if not run or not any(step.result for step in run.steps):
            continue
        memory = memories[trajectory.tenant]
        history = History(run, trajectory.scope, trajectory.data_subject)
        await _advise(history, memory, policy, report)
        memory.add(trajectory.source_id, evidence_of(history), trajectory.resolved_outcome)
        report.runs += 1
        progress(report.runs, None)
        if report.runs == limit:
            break
    if not report.runs:
        cause = f" The first fault: {report.skipped[0]}." if report.skipped else ""
        raise HippostreamError(f"{path} holds no run with a tool call and its result.{cause}")
    return report


async def _advise(
    whole: History, memory: LocalEvidence, policy: Policy, report: ReplayReport
) -> None:
    told: list[str] = []
    for so_far, moment, step in moments_of(whole.run):
        history = History(so_far, whole.scope, whole.data_subject)
        playbook = Playbook(memory, whole.scope, Agreement(policy, history))
        found = await lessons_for(moment, history, playbook)
        if lessons := chosen(found, moment.trigger, told, DEFAULT_MAX_CHARS):
            told.append(worded(lessons, moment.trigger))
        is_advised, fails = bool(lessons), bool(step and step.failed)
        match moment.trigger:
            case "start":
                report.starts_advised += is_advised and not moment.position
            case "repetition":
                report.repetitions_advised += is_advised
            case "before_call":
                report.calls += 1
                report.warned_rightly += is_advised and fails
                report.warned_wrongly += is_advised and not fails
            case "failure":
                report.errors += 1
                report.errors_advised += is_advised
                kind = history.error_topics(history.attempts[-1])[1]
                report.errors_seen_before += bool((await playbook.read([kind]))[kind])
    report.characters += sum(map(len, told))


def _trajectories(path: Path, settings: Settings, skipped: list[str]) -> Iterator[Trajectory]:
    reader = Reader(DEFAULT_TENANT, Redactor(settings))
    for file in find_files([path])[0]:
        for read in reader.read(file):
            if not isinstance(read, Read):
                skipped.append(f"{file.path}:{read[0]}: {read[1]}")
            elif isinstance(read.source, Trajectory):
                yield read.source
