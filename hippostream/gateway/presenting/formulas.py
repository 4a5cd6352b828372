"""LaTeX as MathML."""

import html
import re
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from hippostream.gateway.presenting.arrays import as_plain_arrays
from hippostream.text.protected import protected_spans

Piece = str | list[Any]
"""Text, or an element: its tag, its attributes, and then its children."""

_LONGEST_FORMULA = 2000
_MATH = re.compile(
    r"\$\$(?P<block>.+)\$\$|\\\[(?P<bracketed>.+)\\\]|\$(?P<inline>.+)\$|\\\((?P<round>.+)\\\)"
    r"|(?P<environment>\\begin\{.+)|(?P<command>\\boxed\{.+)",
    re.DOTALL,
)
_VARIABLE = re.compile(r"(?!th\b|s\b)[A-Za-z0-9_{]")  # but the $n$th is math
# What stands between the signs in "$50, and costs 5$": an amount, and then words.
_PRICES = re.compile(
    r"\s*\.?(?=\d)[^\\^{]*?(?:[\w,.;:!?)%]\s+[^\W\d]{2}|[\s/][^\W\d]{3}|[^\W\0-\u03ff])[^\\^{]*"
)
_MACRO = re.compile(r"\\(?:[egx]?def|let|(?:re)?new(?:command|environment)|Declare)")
_TAGS = set(
    "math mrow mi mn mo ms mtext mspace mfrac msqrt mroot mstyle mpadded mphantom menclose msub "
    "msup msubsup munder mover munderover mmultiscripts mtable mtr mtd".split()
)
_ATTRIBUTES = set(
    "display displaystyle mathvariant stretchy fence form accent linethickness columnalign "
    "movablelimits largeop notation width".split()
)


def with_formulas(text: str) -> Iterator[Piece]:
    position = 0
    for start, end in protected_spans(text):
        if formula := formula_at(text, start, end):
            yield from (text[position:start], formula)
            position = end
    yield text[position:]


def formula_at(text: str, start: int, end: int) -> Piece | None:
    """None unless this stretch of the text is math that can be typeset."""
    found = _MATH.fullmatch(text, start, end) if end - start <= _LONGEST_FORMULA else None
    if not found or not (kind := found.lastgroup):
        return None
    # In a shell's `cp $SRC/a $DST/b`, the second dollar begins a name.
    if kind == "inline" and "\\begin" not in found[kind] and _VARIABLE.match(text, end):
        return None
    if kind == "inline" and _PRICES.fullmatch(found[kind]):
        return None
    if _MACRO.search(latex := as_plain_arrays(found[kind])):  # macros can expand without end
        return None
    display = "block" if kind in ("block", "bracketed", "environment") else "inline"
    try:
        return _tree(convert_to_element(latex, display=display))
    except Exception:  # noqa: BLE001 - its errors share no base, and the text is then shown as it is
        return None


def _tree(element: Element) -> list[Any]:
    if element.tag == "mover" and html.unescape(element[-1].text or "") == "\N{HORIZONTAL BAR}":
        return ["mrow", {"notation": "top"}, _tree(element[0])]  # few fonts can stretch the bar
    if element.tag == "mtable":
        _hand_lines_to_cells(element)
    attributes = {name: value for name, value in element.items() if name in _ATTRIBUTES}
    text = [html.unescape(element.text)] if element.text else []
    return [
        element.tag if element.tag in _TAGS else "mrow",
        attributes,
        *text,
        *map(_tree, element),
    ]


def _hand_lines_to_cells(table: Element) -> None:
    """Chromium draws no `rowlines` or `columnlines`, so the style sheet does it, cell by cell."""
    below, beside = table.get("rowlines", "").split(), table.get("columnlines", "").split()
    for y, row in enumerate(table):
        for x, cell in enumerate(row):
            lines = {"bottom": below[y : y + 1], "right": beside[x : x + 1]}
            if sides := [side for side, line in lines.items() if line == ["solid"]]:
                cell.set("notation", " ".join(sides))
