"""The one test behind every lesson and every value in it: do different people's runs agree?"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hippostream.actions.calls import tool_family
from hippostream.lessons.asker import Asker
from hippostream.lessons.evidence import SLOT, TOPIC_LENGTH, Episode, Row, Shape
from hippostream.lessons.rules import MUTED_RULE, Written, muting_target
from hippostream.privacy.masking import Masked
from hippostream.privacy.people import are_at_least
from hippostream.privacy.vocabulary import words_in
from hippostream.schemas.lessons import is_learned

_PEOPLE_TO_FREE = 2

Rows = Collection[Row[Any]]


@dataclass(frozen=True)
class Policy:
    """What people put into advice, and keep out of it."""

    min_runs: int = 2
    past_refusals: bool = False
    muted: Collection[str] = ()
    """The muting targets of lessons, and the names of tools."""
    written: Mapping[str, Written] = field(default_factory=dict)
    """Rules and edits, by the ids of their lessons."""
    review: bool = False
    """Whether learned lessons wait for a person's approval."""

    def shows(self, action: Shape) -> bool:
        is_permitted = not action.risk or (action.risk == "bypass" and self.past_refusals)
        return is_permitted and not self.mutes(action.tool)

    def mutes_lesson(self, lesson_id: str) -> bool:
        """The opening of an id, which is its topic, mutes every lesson on that error or call."""
        has_muted_topic = is_learned(lesson_id) and lesson_id[:TOPIC_LENGTH] in self.muted
        return has_muted_topic or muting_target(lesson_id) in self.muted

    def mutes(self, tool: str) -> bool:
        tools = (each for each in self.muted if not each.startswith(MUTED_RULE))
        return tool_family(tool) in map(tool_family, tools)


@dataclass(frozen=True)
class Agreement:
    policy: Policy
    asker: Asker | None = None
    """The run that is being advised. It may see what it has itself, and its person's lessons."""
    is_for_owner: bool = False
    """The reader has all these runs, so any two agree. Evidence holds no secret to show them."""

    def holds(self, rows: Rows) -> bool:
        """Whether these runs are enough to support a lesson."""
        return self._are(self.policy.min_runs, rows)

    def are_two_people(self, rows: Rows) -> bool:
        """Whether they are, or are two runs of the asker's own."""
        return self._are(_PEOPLE_TO_FREE, rows)

    def frees(self, value: str, holders: Rows) -> bool:
        """`holders` are the runs that had the value, and did not get it from a person."""
        if self.is_for_owner or self.are_two_people(holders):
            return True
        return self.asker is not None and self.asker.has(value)

    def error(self, rows: Sequence[Row[Episode]], *, names_vary: bool = False) -> str:
        """Writes the error that these runs met, without what any of them got from a person."""
        text = self.wording(rows, SLOT)
        for n, slot in enumerate(rows[0].seen.slots):
            holders = [row for row in rows if Masked(*slot[:2]) in row.seen.slots[n : n + 1]]
            if names_vary:
                shown = "<name>" if slot.value else "…"
            else:
                shown = slot.value if slot.value and self.frees(slot.value, holders) else "…"
            text = text.replace(SLOT, shown, 1)
        return text.replace(SLOT, "…")

    def wording(self, rows: Sequence[Row[Episode]], slot: str = "…") -> str:
        """Writes that error's kind, with `slot` in the place of each of its slots."""
        hidden = {
            word
            for word in {word for row in rows for word in row.seen.private_words}
            if not self.frees(word, [row for row in rows if word not in row.seen.private_words])
        }
        words = rows[0].seen.kind.replace("…", slot).split()
        return " ".join("…" if hidden.intersection(words_in(each)) else each for each in words)

    def _are(self, count: int, rows: Rows) -> bool:
        if len(rows) < count:
            return False
        if are_at_least(count, (row.run.person for row in rows)):
            return True
        return len({row.source_id for row in rows if self._is_the_readers(row)}) >= count

    def _is_the_readers(self, row: Row[Any]) -> bool:
        return self.is_for_owner or bool(self.asker and self.asker.is_surely(row.run.person))
