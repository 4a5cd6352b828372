"""An Excel workbook: a sheet is rows if its columns are a row's fields, and otherwise tables."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from hippostream.errors import Refusal
from hippostream.importer.containers.documents import markdown
from hippostream.importer.containers.documents.findings import Finding, Markdown, Omission
from hippostream.importer.containers.tables import MOST_TITLE_LINES, check_names, is_of_totals
from hippostream.importer.rows import FileRow, Recognises
from hippostream.runs.values import plain_name

_LAST_ROW = 2**20
_MOST_SPANNED = 100_000_000  # the library fills each row up to its last cell
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NOT_CALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_LITERAL = re.compile(r'"[^"]*"|\\.|\[[^]]*]')
_CURRENCY = re.compile(r"(?<=\[\$)[^]-]+|(?<!\[)[$€£¥₹]")  # as in [$CHF-807], or bare


class _SheetLine(NamedTuple):
    """A row of a sheet that is not empty."""

    number: int
    cells: dict[int, str]
    """The cells' texts are keyed by their columns."""
    shown: dict[int, str]
    """The same, with the percent or currency sign of a number's format."""
    has_numbers: bool


def workbook_findings(path: Path, recognises: Recognises) -> Iterator[Finding]:
    texts = []
    with path.open("rb") as file:  # given a name, the library would judge it by its suffix
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        for index, sheet in enumerate(workbook.worksheets):
            if sheet.sheet_state != "visible":
                yield Omission(f"the hidden sheet {sheet.title!r} was left out")
                continue
            merged, formulas = _beyond_values(sheet)
            if formulas:
                yield Omission(
                    f"{formulas:,} formulas in the sheet {sheet.title!r} have no value yet; "
                    "open and save it in a spreadsheet program"
                )
            lines = _lines(sheet, merged)
            first = list(islice(lines, MOST_TITLE_LINES))
            if (header := _header(first, recognises)) is not None:
                yield from _rows(first[header], chain(first[header + 1 :], lines), index)
            elif first:
                texts += [markdown.heading(2, sheet.title), *_tables(chain(first, lines))]
    if texts:
        yield Markdown(markdown.blocks(texts))


def _beyond_values(sheet: Any) -> tuple[dict[int, dict[int, int]], int]:
    """Which the library, when it streams values, does not tell.

    For each row, the columns in which a merged cell begins, with its last row. Then the number of
    formulas that were never calculated.
    """
    with sheet._get_source() as source:
        content = source.read()
    merged: dict[int, dict[int, int]] = defaultdict(dict)
    for cells in _MERGED.findall(content):
        column, top, _, bottom = (bound or 0 for bound in range_boundaries(cells.decode()))
        merged[top][column] = bottom
    return merged, sum(1 for _ in _NOT_CALCULATED.finditer(content))


def _lines(sheet: Any, merged: dict[int, dict[int, int]]) -> Iterator[_SheetLine]:
    sheet.reset_dimensions()  # the stated size may be wrong, and each row would be filled to it
    spanning: dict[int, tuple[Any, int]] = {}
    spanned = 0
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > _LAST_ROW:
            raise Refusal("too_large", f"a sheet is over the limit of {_LAST_ROW:,} rows")
        if (spanned := spanned + len(row)) > _MOST_SPANNED:
            raise Refusal("too_large", f"a sheet's rows span over {_MOST_SPANNED:,} cells")
        if not (cells := {c.column: c for c in row if c.value is not None and _text(c)}):
            continue
        spanning = {column: span for column, span in spanning.items() if span[1] >= number}
        cells |= {column: cell for column, (cell, _) in spanning.items()}
        spanning |= {c: (cells[c], last) for c, last in merged[number].items() if c in cells}
        yield _SheetLine(
            number,
            {column: _text(cell) for column, cell in cells.items()},
            {column: _shown(cell) for column, cell in cells.items()},
            any(cell.data_type in "nd" for cell in cells.values()),
        )


def _text(cell: Any) -> str:
    match value := cell.value:
        case str():
            text = unescape(value).replace("\r\n", "\n").replace("\0", "")
            return text.rstrip() if "\n" in text.strip() else text.strip()
        case bool():
            return str(value).upper()
        case int() if re.fullmatch("00+", cell.number_format):  # as for a postal code
            return str(value).zfill(len(cell.number_format))
        case float():
            return f"{value:.15g}"  # as many digits as Excel keeps
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value)


def _shown(cell: Any) -> str:
    if type(cell.value) in (int, float) and cell.number_format != "General":
        if "%" in _LITERAL.sub("", cell.number_format):
            return f"{100 * cell.value:.15g}%"
        if sign := _CURRENCY.search(cell.number_format):
            return f"{sign[0]}{_text(cell)}"
    return _text(cell)


def _header(lines: list[_SheetLine], recognises: Recognises) -> int | None:
    """Titles may stand above it, but no full row: a cell of data may say "text" too."""
    width = max((len(line.cells) for line in lines), default=0)
    for index, line in enumerate(lines):
        names = set(map(plain_name, line.cells.values()))
        if len(line.cells) >= min(width, 2) and recognises(names):
            return index
        if len(line.cells) == width and not _may_be_a_note(line, lines[index + 1 :]):
            break
    return None


def _may_be_a_note(line: _SheetLine, below: list[_SheetLine]) -> bool:
    """Whether a line may be a note above a table, such as "Exported" with a date."""
    return line.has_numbers or (bool(below) and below[0].number > line.number + 1)


def _rows(header: _SheetLine, lines: Iterable[_SheetLine], sheet: int) -> Iterator[FileRow]:
    check_names(header.cells.values())
    for line in lines:
        if is_of_totals(line.cells.get(min(header.cells), "")):
            yield FileRow(line.number, Refusal("invalid_event", "it is a row of totals; remove it"))
        elif line.cells != header.cells:
            fields = {name: line.cells.get(column, "") for column, name in header.cells.items()}
            yield FileRow(line.number, fields, sheet)


def _tables(lines: Iterable[_SheetLine]) -> Iterator[str]:
    block: list[_SheetLine] = []
    for line in lines:
        if block and _begins_a_table(line, block):
            yield _table(block)
            block = []
        block.append(line)
    yield _table(block)


def _begins_a_table(line: _SheetLine, above: list[_SheetLine]) -> bool:
    """An empty row alone may be a gap between the groups of one table."""
    last = above[-1]
    if line.number == last.number + 1:
        return False
    is_a_header = last.has_numbers and not line.has_numbers
    return is_a_header or len(above) == 1 or len(line.cells) == 1 or len(last.cells) == 1


def _table(lines: list[_SheetLine]) -> str:
    columns = sorted({column for line in lines for column in line.cells})
    markdown.check_size(len(columns) * len(lines))
    header = next((n for n, line in enumerate(lines) if len(line.cells) > 1), len(lines))
    titles = [markdown.paragraph(text) for line in lines[:header] for text in line.shown.values()]
    rows = [[line.shown.get(column, "") for column in columns] for line in lines[header:]]
    if _has_two_headers(lines[header : header + 3]):
        groups = accumulate(rows[0], _or_the_left)
        rows[:2] = [[" ".join(dict.fromkeys(names)) for names in zip(groups, rows[1], strict=True)]]
    return markdown.blocks([*titles, markdown.table(rows)])


def _or_the_left(left: str, own: str) -> str:
    return own or left


def _has_two_headers(lines: list[_SheetLine]) -> bool:
    """The upper one names groups of columns."""
    if len(lines) < 3:
        return False
    upper, lower, data = lines
    return len(upper.cells) < len(lower.cells) and not lower.has_numbers and data.has_numbers
