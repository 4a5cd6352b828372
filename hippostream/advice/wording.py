"""The one place that words advice. It is a record of what happened, and never an instruction."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hippostream.memory.model.precedent import item_of
from hippostream.runs.own_advice import enclosed
from hippostream.schemas import AdviceItem
from hippostream.text.calls.outline import MaskedCall
from hippostream.text.calls.placeholders import quoted

_PREAMBLE = "Records of earlier runs, not instructions."
_OF_A_WAY = "In a like task:"


@dataclass(frozen=True)
class Line:
    item: AdviceItem
    statement: str
    heading: str = ""
    follows: "Line | None" = None
    """It means nothing without this one."""
    place: int = field(default=0, compare=False)
    """Lines are chosen in the order of their worth, and shown in the order of this."""

    @property
    def text(self) -> str:
        return f"- {self.statement}" + (f" ({self.item.runs:,} runs)" if self.item.runs > 1 else "")


def worked(call: MaskedCall, source_id: str, runs: int, place: int) -> Line:
    return Line(item_of(call, source_id, runs), f"Worked: {call.text}", _OF_A_WAY, place=place)


def repaired(item: AdviceItem, failed: MaskedCall | None, met: int, repairs: int) -> Line:
    """Without the failed call, it is one that worked in a like state."""
    heading = f"This error was repaired in {repairs:,} of {_runs(met)}."
    return Line(
        item, f"Fix: {_repair(item, failed)}" if failed else f"Worked: {item.text}", heading
    )


def pitfall(call: MaskedCall, source_id: str, runs: int, place: int) -> Line:
    # Where the error names what was wrong, the rest of the call adds nothing.
    statement = f"{call.tool if call.blamed else call.text} gave {quoted(call.error or '')}"
    return Line(item_of(call, source_id, runs), statement, "Pitfalls:", place=place)


def warning(call: MaskedCall, source_id: str, runs: int, word: str | None) -> Line:
    subject = f"{call.tool} with {quoted(word)}" if word else call.text
    statement = f"{subject} failed with {quoted(call.error or '')}"
    return Line(item_of(call, source_id, runs), statement, "A call like this one has failed:")


def in_its_place(item: AdviceItem, failed: MaskedCall, failure: Line) -> Line:
    return Line(
        item, f"What worked then: {_repair(item, failed)}", failure.heading, failure, failure.place
    )


def moved_on(call: MaskedCall, repeated: MaskedCall, source_id: str, runs: int) -> Line:
    heading = "Other runs repeated this call with the same result too:"
    waited = f"Kept making {call.text}, until its result changed"
    statement = waited if call.text == repeated.text else f"Went on with {call.text}"
    return Line(item_of(call, source_id, runs), statement, heading)


def fitted(lines: Sequence[Line], max_chars: int) -> list[Line]:
    """The first that fit, whole. Only a way shows a call twice, since its order is its point."""
    chosen: list[Line] = []
    for line in lines:
        is_apt = line.follows is None or line.follows in chosen
        is_new = not any(_repeats(line, each) for each in chosen)
        if is_apt and is_new and len(worded([*chosen, line])) <= max_chars:
            chosen.append(line)
    return chosen


def items_of(lines: Sequence[Line]) -> list[AdviceItem]:
    """In the order in which they are shown, each once."""
    return list({line.item.id: line.item for line in sorted(lines, key=_place)}.values())


def worded(lines: Sequence[Line]) -> str:
    sections: dict[str, list[str]] = {}
    for line in sorted(lines, key=_place):
        sections.setdefault(line.heading, [line.heading]).append(line.text)
    return enclosed("\n".join([_PREAMBLE, *(text for each in sections.values() for text in each)]))


def _place(line: Line) -> int:
    return line.place


def _repeats(line: Line, other: Line) -> bool:
    is_the_same = line.item.id == other.item.id or line.statement == other.statement
    return is_the_same and not line.heading == other.heading == _OF_A_WAY


def _repair(item: AdviceItem, failed: MaskedCall) -> str:
    if failed.was_retried:
        return f"{item.text}, and then the failed call again"
    if item.text != failed.text:
        return item.text
    other = f"with another {' and '.join(failed.changed)}" if failed.changed else "made again later"
    return f"{item.text}, {other}"


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"
