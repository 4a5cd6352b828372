"""Writes the Markdown that every kind of document becomes."""

import re
from collections.abc import Iterable, Sequence

from hippostream.errors import Refusal

PAGE_END = "\n\n\f\n\n"
MOST_CELLS = 5_000_000

_MOST_CHARACTERS = 50_000_000
_MARKUP = re.compile(r"^(?=#{1,6}(?: |$)|```|~~~|[-=]+$)", re.MULTILINE)


def heading(level: int, text: str) -> str:
    return f"{'#' * min(level, 6)} {' '.join(text.split())}"


def paragraph(text: str) -> str:
    """A line that only looks like a heading or a fence must not act as one."""
    return _MARKUP.sub(r"\\", text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row with several cells is the header. What stands above it is a caption."""
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    width = max(map(len, rows), default=0)
    check_size(width * len(rows), sum(len(cell) for row in rows for cell in row))
    texts = [[" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in rows]
    first = next((n for n, row in enumerate(texts) if any(row[1:])), len(texts))
    captions = [paragraph(row[0]) for row in texts[:first]]
    lines = [_row(row) for row in texts[first:]]
    if lines:
        lines.insert(1, _row(["---"] * width))
    return blocks([*captions, "\n".join(lines)])


def blocks(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def check_size(cells: int = 0, characters: int = 0) -> None:
    if cells > MOST_CELLS:
        raise Refusal("too_large", f"a table in it is over the limit of {MOST_CELLS:,} cells")
    if characters > _MOST_CHARACTERS:
        raise Refusal("too_large", f"its text is over the limit of {_MOST_CHARACTERS:,} characters")


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
