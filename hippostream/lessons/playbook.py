"""The lessons of one scope, drawn from its latest evidence when they are asked for."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, TypeVar

from hippostream.lessons.agreement import Agreement
from hippostream.lessons.asker import Asker
from hippostream.lessons.evidence import (
    Family,
    Row,
    Summary,
    name_topic,
    told_topic,
    topic,
)
from hippostream.lessons.fixes import Fix, Fixes
from hippostream.lessons.held import HeldEvidence
from hippostream.lessons.history import Attempt
from hippostream.lessons.lesson import Lesson
from hippostream.lessons.practices import common_jobs, practice_of
from hippostream.lessons.preconditions import Precondition, Preconditions, errors_in
from hippostream.lessons.rules import Searchable, Written
from hippostream.lessons.source import EvidenceSource
from hippostream.lessons.standing import (
    ACTIVE,
    KEEPS_FAILING,
    ON_TRIAL,
    Standing,
    after_trial,
    chosen_standing,
)
from hippostream.lessons.tables import Like, choice_among, keeps_failing, tables_of, warning_of
from hippostream.lessons.trials import trials_of
from hippostream.lessons.weights import (
    FEW_RUNS,
    LATEST_RUNS,
    MOST,
)
from hippostream.runs.model import Step
from hippostream.schemas import Trigger
from hippostream.schemas.lessons import is_learned

L = TypeVar("L", bound=Lesson)
P = ParamSpec("P")
T = TypeVar("T")

_Drawing = Callable[Concatenate["Playbook", P], Awaitable[T]]

_MOST_ERRORS = 8
_MOST_RIVALS = 3
_LIKE_RUNS = 12
_TABLES_LOOKED_UP = 3


def held(draw: _Drawing[P, T]) -> _Drawing[P, T]:
    """Where evidence is held, so is what the function draws from it. No caller may change that."""

    @wraps(draw)
    async def holding(playbook: "Playbook", /, *args: P.args, **kwargs: P.kwargs) -> T:
        async def anew(evidence: HeldEvidence, asker: Asker) -> T:
            return await draw(playbook._of(asker, evidence), *args, **kwargs)

        evidence, asker = playbook.evidence, playbook.agreement.asker
        if not asker or not isinstance(evidence, HeldEvidence):
            return await draw(playbook, *args, **kwargs)
        key = draw, playbook.scope, playbook.is_in_trial, args, *kwargs.items()
        return await evidence.drawn(key, asker, playbook.own_run, anew)

    return holding


@dataclass(frozen=True)
class Playbook:
    evidence: EvidenceSource
    scope: str
    agreement: Agreement
    own_run: str | None = None
    """The asking run, which may be in the memory already, and must not teach itself."""
    is_in_trial: bool = False
    """Whether the asking run is on either side of a trial, and so may be told rules on trial."""
    withheld: dict[str, Standing] = field(default_factory=dict)
    """By their ids, the lessons that were found and then left out."""

    def at(self, failed: Attempt) -> "Playbook":
        """Its fixes have the names of this call's error in them."""
        assert self.agreement.asker
        return self._of(self.agreement.asker.at(failed), self.evidence)

    async def rules(self, trigger: Trigger, steps: Sequence[Step] = ()) -> list[Lesson]:
        """Returns the rules for this moment, with those of the scope itself first."""
        calls, written = [*map(Searchable, steps)], await self._written_for(trigger)
        return await self.active(each.as_rule() for each in written if each.is_due(trigger, calls))

    @held
    async def _written_for(self, trigger: Trigger) -> Sequence[Written]:
        written = self.agreement.policy.written.values()
        found = (e for e in written if e.is_a_rule_in(self.scope) and e.trigger == trigger)
        return sorted(found, key=lambda each: each.scope != self.scope)

    @held
    async def fix(self, *topics: str) -> Fix | None:
        """Returns the fix of the first of these errors that has one."""
        read = await self.read(topics)
        errors = (Fixes(each, read[each], self.agreement) for each in read)
        return await self.first_active(fix for each in errors for fix in each.best_first())

    @held
    async def preconditions(self, job: str) -> Sequence[Precondition]:
        """`job` is a topic."""
        usages = await self.rows_of(job)
        found: list[Precondition] = []
        for error, rows in (
            await self.read(errors_in(usages, self.agreement)[:_MOST_ERRORS])
        ).items():
            fixes = Fixes(error, rows, self.agreement)
            fix = await self.first_active(fixes.best_first())
            found += Preconditions(job, usages, fixes, fix).best_first()
        return await self.active(found)

    async def failing_names(self, names: Mapping[str, str], words: Sequence[str]) -> list[Lesson]:
        """Of a query, whose `names` are given by their topics. `words` find the like tasks."""
        read = await self.read(names)
        suspects = {t: (names[t], failed) for t in names if (failed := keeps_failing(read[t]))}
        tables = await self.tables(await self.like_runs(words)) if suspects else []
        if tables:
            return await self.active(filter(None, [warning_of(suspects, *tables)]))
        # With no like task to go by, runs must agree on the very error.
        for name, failed in suspects.values():
            fix = await self.fix(*errors_in(failed, self.agreement)[:1])
            if (
                fix
                and name.casefold()
                in f"{fix.rows[0].seen.kind} {fix.rows[0].seen.names}".casefold()
            ):
                return [fix]
        return []

    async def about(self, subject: str) -> list[Lesson]:
        """Returns the lessons that are drawn from a topic, in any state and unedited."""
        rows = await self.rows_of(subject)
        if subject[0] == Family.CALL:
            return list(filter(None, [practice_of(subject, rows, self.agreement)]))
        if subject[0] == Family.RUN:
            return [each for job in common_jobs(rows, MOST) for each in await self.about(job)]
        fixes = Fixes(subject, rows, self.agreement)
        lessons: list[Lesson] = [*islice(fixes.best_first(), _MOST_RIVALS)]
        fix = await self.first_active(fixes.best_first())
        # Of two fixes that conflict, the second counts only while the first is kept out.
        ids = [each.id for each in lessons]
        lessons = lessons[: ids.index(fix.id) + 1] if fix and fix.id in ids else lessons
        jobs = {row.seen.job_topic for row in rows if row.seen.call.job}
        for job, usages in (await self.read(sorted(jobs))).items():
            found = Preconditions(job, usages, fixes, fix).best_first()
            lessons += [each for each in found if each.id not in ids]
        return lessons

    async def like_runs(self, words: Sequence[str]) -> Like:
        """Returns the runs whose tasks share the most of these words, each with its likeness."""
        every_run = topic(Family.RUN, self.scope)
        listed = await self.evidence.listed([every_run, *words], LATEST_RUNS) if words else {}
        weights = {
            word: math.log(2 + listed[every_run].runs / listed[word].runs)
            for word in words
            if listed[word].runs
        }
        shared: defaultdict[tuple[int, str], float] = defaultdict(float)
        for word, weight in weights.items():
            for run in listed[word].latest:
                shared[run] += weight
        others = (run for run in shared if run[1] != self.own_run)
        nearest = sorted(others, key=lambda run: (shared[run], run), reverse=True)[:_LIKE_RUNS]
        unit = sum(weights.values()) / len(weights) if weights else 1
        found = [
            (row, shared[row.position] / unit / math.sqrt(len(words) * (row.seen.words or 1)))
            for row in await self.evidence.rows(every_run, nearest)
        ]
        return sorted(found, key=lambda each: -each[1])

    async def tables(self, like: Like) -> list[Lesson]:
        choice, every_run = choice_among(like), topic(Family.RUN, self.scope)
        if not self.agreement.holds(choice.rows):
            return []
        tool, likeliest = choice.rows[0].seen.query_tool, choice.likeliest[:_TABLES_LOOKED_UP]
        names = {name_topic(self.scope, tool, name) for key in likeliest for name in key}
        listed = await self.evidence.listed(sorted(names), _LIKE_RUNS)
        runs = {run for each in listed.values() for run in each.latest if run[1] != self.own_run}
        others = await self.evidence.rows(every_run, sorted(runs, reverse=True))
        return await self.active([tables_of(every_run, choice, others)])

    async def summaries(self) -> list[Row[Summary]]:
        return await self.rows_of(topic(Family.RUN, self.scope))

    async def rows_of(self, subject: str) -> list[Row[Any]]:
        return (await self.read([subject]))[subject]

    async def read(self, topics: Collection[str]) -> dict[str, list[Row[Any]]]:
        """Returns each topic's latest rows, with those of the runs that were told its lesson."""
        both = {name: (name, told_topic(name)) for name in topics}
        wanted = [name for pair in both.values() for name in pair]
        read = await self.evidence.latest(wanted, LATEST_RUNS) if wanted else {}
        return {
            name: sorted(
                (row for each in pair for row in self._counting(read[each])),
                key=lambda row: row.position,
                reverse=True,
            )
            for name, pair in both.items()
        }

    async def active(self, lessons: Iterable[L]) -> list[L]:
        """Returns those that the asking run may be told, as people have edited them."""
        standings = await self.standings(lessons := list(lessons))
        out = {
            id_: its
            for id_, its in standings.items()
            if its.state != "active" and not (its == ON_TRIAL and self.is_in_trial)
        }
        self.withheld.update(out)
        return [self.edited(each) for each in lessons if each.id not in out]

    async def first_active(self, fixes: Iterable[Fix]) -> Fix | None:
        for fix in fixes:
            if active := await self.active([fix]):
                return active[0]
        return None

    def edited(self, lesson: L) -> L:
        written = self.agreement.policy.written.get(lesson.id)
        return lesson.edited(written.text) if written and written.text else lesson

    async def standings(self, lessons: Sequence[Lesson]) -> dict[str, Standing]:
        """Only people end a rule that they have made active, so that takes no read."""
        found = {each.id: chosen_standing(each, self.agreement.policy) for each in lessons}
        learned = [id_ for id_, its in found.items() if its == ACTIVE and is_learned(id_)]
        on_trial = [id_ for id_, its in found.items() if its == ON_TRIAL]
        for id_, trial in (await trials_of(self.evidence, learned + on_trial)).items():
            found[id_] = after_trial(found[id_], trial)
        failing = await self.evidence.retired(learned) if learned else ()
        return found | dict.fromkeys(failing, KEEPS_FAILING)

    def _of(self, asker: Asker, evidence: EvidenceSource) -> "Playbook":
        return replace(self, evidence=evidence, agreement=replace(self.agreement, asker=asker))

    def _counting(self, rows: list[Row[Any]]) -> list[Row[Any]]:
        return rows if len(rows) > FEW_RUNS else [e for e in rows if e.source_id != self.own_run]
