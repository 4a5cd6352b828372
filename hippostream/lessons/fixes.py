"""Fixes: after this error, runs did this, and the error then went."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from statistics import mean
from typing import Self

from hippostream.actions.model import Effect, Role
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.copying import were_copied
from hippostream.lessons.evidence import SLOT, Episode, Family, Remedy, Row, Shape, Trait
from hippostream.lessons.jobs import AS_A_STRING, is_vague
from hippostream.lessons.lesson import Lesson, code, in_turn, lesson_id, quoted, runs
from hippostream.lessons.weights import BONUS, CONTRADICTIONS, FIX_SHARE, MOST, NEARLY_ALL
from hippostream.lessons.writing import written
from hippostream.privacy.masking import Masked
from hippostream.privacy.vocabulary import name_words, words_in

Episodes = Sequence[Row[Episode]]

_MOST_EXAMPLES = 2
_LIST = re.compile(r"\b[\w-]+(?:(?:['`]?[,/|] ?|['`]?,? or )['`]?[\w-]+)+")
_OF_A_TEST = re.compile(
    r"[a-z]Error\b|Exception|(?i:assert|passed|\d failed|… failed|compil)|error(?:…| [TC]S\d+):"
)


@dataclass(frozen=True)
class Fix(Lesson):
    traits: tuple[Trait, ...] = ()
    """A call that has all of these has had the fix. A dead end has none."""
    remedy: str = ""
    """The sentence that says what worked."""
    is_a_choice: bool = False
    """The error lists the values that an argument may have."""

    @property
    def is_foreseeable(self) -> bool:
        """Nothing spares the first failure where the fix is to try again, or there is none."""
        is_a_retry = not self.traits or self.traits[0].kind in ("again", "another")
        return self.is_a_choice or not is_a_retry

    @property
    def steps(self) -> str:
        """The remedy without its count."""
        return self.remedy.removesuffix(f" ({len(self.rows)}).")

    def remedy_before(self, call: str) -> str:
        """A model that is told only the steps towards a call stops there, or repeats them."""
        prepares = call and self.steps != self.remedy and self.rows[0].seen.setback == "error"
        if not prepares or any(trait.kind != "after" for trait in self.traits):
            return self.remedy
        # A model copies a command as it stands, and so would drop its own task's arguments.
        if sum(row.seen.call.has_arguments for row in self.rows) > MOST * len(self.rows):
            call = re.sub(r"(?= ?`+$)", " …", call, count=1)
        return f"{self.steps}, then {call} ({len(self.rows)})."

    def edited(self, text: str) -> Self:
        return replace(super().edited(text), remedy=text)


@dataclass(frozen=True)
class Fixes:
    """Those of one error, from the latest runs that met it."""

    topic: str
    rows: Episodes
    agreement: Agreement

    def best_first(self) -> Iterator[Fix]:
        """They are rivals, of which a run is told one."""
        if not self.rows or self.agreement.policy.mutes(self.rows[0].seen.call.tool):
            return
        yield from self._fixes_in(self.rows)
        if self._is_a_dead_end():
            yield self._dead_end()

    @property
    def names_vary(self) -> bool:
        return self.topic[0] == Family.KIND and any(map(_names, self.rows))

    @property
    def error(self) -> str:
        return self.agreement.error(self.rows, names_vary=self.names_vary)

    @property
    def lately_in_vain(self) -> set[Trait]:
        tried = Counter(t for row in self.rows[: 2 * CONTRADICTIONS] for t in row.seen.in_vain)
        return {trait for trait, count in tried.items() if count >= CONTRADICTIONS}

    @property
    def is_telling(self) -> bool:
        """Whether a reader who has not met the error would know it by what can be shown."""
        error = self.error.replace("<name>", "")
        return len(words_in(error)) > 1 and not is_vague(error)

    def _fixes_in(self, rows: Episodes) -> Iterator[Fix]:
        evidence = [row for row in rows if not self._only_did_as_told(row)]
        support: defaultdict[Trait, list[Row[Episode]]] = defaultdict(list)
        for row in evidence:
            for trait in _traits(row):
                support[trait].append(row)
        # A run that is merely waiting goes on with all kinds of things.
        share = NEARLY_ALL if self.rows[0].seen.setback == "repetition" else FIX_SHARE
        agreed = [
            trait
            for trait, its in support.items()
            if len(its) >= share * len(evidence) and self.agreement.holds(its)
        ]
        spent: set[Trait] = set()
        for trait in sorted(agreed, key=lambda each: (-self._weight(each, support[each]), each)):
            newer = list(takewhile(lambda row: trait not in _traits(row), rows))  # noqa: B023
            failures = [row for row in newer if trait in row.seen.in_vain]
            if len(newer) > CONTRADICTIONS or len(failures) >= CONTRADICTIONS:
                yield from self._fixes_in(newer)
            if len(failures) >= CONTRADICTIONS:
                return
            if trait not in spent:
                traits = self._with_further_steps(trait, support)
                spent.update(t for row in support[trait] for t in _traits(row) if t in agreed)
                if fix := self._fix(trait, traits, support[trait], len(evidence)):
                    yield fix

    def _only_did_as_told(self, row: Row[Episode]) -> bool:
        """Such a run is no new evidence, though it can still contradict."""
        is_unmarked = any(not remedy.traits for remedy in row.seen.remedies)
        ids = (lesson_id(self.topic, trait) for trait in _traits(row))
        return is_unmarked or bool(row.run.told and any(id_ in row.run.told for id_ in ids))

    def _weight(self, trait: Trait, support: Episodes) -> float:
        """Of two things that runs did alike, the one that the error names is likelier its fix."""
        exactness = BONUS["value"] * bool(trait.value) + BONUS.get(trait.kind, 0)
        # Runs that happened to choose the same one of an error's values did not have to.
        exactness += BONUS["listed"] * self._is_a_choice(trait, support)
        return len(support) * (1 + exactness + BONUS["named"] * self._names_the_error(trait))

    def _names_the_error(self, trait: Trait) -> bool:
        names = ("".join(words_in(slot.value)) for slot in self.rows[0].seen.slots)
        about = "".join(words_in(trait.value))
        if trait.kind in ("another", "without", "with") and not trait.value:
            said = words_in(" ".join([self.rows[0].seen.kind, *_names(self.rows[0])]))
            stems = {word[:4] for word in said if len(word) > 2}
            return any(
                word[:4] in stems for word in name_words(trait.name.removesuffix(AS_A_STRING))[-2:]
            )
        return SLOT in trait.value or any(len(name) > 2 and name in about for name in names)

    def _with_further_steps(
        self, first: Trait, support: dict[Trait, list[Row[Episode]]]
    ) -> list[Trait]:
        """Returns it with the steps that nearly all of its runs took too, in their order."""
        rows, chosen = support[first], [first]
        if first.kind in ("instead", "again"):
            return chosen
        steps = [trait for trait in support if trait.kind == "after" and trait != first]
        for trait in sorted(steps, key=lambda each: (not each.value, each)):
            both = [row for row in rows if trait in _traits(row)]
            is_unrelated = self._names_the_error(first) and not self._names_the_error(trait)
            if len(both) < NEARLY_ALL * len(rows) or not self.agreement.holds(both):
                continue
            remedies = [_remedy(both[0], each) for each in chosen if each in _traits(both[0])]
            is_safe = not _remedy(both[0], trait).action.risk
            if _remedy(both[0], trait) not in remedies and not (is_unrelated and is_safe):
                chosen.append(trait)

        def position(trait: Trait) -> float:
            having = (row for row in rows if trait in _traits(row))
            return mean(row.seen.remedies.index(_remedy(row, trait)) for row in having)

        return sorted(chosen, key=position)

    def _fix(self, first: Trait, traits: list[Trait], rows: Episodes, met: int) -> Fix | None:
        steps = [
            [(row, _remedy(row, trait).action) for row in rows if trait in _traits(row)]
            for trait in traits
        ]
        shapes = [shape for step in steps for _, shape in step]
        if not all(map(self.agreement.policy.shows, shapes)):
            return None
        if self.names_vary and not self._holds_for_any_name(traits, rows, shapes, met):
            return None
        actions = [written(step, self.agreement, first.name) for step in steps]
        if not all(actions) or any(map(_says_nothing, traits, actions)):
            return None
        is_a_choice = self._is_a_choice(first, rows)
        if is_a_choice:
            remedy = f"What worked: a {code(first.name)} that the error lists ({len(rows)})."
        elif first.kind == "again":
            remedy = f"The same call worked when it was made again ({len(rows)})."
        elif shapes[0].language == "sql" and first.kind == "with":
            actions = [first.name]  # the rest of such a query was for its own task
            remedy = f"What worked: {code(first.name)} in its place ({len(rows)})."
        elif first.kind == "another" and not _shows_a_value(first.name, actions[-1]):
            remedy = f"What worked: another {code(first.name)} ({len(rows)})."
        else:
            remedy = (
                f"What worked: {in_turn(actions)}{_difference(first, actions[-1])} ({len(rows)})."
            )
        fix = self._lesson(lesson_id(self.topic, first), rows, met, remedy, actions, traits)
        is_copied = any(were_copied(step, self.agreement) for step in steps)
        return replace(fix, is_copied=is_copied, is_a_choice=is_a_choice)

    def _is_a_choice(self, trait: Trait, rows: Episodes) -> bool:
        """Whether runs gave an argument another value, and took it from a list in the error."""
        if trait.kind != "another":
            return False
        pieces = (each for row in rows for each in _remedy(row, trait).action.pieces)
        values = {e.value for e in pieces if isinstance(e, Masked) and e.argument == trait.name}
        lists = " ".join(_LIST.findall(quoted(self.error)))
        return bool(values) and values <= set(re.findall(r"[\w-]+", lists))

    def _holds_for_any_name(
        self, traits: Sequence[Trait], rows: Episodes, shapes: Sequence[Shape], met: int
    ) -> bool:
        """The fix for one name says nothing of another, unless runs show that it follows names."""
        pieces = [each for shape in shapes for each in shape.pieces if isinstance(each, Masked)]
        installs = any(shape.job.endswith("install") for shape in shapes)
        # Installing a name that no run has installed may fetch a stranger's code.
        if installs or any(each.role is Role.PACKAGE for each in pieces):
            return False
        if len(set(map(_names, rows))) < 2 or any(trait.kind == "instead" for trait in traits):
            return False
        if any(SLOT in each.value for each in pieces):
            asker = self.agreement.asker
            return not asker or any(asker.may_have_led(row.seen.lead) for row in rows)
        return len(rows) > MOST * met

    def _is_a_dead_end(self) -> bool:
        untold = [row for row in self.rows if lesson_id(self.topic) not in row.run.told]
        first = self.rows[0].seen
        is_particular = first.setback in ("error", "refusal") and not self.names_vary
        # A test or a compilation that fails is the run's own task, and says nothing of the tools.
        is_the_tasks = first.call.effect is Effect.RUNS and _OF_A_TEST.search(first.kind)
        return (
            is_particular
            and not (is_the_tasks or first.is_transient)
            and self.is_telling
            and all(row.seen.call.job and not row.seen.got_past for row in self.rows)
            and self.agreement.holds(untold)
        )

    def _dead_end(self) -> Fix:
        remedy = "No run got past it."
        return self._lesson(lesson_id(self.topic), self.rows, len(self.rows), remedy, [], [])

    def _lesson(
        self,
        id_: str,
        rows: Episodes,
        met: int,
        remedy: str,
        actions: Sequence[str],
        traits: Sequence[Trait],
    ) -> Fix:
        setback, job, error = rows[0].seen.setback, self._job(), self.error
        if setback == "correction":
            remedy = remedy.replace("What worked", "What they asked for").replace("` instead", "`")
            opening = here = f"Users corrected {job or 'this call'} in {runs(met)}."
        elif setback == "repetition":
            remedy = remedy.replace("What worked", "What they did next").replace("` instead", "`")
            opening = here = f"{runs(met)} repeated {job or 'a call'} with the same result."
        else:
            opening = f"{job} gave {quoted(error)}" if job else f"{quoted(error)} came up"
            opening += f" in {runs(met)}{self._examples(rows)}."
            here = f"This error was met in {runs(met)}."
        fix = Fix(
            id=id_,
            kind="fix",
            text=opening,
            warning=opening if traits else "",
            changes_records=rows[0].seen.call.changes_records,
            rows=rows,
            tool=next((r.action.tool for r in rows[0].seen.remedies), rows[0].seen.call.tool),
            error=error if setback in ("error", "refusal") else None,
            action=" && ".join(actions),
            jobs=tuple(f"{trait.name} {trait.value}" for trait in traits),
            about=(rows[0].seen.call.job, *(t.name for t in traits), *_for_each_name(traits, rows)),
            job_topics=frozenset(row.seen.job_topic for row in self.rows),
            traits=tuple(traits),
            remedy=remedy,
        )
        whole, asker = fix.remedy_before(job), self.agreement.asker
        # A run that got the error from another call must not be sent to this one.
        is_the_askers = asker is not None and asker.has_failed_at(self._commonest_job)
        at_failure = f"{here} {whole if is_the_askers else remedy}"
        return replace(fix, text=f"{opening} {whole}", at_failure=at_failure)

    def _examples(self, rows: Episodes) -> str:
        """They show to which sort of name a fix applies that follows the name."""
        holders: defaultdict[str, list[Row[Episode]]] = defaultdict(list)
        for row in rows if self.names_vary else ():
            for slot in row.seen.slots[:1]:
                holders[slot.value] += [] if slot.is_private else [row]
        names = sorted(holders, key=lambda name: (-len(holders[name]), name))
        freed = [name for name in names if name and self.agreement.frees(name, holders[name])]
        examples = " and ".join(map(code, freed[:_MOST_EXAMPLES]))
        were_chosen = sum(row.seen.lead == "quote" for row in rows) > MOST * len(rows)
        whose = " that the runs had made up," if were_chosen else ""
        return f", for names{whose} such as {examples}" if freed else ""

    @property
    def _commonest_job(self) -> str:
        counts = Counter(row.seen.call.job for row in self.rows)
        return max(counts, key=lambda job: (counts[job], job))

    def _job(self) -> str:
        """Returns the call that most of the runs failed at, as far as it may be shown."""
        job = self._commonest_job
        rows = [row for row in self.rows if row.seen.call.job == job]
        if not job or len(rows) <= MOST * len(self.rows):
            return ""
        return job_name(self.agreement, [(row, row.seen.call) for row in rows])


def job_name(agreement: Agreement, calls: Sequence[tuple[Row[Episode], Shape]]) -> str:
    """A command's job holds values of the runs, and must be freed as they are."""
    shape = calls[0][1]
    if any(each.risk == "harm" for _, each in calls):  # even a warning would put it before a model
        return ""
    if shape.language != "shell":
        return code(shape.tool if shape.language == "sql" else shape.job)
    return code(shape.job) if shape.is_named_in(written(calls, agreement)) else ""


