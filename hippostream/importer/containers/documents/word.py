"""A Word document. mammoth makes HTML of it, once what mammoth would pass over is made plain."""

import io
import re
from collections.abc import Iterator
from zipfile import ZipFile

import mammoth
from lxml import etree
from lxml.etree import _Element as Element

from hippostream.errors import Refusal
from hippostream.importer.containers.documents.findings import Markdown
from hippostream.importer.containers.documents.markup import as_markdown, parse_html
from hippostream.importer.containers.documents.word_pages import (
    mark_page_ends,
    may_be_whole_pages,
    with_page_ends,
)
from hippostream.importer.containers.documents.word_xml import added, is_on, name_of, value_of

_MOST_ELEMENTS = 1_000_000
_LONGEST_BOLD_HEADING = 80
_HEADING = re.compile(r"heading ?([1-9])")
_CONTENTS = re.compile(r"(?:toc|contents) ?[1-9]")
_AROUND_MATH = {
    "num": ("(", ")/"),
    "den": ("(", ")"),
    "sup": ("^(", ")"),
    "sub": ("_(", ")"),
    "rad": ("√(", ")"),
    "deg": ("[", "]"),
    "d": ("(", ")"),
}


def word_document(archive: ZipFile, body_name: str) -> Markdown:
    body = _parsed(archive, body_name)
    styles = _Styles(_parsed(archive, "word/styles.xml"))
    _drop_what_is_not_read(body, styles)
    _spell_out_equations(body)
    _name_headings(body, styles)
    is_laid_out = body.find(".//{*}lastRenderedPageBreak") is not None
    mark_page_ends(body)

    text = _as_markdown(archive, body_name, body)
    pages = _parsed(archive, "docProps/app.xml").findtext("{*}Pages", "")
    is_paged = is_laid_out or may_be_whole_pages(text, int(pages) if pages.isdecimal() else 0)
    return Markdown(with_page_ends(text, is_paged=is_paged))


def _as_markdown(archive: ZipFile, body_name: str, body: Element) -> str:
    with ZipFile(prepared := io.BytesIO(), "w") as copy:
        for name in filter(re.compile(r".*\.(?:xml|rels)").fullmatch, archive.namelist()):
            copy.writestr(name, etree.tostring(body) if name == body_name else archive.read(name))
    html = mammoth.convert_to_html(
        prepared,
        convert_image=mammoth.images.img_element(lambda _: {}),
        include_embedded_style_map=False,
    ).value
    page = parse_html(html)
    for way_back in page.xpath("//a[contains(@href, 'note-ref-')]"):
        way_back.drop_tree()
    return as_markdown(page)


def _parsed(archive: ZipFile, name: str) -> Element:
    content = archive.read(name) if name in archive.namelist() else b"<missing/>"
    if content.count(b"<") - content.count(b"</") > _MOST_ELEMENTS:
        raise Refusal("too_large", f"it is over the limit of {_MOST_ELEMENTS:,} elements")
    try:
        return etree.fromstring(content, etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise Refusal("too_deep", "it is nested over the limit of 256 levels") from None
        raise


class _Styles:
    def __init__(self, styles: Element) -> None:
        self._by_id = {value_of(s, ".", "styleId"): s for s in styles.iter("{*}style")}

    def name(self, paragraph: Element) -> str:
        return next((value_of(style, "{*}name").lower() for style in self._of(paragraph)), "")

    def level(self, paragraph: Element) -> int | None:
        """Of a heading. The title's is 0."""
        for holder in (paragraph, *self._of(paragraph)):
            name = value_of(holder, "{*}name").lower()
            if name == "title":
                return 0
            if named := _HEADING.fullmatch(name):
                return int(named[1])
            if (level := value_of(holder, "{*}pPr/{*}outlineLvl")).isdecimal():
                return int(level) + 1 if int(level) < 9 else None  # 9 stands for body text
        return None

    def _of(self, paragraph: Element) -> Iterator[Element]:
        """Its style, and those that this is based on."""
        style_id, seen = value_of(paragraph, "{*}pPr/{*}pStyle"), set()
        while style_id in self._by_id and style_id not in seen:
            seen.add(style_id)
            yield (style := self._by_id[style_id])
            style_id = value_of(style, "{*}basedOn")


def _drop_what_is_not_read(body: Element, styles: _Styles) -> None:
    hidden = [run for run in body.iter("{*}r") if is_on(run, "{*}rPr/{*}vanish")]
    contents = [each for each in body.iter("{*}p") if _CONTENTS.fullmatch(styles.name(each))]
    for element in (*hidden, *contents):
        etree.strip_elements(element, "{*}t")
    etree.strip_tags(body, "{*}fldSimple")  # mammoth drops such a field with its text


def _spell_out_equations(body: Element) -> None:
    etree.strip_tags(body, "{*}oMathPara")
    for equation in list(body.iter("{*}oMath")):
        text = _spelled(equation)
        equation.clear()
        equation.tag = etree.QName(body, "r").text
        added(equation, "t").text = text


def _spelled(math: Element) -> str:
    if name_of(math) in ("t", "chr"):
        return math.text or value_of(math, ".")
    before, after = _AROUND_MATH.get(name_of(math), ("", ""))
    inner = "".join(map(_spelled, math))
    return inner and f"{before}{inner}{after}"


def _name_headings(body: Element, styles: _Styles) -> None:
    """Gives each the style that mammoth knows. Where there are none, bold lines stand for them."""
    paragraphs = list(body.iter("{*}p"))
    levels = {each: level for each in paragraphs if (level := styles.level(each)) is not None}
    if not any(levels.values()):
        levels = dict.fromkeys(filter(_is_a_bold_line, paragraphs), 1) | levels
    below_title = int(0 in levels.values())
    for paragraph, level in levels.items():
        properties = added(paragraph, "pPr", unless_there=True)
        style = added(properties, "pStyle", unless_there=True)
        style.set(etree.QName(body, "val").text, f"Heading{min(level + below_title, 6)}")


def _is_a_bold_line(paragraph: Element) -> bool:
    runs = [run for run in paragraph.iter("{*}r") if run.findtext("{*}t", "").strip()]
    text = "".join(run.findtext("{*}t", "") for run in runs).strip()
    return (
        0 < len(text) <= _LONGEST_BOLD_HEADING
        and not text.endswith((".", "!", ","))
        and all(is_on(run, "{*}rPr/{*}b") for run in runs)
        and next(paragraph.iterancestors("{*}tc"), None) is None
    )
