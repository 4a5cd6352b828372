"""A scope's lessons as a person reads them: best first, each with its state and its worth."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from hippostream.intervals import Estimate
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.evidence import TOPIC_LENGTH, Episode, Family, Row
from hippostream.lessons.fixes import Fix
from hippostream.lessons.lesson import Kind, Lesson, code, without_echoes
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.rules import Written
from hippostream.lessons.source import EvidenceSource
from hippostream.lessons.standing import ON_TRIAL
from hippostream.lessons.trials import trials_of
from hippostream.schemas.lessons import EVERY_SCOPE, LessonState, When, is_learned

MOST_LESSONS, MOST_CHARACTERS = 8, 1400
"""So much of a scope fits a screen, and is little enough for an agent to read in every run."""

_LEAST_SAVED = 2
# Outside a code span, Claude Code takes `@path` in an instruction file for a file to read.
_CODE_OR_IMPORT = re.compile(r"(?<!`)(`++).*?(?<!`)\1(?!`)|(?<!\w)(@)")


class TrialResult(BaseModel):
    """How many runs were told a lesson or as controls were not, and how many then met its error."""

    told: int
    told_met: int
    control: int
    control_met: int
    saved: Estimate | None
    """By how much it lowers the share that meet the error, with the 95% interval."""


class Entry(BaseModel):
    id: str
    kind: Kind
    scope: str
    text: str
    state: LessonState = "active"
    author: Literal["runs", "person", "llm"] = "runs"
    runs: int = 0
    """How many runs support it, of the latest that bear on it."""
    saved: int = 0
    """An estimate of the calls that those runs would have saved by knowing it."""
    source_ids: list[str] = []
    """The newest of those runs."""
    reason: str | None = None
    """Says why it has its state, unless that goes without saying."""
    when: When | None = None
    on_trial: bool = False
    trial: TrialResult | None = None
    """Null unless runs on either side of a trial have come to its moment."""
    is_minor: bool = Field(default=False, exclude=True)
    """A run may be told it at the right moment, but it is not worth a line in a summary."""


async def list_lessons(
    evidence: EvidenceSource, agreement: Agreement, scope: str | None = None
) -> dict[str, list[Entry]]:
    """Returns by scope all its lessons in any state: the rules, and then the best first."""
    topics: defaultdict[str, list[str]] = defaultdict(list)
    for topic, its_scope in await evidence.topics(agreement.policy.min_runs):
        topics[its_scope].append(topic)
    written = [each for each in agreement.policy.written.values() if each.text]
    listed = {}
    for name in sorted({*topics, *(each.scope for each in written)}):
        if scope is None or name in (scope, EVERY_SCOPE):
            playbook = Playbook(evidence, name, agreement)
            found = {e.id: e for topic in topics[name] for e in await playbook.about(topic)}
            ids = [each.id for each in written if each.scope == name and each.id not in found]
            others = [await _lesson(playbook, id_) for id_ in ids]
            listed[name] = await _entries(playbook, [*found.values(), *filter(None, others)])
    return listed


async def entry_of(playbook: Playbook, lesson_id: str) -> Entry | None:
    lesson = await _lesson(playbook, lesson_id)
    return (await _entries(playbook, [lesson]))[0] if lesson else None


def summary_of(entries: Iterable[Entry]) -> list[Entry]:
    """Returns the first active lessons that are worth a line, as many as fit a screen."""
    kept: list[Entry] = []
    for entry in entries:
        fits = sum(len(each.text) for each in (*kept, entry)) <= MOST_CHARACTERS
        if fits and entry.state == "active" and not entry.is_minor:
            kept.append(entry)
    return kept[:MOST_LESSONS]


def for_export(entries: Iterable[Entry], scope: str | None) -> list[Entry]:
    """Returns the active ones that are worth a line. In one scope, `*` needs no heading."""
    kept = [each for each in entries if each.state == "active" and not each.is_minor]
    return kept if scope is None else [each.model_copy(update={"scope": scope}) for each in kept]


def markdown_of(entries: Sequence[Entry]) -> str:
    """Writes one line for each lesson. Those of several scopes stand under their scopes' names."""
    scopes: defaultdict[str, list[str]] = defaultdict(list)
    for entry in entries:
        scopes[entry.scope].append(f"- {_one_line(_moment(entry.when) + entry.text)}")
    return "\n\n".join(_section(scope, lines, scopes) for scope, lines in scopes.items())


