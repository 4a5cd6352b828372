"""Where a document's headings and tables stand."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

from markdown_it import MarkdownIt

_BLOCKS = (
    MarkdownIt("zero").enable(["heading", "lheading", "fence", "code", "table"]).disable("inline")
)
_LINE_START = re.compile(r"\A|\r\n|[\r\n]")
_LONGEST_HEADING = 200
_LONGEST_HEADER = 1000


@dataclass
class Outline:
    headings: list[int] = field(default_factory=list)
    """Where each begins."""
    _leads: list[tuple[int, str]] = field(default_factory=lambda: [(0, "")])
    """From each offset on, what a passage that begins there must be told."""

    @classmethod
    def of(cls, text: str) -> Self:
        outline, text = cls(), text.replace("\f", "\n")
        lines = [*(match.end() for match in _LINE_START.finditer(text)), len(text)]
        above: dict[int, str] = {}

        def lead_from(offset: int, *header: str) -> None:
            parts = filter(None, ["\n".join(above.values()), *header])
            outline._leads.append((offset, "\n\n".join(parts) + "\n" * (1 if header else 2)))

        for token, inner in pairwise(_BLOCKS.parse(text)):
            first, last = token.map or (0, 0)
            if token.type == "heading_open" and len(inner.content) <= _LONGEST_HEADING:
                level = int(token.tag[1])
                above = {each: name for each, name in above.items() if each < level}
                outline.headings.append(lines[first])
                lead_from(lines[first])
                above[level] = f"{'#' * level} {' '.join(inner.content.split())}"
                lead_from(lines[last])
            elif token.type == "table_open":
                lead_from(
                    lines[first + 2],
                    text[lines[first] : lines[first + 2]].strip()[:_LONGEST_HEADER],
                )
                lead_from(lines[last])
        return outline

    def lead_at(self, offset: int) -> str:
        """The headings that an offset is under, and the header of the table that it is in."""
        return self._leads[bisect_right(self._leads, offset, key=lambda each: each[0]) - 1][
            1
        ].lstrip()
