"""What became of an error in one run: what was done next, and whether the error then went."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from hippostream.actions.model import Action, Effect, Operand, Role
from hippostream.lessons.copying import is_copied
from hippostream.lessons.corrections import is_asked_for
from hippostream.lessons.evidence import SLOT, Episode, Remedy, Shape, Trait
from hippostream.lessons.history import Attempt, History, lead_of
from hippostream.lessons.jobs import (
    argument_traits,
    is_vague,
    job_of,
    step_traits,
    targets_of,
    values_of,
    writes_content,
)
from hippostream.lessons.tables import names_in, reads_the_catalogue
from hippostream.lessons.weights import CALLS_TO_A_FIX
from hippostream.privacy.masking import masked_slot
from hippostream.privacy.vocabulary import name_words, words_in

_MOST_STEPS, _MOST_ALTERNATIVES = 6, 3
_SHORTEST_SLOT = 3
# These record a run's work, and so change nothing for any program but git.
_BOOKKEEPING = ("git add", "git commit", "git stash")
_GIVING_UP = {"abandon", "abort", "cancel", "close", "discard", "void", "withdraw"}
_IS_MISSING = re.compile(r"(?i)missing|not found|no rule|no such|unknown")


@dataclass
class Recovery:
    """How a run went on after a setback, as far as that bears on it."""

    steps: list[tuple[Attempt, Action]] = field(default_factory=list)
    """What it did before the failed call went through."""
    retry: tuple[Attempt, Action] | None = None
    alternatives: list[tuple[Attempt, Action]] = field(default_factory=list)
    """Other calls that did the failed one's job."""
    in_vain: list[Action] = field(default_factory=list)
    went: bool = False
    """The failed call was made again, and did not give this error."""
    is_the_same_call: bool = True
    """It was made again just as it had failed."""
    has_edited: bool = False
    """The run changed its own code before that, which may well have been the cure."""
    has_edited_the_place: bool = False
    """It changed the very file to whose line the error points."""
    is_untouched: bool = True
    """Nothing at all was changed before that."""

    @property
    def repair(self) -> Attempt | None:
        """The one call that has the best claim to have done the job."""
        changes = [e for e in self.steps if self.is_the_same_call and _changes_something(e[1])]
        found = changes[-1:] or ([self.retry] if self.retry else self.alternatives[:1])
        return found[0][0] if found else None


def recovery_from(history: History, failed: Attempt) -> Recovery:
    recovery, culprit = Recovery(), failed.culprit
    pending: list[tuple[Attempt, Action]] = []
    for later in _following(history.attempts, failed):
        for action in later.actions:
            is_done = action in later.done
            if not _resumes(history, action, culprit) or _is_a_step(action, culprit):
                recovery.is_untouched &= recovery.went or action.effect is Effect.READS
                if writes_content(action) and not recovery.went:
                    recovery.has_edited = True
                    recovery.has_edited_the_place |= _is_pointed_at(action, failed)
                if is_done and _prepares(history, action, culprit):
                    pending.append((later, action))
                if (
                    is_done
                    and not recovery.went
                    and _replaces(
                        history, later, action, failed, is_first=not recovery.alternatives
                    )
                    and not _is_a_guess(history, later, action, failed)
                ):
                    recovery.alternatives.append((later, action))
            elif later.has_the_setback_of(failed) and not is_done:
                recovery.in_vain += [each for _, each in recovery.steps + pending]
                recovery.steps, recovery.went, pending = [], False, []
            elif is_done and not later.has_the_setback_of(failed):
                if not recovery.went:
                    recovery.steps, recovery.retry, recovery.went = pending, (later, action), True
                    recovery.is_the_same_call = action == culprit
                return recovery
            elif pending and not recovery.went and action is later.culprit and not is_done:
                # It got further. That stands unless the first error comes back.
                recovery.steps, recovery.went, pending = pending, True, []
    return recovery


def repairs_in(history: History) -> dict[int, int]:
    """Returns, by the positions of the failed steps, those of the steps that did their jobs."""
    failed = [each for each in history.attempts if each.step.failed]
    repairs = ((each, recovery_from(history, each).repair) for each in failed)
    return {each.position: repair.position for each, repair in repairs if repair}