async def _lesson(playbook: Playbook, lesson_id: str) -> Lesson | None:
    """A lesson that a person has edited stays when it loses its runs, and then has no rows."""
    about = await playbook.about(lesson_id[:TOPIC_LENGTH]) if is_learned(lesson_id) else []
    learned = next((each for each in about if each.id == lesson_id), None)
    written = playbook.agreement.policy.written.get(lesson_id)
    if learned or not written or not written.text:
        return learned
    if not is_learned(lesson_id):
        return written.as_rule()
    is_a_fix = lesson_id[0] in (Family.ERROR, Family.KIND)
    return Lesson(lesson_id, "fix" if is_a_fix else "practice", written.text, (), "")


async def _entries(playbook: Playbook, lessons: Sequence[Lesson]) -> list[Entry]:
    rules, learned = ([e for e in lessons if (e.kind == "rule") is it] for it in (True, False))
    learned.sort(key=lambda each: (-_saved(each), -len(each.rows), each.id))
    standings = await playbook.standings(lessons)
    trials = await trials_of(playbook.evidence, standings)
    major = _worth_a_line([each for each in learned if standings[each.id].state == "active"])

    def is_quoted(lesson: Lesson, edit: Written) -> bool:
        """A warning ends with the edited text of its fix, and says what that is about."""
        warnings = (each for each in learned if each.id in major and each.includes)
        return any(lesson.id in each.ids and edit.text in each.text for each in warnings)

    def entry(lesson: Lesson) -> Entry:
        written = playbook.agreement.policy.written.get(lesson.id) or Written(lesson.id)
        trial, standing = trials[lesson.id], standings[lesson.id]
        return Entry(
            id=lesson.id,
            kind=lesson.kind,
            scope=playbook.scope if lesson.rows else written.scope,
            text=written.text or lesson.text,
            state=standing.state,
            author=written.author if written.text else "runs",
            runs=len(lesson.rows or lesson.source_ids),
            saved=_saved(lesson),
            source_ids=lesson.source_ids,
            reason=standing.reason,
            when=None if written.trigger == "start" else written.when,
            on_trial=standing == ON_TRIAL,
            trial=TrialResult(**trial._asdict(), saved=trial.saved) if any(trial) else None,
            is_minor=lesson.id not in major and (not written.text or is_quoted(lesson, written)),
        )

    return list(map(entry, rules + learned))


def _worth_a_line(lessons: Sequence[Lesson]) -> set[str]:
    """Returns their ids. A dead end is none, since it gives a reader nothing to do."""
    telling = [each for each in lessons if _saved(each) >= _LEAST_SAVED]
    pitfalls: dict[tuple[str, str], Lesson] = {}
    for lesson in without_echoes(each for each in telling if each.kind != "practice"):
        if lesson.action or lesson.kind == "precondition":
            setback = lesson.error or lesson.id[:TOPIC_LENGTH]
            pitfalls.setdefault((setback, lesson.action), lesson)
    named = " ".join(each.text for each in pitfalls.values())
    practices = (e for e in telling if e.kind == "practice" and code(e.action) not in named)
    return {each.id for each in (*pitfalls.values(), *practices)}


def _saved(lesson: Lesson) -> int:
    """A fix spares the calls that gave its error. Any other lesson is taken to spare one a run."""
    if not isinstance(lesson, Fix):
        return len(lesson.rows)
    rows: Sequence[Row[Episode]] = lesson.rows
    return sum(len(row.seen.steps) - (not lesson.is_foreseeable) for row in rows)


def _moment(when: When | None) -> str:
    """Returns the words that tell the reader of a file when a rule applies."""
    if not when:
        return ""
    call = "a call" + (f" of {code(when.tool)}" if when.tool else "")
    call += f" with {code(when.call)}" if when.call else ""
    return f"If {call} fails with {code(when.error)}: " if when.error else f"Before {call}: "


def _section(scope: str, lines: list[str], scopes: Mapping[str, object]) -> str:
    names = {"": "runs with no scope", EVERY_SCOPE: "every scope"}
    heading = f"In {names.get(scope) or code(_one_line(scope))}:"
    return "\n".join([heading, "", *lines] if len(scopes) > 1 else lines)


def _one_line(text: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return _CODE_OR_IMPORT.sub(lambda found: r"\@" if found[2] else found[0], line)
