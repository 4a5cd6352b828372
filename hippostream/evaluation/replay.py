"""Replays a file of runs in order, and counts what advice would have done. It needs no service."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from pydantic import BaseModel

from hippostream.advice.matching import lessons_for
from hippostream.advice.moment import Moment, moments_of
from hippostream.advice.wording import chosen, new_to, untold, worded
from hippostream.errors import HippostreamError
from hippostream.importer.containers import find_files
from hippostream.importer.reading import Read, SourceReader
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.asker import Asker
from hippostream.lessons.evidence import Evidence
from hippostream.lessons.history import History
from hippostream.lessons.observing import evidence_of
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.source import LocalEvidence
from hippostream.privacy.redaction import Redactor
from hippostream.runs.model import Run, Step
from hippostream.schemas import DEFAULT_TENANT, Trajectory
from hippostream.schemas.advice import DEFAULT_MAX_CHARS
from hippostream.settings import Settings


class ReplayReport(BaseModel):
    runs: int = 0
    calls: int = 0
    errors: int = 0
    errors_seen_before: int = 0
    """An earlier run in the same scope had met an error of the same kind."""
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

    def count(self, moment: Moment, step: Step | None, advice: str) -> None:
        is_advised, fails = bool(advice), bool(step and step.failed)
        self.characters += len(advice)
        match moment.trigger:
            case "start":
                self.starts_advised += is_advised and not moment.position
            case "repetition":
                self.repetitions_advised += is_advised
            case "before_call":
                self.calls += 1
                self.warned_rightly += is_advised and fails
                self.warned_wrongly += is_advised and not fails
            case "failure":
                self.errors += 1
                self.errors_advised += is_advised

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


@dataclass
class LocalAdvisor:
    """Advises as a gateway does, from runs that it holds in this process."""

    policy: Policy = field(default_factory=Policy)
    evidence: LocalEvidence = field(default_factory=LocalEvidence)

    def remember(self, trajectory: Trajectory, run: Run) -> Evidence:
        evidence = evidence_of(History(run, trajectory.scope, trajectory.data_subject))
        outcome = trajectory.resolved_outcome
        self.evidence.add(trajectory.source_id, evidence, outcome, trajectory.scope)
        return evidence

    async def advise(
        self, whole: Trajectory, so_far: Run, moment: Moment, told: Sequence[str]
    ) -> str:
        """Returns what `told` has not said yet, or an empty text. No run advises itself."""
        history = History(so_far, whole.scope, whole.data_subject)
        playbook = Playbook(
            self.evidence, whole.scope, Agreement(self.policy, Asker(history)), whole.id
        )
        found = await lessons_for(moment, history, playbook)
        lessons = chosen(
            new_to(so_far, untold(found, moment.trigger, told)), moment.trigger, DEFAULT_MAX_CHARS
        )
        return worded(lessons, moment.trigger) if lessons else ""

    async def follow(
        self, whole: Trajectory, run: Run
    ) -> AsyncIterator[tuple[Moment, Step | None, str]]:
        """Yields each moment of a finished run, with its step as it ended and its advice."""
        told: list[str] = []
        for so_far, moment, step in moments_of(run):
            told.append(await self.advise(whole, so_far, moment, told))
            yield moment, step, told[-1]


async def replay_runs(
    path: Path,
    settings: Settings,
    scope_of_folder: Callable[[str], str],
    limit: int | None,
    progress: Callable[[int, None], None],
) -> ReplayReport:
    """Each run is advised from those before it, and then joins them."""
    policy = Policy(settings.advice_min_runs, settings.advise_past_refusals)
    advisors = defaultdict[str, LocalAdvisor](lambda: LocalAdvisor(policy))
    errors_met: set[tuple[str, str, str]] = set()
    report = ReplayReport()
    reader = SourceReader(
        DEFAULT_TENANT,
        Redactor(settings),
        failure_pattern=settings.failure_pattern,
        scope_of_folder=scope_of_folder,
        gives_runs=True,
    )
    for trajectory, run in _runs(path, reader, report.skipped):
        advisor = advisors[trajectory.tenant]
        async for moment, step, advice in advisor.follow(trajectory, run):
            report.count(moment, step, advice)
        for kind, (_, calls) in advisor.remember(trajectory, run).failures.items():
            error = trajectory.tenant, trajectory.scope, kind
            report.errors_seen_before += calls * (error in errors_met)
            errors_met.add(error)
        report.runs += 1
        progress(report.runs, None)
        if report.runs == limit:
            break
    if not report.runs:
        cause = f" The first fault: {report.skipped[0]}." if report.skipped else ""
        raise HippostreamError(f"{path} holds no run with a tool call and its result.{cause}")
    return report


def _runs(path: Path, reader: SourceReader, skipped: list[str]) -> Iterator[tuple[Trajectory, Run]]:
    for file in find_files([path])[0]:
        for read in reader.read(file):
            if not isinstance(read, Read):
                skipped.append(f"{file.path}:{read[0]}: {read[1]}")
            elif read.run and any(step.result for step in read.run.steps):
                yield cast(Trajectory, read.source), read.run
