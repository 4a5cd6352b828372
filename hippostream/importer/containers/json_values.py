"""Reads JSON values from a stream, one at a time and in bounded memory."""

import json
import re
from typing import IO, Any

from hippostream.errors import Refusal
from hippostream.importer.containers.text import intact
from hippostream.importer.rows import LONGEST_ROW, too_long
from hippostream.schemas.wire import too_deep

_CHUNK = 2**18
_LONGEST_TOKEN = 16  # an error this near the buffer's end may be a token that is cut in two
_SPACE = re.compile(r"[ \t\n\ufeff\x1a\x1e]*")


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) < 19 else digits  # events have 64 bits, trace ids 128


# The standard decoder, as it alone says where a value ends. pandas writes NaN for nothing.
_DECODER = json.JSONDecoder(parse_int=_integer, parse_constant=lambda _: None)


class JsonValues:
    def __init__(self, text: IO[str]) -> None:
        self.line = 1
        self._text = text
        self._buffer = ""
        self._position = 0

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._position)
            self._advance(space.end() if space else self._position)
            if self._position < len(self._buffer) or not self._fill(_CHUNK):
                return self._buffer[self._position : self._position + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._position += 1
        return found

    def look(self) -> tuple[Any, int]:
        """The next value and its length, without passing it. Raises a `Refusal`."""
        self.peek()
        while True:
            ahead = len(self._buffer) - self._position
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except RecursionError:
                raise too_deep() from None
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._buffer) - _LONGEST_TOKEN or "Untermin" in error.msg
                if is_cut and ahead > LONGEST_ROW:
                    raise too_long() from None
                if not is_cut or not self._fill(min(max(ahead, _CHUNK), LONGEST_ROW + 1 - ahead)):
                    raise self._invalid(error) from None
            else:
                length = end - self._position
                if isinstance(value, dict | list | str) or ahead > length + _LONGEST_TOKEN:
                    return value, length
                if not self._fill(_CHUNK):  # a number may go on
                    return value, length

    def pass_over(self, value: Any, length: int) -> Any:
        """Returns what `look` found. It is passed even if it is refused for its encoding."""
        text = self._buffer[self._position : self._position + length]
        self._advance(self._position + length)
        intact(text)
        return value

    def skip_to(self, pattern: re.Pattern[str]) -> None:
        """Moves past the next line break that the pattern matches, or to the end."""
        while not (found := pattern.search(self._buffer, self._position)):
            self._advance(max(len(self._buffer) - 2 * _LONGEST_TOKEN, self._position))
            if not self._fill(_CHUNK):
                return self._advance(len(self._buffer))
        return self._advance(found.end())

    def is_at(self, pattern: re.Pattern[str]) -> bool:
        """Whether the next few characters match."""
        if len(self._buffer) - self._position < _LONGEST_TOKEN:
            self._fill(_CHUNK)
        return pattern.match(self._buffer, self._position) is not None

    def _invalid(self, error: json.JSONDecodeError) -> Refusal:
        is_at_the_end = (
            "Untermin" in error.msg or not self._buffer[error.pos : error.pos + 99].strip()
        )
        lines_in = self._buffer.count("\n", self._position, error.pos)
        where = f"line {self.line + lines_in}"
        fault = f"{error.msg.removesuffix(' at').removesuffix(' starting').lower()} on {where}"
        return Refusal(
            "invalid_json", f"not valid JSON: {fault}{'; is it cut off?' * is_at_the_end}"
        )

    def _advance(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _fill(self, size: int) -> bool:
        if more := self._text.read(size):
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)
