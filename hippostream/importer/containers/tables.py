"""The rows of CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple

from hippostream.errors import Refusal
from hippostream.importer.containers.text import intact
from hippostream.importer.rows import LONGEST_ROW, FileRow, Recognises, too_long
from hippostream.runs.values import plain_name

MOST_TITLE_LINES = 30

_DELIMITERS = ",;\t|"
_FENCE = "```"
_LONGEST_NAME = 60
_FOOTERS = ("total", "total:", "totals", "grand total")


class Header(NamedTuple):
    line: int
    delimiter: str


def find_header(beginning: str, recognises: Recognises, *, is_a_table: bool) -> Header | None:
    """The first line whose cells name a row's fields. Titles and notes may stand above it."""
    lines = beginning.split("\n")
    for number, line in enumerate(lines[:MOST_TITLE_LINES], start=1):
        if number > 1 and not is_a_table and line.lstrip().startswith(_FENCE):
            return None  # a text that quotes a table. An LLM's table may well begin with a fence
        # Markdown draws its tables with bars.
        splits = {d: _cells(line, d) for d in _DELIMITERS if d != "|" or not line.startswith("|")}
        delimiter, cells = max(splits.items(), key=lambda split: len(split[1]))
        names = {plain_name(cell) for cell in cells if cell}
        if recognises(names) and (is_a_table or _heads_a_table(cells, lines[number:], delimiter)):
            return Header(number, delimiter)
    return None


def _heads_a_table(cells: list[str], following: list[str], delimiter: str) -> bool:
    """A sentence may have commas, and the words "question" and "answer" between them."""
    try:
        below = list(islice(filter(None, csv.reader(following, delimiter=delimiter)), 2))
    except csv.Error:
        return True  # a first row that is too long to look at
    is_as_wide = all(len(row) >= len(cells) for row in below)
    return len(cells) > 1 and is_as_wide and max(map(len, cells)) <= _LONGEST_NAME


def columns_of(beginning: str) -> list[str]:
    """The first row, if the text looks like a table whatever its columns are called."""
    lines = beginning.strip().split("\n")
    for delimiter in _DELIMITERS[:3]:
        try:
            rows = list(islice(filter(None, csv.reader(lines[:200], delimiter=delimiter)), 4))
        except csv.Error:
            continue
        are_names = rows and all(re.fullmatch(r"[\w.-]{0,40}(?: \w+){0,3}", c) for c in rows[0])
        if are_names and len(rows) > 2 and len(rows[0]) > 1 and len(set(map(len, rows))) == 1:
            return rows[0]
    return []


def table_rows(text: IO[str], header: Header) -> Iterator[FileRow]:
    csv.field_size_limit(LONGEST_ROW)
    lines = _Lines(text)
    for _ in range(header.line - 1):
        next(lines)
    names = _cells(intact(next(lines)), header.delimiter)
    check_names(names)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        first = lines.begin_row()
        try:
            cells = _next_cells(reader, lines, header.delimiter, len(names))
        except StopIteration:
            return
        except csv.Error as error:
            fault = f"the row, which runs to line {lines.number}, has a stray quote ({error})"
            yield FileRow(first, too_long() if lines.is_too_long else Refusal("invalid_csv", fault))
            continue
        if cells and is_of_totals(cells[0]):
            yield FileRow(first, Refusal("invalid_csv", "it is a row of totals; remove it"))
        elif any(cells) and cells not in (names, [_FENCE]):
            yield FileRow(first, _fields(names, cells, header.delimiter))


def check_names(names: Iterable[str]) -> None:
    counts = Counter(plain_name(name) for name in names if name)
    if repeated := sorted(name for name, count in counts.items() if count > 1):
        raise Refusal("ambiguous", f"two columns are named {repeated[0]}; rename one")


def is_of_totals(first_cell: str) -> bool:
    return first_cell.lower() in _FOOTERS


class _Lines:
    """Numbers the lines, bounds a row's length, and keeps the row's lines for a second try."""

    def __init__(self, text: IO[str]) -> None:
        self.number = 0
        self.of_row: list[str] = []
        self._text = text
        self._length = 0

    @property
    def is_too_long(self) -> bool:
        return self._length >= LONGEST_ROW

    def begin_row(self) -> int:
        self.of_row, self._length = [], 0
        return self.number + 1

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not (line := self._text.readline(LONGEST_ROW)):
            raise StopIteration
        self.number += 1
        self._length += len(line)
        if self.is_too_long:
            while line and not line.endswith("\n"):
                line = self._text.readline(LONGEST_ROW)
            raise csv.Error
        self.of_row.append(line := line.lstrip("\ufeff").rstrip("\x1a"))
        return line


def _next_cells(
    reader: Iterator[list[str]], lines: _Lines, delimiter: str, width: int
) -> list[str]:
    try:
        cells = next(reader)
    except csv.Error:
        if lines.is_too_long:
            raise
        cells = "".join(lines.of_row).rstrip("\n").split(delimiter)
        # Plain TSV has no quoting, so a cell may begin with a quote.
        if delimiter != "\t" or len(lines.of_row) > 1 or len(cells) != width:
            cells = _without_padding(lines.of_row, delimiter)
    # A cell of several lines may be code, whose indentation counts.
    return [cell.rstrip() if "\n" in cell.strip() else cell.strip() for cell in cells]


def _without_padding(lines: list[str], delimiter: str) -> list[str]:
    """Reads a row with spaces after a closing quote. Any other fault raises `csv.Error`."""
    text = re.sub(rf'" +(?={re.escape(delimiter)}|\n?\Z)', '"', "".join(lines))
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True, strict=True))


def _fields(names: list[str], cells: list[str], delimiter: str) -> dict[str, str] | Refusal:
    if any(cells[len(names) :]):
        return Refusal(
            "invalid_csv",
            f"the row has {len(cells)} cells and the header {len(names)}; "
            f"put quotes around a cell that holds {delimiter!r}",
        )
    try:
        return {name: intact(cell) for name, cell in zip(names, cells, strict=False) if name}
    except Refusal as refusal:
        return refusal


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]