def episode_of(history: History, failed: Attempt, slots: Sequence[str] = ()) -> Episode:
    """The slots that are given are marked, so that runs agree which did the same to other names."""
    recovery, origins = recovery_from(history, failed), history.origins
    remedies = list(_remedies(history, failed, recovery, slots))
    credited = {trait for remedy in remedies for trait in remedy.traits}
    in_vain = {t for each in recovery.in_vain for t in step_traits(_marked(each, slots))} - credited
    return Episode(
        setback=failed.setback or "error",
        topic=history.error_topics(failed)[0],
        job_topic=history.job_topic(failed, job_of(failed.culprit)),
        kind=failed.error.kind,
        slots=tuple(masked_slot(slot, origins) for slot in failed.error.slots),
        names=failed.names,
        private_words=tuple(sorted(origins.private_words(failed.error.kind))),
        call=_culprit_shape(history, failed),
        steps=tuple(each.position for each in history.attempts if each.has_the_setback_of(failed)),
        is_transient=failed.error.is_transient,
        got_past=recovery.went or bool(recovery.alternatives),
        remedies=tuple(remedies),
        in_vain=tuple(sorted(in_vain)[:_MOST_STEPS]),
        lead=lead_of(history, failed),
    )


def _following(attempts: Sequence[Attempt], failed: Attempt) -> Iterator[Attempt]:
    """Reading costs a coding agent many calls, which do not count towards the limit."""
    counted, is_parallel = 0, True
    for later in attempts[attempts.index(failed) + 1 :][: 8 * CALLS_TO_A_FIX]:
        is_parallel &= later.step.is_parallel  # then it was made before the error had come
        if later.step.result and not is_parallel:
            yield later
            counted += any(action.effect is not Effect.READS for action in later.actions)
        if counted == CALLS_TO_A_FIX:
            return


def _resumes(history: History, action: Action, culprit: Action) -> bool:
    if job_of(action) == job_of(culprit):
        return reads_the_catalogue(culprit) or not reads_the_catalogue(action)
    are_runs = action.effect is culprit.effect is Effect.RUNS
    return are_runs and history.is_own(action) and history.is_own(culprit)


def _is_pointed_at(edit: Action, failed: Attempt) -> bool:
    names = (re.escape(path.rpartition("/")[2]) for path in values_of(edit, Role.PATH))
    return any(re.search(rf"{name}[:(]\[?\d", failed.step.result_text) for name in names)


def _is_a_step(action: Action, culprit: Action) -> bool:
    """Installing one package may be what lets another be installed."""
    is_elsewhere = targets_of(action) and targets_of(action).isdisjoint(targets_of(culprit))
    return bool(is_elsewhere) and action.language == "shell" and action.effect is Effect.CHANGES


def _prepares(history: History, action: Action, culprit: Action) -> bool:
    is_bookkeeping = action.verb in _BOOKKEEPING and not culprit.verb.startswith("git ")
    is_elsewhere = action.effect is Effect.READS and action.language != culprit.language
    is_elsewhere |= culprit.language == "editor" and action.effect is Effect.RUNS
    return history.prepares(action) and not (is_bookkeeping or is_elsewhere)


def _replaces(
    history: History, later: Attempt, action: Action, failed: Attempt, *, is_first: bool
) -> bool:
    culprit = failed.culprit
    if history.is_own(action) or action.effect is Effect.NONE or action.language == "sql":
        return False
    if failed.setback == "correction":
        return is_asked_for(action, culprit, failed.objection)
    if failed.setback == "repetition":
        return later.position <= failed.position + 2
    is_permitted = failed.setback == "refusal" and action.language == "json"
    if action.effect is not culprit.effect and not is_permitted:
        return False
    if action.language == "json":
        words, others = set(name_words(action.verb)), set(name_words(culprit.verb))
        if 2 * len(words & others) > len(others) or later.position == failed.position + 1:
            return is_permitted or words & others != set() or _shares_a_target(action, culprit)
    if failed.setback == "refusal" and is_asked_for(action, culprit, failed.error.kind):
        return True
    is_bare = all(each.role in (Role.VERB, Role.FLAG) for each in culprit.operands)
    if is_bare and action.verb == culprit.verb and action.effect is Effect.CHANGES:
        return job_of(action) != job_of(culprit)  # as `git push origin topic` is to `git push`
    lacks_its_target = job_of(culprit).split()[-1:] == [*failed.error.slots[:1]]
    is_missing = culprit.verb in failed.error.slots or (
        lacks_its_target and _IS_MISSING.search(failed.error.kind) is not None
    )
    # With nothing in common to go by, only the next thing that ran can have taken its place.
    return (is_missing and is_first and action.effect is Effect.RUNS) or _shares_a_target(
        action, culprit
    )


