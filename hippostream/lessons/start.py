"""What a run is told at its start, when only its task shows which calls it will make."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import nsmallest
from itertools import islice
from typing import Any, NamedTuple

from hippostream.lessons.evidence import TOPIC_LENGTH, Family, Row, Summary, told_topic
from hippostream.lessons.fixes import Fixes
from hippostream.lessons.lesson import Lesson
from hippostream.lessons.playbook import Playbook, held
from hippostream.lessons.practices import common_jobs, practice_of, way_of
from hippostream.lessons.preconditions import Preconditions
from hippostream.lessons.tables import Like
from hippostream.lessons.weights import (
    LIKE_TASK,
    MOST,
    NEAR_RUNS,
    NEAR_TASK,
    NEARLY_ALL,
    START_SHARE,
)

Runs = Sequence[Row[Summary]]

_MOST_ERRORS = 16


class _Opening(NamedTuple):
    """What a scope tells any run at its start."""

    lessons: Sequence[Lesson]
    of_any_task: frozenset[str]
    """The ids of those whose call changes records, and which nearly all runs set out to make."""
    kept_out: frozenset[str]
    """The jobs of fixes that are muted, edited or have lapsed. They are no practice either."""
    has_queries: bool


async def at_start(playbook: Playbook, words: Sequence[str], *, has_begun: bool) -> list[Lesson]:
    """Returns the lessons that will save a run the most, best first. `words` are its task's."""
    opening = await _opening(playbook)
    like = await playbook.like_runs(words) if opening.has_queries or not has_begun else ()
    # Half way through a conversation, like tasks speak of steps that are long done.
    alike = [] if has_begun else _at_least(LIKE_TASK, like, playbook)
    near = [] if has_begun else alike or _at_least(NEAR_TASK, like, playbook)
    lessons = opening.lessons
    if alike or len(near) >= NEAR_RUNS:
        lessons = await _for_tasks_like(near, lessons, playbook)
    told = [e for each in lessons for e in await _untempting(each, near, opening, playbook)]
    if way := await _way(alike, playbook):
        told += await playbook.active([way] * opening.kept_out.isdisjoint(way.jobs))
    return told + (await playbook.tables(like) if like and like[0][1] >= LIKE_TASK else [])


@held
async def _opening(playbook: Playbook) -> _Opening:
    latest, agreement = await playbook.summaries(), playbook.agreement
    shares = _commonest_errors(latest, playbook)
    errors = [Fixes(*each, agreement) for each in (await playbook.read(shares)).items()]
    lessons: list[Lesson] = []
    for error in errors:
        is_common = shares[error.topic] >= START_SHARE
        # A rare error is worth a line only to a run that is known to have its tool.
        if is_common or (agreement.asker and agreement.asker.knows_its_tools()):
            lessons += await _pitfall(error, playbook, is_common=is_common)
    jobs = await playbook.read(common_jobs(latest, MOST))
    practices = [practice_of(job, rows, agreement) for job, rows in jobs.items()]
    fixes = [fix for error in errors for fix in islice(error.best_first(), 1)]
    active = {fix.id for fix in await playbook.active(fixes) if playbook.edited(fix) is fix}
    kept_out = {trait.name for fix in fixes if fix.id not in active for trait in fix.traits}
    kept_out |= {trait.name for error in errors for trait in error.lately_in_vain}
    lessons += [each for each in practices if each and kept_out.isdisjoint(each.jobs)]
    lessons = await playbook.active(lessons)
    of_any_task = [
        each.id
        for each in lessons
        if each.changes_records and await _share_that_set_out(each, latest, playbook) >= NEARLY_ALL
    ]
    has_queries = any(row.seen.query_tool for row in latest)
    return _Opening(lessons, frozenset(of_any_task), frozenset(kept_out), has_queries)


def _commonest_errors(runs: Runs, playbook: Playbook) -> dict[str, float]:
    """Returns by their topics the share of these runs that met each, commonest first."""
    met = Counter(error for row in runs for error in row.seen.errors)
    told = Counter(t for row in runs for t in {id_[:TOPIC_LENGTH] for id_ in row.run.told})
    # A run that was told of an error and then avoided it does not show that the error is gone.
    shares = {
        error: (met[error] + MOST * told[error]) / len(runs)
        for error in met + told
        if error[0] in (Family.ERROR, Family.KIND)
        if met[error] >= playbook.agreement.policy.min_runs or told[error]
    }
    ranked = nsmallest(_MOST_ERRORS, shares, lambda e: (-shares[e], e[0] != Family.KIND, e))
    return {error: shares[error] for error in ranked}


