"""Preconditions: this call fails in this state, with these arguments, or before that other call."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from hippostream.actions.model import Role
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import JobUsage, Row, Trait, Use
from hippostream.lessons.fixes import Fix, Fixes, job_name
from hippostream.lessons.lesson import Lesson, code, lesson_id, quoted, runs
from hippostream.lessons.weights import MOST, NEARLY_ALL
from hippostream.privacy.masking import Masked
from hippostream.privacy.vocabulary import is_few_valued, name_words, words_in

Usages = Sequence[Row[JobUsage]]


@dataclass(frozen=True)
class Precondition(Lesson):
    condition: Trait | None = None
    """Without one, the call fails unless its fix has been applied."""
    fix_traits: tuple[Trait, ...] = ()

    def bears_on(self, traits: Collection[Trait]) -> bool:
        is_met = self.condition is None or self.condition in traits
        return is_met and not _is_applied(self.fix_traits, traits)


def errors_in(rows: Usages, agreement: Agreement) -> list[str]:
    """Returns the topics of the errors that a job has given to enough runs, commonest first."""
    met: defaultdict[str, list[Row[JobUsage]]] = defaultdict(list)
    for row in rows:
        for error in {use.error for use in row.seen.uses if use.error}:
            met[error].append(row)
    return sorted((e for e in met if agreement.holds(met[e])), key=lambda e: (-len(met[e]), e))


@dataclass(frozen=True)
class Preconditions:
    """Those under which one job gives one error."""

    job_topic: str
    rows: Usages
    error: Fixes
    fix: Fix | None

    def best_first(self) -> Iterator[Precondition]:
        if not self.error.rows or self.error.rows[0].seen.setback == "repetition":
            return
        if self.error.rows[0].seen.is_transient and not self._fix_traits:
            return
        # Commands have so many flags that some go with an error by chance, unless a fix shows why.
        if self.error.rows[0].seen.call.language == "shell" and not self.fix:
            return
        failing = (use for row in self.rows for use in row.seen.uses if self._has_error(use))
        suspects = {trait for use in failing for trait in use.traits if trait.kind != "after"}
        found = {trait: tried for trait in sorted(suspects) if (tried := self._tried(trait))}
        states = {trait: tried for trait, tried in found.items() if self._is_a_state(trait)}
        arguments = {t: tried for t, tried in found.items() if self._is_an_argument(t)}
        if telling := states or arguments:
            best = max(
                telling, key=lambda t: (len(telling[t][0]), t in self._dropped, -len(t.name))
            )
            for trait, tried in telling.items():
                if trait == best or (states and trait.name == best.name):
                    yield from self._lesson(trait, *tried)
        elif self._may_always_fail() and (tried := self._tried(None)):
            yield from self._lesson(None, *tried)

    @property
    def _fix_traits(self) -> tuple[Trait, ...]:
        return self.fix.traits if self.fix else ()

    @property
    def _dropped(self) -> set[Trait]:
        return {Trait("with", t.name) for t in self._fix_traits if t.kind == "without"}

    def _has_error(self, use: Use) -> bool:
        return use.error == self.error.topic

    def _tried(self, condition: Trait | None) -> tuple[Usages, int] | None:
        """Returns the runs in which the first such call failed, and how many made one.

        That is None unless they are enough, and the latest is among them.
        """
        firsts = [(row, use) for row in self.rows if (use := self._first(row, condition))]
        failed = [row for row, use in firsts if self._has_error(use)]
        # Users let some calls pass that they would rather have corrected.
        is_corrected = self.error.rows[0].seen.setback == "correction"
        is_current = bool(firsts) and (is_corrected or bool(firsts[0][1].error))
        is_common = len(failed) >= (MOST if is_corrected else NEARLY_ALL) * len(firsts)
        holds = is_current and is_common and self.error.agreement.holds(failed)
        return (failed, len(firsts)) if holds else None

    def _first(self, row: Row[JobUsage], condition: Trait | None) -> Use | None:
        for use in row.seen.uses:
            is_met = condition is None or condition in use.traits
            if is_met and not _is_applied(self._fix_traits, use.traits):
                return use
        return None

    def _makes_a_difference(self, trait: Trait) -> bool:
        """Whether the first call of most runs that lacked it has worked."""
        firsts = filter(None, (self._first(row, None) for row in self.rows))
        without = [use for use in firsts if trait not in use.traits]
        return sum(not use.error for use in without) > MOST * len(without)

    def _is_a_state(self, trait: Trait) -> bool:
        if trait.kind != "state":
            return False
        if is_few_valued(trait.name, trait.value):
            is_a_status = name_words(trait.name)[-1] in ("status", "state")
            return is_a_status or self._makes_a_difference(trait)
        # Any other field may hold a person's data, so only a run that has it too may see it.
        asker, error = self.error.agreement.asker, set(words_in(self.error.rows[0].seen.kind))
        is_named = error >= set(name_words(trait.name)) or error >= set(words_in(trait.value))
        return is_named and asker is not None and asker.has(trait.value)

    def _is_an_argument(self, trait: Trait) -> bool:
        pieces = (piece for row in self.error.rows for piece in row.seen.call.pieces)
        is_the_job = any(trait.value in row.seen.call.job.split() for row in self.error.rows)
        if trait.kind != "with" or is_the_job or Masked(Role.VERB, trait.name) in pieces:
            return False
        is_blamed = (trait.value or trait.name).strip("-") in self.error.rows[0].seen.names
        return trait in self._dropped or is_blamed or self._makes_a_difference(trait)

    def _may_always_fail(self) -> bool:
        """A tool that was given one wrong id after another is not at fault."""
        if any(trait.kind in ("another", "again") for trait in self._fix_traits):
            return False
        first = self.error.rows[0].seen
        is_a_dead_end = first.call.language == "shell" or first.setback == "refusal"
        return bool(self._fix_traits) or (self.fix is not None and is_a_dead_end)

    def _lesson(self, condition: Trait | None, rows: Usages, tried: int) -> Iterator[Precondition]:
        met = {row.source_id for row in rows}
        calls = [(row, row.seen.call) for row in self.error.rows if row.source_id in met]
        calls = [each for each in calls if each[1].job]
        subject = call = job_name(self.error.agreement, calls) if calls else ""
        if not subject:
            return
        if condition and condition.kind == "with":
            given = "=".join(filter(None, (condition.name, condition.value)))
            subject += f" with {code(given)}"
        count = runs(tried) if len(rows) == tried else f"{len(rows)} of {runs(tried)}"
        is_corrected, error = calls[0][0].seen.setback == "correction", self.error.error
        opening = (
            f"Users corrected {subject}" if is_corrected else f"{subject} gave {quoted(error)}"
        )
        if condition and condition.kind == "state":
            opening += f" while {code(condition.name)} was {quoted(condition.value)},"
        warning = f"{opening} in {count}."
        # What worked in another state may not work in this one.
        supporters = [row for row in self.fix.rows if row.source_id in met] if self.fix else []
        fix = self.fix if supporters else None
        # With no condition it is its fix, given earlier, and a person rules on both at once.
        own_id = lesson_id(self.error.topic, self.job_topic, condition)
        yield Precondition(
            id=fix.id if fix and not condition else own_id,
            kind="precondition",
            text=f"{warning} {fix.remedy_before(call)}" if fix else warning,
            warning=warning if fix else "",
            changes_records=calls[0][1].changes_records,
            rows=rows,
            tool=calls[0][1].tool,
            error=None if is_corrected else error,
            action=fix.action if fix else "",
            about=(*fix.jobs, *fix.about) if fix else (),
            job_topics=frozenset([self.job_topic]),
            includes=fix,
            condition=condition,
            fix_traits=self._fix_traits,
        )


def _is_applied(fix: Collection[Trait], traits: Collection[Trait]) -> bool:
    def shows(trait: Trait) -> bool:
        if trait.kind == "without":
            return Trait("with", trait.name) not in traits
        return trait in traits

    return bool(fix) and all(map(shows, fix))
