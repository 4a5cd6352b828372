"""Reads a JSON Lines file as people save it, a line at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from hippostream.errors import HippostreamError, Refusal
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.wire import parse_object

# An escape such as \u00e9 is longer in the file than in the event that is published.
_LONGEST_LINE = 6 * MAX_EVENT_BYTES
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_UTF8_BEYOND_ASCII = re.compile("[^\x00-\x7f\udc80-\udcff]")


@dataclass(frozen=True)
class Line:
    number: int
    text: str

    def fields(self) -> dict[str, Any]:
        if len(self.text) >= _LONGEST_LINE:
            raise Refusal("too_large", f"the line is over the limit of {MAX_EVENT_BYTES:,} bytes")
        raw = self.text.encode(errors="surrogateescape")
        if _NOT_UTF8.search(self.text) and not _UTF8_BEYOND_ASCII.search(self.text):
            raw = _from_windows_1252(raw)
        return parse_object(raw)


def check_readable(path: Path) -> None:
    """Refuse a file that is not JSON Lines at all once, and not on every line."""
    try:
        if not path.is_file() and path.exists() and not path.is_dir():
            return  # a pipe can be read only once
        first = next(read_lines(path), None)
    except OSError as error:
        raise HippostreamError(f"Cannot read {path}: {error.strerror}.") from error
    start = first.text.strip() if first else ""
    if start == "{" or re.match(r"\[\s*(\{|$)", start):
        raise HippostreamError(
            f"{path} is a JSON array or indented JSON, and import takes one object a line. "
            "Convert it with: jq -c 'if type == \"array\" then .[] else . end'"
        )
    if "\0" in start:
        raise HippostreamError(f"{path} is not text. If it is compressed, unpack it first.")


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that are not blank. Only CR and LF end one: U+2028 is text."""
    with path.open("rb") as file:
        encoding = _encoding(file.peek(4)[:4])
        errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
        text = io.TextIOWrapper(file, encoding, errors)
        try:
            for number, line in enumerate(iter(lambda: _bounded_line(text), ""), start=1):
                if line.strip(" \t\n\ufeff\x1a"):
                    yield Line(number, line)
        except UnicodeError as error:
            raise HippostreamError(f"{path} begins as {encoding} but is damaged.") from error


def _bounded_line(text: TextIO) -> str:
    line = rest = text.readline(_LONGEST_LINE)
    while rest and not rest.endswith("\n"):
        rest = text.readline(_LONGEST_LINE)
    return line


def _encoding(start: bytes) -> str:
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return {b"{\0": "utf-16-le", b"\0{": "utf-16-be"}.get(start[:2], "utf-8-sig")


def _from_windows_1252(raw: bytes) -> bytes:
    try:
        return raw.decode("cp1252").encode()
    except UnicodeDecodeError:
        raise Refusal("invalid_json", "the line is neither UTF-8 nor Windows-1252") from None
