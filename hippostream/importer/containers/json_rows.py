"""The rows of JSON: one object after another, an array of them, or an object that wraps one."""

import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from hippostream.errors import Refusal
from hippostream.importer.containers.json_values import JsonValues
from hippostream.importer.rows import FileRow, Recognises
from hippostream.runs.formats import has_role, is_message
from hippostream.runs.formats.tracing import is_of_a_trace
from hippostream.runs.values import plain_name

_NEXT_LINE = re.compile(r"\n")
_NEXT_BLOCK = re.compile(r"\n(?=[{\[])")
_BLOCK = re.compile(r"[{\[][ \t]*\n")  # a value that is pretty-printed
_REMARK = re.compile(r"//|#|```")  # a comment between rows, or the fence of an LLM's reply
_DEEPEST_WRAPPER = 3
_OF_A_ROW = {"problem", "question", "instruction", "prompt", "messages"}


class JsonRows:
    def __init__(self, text: IO[str], recognises: Recognises, warn: Callable[[str], None]) -> None:
        self.container = "JSON Lines"
        self._values = JsonValues(text)
        self._recognises = recognises
        self._warn = warn
        self._arrays = 0
        self._is_a_log = False

    def __iter__(self) -> Iterator[FileRow]:
        values, is_first = self._values, True
        while start := values.peek():
            if values.is_at(_REMARK):
                values.skip_to(_NEXT_LINE)
                continue
            line, is_block = values.line, values.is_at(_BLOCK)
            self.container = "JSON" if is_first and is_block else self.container
            try:
                if start == "[":
                    self.container = "JSON array" if is_first else self.container
                    yield from self._array()
                else:
                    yield from self._outermost(may_be_huge=is_first)
                values.take(",")
            except Refusal as refusal:
                line_at_fault = values.line
                values.skip_to(_NEXT_BLOCK if is_block or line_at_fault > line else _NEXT_LINE)
                yield FileRow(
                    line_at_fault, _with_extent(refusal, line_at_fault, values.line, start)
                )
            is_first = False

    def _outermost(self, *, may_be_huge: bool) -> Iterator[FileRow]:
        values = self._values
        try:
            value, length = values.look()
        except Refusal as refusal:
            if not may_be_huge or refusal.error.code != "too_large" or values.peek() != "{":
                raise
            yield from self._huge_wrapper(refusal)
            return
        # A log's line may hold a list of texts, such as things to do, and those are no documents.
        self._is_a_log = self._is_a_log or is_message(value)
        if not self._is_a_log and self._wraps_rows(value, _DEEPEST_WRAPPER):
            del value
            yield from self._wrapper(_DEEPEST_WRAPPER)
        else:
            yield self._row(value, length, None)

    def _huge_wrapper(self, too_long: Refusal) -> Iterator[FileRow]:
        """It may as well be one row that is too long."""
        arrays = self._arrays
        yield from self._wrapper(_DEEPEST_WRAPPER, huge=too_long)
        if self._arrays == arrays:
            raise too_long

    def _wrapper(self, depth: int, huge: Refusal | None = None) -> Iterator[FileRow]:
        values = self._values
        values.take("{")
        while not values.take("}"):
            name = values.pass_over(*values.look())
            self._expect(":")
            if values.peek() == "{" and depth > 1:
                yield from self._wrapper(depth - 1, huge)
            elif values.take("["):
                if huge and self._recognises({plain_name(str(name))}):
                    raise huge
                yield from self._wrapped_array(name)
            else:
                values.pass_over(*values.look())
            if values.peek() != "}":
                self._expect(",")

    def _wrapped_array(self, name: object) -> Iterator[FileRow]:
        if self._values.peek() == "{" and self._is_row(self._values.look()[0]):
            self.container = "JSON array"
            self._arrays += 1
            yield from self._elements()
        elif sum(not isinstance(row.content, Refusal) for row in self._elements()):
            self._warn(f"the list {name!r} holds no rows that can be read, and was left out")

    def _array(self) -> Iterator[FileRow]:
        self._values.take("[")
        self._arrays += 1
        yield from self._elements()

    def _elements(self) -> Iterator[FileRow]:
        while not self._values.take("]"):
            yield self._row(*self._values.look(), self._arrays)
            if self._values.peek() != "]":
                self._expect(",")

    def _row(self, value: Any, length: int, array: int | None) -> FileRow:
        line = self._values.line
        try:
            value = self._values.pass_over(value, length)
        except Refusal as refusal:
            return FileRow(line, refusal)
        if isinstance(value, list) and value and is_message(value[0]):
            return FileRow(line, {"messages": value})
        if not isinstance(value, dict):
            return FileRow(line, Refusal("invalid_event", "a row must be a JSON object"))
        return FileRow(line, value, array)

    def _is_row(self, value: object) -> bool:
        return isinstance(value, dict) and self._recognises(set(map(plain_name, value)))

    def _wraps_rows(self, value: object, depth: int) -> bool:
        """A row too has lists, but of messages or of steps, and not of whole rows."""
        if not isinstance(value, dict) or not depth or is_of_a_trace(set(map(plain_name, value))):
            return False
        lists = [each for each in value.values() if each and isinstance(each, list)]
        if self._is_row(value):
            return any(self._is_whole_row(each[0]) for each in lists) and not any(
                plain_name(name) in _OF_A_ROW for name in value
            )
        if any(self._is_row(each[0]) and not _is_said(each[0]) for each in lists):
            return True
        return any(self._wraps_rows(each, depth - 1) for each in value.values())

    def _is_whole_row(self, value: object) -> bool:
        names = set(map(plain_name, value)) if isinstance(value, dict) else set()
        return self._is_row(value) and bool(names & _OF_A_ROW)

    def _expect(self, character: str) -> None:
        if not self._values.take(character):
            fault = f"{character!r} is missing" if self._values.peek() else "the file is cut off"
            raise Refusal("invalid_json", f"not valid JSON: {fault}")


def _is_said(row: dict[str, Any]) -> bool:
    """Langfuse's spans have a `type`, as a message may."""
    return has_role(row) and not is_of_a_trace(set(map(plain_name, row)))


def _with_extent(refusal: Refusal, first: int, resumed: int, start: str) -> Refusal:
    if resumed > first + 1:
        return Refusal(
            refusal.error.code, f"{refusal}. Lines {first} to {resumed - 1} were not read"
        )
    if start == "[":
        return Refusal(refusal.error.code, f"{refusal}. The rest of the array was not read")
    return refusal
