"""Reads files of runs into their lessons, as the workers would, but in this process."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

from hippostream.importer.containers import File, name_of
from hippostream.importer.reading import Read, SourceReader
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.evidence import Evidence
from hippostream.lessons.history import History
from hippostream.lessons.lesson import runs
from hippostream.lessons.listing import Entry, list_lessons
from hippostream.lessons.observing import evidence_of
from hippostream.lessons.source import LocalEvidence
from hippostream.runs.model import Run
from hippostream.schemas import Outcome, Trajectory

_SHORTEST_UNIQUE_ID = 20


class Learned(NamedTuple):
    """The lessons of one scope, and how many runs they are drawn from."""

    tenant: str
    scope: str
    runs: int
    lessons: list[Entry]


class _Observed(NamedTuple):
    source_id: str
    scope: str
    outcome: Outcome
    time: float
    evidence: Evidence


@dataclass
class Learning:
    reader: SourceReader
    faults: list[str] = field(default_factory=list)
    """The rows that could not be read, each with its place."""
    _misses: Counter[str] = field(default_factory=Counter)
    _tenants: defaultdict[str, dict[object, _Observed]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    @property
    def warnings(self) -> list[str]:
        missed = [f"{flag} finds nothing in {runs(n)}" for flag, n in self._misses.items()]
        return missed + self.faults

    def read(self, files: Sequence[File]) -> Iterator[int]:
        """Yields the count of rows so far. Runs with no date are taken to come oldest first."""
        reader = replace(self.reader, gives_runs=True)
        for count, (file, read) in enumerate(reader.read_all(files), 1):
            if not isinstance(read, Read):
                self.faults.append(f"{name_of(file.path)}:{read[0]}: {read[1]}")
            elif read.run and any(step.result for step in read.run.steps):
                self._observe(cast(Trajectory, read.source), read.run)
                self._misses.update(read.misses)
            yield count

    async def learned(self, policy: Policy) -> list[Learned]:
        """The reader has the runs before them, and so is treated as their owner."""
        found = []
        for tenant, observed in self._tenants.items():
            evidence, counts = LocalEvidence(), Counter[str]()
            for run in sorted(observed.values(), key=lambda each: each.time):
                evidence.add(run.source_id, run.evidence, run.outcome, run.scope)
                counts[run.scope] += 1
            lessons = await list_lessons(evidence, Agreement(policy, is_for_owner=True))
            found += [Learned(tenant, s, n, lessons.get(s, [])) for s, n in counts.items()]
        return sorted(found, key=lambda each: (-each.runs, each.tenant, each.scope))

    def _observe(self, source: Trajectory, run: Run) -> None:
        scope = source.scope
        evidence = evidence_of(History(run, scope, source.data_subject), source.told, source.group)
        time = source.updated_at.timestamp() if source.updated_at else float("inf")
        observed = _Observed(source.source_id, scope, source.resolved_outcome, time, evidence)
        self._tenants[source.tenant][_beginning(run) or source.source_id] = observed


def _beginning(run: Run) -> tuple[str, str] | None:
    """A resumed session repeats the old one's calls under a new id, and must not agree with it."""
    call_id = next((step.call.id for step in run.steps if step.call), None) or ""
    return (run.request, call_id) if len(call_id) >= _SHORTEST_UNIQUE_ID else None
