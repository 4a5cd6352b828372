"""Joins a page's fragments into tables and lines, and lines into paragraphs.

No word is ever moved, so a table that is not recognised still reads as text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from hippostream.importer.containers.documents.pdf.fragments import Fragment, is_marker

_Cell = list[Fragment]
_Row = list[_Cell]
_Span = tuple[float, float]

_LONGEST_CELL = 15  # lines; more is a column of the page


@dataclass
class PdfTable:
    rows: list[list[str]]
    has_bold_header: bool


def tables_and_lines(fragments: list[Fragment]) -> list[PdfTable | Fragment]:
    found: list[PdfTable | Fragment] = []
    for rows in _stacks(_rows(fragments)):
        if table := _table(rows):
            found.append(table)
            continue
        for fragment in (fragment for row in rows for cell in row for fragment in cell):
            last = found[-1] if found else None
            if isinstance(last, Fragment) and last.shares_line_with(fragment):
                last.extend(fragment)
            else:
                found.append(fragment)
    return found


def continues(paragraph: list[Fragment], line: Fragment) -> bool:
    last = paragraph[-1]
    if is_marker(line.text.partition(" ")[0]) or abs(last.size - line.size) > 0.05 * last.size:
        return False
    is_mid_sentence = line.text[0].islower() and last.text[-1] not in ".!?:"
    spacing = paragraph[-2].baseline - last.baseline if len(paragraph) > 1 else 1.45 * last.size
    is_near = 0 < last.baseline - line.baseline < 1.15 * spacing
    return is_mid_sentence or (is_near and last.is_bold == line.is_bold)


def _rows(fragments: list[Fragment]) -> list[_Row]:
    """Programs draw a table cell by cell, with all the lines of one before the next."""
    rows: list[_Row] = []
    for fragment in fragments:
        row = rows[-1] if rows else []
        if row and _is_beside(row, fragment):
            row.append([fragment])
        elif row and _is_next_line(row, fragment):
            row[-1].append(fragment)
        elif len(row) == 1 and len(row[0]) > 1 and _is_beside([row[0][-1:]], fragment):
            rows.append([[row[0].pop()], [fragment]])  # a table begins right below a paragraph
        else:
            rows.append([[fragment]])
    return rows


def _is_beside(row: _Row, fragment: Fragment) -> bool:
    top, bottom = _heights(row)
    cell = row[-1]
    reach = fragment.size * (_LONGEST_CELL if len(cell) < _LONGEST_CELL else 0.5)
    is_level = bottom - 0.5 * fragment.size < fragment.baseline < top + reach
    return is_level and fragment.left >= max(each.right for each in cell[-_LONGEST_CELL:])


def _is_next_line(row: _Row, fragment: Fragment) -> bool:
    last = row[-1][-1]
    if len(row) > 1 and fragment.left < _span(row[-2])[1]:
        return False
    is_below = 0 < last.baseline - fragment.baseline < 1.6 * last.size
    overlaps = fragment.left < last.right and last.left < fragment.right
    return is_below and overlaps and (len(row) > 1 or fragment.looks_like(last))


def _stacks(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Rows of several cells that follow each other closely. Any other row is alone."""
    stack: list[_Row] = []
    for row in rows:
        if stack and not _is_stacked(stack[-1], row):
            yield stack
            stack = []
        stack.append(row)
    yield stack


def _is_stacked(upper: _Row, lower: _Row) -> bool:
    if any(len(row) < 2 or max(map(len, row)) > _LONGEST_CELL for row in (upper, lower)):
        return False
    size = lower[0][0].size
    is_like = abs(upper[0][0].size - size) < 0.35 * size
    return is_like and 0 < _heights(upper)[1] - _heights(lower)[0] < 4 * size


def _table(rows: list[_Row]) -> PdfTable | None:
    if len(rows) < 2 or all(map(_is_numbered_heading, rows)):
        return None
    width = max(map(len, rows))
    full = [row for row in rows if len(row) == width]
    columns = [_span([each for row in full for each in row[n]]) for n in range(width)]
    if any(left[1] > right[0] for left, right in pairwise(columns)):
        return None
    texts = [[""] * width for _ in rows]
    for row, cells in zip(rows, texts, strict=True):
        for cell in row:
            for column, word in _in_columns(cell, columns):
                cells[column] += f"{word} "
    return PdfTable(texts, all(cell[0].is_bold for cell in rows[0]))


def _is_numbered_heading(row: _Row) -> bool:
    return len(row) == 2 and row[1][0].is_bold and row[0][0].text.replace(".", "").isdecimal()


def _in_columns(cell: _Cell, columns: list[_Span]) -> Iterator[tuple[int, str]]:
    """Each word with its column. What seems one cell is two if a word begins where one does."""
    span, lefts = _span(cell), [left for left, _ in columns]
    own = max(range(len(columns)), key=lambda n: _overlap(columns[n], span))
    for fragment in cell:
        column = own
        for start, word in zip(fragment.starts, fragment.text.split(" "), strict=True):
            column = next((n for n, left in enumerate(lefts) if abs(left - start) < 0.5), column)
            yield column, word


def _heights(row: _Row) -> _Span:
    return max(cell[0].baseline for cell in row), min(cell[-1].baseline for cell in row)


def _span(cell: _Cell) -> _Span:
    return min(each.left for each in cell), max(each.right for each in cell)


def _overlap(one: _Span, other: _Span) -> float:
    """Below zero, it is their distance."""
    return min(one[1], other[1]) - max(one[0], other[0])