def _for_each_name(traits: Sequence[Trait], rows: Episodes) -> set[str]:
    """A fix that follows the name says all that the fix for one name would."""
    names = {name for row in rows for name in _names(row)[:1]}
    return {f"{t.name} {t.value.replace(f'{SLOT}0', name)}" for t in traits for name in names}


def _traits(row: Row[Episode]) -> set[Trait]:
    return {trait for remedy in row.seen.remedies for trait in remedy.traits}


def _remedy(row: Row[Episode], trait: Trait) -> Remedy:
    return next(remedy for remedy in row.seen.remedies if trait in remedy.traits)


def _names(row: Row[Episode]) -> tuple[str, ...]:
    return row.seen.names


def _says_nothing(trait: Trait, action: str) -> bool:
    """Whether the very thing on which the runs agree had to be left out."""
    if trait.kind == "after":
        return SLOT not in trait.value and not all(
            word in action for word in (*trait.name.split()[1:], trait.value)
        )
    return trait.kind == "with" and trait.value not in action


def _shows_a_value(argument: str, action: str) -> bool:
    """Whether the action gives the argument's value, or says where that comes from."""
    return re.search(rf'\b{re.escape(argument)}="?(?:\w|<from)', action) is not None


def _difference(trait: Trait, action: str) -> str:
    """Says how the call differs from the one that failed, where the call alone does not show it."""
    name, is_quoted, _ = trait.name.partition(AS_A_STRING)
    if trait.kind == "without":
        return f", with {code(name)} not{AS_A_STRING}" if is_quoted else f", without {code(name)}"
    if trait.kind == "instead":
        return " instead"
    if trait.kind == "another":
        return f", with another {code(name)}"
    is_left_out = (
        trait.kind == "with" and name_words(name) and name_words(name)[-1] not in action.lower()
    )
    return f", with {code(name)}{is_quoted}" if is_left_out else ""