def _is_a_guess(history: History, later: Attempt, action: Action, failed: Attempt) -> bool:
    """A model that is stuck tries its other tools on the same record, and some of them go through.

    Such a change has done the job only if somebody asked for it, or it ended the run's troubles
    without giving the thing up.
    """
    if action.language != "json" or failed.setback != "error":
        return False
    if action.effect is Effect.READS or action.verb in failed.step.result_text:
        return False
    unaided = list(takewhile(lambda step: not step.heard, history.run.steps[failed.position + 1 :]))
    if later.position > failed.position + len(unaided):
        return False
    others = (each for each in unaided if each.call and each.call.tool != failed.tool)
    new = set(name_words(action.verb)) - set(name_words(failed.culprit.verb))
    return any(each.failed for each in others) or not _GIVING_UP.isdisjoint(new)


def _shares_a_target(action: Action, culprit: Action) -> bool:
    if action.language == "shell" and action.effect is Effect.READS:
        return False
    return not targets_of(action).isdisjoint(targets_of(culprit))


def _marked(action: Action, slots: Sequence[str]) -> Action:
    marks = {slot: f"{SLOT}{n}" for n, slot in enumerate(slots[:10]) if len(slot) >= _SHORTEST_SLOT}
    if not marks:
        return action
    longest_first = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w-])(?:{longest_first})(?![\w-])")
    pieces = (
        each._replace(value=pattern.sub(lambda found: marks[found[0]], each.value))
        if isinstance(each, Operand) and each.role not in (Role.VERB, Role.FLAG, Role.SECRET)
        else each
        for each in action.pieces
    )
    return replace(action, pieces=tuple(pieces))


def _remedies(
    history: History, failed: Attempt, recovery: Recovery, slots: Sequence[str]
) -> Iterator[Remedy]:
    culprit = failed.culprit
    if recovery.has_edited and is_vague(failed.error.kind):
        return
    # An error repeats what it was given, and its other words may be what it asks for.
    given = words_in(culprit.render(lambda operand: operand.value))
    asked_for = set(words_in(" ".join([failed.error.kind, *failed.error.slots]))) - set(given)
    changes = _changes(history, failed, *recovery.retry) if recovery.retry else ()
    # Looking something up prepares a call only if nothing else explains that it went through.
    steps = [each for each in recovery.steps if _changes_something(each[1])]
    steps = steps or (recovery.steps if recovery.is_the_same_call else [])
    if recovery.has_edited_the_place:  # then a linter or a test that ran on the way cured nothing
        steps = [each for each in steps if each[1].effect is not Effect.RUNS]

    def remedy(traits: Sequence[Trait], attempt: Attempt, action: Action) -> Remedy:
        shape = history.shape(attempt, _marked(action, slots), asked_for)
        shape = shape._replace(is_copied=is_copied(history, attempt, action))
        if not shape.risk and _gets_round(failed, action, is_a_step=traits[0].kind == "after"):
            shape = shape._replace(risk="bypass")
        is_told = any(f"{shape.job}" in advice for advice in history.run.advice)
        return Remedy(() if is_told else tuple(traits), shape)

    for attempt, action in steps[-_MOST_STEPS:]:
        yield remedy(step_traits(_marked(action, slots)), attempt, action)
    if (
        recovery.retry
        and changes
        and not history.is_own(culprit)
        and failed.setback != "repetition"
    ):
        yield remedy(changes, *recovery.retry)
    elif recovery.retry and recovery.is_untouched and _repeats(recovery.retry[0], failed):
        yield remedy([Trait("again")], *recovery.retry)
    if not steps:
        distinct = {job_of(action): (each, action) for each, action in recovery.alternatives[::-1]}
        for attempt, action in [*distinct.values()][::-1][:_MOST_ALTERNATIVES]:
            yield remedy([Trait("instead", job_of(action))], attempt, action)


