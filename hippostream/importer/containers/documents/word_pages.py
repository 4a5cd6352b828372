"""Where a Word document's pages end.

The file has no pages, only the breaks that were asked for and, if Word saved it, notes of where
Word last turned a page. They travel through HTML to Markdown as a mark in the text.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import ceil

from lxml import etree
from lxml.etree import _Element as Element

from hippostream.importer.containers.documents.markdown import PAGE_END
from hippostream.importer.containers.documents.word_xml import added, is_on, name_of, value_of

_MARK = "\ufdd0"  # Unicode keeps it for such uses
_LONGEST_LINE = 100
_MOST_LINES = 60
_MARKED_START = re.compile(rf"(\s*(?:#+|-|\d+\.) +)({_MARK}+)")
_RULE = re.compile(r"(?:\| --- )+\|")


def mark_page_ends(body: Element) -> None:
    for end in list(_page_ends(body)):
        _mark(end)


def may_be_whole_pages(markdown: str, stated_pages: int) -> bool:
    """Whether the marks can be all of the pages' ends. No page is better than a wrong one."""
    pages = markdown.split(_MARK)
    lines = (sum(ceil(len(line) / _LONGEST_LINE) for line in page.split("\n")) for page in pages)
    return len(pages) >= stated_pages and max(lines) <= _MOST_LINES


def with_page_ends(markdown: str, *, is_paged: bool) -> str:
    """A table that a page's end divides has its header again on the next page."""
    markdown = markdown if is_paged else markdown.replace(_MARK, "")
    lines: list[str] = []
    header: list[str] = []
    for line, following in pairwise([*markdown.split("\n"), ""]):
        ends, plain = PAGE_END * line.count(_MARK), line.replace(_MARK, "")
        if _RULE.fullmatch(following):
            header = [plain, following]
            lines.append(ends + plain)
        elif ends and header and line.startswith("|"):
            lines += [ends + header[0], header[1], plain]
        else:
            line = _MARKED_START.sub(r"\2\1", line) if _MARKED_START.match(line) else line
            lines.append(line.replace(_MARK, PAGE_END))
    text = re.sub(r"(?m)^(?:#+|-|\d+\.) *$", "", "\n".join(lines))  # it held only a break
    return re.sub(r"\n{3,}", "\n\n", text)


def _page_ends(body: Element) -> Iterator[Element]:
    sections = list(body.iter("{*}sectPr"))
    turning = {
        section
        for section, following in pairwise(sections)
        if value_of(following, "{*}type") not in ("continuous", "nextColumn")
    }
    is_at_top, divided_row = True, None
    for event, element in etree.iterwalk(body, events=("start", "end")):
        name = name_of(element)
        if event == "end":
            ends = name == "p" and element.find("{*}pPr/{*}sectPr") in turning
        elif name == "br":
            ends = value_of(element, ".", "type") == "page"
        elif name == "lastRenderedPageBreak":
            # Word also notes the page that a break began, and a divided row in each of its cells.
            row = next(element.iterancestors("{*}tr"), None)
            ends, divided_row = not is_at_top and (row is None or row is not divided_row), row
        else:
            ends = name == "pageBreakBefore" and is_on(element, ".") and not is_at_top
            is_at_top = is_at_top and name not in ("t", "drawing", "pict")
        if ends and next(element.iterancestors("{*}txbxContent", "{*}del"), None) is None:
            is_at_top = True
            yield element


def _mark(end: Element) -> None:
    if name_of(end) == "p":
        added(added(end, "r"), "t").text = _MARK
    elif name_of(end) == "pageBreakBefore":
        properties = next(end.iterancestors())
        added(run := added(end, "r"), "t").text = _MARK
        properties.addnext(run)
    else:
        end.tag, end.text = etree.QName(end, "t").text, _MARK
