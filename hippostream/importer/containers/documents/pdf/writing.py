"""Writes a PDF's pages as Markdown. Which lines are headings shows only in the whole document."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise

from hippostream.importer.containers.documents import markdown
from hippostream.importer.containers.documents.pdf.fragments import BROKEN_WORD, Fragment
from hippostream.importer.containers.documents.pdf.layout import PdfTable, continues

Page = list[PdfTable | Fragment]
_Paragraph = list[Fragment]

_LONGEST_HEADING = 150
_LONGEST_BOLD_HEADING = 80
_LONGEST_SHORT_LINE = 30
_PAGE_NUMBER = r"(?i)^[-– ]*\d+[-– ]*$|\bpage \d+(?: of \d+)?$|\b\d+ ?/ ?{last}$"
_LEADER = re.compile(r"\.(?: ?\.){4,}")
_BULLET = re.compile(r"^[•◦▪■●○‣·\ue000-\uf8ff] ")
_BREAK = re.compile(rf"\b(\w+){BROKEN_WORD} ?(\w*)")
_WORD = re.compile(rf"(?<![\w{BROKEN_WORD}-])\w+(?:-\w+)?")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\xad\ufffe\uffff]")


def written(pages: list[Page]) -> str:
    body = _body_type(pages)
    laid_out = [_paragraphs(page) for page in _without_running_lines(pages, body)]
    _repeat_headers(laid_out)
    headings = (p for p in chain(*laid_out) if isinstance(p, list) and _is_heading(p, body))
    sizes = sorted({round(heading[0].size) for heading in headings}, reverse=True)

    def block(each: PdfTable | _Paragraph) -> str:
        if isinstance(each, PdfTable):
            return markdown.table(each.rows)
        if _is_heading(each, body):
            return markdown.heading(sizes.index(round(each[0].size)) + 1, _unwrapped(each))
        return markdown.paragraph(_unwrapped(each))

    text = "".join(markdown.blocks(map(block, page)) + markdown.PAGE_END for page in laid_out)
    return _UNPRINTABLE.sub("", _with_whole_words(_LEADER.sub("…", text)))


def _body_type(pages: list[Page]) -> Fragment | None:
    """A line in the type that most of the text is set in. A table's text may be smaller."""
    lines = [each for each in chain(*pages) if isinstance(each, Fragment)]
    lengths: Counter[tuple[int, bool]] = Counter()
    for line in lines:
        lengths[round(line.size), line.is_bold] += len(line.text)
    return max(lines, key=lambda line: lengths[round(line.size), line.is_bold], default=None)


def _without_running_lines(pages: list[Page], body: Fragment | None) -> Iterator[Page]:
    """A header or a footer that many pages have is kept once."""
    page_number = re.compile(_PAGE_NUMBER.format(last=len(pages)))

    def mark(line: PdfTable | Fragment) -> tuple[str, int] | None:
        if isinstance(line, PdfTable) or not line.is_in_margin or _is_larger(line, body):
            return None
        return page_number.sub("", line.text), round(line.baseline)

    counts = Counter(each for page in pages for each in set(map(mark, page)) if each)
    running = {each for each, count in counts.items() if count >= min(len(pages), 3) > 1}
    seen = {each for each in running if not each[0]}
    for page in pages:
        yield [line for line in page if mark(line) not in seen]
        seen |= running & set(map(mark, page))


def _paragraphs(page: Page) -> list[PdfTable | _Paragraph]:
    found: list[PdfTable | _Paragraph] = []
    for each in page:
        if isinstance(each, PdfTable):
            found.append(each)
        elif found and isinstance(found[-1], list) and continues(found[-1], each):
            found[-1].append(each)
        else:
            found.append([each])
    return found


def _repeat_headers(pages: list[list[PdfTable | _Paragraph]]) -> None:
    """Gives its header to a table that goes on from the page before without one."""
    before = None
    for page in pages:
        main = [each for each in page if isinstance(each, PdfTable) or not each[0].is_in_margin]
        if main and isinstance(before, PdfTable) and isinstance(table := main[0], PdfTable):
            header, first = before.rows[0], table.rows[0]
            if len(first) == len(header) and first != header and not table.has_bold_header:
                table.rows.insert(0, header)
        before = main[-1] if main else None


def _is_heading(paragraph: _Paragraph, body: Fragment | None) -> bool:
    first, text = paragraph[0], " ".join(line.text for line in paragraph)
    if not body or text.endswith((".", ",", ";", "。")) or sum(map(str.isalpha, text)) < 2:
        return False
    if _is_larger(first, body):
        return len(text) <= _LONGEST_HEADING and not _LEADER.search(text)
    is_bold_line = len(paragraph) == 1 and first.is_bold and not body.is_bold
    return is_bold_line and first.size > 0.95 * body.size and len(text) <= _LONGEST_BOLD_HEADING


def _is_larger(line: Fragment, body: Fragment | None) -> bool:
    return body is not None and line.size > 1.1 * body.size


def _unwrapped(paragraph: _Paragraph) -> str:
    """A short line, as of an address or of code, was ended on purpose."""
    text = paragraph[0].text
    for last, line in pairwise(paragraph):
        goes_on = line.text[0].islower() or last.text.endswith(BROKEN_WORD)
        text += (" " if goes_on or len(last.text) > _LONGEST_SHORT_LINE else "\n") + line.text
    return _BULLET.sub("- ", text)


def _with_whole_words(text: str) -> str:
    """A hyphen at a line's end may belong to the word. The rest of the text is the dictionary."""
    known = set(_WORD.findall(_BREAK.sub(" ", text).lower()))

    def joined(broken: re.Match[str]) -> str:
        start, end = broken.groups()
        whole, hyphenated = start + end, f"{start}-{end}"
        has_hyphen = hyphenated.lower() in known or {start.lower(), end} <= known
        is_whole = whole.lower() in known or (end.isalpha() and end.islower() and not has_hyphen)
        return whole if is_whole else hyphenated

    return _BREAK.sub(joined, text)
