"""Practices: what runs had to find out, in a whole scope or in tasks like one at hand."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from statistics import mean

from hippostream.actions.model import Effect
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.copying import were_copied
from hippostream.lessons.evidence import JobUsage, Row, Summary
from hippostream.lessons.lesson import Lesson, code, in_turn, lesson_id, runs
from hippostream.lessons.weights import CONTRADICTIONS
from hippostream.lessons.writing import written

Summaries = Sequence[Row[Summary]]

_LONGEST_WAY = 6
# Any agent tries these first, so they are no finding unless the runs add something to them.
_FIRST_GUESS = re.compile(
    r"(?:python3? -m )?(?:pytest|unittest|npm (?:test|install)|(?:go|cargo|mvn) (?:test|build))"
    r'(?: (?:-\w+|"?<[\w ]+>"?))*'
)


def common_jobs(rows: Summaries, share: float) -> list[str]:
    """Returns the topics of the jobs that so many of these runs did, in their usual order."""
    positions: defaultdict[str, list[int]] = defaultdict(list)
    for row in rows:
        for position, job in enumerate(row.seen.jobs):
            positions[job].append(position)
    common = (job for job, its in positions.items() if len(its) >= share * len(rows))
    return sorted(common, key=lambda job: (mean(positions[job]), job))


def practice_of(topic: str, rows: Sequence[Row[JobUsage]], agreement: Agreement) -> Lesson | None:
    """A command that most of a scope's runs have needed. `rows` are those that tried it."""
    newer = list(takewhile(lambda row: not row.seen.worked, rows))
    errors = Counter(use.error for row in newer for use in row.seen.uses[-1:])
    if max(errors.values(), default=0) >= CONTRADICTIONS:
        return None
    id_ = lesson_id(topic)
    shapes = [(row, row.seen.worked) for row in rows if row.seen.worked and id_ not in row.run.told]
    support = [row for row, _ in shapes]
    if not agreement.holds(support) or shapes[0][1].language != "shell":
        return None
    action = written(shapes, agreement)
    names_its_job = shapes[0][1].is_named_in(action)
    if not names_its_job or "<package>" in action or not agreement.policy.shows(shapes[0][1]):
        return None
    if _FIRST_GUESS.fullmatch(action):
        return None
    text = f"Most runs here have run {code(action)} ({len(support)})."
    return Lesson(
        id_,
        "practice",
        text,
        support,
        shapes[0][1].tool,
        action=action,
        jobs=(shapes[0][1].job,),
        is_copied=were_copied(shapes, agreement),
    )


def way_of(steps: Mapping[str, Sequence[Row[JobUsage]]], agreement: Agreement) -> Lesson | None:
    """The calls that nearly all runs of a recurring task have made, by their topics in order."""
    shapes = [[(row, row.seen.worked) for row in its if row.seen.worked] for its in steps.values()]
    firsts = [each[0][1] for each in shapes if each]
    if not 2 <= len(firsts) == len(steps) <= _LONGEST_WAY:
        return None
    if all(shape.effect in (Effect.READS, Effect.NONE) for shape in firsts):
        return None
    id_ = lesson_id([*steps][-1], *steps)
    support = [row for row, _ in min(shapes, key=len) if id_ not in row.run.told]
    actions = [written(each, agreement, longest=0) for each in shapes]
    if not (agreement.holds(support) and all(actions) and all(map(agreement.policy.shows, firsts))):
        return None
    text = f"In tasks like this one, {runs(len(support))} called {in_turn(actions)}."
    return Lesson(
        id_,
        "practice",
        text,
        support,
        firsts[-1].tool,
        action=" && ".join(actions),
        jobs=tuple(shape.job for shape in firsts),
        is_copied=any(were_copied(each, agreement) for each in shapes),
    )