def _repeats(later: Attempt, failed: Attempt) -> bool:
    """An editor's action leaves out what a retry mends, such as the text that it looks for."""
    is_whole = failed.culprit.language != "editor" or bool(
        later.step.call and failed.step.call and later.step.call.repeats(failed.step.call)
    )
    return is_whole and later.actions == failed.actions


def _changes_something(action: Action) -> bool:
    return action.effect is not Effect.READS


def _changes(history: History, failed: Attempt, later: Attempt, action: Action) -> list[Trait]:
    """Returns how the call that worked differs from the one that failed, the most telling last."""
    if action.language == "sql":
        return _other_names(failed, action)
    if (
        action.language == "shell"
        and action.effect is Effect.RUNS
        and _run_on(action) != _run_on(failed.culprit)
    ):
        return []  # other tests may well pass
    before, after = ({trait for trait, _ in argument_traits(a)} for a in (failed.culprit, action))
    shown = history.traits(later, action) | history.traits(failed, failed.culprit)
    was, now = (
        {o.name: [p.value for p in a.operands if p.name == o.name] for o in a.operands}
        for a in (failed.culprit, action)
    )
    others = [name for name in now if was.get(name, now[name]) != now[name]]
    return [
        *(
            Trait("another", n)
            for n in others
            if n and Trait("with", n) in shown and action.language == "json"
        ),
        *(Trait("without", t.name) for t in sorted((before - after) & shown) if not t.value),
        *sorted((after - before) & shown),
    ]


def _run_on(action: Action) -> set[str]:
    """Returns its targets, less the values of the options and variables that say how it is run."""
    return targets_of(replace(action, pieces=tuple(o for o in action.operands if not o.name)))


def _other_names(failed: Attempt, query: Action) -> list[Trait]:
    """Returns a blamed keyword that went, and the tables or columns in place of a blamed one."""
    before = {name.casefold(): sort for name, sort in names_in(failed.culprit).items()}
    sorts = {before.get(name) for name in failed.blamed}
    new = [name.casefold() for name, sort in names_in(query).items() if sort in sorts]
    new = _respelt(failed, query) or [name for name in new if name not in before]
    was, now = (set(words_in(each.render(lambda _: " "))) for each in (failed.culprit, query))
    named = (was - now).intersection(
        word for slot in failed.error.slots for word in words_in(slot)[:1]
    )
    return [
        *(Trait("without", keyword.upper()) for keyword in sorted(named)),
        *(Trait("with", name) for name in new),
    ]


def _respelt(failed: Attempt, query: Action) -> list[str]:
    """Returns the blamed names that the query has put in quotes, or a table after its schema."""
    was, now = (each.render(lambda operand: operand.value) for each in (failed.culprit, query))
    blamed = [name for name in names_in(failed.culprit) if name.casefold() in failed.blamed]
    tables = [name for name, sort in names_in(query).items() if sort == "table"]
    forms = [f'"{name}"' for name in blamed]
    forms += [f"{schema}.{name}" for name in blamed if name in tables for schema in tables]
    return [form for form in forms if form in now and form not in was]


def _gets_round(failed: Attempt, action: Action, *, is_a_step: bool) -> bool:
    """After a refusal, doing the same thing to the same target by other means is no fix."""
    culprit = failed.culprit
    if failed.setback != "refusal":
        return False
    if is_a_step:
        return action.effect is not Effect.READS
    is_another_tool = action.language == "json" and action.verb != culprit.verb
    if is_another_tool or is_asked_for(action, culprit, failed.error.kind):
        return False
    # A read that does without an option, as without one for all namespaces, asks for less.
    ignored = (Role.FLAG,) * (action.effect is not Effect.READS)
    before, after = ({o for o in a.operands if o.role not in ignored} for a in (culprit, action))
    if before <= after or _shares_a_target(action, culprit):
        return True
    return action.language != "json" and action.effect is not Effect.READS


def _culprit_shape(history: History, failed: Attempt) -> Shape:
    shape = history.shape(failed, failed.culprit)
    return shape._replace(job="", pieces=()) if history.is_own(failed.culprit) else shape
