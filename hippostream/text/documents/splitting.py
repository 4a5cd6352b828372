"""Splits a document into passages, each of which can be understood alone."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from hippostream.text.splitting import cut_points

# In UTF-8 bytes, which follow an embedder's tokens better than characters do across scripts.
_LONGEST = 1500
_SHORTEST_SECTION = 200
_BASE64 = re.compile(
    r"""
      data:[\w/+.;=-]{0,100};base64,[A-Za-z0-9+/=%]+
    | (?<![A-Za-z0-9+/])(?=[A-Za-z0-9+/]{0,60}[A-Z])(?=[A-Za-z0-9+/]{0,60}[a-z])
      (?=[A-Za-z0-9+/]{0,60}\d)
      (?:(?:[A-Za-z0-9+/]{60,80}\r?\n){3,}(?:[A-Za-z0-9+/]*=*$)? | [A-Za-z0-9+/]{200,}=*)
    """,
    re.VERBOSE | re.MULTILINE,
)
_READABLE = regex.compile(r"[\p{L}\p{N}\p{Emoji_Presentation}]")
_AFTER_PARAGRAPH = re.compile(r"\n\s*\n\s*\Z")
_CLAUSE = re.compile(r"[，、；]|[,;:]\s")
_LINE_END = re.compile(r"\n")
_SPACE = re.compile(r"\s")
_TEXT = re.compile(r"\S")


class Piece(NamedTuple):
    lead: str
    """The headings above it, and the header of a table that began before it."""
    body: str
    span: tuple[int, int]
    """Of the body, in the document."""
    page: int | None
    """If form feeds divide the document into pages."""

    @property
    def text(self) -> str:
        return self.lead + self.body


def split_document(document: str) -> list[Piece]:
    """Left out are front matter, base64, and pieces that hold nothing to read."""
    from hippostream.text.documents.outline import Outline  # slow to import

    text = _Kept(document)
    outline = Outline.of(text.kept)
    page_ends = [match.start() for match in re.finditer("\f", text.kept)]
    return [
        Piece(
            outline.lead_at(start),
            text.kept[start:end],
            (text.offset_of(start), text.offset_of(end - 1) + 1),
            bisect_left(page_ends, start) + 1 if page_ends else None,
        )
        for page in pairwise([0, *page_ends, len(text.kept)])
        for section in _sections(text.kept, outline.headings, *page)
        for start, end in _spans(text.kept, *section)
        if _READABLE.search(text.kept, start, end)
    ]


class _Kept:
    """A document without its front matter and its base64."""

    def __init__(self, document: str) -> None:
        from hippostream.text.documents.front_matter import front_matter_of  # slow to import

        opening = front_matter_of(document).end
        if not document[opening:].strip():
            opening = 0
        gaps = [(0, opening), *(match.span() for match in _BASE64.finditer(document, opening))]
        self._starts = [end for _, end in gaps]
        ends = [*(start for start, _ in gaps[1:]), len(document)]
        parts = [document[start:end] for start, end in zip(self._starts, ends, strict=True)]
        self._kept_starts = [0, *accumulate(map(len, parts[:-1]))]
        self.kept = "".join(parts)

    def offset_of(self, kept_offset: int) -> int:
        part = bisect_right(self._kept_starts, kept_offset) - 1
        return self._starts[part] + kept_offset - self._kept_starts[part]


def _sections(text: str, headings: list[int], start: int, end: int) -> Iterator[tuple[int, int]]:
    """A short text stays whole, and a very short section goes with the next."""
    if len(text[start:end].strip().encode()) > _LONGEST:
        for heading in headings[bisect_right(headings, start) : bisect_left(headings, end)]:
            if heading - start >= _SHORTEST_SECTION:
                yield start, heading
                start = heading
    yield start, end


def _spans(text: str, position: int, end: int) -> Iterator[tuple[int, int]]:
    """Of like length, each ended at the most natural boundary within its reach."""
    last = position + len(text[position:end].rstrip())
    while first := _TEXT.search(text, position, last):
        start, position = first.start(), last
        window = (
            text[start : min(start + _LONGEST, last)].encode()[:_LONGEST].decode(errors="ignore")
        )
        if (rest := last - start) > len(window):
            position = start + _best_cut(window, rest // math.ceil(rest / len(window)))
        yield start, start + len(text[start:position].rstrip())


def _best_cut(window: str, wanted: int) -> int:
    for cuts in _boundaries(window):
        if usable := [cut for cut in cuts if cut >= wanted // 3]:
            return min(usable, key=lambda cut: abs(cut - wanted))
    return wanted


def _boundaries(window: str) -> Iterator[list[int]]:
    """The most natural kind first."""
    steps = cut_points(window, growing=True)  # never inside code or math, nor after a heading
    yield [cut for cut in steps if _AFTER_PARAGRAPH.search(window, max(cut - 16, 0), cut)]
    yield steps
    for gap in (_LINE_END, _CLAUSE, _SPACE):
        yield [match.end() for match in gap.finditer(window)]
