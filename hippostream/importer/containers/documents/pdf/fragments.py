"""A page's text as pieces of lines, each with its place and its type."""

import ctypes
import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as pdfium

BROKEN_WORD = "\x02"
"""What PDFium puts for a hyphen at the end of a line."""

_WORD = re.compile(rf"[^\s\0{BROKEN_WORD}]+{BROKEN_WORD}?")
_BOLD = re.compile(rb"bold|black|demi|-medi(?:ital)?$|CMBX|SFBX", re.IGNORECASE)
_MARKER = re.compile(r"[•◦▪■●○‣·*–\ue000-\uf8ff-]|\(?(?:\d{1,3}|[a-z])[.)]")
_LATER_NUMBER = re.compile(r"(?<=.)\d")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


@dataclass(slots=True)
class Fragment:
    """Words that follow each other closely. The page is turned so that they run to the right."""

    text: str
    left: float
    right: float
    baseline: float
    """It falls down the page."""
    size: float
    is_bold: bool
    is_in_margin: bool
    starts: list[float]
    """Where each word begins."""

    def shares_line_with(self, other: "Fragment") -> bool:
        return abs(self.baseline - other.baseline) < 0.5 * max(self.size, other.size)

    def looks_like(self, other: "Fragment") -> bool:
        return abs(self.size - other.size) < 0.05 * self.size and self.is_bold == other.is_bold

    def extend(self, other: "Fragment") -> None:
        if len(other.text) > len(self.text):
            self.size, self.baseline = other.size, other.baseline
        self.is_bold = other.is_bold and (self.is_bold or not any(map(str.isalpha, self.text)))
        self.text += f" {other.text}"
        self.starts += other.starts
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)


def fragments_of(page: Any) -> list[Fragment]:
    """In the order in which the file draws them, which keeps columns and cells whole."""
    rules = _Rules(page)
    fragments: list[Fragment] = []
    for word in _words(page):
        if fragments and _goes_on(fragments, word, rules):
            fragments[-1].extend(word)
        else:
            fragments.append(word)
    return fragments


def is_marker(text: str) -> bool:
    """Of an item in a list."""
    return bool(_MARKER.fullmatch(text))


def _goes_on(fragments: list[Fragment], word: Fragment, rules: "_Rules") -> bool:
    if not (fragment := fragments[-1]).shares_line_with(word):
        return False
    gap = max(word.left - fragment.right, fragment.left - word.right) / word.size
    begins_line = len(fragments) == 1 or not fragments[-2].shares_line_with(fragment)
    widest = 3 if begins_line and is_marker(fragment.text) else 0.9
    return gap < widest and not rules.divide(fragment, word)


class _Rules:
    """The upright edges of what a page draws. Cells may be divided by these and no space."""

    def __init__(self, page: Any) -> None:
        paths = page.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1)
        boxes = [box for path in paths if (box := path.get_bounds())[3] - box[1] > 5]
        self._edges = sorted({(x, box[1], box[3]) for box in boxes for x in (box[0], box[2])})

    def divide(self, before: Fragment, after: Fragment) -> bool:
        first, last = (bisect_left(self._edges, (x,)) for x in (before.right, after.left))
        return any(low < after.baseline < high for _, low, high in self._edges[first:last])


def _words(page: Any) -> Iterator[Fragment]:
    layer = _TextLayer(page)
    _, bottom, _, top = page.get_bbox()
    margin = 0.1 * (top - bottom)
    for word in _WORD.finditer(layer.text):
        first, last = word.start(), word.end() - 1
        angle, size, is_bold = layer.type_at(first)
        reach = [*layer.reach(first, angle), *layer.reach(last, angle)]
        baseline, text = layer.baseline(first, angle), word[0]
        for digit in _LATER_NUMBER.finditer(text):  # ten cubed is not 103
            if layer.baseline(first + digit.start(), angle) > baseline + 0.2 * size:
                text = f"{text[: digit.start()]}^{text[digit.start() :]}"
                break
        is_in_margin = not bottom + margin < layer.baseline(first, 0) < top - margin
        left, right = min(reach), max(reach)
        yield Fragment(_mended(text), left, right, baseline, size, is_bold, is_in_margin, [left])


class _TextLayer:
    """A page's characters, by their index. Places are on the page as turned by `angle`."""

    def __init__(self, page: Any) -> None:
        self._layer = page.get_textpage()
        self._raw = self._layer.raw
        codes = (pdfium.FPDFText_GetUnicode(self._raw, n) for n in range(self._layer.count_chars()))
        self.text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)

    def type_at(self, index: int) -> tuple[float, float, bool]:
        """Its angle, its size, and whether it is bold."""
        matrix, font = pdfium.FS_MATRIX(), ctypes.create_string_buffer(256)
        pdfium.FPDFText_GetMatrix(self._raw, index, matrix)
        pdfium.FPDFText_GetFontInfo(self._raw, index, font, len(font), None)
        angle = math.atan2(matrix.b, matrix.a)
        _, scale = _turned(matrix.c, matrix.d, angle)
        size = abs(pdfium.FPDFText_GetFontSize(self._raw, index) * scale)
        return angle, max(size, 1), bool(_BOLD.search(font.value))

    def baseline(self, index: int, angle: float) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(self._raw, index, x, y)
        return _turned(x.value, y.value, angle)[1]

    def reach(self, index: int, angle: float) -> tuple[float, float]:
        pdfium.FPDFText_GetLooseCharBox(self._raw, index, box := pdfium.FS_RECTF())
        return _turned(box.left, box.bottom, angle)[0], _turned(box.right, box.top, angle)[0]


def _turned(x: float, y: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return x * cos + y * sin, y * cos - x * sin


def _mended(word: str) -> str:
    if word.isascii():
        return word
    paired = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return paired.translate(_LIGATURES)
