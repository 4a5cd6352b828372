"""From HTML to Markdown that is meant to be searched: no addresses, pictures or emphasis."""

import re
from typing import Any

import lxml.html
from bs4 import BeautifulSoup, Tag
from lxml.html import HtmlElement
from markdownify import ATX, MarkdownConverter

from hippostream.errors import Refusal
from hippostream.importer.containers.documents import markdown

DEEPEST = 1000

_MOST_ELEMENTS = 500_000
_LONGEST_NUMBERED = 1000
_WIDEST_SPAN = 1000
_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_PLAIN_BLOCKS = """
    main header footer aside figure address center details summary form fieldset legend button dt dd
    """.split()
_OWN_CELLS = "(tr|*/tr)/*[self::td or self::th]"


def parse_html(text: str) -> HtmlElement:
    if text.count("<") - text.count("</") > _MOST_ELEMENTS:
        raise Refusal("too_large", f"it is over the limit of {_MOST_ELEMENTS:,} elements")
    parser = lxml.html.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    # Browsers go on after a page's end, and this parser does not.
    content = _END.sub("", text.replace("\0", "").replace("\f", " ")) + "<p>"
    page = lxml.html.document_fromstring(content.encode(), parser)
    level, depth = [page], 0
    while level := [child for element in level for child in element]:
        if (depth := depth + 1) > DEEPEST:
            raise Refusal("too_deep", f"it is nested over the limit of {DEEPEST:,} levels")
    return page


def as_markdown(root: HtmlElement) -> str:
    for element in root.iter(*_PLAIN_BLOCKS):
        element.tag = "div"
    for heading in root.iter("h1", "h2", "h3", "h4", "h5", "h6"):
        if not heading.text_content().strip() and heading.find(".//img[@alt]") is None:
            heading.tag = "div"
    for numbered in root.iter("ol"):
        if len(numbered) > _LONGEST_NUMBERED:  # the library counts anew for each item
            numbered.tag = "ul"
    for table in [table for table in root.iter("table") if _is_for_layout(table)]:
        for element in (table, *table.xpath(f"thead|tbody|tfoot|tr|*/tr|{_OWN_CELLS}")):
            element.tag = "div"
    soup = BeautifulSoup(lxml.html.tostring(root, encoding="unicode", with_tail=False), "lxml")
    text: str = _Converter(
        heading_style=ATX,
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        strip=["a", "b", "strong", "i", "em", "hr", "video"],
        wrap=True,
        wrap_width=None,
    ).convert_soup(soup)
    return text


def _is_for_layout(table: HtmlElement) -> bool:
    rows = table.xpath("tr|*/tr")
    if len(rows) < 2 or table.get("role") == "presentation":
        return True
    has_header = table.xpath("thead|(tr|*/tr)/th")
    return not has_header and bool(table.xpath(".//table|.//h1|.//h2|.//h3|.//pre"))


class _Converter(MarkdownConverter):
    def process_tag(self, node: Tag, parent_tags: set[str]) -> Any:
        if node.name != "table":
            return super().process_tag(node, parent_tags)  # type: ignore[misc]
        if "_inline" in parent_tags:
            return f" {node.get_text(' ')} "
        caption = node.find("caption", recursive=False)
        above = markdown.paragraph(" ".join(caption.get_text().split())) if caption else ""
        return f"\n\n{markdown.blocks([above, markdown.table(self._grid(node))])}\n\n"

    def _grid(self, table: Tag) -> list[list[str]]:
        """A cell that spans rows is in each of them, so that every row can be read alone."""
        rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
        grid: list[dict[int, str]] = [{} for _ in rows]
        is_header = [len(rows) > 2 and not row.find("td") for row in rows]
        headers = is_header.index(False) if False in is_header else 1
        cells = 0
        for number, row in enumerate(rows):
            column, own = 0, row.find_all(("td", "th"), recursive=False)
            for cell in own:
                while column in grid[number]:
                    column += 1
                text = self._inline(cell)
                width = _span(cell, "colspan")
                texts = [text, *[text if number < headers and len(own) > 1 else ""] * (width - 1)]
                for spanned in grid[number : number + _span(cell, "rowspan")]:
                    markdown.check_size(cells := cells + width)
                    spanned.update(enumerate(texts, column))
        markdown.check_size(sum(max(row, default=0) for row in grid))
        lines = [[row.get(n, "") for n in range(max(row, default=0) + 1)] for row in grid]
        if headers > 1 and len(set(map(len, lines[:headers]))) == 1 and any(lines[0][1:]):
            names = zip(*lines[:headers], strict=True)
            lines[:headers] = [[" ".join(dict.fromkeys(parts)) for parts in names]]
        return lines

    def _inline(self, cell: Tag) -> str:
        parts = (self.process_element(part, {"_inline"}) for part in cell.children)  # type: ignore[attr-defined]
        return "".join(parts)

    def escape(self, text: str, parent_tags: set[str]) -> str:
        return text if "_inline" in parent_tags else markdown.paragraph(text)

    def convert_img(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        return " ".join(str(element.get("alt", "")).split())

    def convert_sup(self, element: Tag, text: str, parent_tags: set[str]) -> str:
        """Marks an exponent, so that ten cubed does not become 103."""
        return f"^{text}" if re.fullmatch(r"[-−+]?\d+|\w", text) else text


def _span(cell: Tag, name: str) -> int:
    digits = re.match(r"\s*([1-9]\d{0,8})", str(cell.get(name, "")))
    return min(int(digits[1]), _WIDEST_SPAN) if digits else 1