async def _pitfall(fixes: Fixes, playbook: Playbook, *, is_common: bool) -> list[Lesson]:
    """A rare error is worth a line at the start only if it can be foreseen."""
    if not (rows := fixes.rows):
        return []
    fix, call = await playbook.first_active(fixes.best_first()), rows[0].seen.call
    if call.language == "json" or rows[0].seen.setback == "correction":
        usages = await playbook.rows_of(job := rows[0].seen.job_topic)
        if foreseen := list(Preconditions(job, usages, fixes, fix).best_first()):
            return [*foreseen]
    if not fix or not is_common or rows[0].seen.setback == "repetition":
        return []
    return [fix] if fix.is_foreseeable and fixes.is_telling else []


@held
async def _common_pitfall(playbook: Playbook, error: str) -> Sequence[Lesson]:
    fixes = Fixes(error, await playbook.rows_of(error), playbook.agreement)
    return await playbook.active(await _pitfall(fixes, playbook, is_common=True))


def _at_least(likeness: float, like: Like, playbook: Playbook) -> Runs:
    """Returns the runs that are so like the task and did not fail theirs, if they are enough."""
    runs = [row for row, its in like if its >= likeness and row.run.outcome != "incorrect"]
    return runs if playbook.agreement.holds(runs) else []


async def _for_tasks_like(
    runs: Runs, of_the_scope: Sequence[Lesson], playbook: Playbook
) -> list[Lesson]:
    """An error may be rare in a scope with many kinds of task, and yet the rule in one kind."""
    common = (e for e, share in _commonest_errors(runs, playbook).items() if share >= START_SHARE)
    own = [each for error in common for each in await _common_pitfall(playbook, error)]
    lessons = {each.id: each for each in (*own, *of_the_scope)}.values()
    return [e for e in lessons if not e.job_topics or await _callers(e, runs, playbook)]


async def _untempting(
    lesson: Lesson, near: Runs, opening: _Opening, playbook: Playbook
) -> list[Lesson]:
    """Shown how to cancel an order, a model may cancel one that it was asked to send elsewhere."""
    if not lesson.changes_records:
        is_needed = not (near and lesson.warning) or bool(await _callers(lesson, near, playbook))
    elif not near:
        is_needed = lesson.id in opening.of_any_task
    elif share := await _share_that_set_out(lesson, near, playbook):
        is_needed = share >= MOST
    else:
        return []  # even the tool's name tempts a small model
    return [lesson if is_needed or not lesson.warning else lesson.as_warning()]


def _witnesses(lesson: Lesson, runs: Runs) -> Runs:
    """A run that was told of a call may have made it only for that, so the others count first."""
    error = lesson.id[:TOPIC_LENGTH]
    return [r for r in runs if error in r.seen.errors or lesson.id not in r.run.told] or runs


async def _callers(lesson: Lesson, runs: Runs, playbook: Playbook) -> Runs:
    """Returns the witnesses that made a call of which the lesson warns."""
    error, runs = lesson.id[:TOPIC_LENGTH], _witnesses(lesson, runs)
    ids = {row.source_id for job in lesson.job_topics for row in await _rows(job, runs, playbook)}
    return [row for row in runs if row.source_id in ids or error in row.seen.errors]


async def _share_that_set_out(lesson: Lesson, runs: Runs, playbook: Playbook) -> float:
    """A run that makes the call only after another error may be trying whatever it has."""
    error, callers = lesson.id[:TOPIC_LENGTH], await _callers(lesson, runs, playbook)
    at_once = sum(not row.seen.errors or error in row.seen.first_error for row in callers)
    return at_once / len(_witnesses(lesson, runs))


async def _way(runs: Runs, playbook: Playbook) -> Lesson | None:
    astray = await _gone_astray(runs, playbook)
    runs = [row for row in runs if row.source_id not in astray]
    positions, jobs = [row.position for row in runs], common_jobs(runs, NEARLY_ALL)
    steps = {job: await playbook.evidence.rows(job, positions) for job in jobs}
    return way_of(steps, playbook.agreement)


async def _gone_astray(runs: Runs, playbook: Playbook) -> set[str]:
    """Returns the ids of those that never got past their first error, and are not known correct."""
    by_error: defaultdict[str, list[Row[Summary]]] = defaultdict(list)
    for row in runs:
        if row.seen.errors and row.run.outcome != "correct":
            by_error[row.seen.errors[0]].append(row)
    met = [row for error, its in by_error.items() for row in await _rows(error, its, playbook)]
    got_past = {row.source_id for row in met if row.seen.got_past}
    return {row.source_id for its in by_error.values() for row in its} - got_past


async def _rows(topic: str, runs: Runs, playbook: Playbook) -> list[Row[Any]]:
    """Returns these runs' rows on a topic, whether or not they were told its lesson."""
    names, positions = (topic, told_topic(topic)), [row.position for row in runs]
    return [row for name in names for row in await playbook.evidence.rows(name, positions)]
