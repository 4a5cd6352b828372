"""A lesson, and the words in which all lessons are written."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from hippostream.lessons.evidence import Row
from hippostream.schemas import AdviceItem
from hippostream.schemas.fields import digest

Kind = Literal["fix", "precondition", "practice", "rule"]

ID_LENGTH = 24

_ITEM_KINDS = {"fix": "repair", "precondition": "failure", "practice": "call"}
_MOST_CITED = 8
_LONGEST_QUOTE = 110
# From here on an error's line may go on to tell its reader what to run.
_INSTRUCTION = re.compile(
    r"\S*(?:://|\$\(|\|).*|\b(?:curl|wget|npx) .*"
    r"|(?i:(?:(?<=[.,:;!] )|\b(?:please|first|must|should|or) )(?:run|execute|try running)\b).*"
)


@dataclass(frozen=True)
class Lesson:
    id: str
    """It opens with the topic that the lesson is drawn from."""
    kind: Kind
    text: str
    """It stands on its own, as a line of a playbook."""
    rows: Sequence[Row[Any]]
    """The runs that support it, newest first."""
    tool: str
    error: str | None = None
    action: str = ""
    """What worked."""
    jobs: tuple[str, ...] = ()
    """What it recommends, in a form by which two lessons are seen to say the same."""
    about: tuple[str, ...] = ()
    """The further jobs that its text names."""
    job_topics: frozenset[str] = frozenset()
    """Those of all the calls that it warns of."""
    includes: "Lesson | None" = None
    """The fix that its text names."""
    at_failure: str = ""
    """Its text for a run that has the error before it, if that is shorter."""
    warning: str = ""
    """Its text without what worked, which a model would copy in a task that does not need it."""
    changes_records: bool = False
    """Its call would do harm in such a task."""
    is_copied: bool = False
    """Its runs only copied its command from a result, so a stranger may have written it."""

    def edited(self, text: str) -> Self:
        plain = replace(self, text=text, at_failure="", includes=None)
        return replace(plain, warning="", changes_records=False)  # a person's words are given whole

    def as_warning(self) -> Self:
        return replace(self.edited(self.warning), action="", jobs=(), about=())

    @property
    def ids(self) -> list[str]:
        """Those of all that a run is told with it."""
        return [self.id, *(self.includes.ids if self.includes else ())]

    def as_item(self, text: str) -> AdviceItem:
        return AdviceItem(
            kind=_ITEM_KINDS[self.kind],
            id=self.id,
            source_id=self.rows[0].source_id,
            tool=self.tool,
            text=text,
            error=self.error,
            runs=len(self.rows),
        )

    @property
    def source_ids(self) -> list[str]:
        return [row.source_id for row in self.rows[:_MOST_CITED]]


def without_echoes(lessons: Iterable[Lesson]) -> list[Lesson]:
    """A line that names only what earlier ones have named adds nothing."""
    kept: list[Lesson] = []
    named: set[str] = set()
    for lesson in lessons:
        if not (lesson.jobs and named.issuperset(lesson.jobs)) and lesson not in kept:
            kept.append(lesson)
            named.update(lesson.jobs, lesson.about)
    return kept


def lesson_id(topic: str, *about: object) -> str:
    parts = (list(each) if isinstance(each, tuple) else each for each in about)
    return (topic + digest(*parts))[:ID_LENGTH]


def runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"


def code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def in_turn(actions: Iterable[str]) -> str:
    return ", then ".join(map(code, actions))


def quoted(error: str) -> str:
    """What a tool said stays inside its quotes, and gives no command."""
    text = _INSTRUCTION.sub("…", error).replace('"', "'")
    if len(text) > _LONGEST_QUOTE:
        text = f"{text[:_LONGEST_QUOTE].rpartition(' ')[0]} …"
    return f'"{text}"'
