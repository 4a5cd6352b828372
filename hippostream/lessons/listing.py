"""A scope's lessons as a person reads them: best first, each with its state and its worth."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import Episode, Row
from hippostream.lessons.fixes import Fix
from hippostream.lessons.lesson import Kind, Lesson, code, without_echoes
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.source import EvidenceSource

State = Literal["proposed", "active", "muted", "retired"]

MOST_LESSONS, MOST_CHARACTERS = 8, 1400
"""So much of a scope fits a screen, and is little enough for an agent to read in every run."""

_LEAST_SAVED = 2
# Outside a code span, Claude Code takes `@path` in an instruction file for a file to read.
_CODE_OR_IMPORT = re.compile(r"(?<!`)(`++).*?(?<!`)\1(?!`)|(?<!\w)(@)")


class Entry(BaseModel):
    id: str
    kind: Kind | Literal["rule"]
    scope: str
    text: str
    state: State = "active"
    author: Literal["runs", "person", "llm"] = "runs"
    runs: int = 0
    """How many runs support it, of the latest that bear on it."""
    saved: int = 0
    """An estimate of the calls that those runs would have saved by knowing it."""
    source_ids: list[str] = []
    """The newest of those runs."""
    is_minor: bool = Field(default=False, exclude=True)
    """A run may be told it at the right moment, but it is not worth a line in a summary."""


async def list_lessons(
    evidence: EvidenceSource, agreement: Agreement, scope: str | None = None
) -> dict[str, list[Entry]]:
    """Returns by scope all its lessons, best first, also those that are muted or retired."""
    topics: defaultdict[str, list[str]] = defaultdict(list)
    for topic, its_scope in await evidence.topics(agreement.policy.min_runs):
        if scope in (None, its_scope):
            topics[its_scope].append(topic)
    return {
        name: await _entries(Playbook(evidence, name, agreement), topics[name])
        for name in sorted(topics)
    }


def summary_of(entries: Iterable[Entry]) -> list[Entry]:
    """Returns the first active lessons that are worth a line, as many as fit a screen."""
    kept: list[Entry] = []
    for entry in entries:
        fits = sum(len(each.text) for each in (*kept, entry)) <= MOST_CHARACTERS
        if fits and entry.state == "active" and not entry.is_minor:
            kept.append(entry)
    return kept[:MOST_LESSONS]


def markdown_of(entries: Sequence[Entry]) -> str:
    """Writes one line for each lesson. Those of several scopes stand under their scopes' names."""
    scopes: defaultdict[str, list[str]] = defaultdict(list)
    for entry in entries:
        scopes[entry.scope].append(f"- {_one_line(entry.text)}")
    return "\n\n".join(_section(scope, lines, scopes) for scope, lines in scopes.items())


async def _entries(playbook: Playbook, topics: Iterable[str]) -> list[Entry]:
    found = {each.id: each for topic in topics for each in await playbook.about(topic)}
    lessons = sorted(found.values(), key=lambda each: (-_saved(each), -len(each.rows), each.id))
    policy, retired = playbook.agreement.policy, await playbook.retired(list(found))

    def state_of(lesson: Lesson) -> State:
        is_muted = policy.mutes_lesson(lesson.id) or policy.mutes(lesson.tool)
        return "muted" if is_muted else "retired" if lesson.id in retired else "active"

    major = _worth_a_line([each for each in lessons if state_of(each) == "active"])
    return [
        Entry(
            id=lesson.id,
            kind=lesson.kind,
            scope=playbook.scope,
            text=lesson.text,
            state=state_of(lesson),
            runs=len(lesson.rows),
            saved=_saved(lesson),
            source_ids=lesson.source_ids,
            is_minor=lesson.id not in major,
        )
        for lesson in lessons
    ]


def _worth_a_line(lessons: Sequence[Lesson]) -> set[str]:
    """Returns their ids. A dead end is none, since it gives a reader nothing to do."""
    telling = [each for each in lessons if _saved(each) >= _LEAST_SAVED]
    pitfalls: dict[tuple[str, str], Lesson] = {}
    for lesson in without_echoes(each for each in telling if each.kind != "practice"):
        if lesson.action or lesson.kind == "precondition":
            pitfalls.setdefault((lesson.error or lesson.id, lesson.action), lesson)
    named = " ".join(each.text for each in pitfalls.values())
    practices = (e for e in telling if e.kind == "practice" and code(e.action) not in named)
    return {each.id for each in (*pitfalls.values(), *practices)}


def _saved(lesson: Lesson) -> int:
    """A fix spares the calls that gave its error. Any other lesson is taken to spare one a run."""
    if not isinstance(lesson, Fix):
        return len(lesson.rows)
    rows: Sequence[Row[Episode]] = lesson.rows
    # Nothing spares the first failure where the fix is to try again, or where there is none.
    is_foreseen = bool(lesson.traits) and lesson.traits[0].kind not in ("again", "another")
    return sum(len(row.seen.steps) - (not is_foreseen) for row in rows)


def _section(scope: str, lines: list[str], scopes: Mapping[str, object]) -> str:
    heading = f"In {code(_one_line(scope))}:" if scope else "In runs with no scope:"
    return "\n".join([heading, "", *lines] if len(scopes) > 1 else lines)


def _one_line(text: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return _CODE_OR_IMPORT.sub(lambda found: r"\@" if found[2] else found[0], line)
