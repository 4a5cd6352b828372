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
    for line_break in body.iter("{*}br"):
        line_break.attrib.clear()  # mammoth would join the words on both sides of a page's end
    return Markdown(_as_markdown(archive, body_name, body))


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
        self._by_id = {_value_of(s, ".", "styleId"): s for s in styles.iter("{*}style")}

    def name(self, paragraph: Element) -> str:
        return next((_value_of(style, "{*}name").lower() for style in self._of(paragraph)), "")

    def level(self, paragraph: Element) -> int | None:
        """Returns a heading's level, which is 0 for the title and None for body text."""
        for holder in (paragraph, *self._of(paragraph)):
            name = _value_of(holder, "{*}name").lower()
            if name == "title":
                return 0
            if named := _HEADING.fullmatch(name):
                return int(named[1])
            if (level := _value_of(holder, "{*}pPr/{*}outlineLvl")).isdecimal():
                return int(level) + 1 if int(level) < 9 else None  # 9 stands for body text
        return None

    def _of(self, paragraph: Element) -> Iterator[Element]:
        """Yields a paragraph's style, and the styles on which that is based."""
        style_id, seen = _value_of(paragraph, "{*}pPr/{*}pStyle"), set()
        while style_id in self._by_id and style_id not in seen:
            seen.add(style_id)
            yield (style := self._by_id[style_id])
            style_id = _value_of(style, "{*}basedOn")


def _drop_what_is_not_read(body: Element, styles: _Styles) -> None:
    hidden = [run for run in body.iter("{*}r") if _is_on(run, "{*}rPr/{*}vanish")]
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
        _child(equation, "t").text = text


def _spelled(math: Element) -> str:
    if _name_of(math) in ("t", "chr"):
        return math.text or _value_of(math, ".")
    before, after = _AROUND_MATH.get(_name_of(math), ("", ""))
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
        style = _child(_child(paragraph, "pPr"), "pStyle")
        style.set(etree.QName(body, "val").text, f"Heading{min(level + below_title, 6)}")


def _is_a_bold_line(paragraph: Element) -> bool:
    runs = [run for run in paragraph.iter("{*}r") if run.findtext("{*}t", "").strip()]
    text = "".join(run.findtext("{*}t", "") for run in runs).strip()
    return (
        0 < len(text) <= _LONGEST_BOLD_HEADING
        and not text.endswith((".", "!", ","))
        and all(_is_on(run, "{*}rPr/{*}b") for run in runs)
        and next(paragraph.iterancestors("{*}tc"), None) is None
    )


def _name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _value_of(element: Element, path: str, attribute: str = "val") -> str:
    found = element.find(path)
    return "" if found is None else found.get(etree.QName(found, attribute).text, "")


def _is_on(element: Element, path: str) -> bool:
    return element.find(path) is not None and _value_of(element, path) not in ("0", "false", "off")


def _child(parent: Element, name: str) -> Element:
    """Adds it if it is missing, in whichever of Word's two namespaces the file is."""
    tag = etree.QName(parent, name).text
    found = parent.find(tag)
    return etree.SubElement(parent, tag) if found is None else found
