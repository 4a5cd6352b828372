"""A web page's own content, without its scripts, styles and navigation."""

import re
from pathlib import Path

from lxml.html import HtmlElement

from hippostream.errors import Refusal
from hippostream.importer.containers.documents.findings import Markdown
from hippostream.importer.containers.documents.markup import as_markdown, parse_html

_MOST_BYTES = 100_000_000
_LONGEST_TITLE = 300
_LONGEST_NOTICE = 600
_NEVER_CONTENT = set(
    "head script style noscript template svg canvas iframe object nav dialog select".split()
)
_SURROUNDING_ROLES = set("navigation banner contentinfo search menu menubar dialog".split())
_NAVIGATION = re.compile(
    r"(?:\b|_)(?:(?:top|side|main|site)?(?:nav|navbar|navigation|menu)|navbox|sidebar|breadcrumbs?"
    r"|toc|footer|pagination|share|skip|headerlink|editsection)(?:\b|_)"
)
_NOTICE = re.compile(r"(?:cookie|consent)s?[-_]?(?:banner|bar|notice|consent|popup)|^ ?footer ?$")
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def web_page(path: Path) -> Markdown:
    if path.stat().st_size > _MOST_BYTES:
        raise Refusal("too_large", f"it is over the limit of {_MOST_BYTES:,} bytes for HTML")
    page = parse_html(path.read_text("utf-8", "replace"))
    title = " ".join(page.findtext("head/title", "").split())[:_LONGEST_TITLE]
    _drop_surroundings(page)
    return Markdown(as_markdown(_main_part(page)), title or None)


def _drop_surroundings(page: HtmlElement) -> None:
    unseen = list(page)
    while unseen:
        element = unseen.pop()
        if element.tag != "body" and _surrounds(element):
            element.drop_tree()
        else:
            unseen += element


def _surrounds(element: HtmlElement) -> bool:
    if element.tag in _NEVER_CONTENT or element.get("role") in _SURROUNDING_ROLES:
        return True
    if element.tag in ("header", "footer", "aside"):
        within = element.xpath("ancestor::*[self::article or self::main or @role='main']")
        return not within and not (element.tag == "header" and element.xpath(".//h1|.//h2"))
    if element.tag == "button":  # one that unfolds an answer holds the question
        return element.get("aria-expanded") is None
    return _is_hidden(element) or _is_named_as_surrounding(element)


def _is_hidden(element: HtmlElement) -> bool:
    unfolds = element.get("role") in ("tabpanel", "region") or element.get("aria-labelledby")
    is_hidden = element.get("hidden") not in (None, "until-found")
    return not unfolds and (is_hidden or bool(_HIDDEN.search(element.get("style", ""))))


def _is_named_as_surrounding(element: HtmlElement) -> bool:
    """A name is not enough: a restaurant has a menu, and a wrapper may be `with-sidebar`."""
    names = f"{element.get('id', '')} {element.get('class', '')}".lower()
    if _NOTICE.search(names):
        return _length(element) < _LONGEST_NOTICE
    if not _NAVIGATION.search(names) or element.find(".//h1") is not None:
        return False
    return 2 * sum(map(_length, element.iter("a"))) > _length(element)


def _length(element: HtmlElement) -> int:
    return len("".join(element.text_content().split()))


def _main_part(page: HtmlElement) -> HtmlElement:
    mains: list[HtmlElement] = page.xpath("//main") or page.xpath("//*[@role='main']")
    if len(mains) != 1 or not _length(main := mains[0]):
        return page
    if main.find(".//h1") is None and (title := page.find(".//h1")) is not None:
        title.tail, main.text = main.text, None
        main.insert(0, title)
    return main
