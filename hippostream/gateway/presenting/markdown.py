"""Markdown as elements that can neither run nor fetch anything."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from hippostream.gateway.presenting.formulas import Piece, formula_at, with_formulas
from hippostream.text.protected import protected_spans

_DEEPEST = 18  # at 20 the parser leaves text out
_MARK = "\N{OBJECT REPLACEMENT CHARACTER}"
_MARKED = re.compile(rf"{_MARK}(\d+){_MARK}")
_CODE = re.compile(r"\s*(?:`|~~~)")
# In 3*4*5, COUNT(*), logs/*/ and __init__, nobody means emphasis.
_NO_EMPHASIS = re.compile(r"(?<=[A-Za-z0-9)])\*+(?=[A-Za-z0-9(])|(?<=\()\*(?=\))|(?<=/)\*|_+")


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url  # it is shown, and never followed


# The rules left out would hide what was written, or take an indented line for code.
_PARSER = (
    _Parser("commonmark", {"html": False})
    .enable(["table", "strikethrough"])
    .disable(["code", "reference", "escape", "entity", "autolink"])
)


def rendered(text: str) -> list[Piece]:
    """A link or an image becomes its words, followed by its address."""
    kept = _Verbatim()
    tokens = list(_flattened(_PARSER.parse(kept.hidden_in(text))))
    opened: list[list[Any]] = [[]]
    addresses: list[str] = []
    for token in tokens:
        if len(opened) > _DEEPEST or token.level > _DEEPEST:
            return list(with_formulas(text))
        if token.type == "link_open":
            addresses.append(str(token.attrs["href"]))
        elif token.type == "link_close":
            opened[-1].append(_address(kept.written(addresses.pop())))
        elif token.nesting > 0:
            opened[-1].append(element := _opening(token))
            opened.append(element)
        elif token.nesting < 0:
            opened.pop()
        else:
            opened[-1] += _leaves(token, kept)
    return opened[0]


class _Verbatim:
    """Stretches that Markdown must not read. A numbered mark stands in for each meanwhile."""

    def __init__(self) -> None:
        self._stretches: list[tuple[str, Piece]] = []

    def hidden_in(self, text: str) -> str:
        text = text.replace(_MARK, "\N{REPLACEMENT CHARACTER}")
        parts: list[str] = []
        position = 0
        for start, end in protected_spans(text):
            if not _CODE.match(text, start):
                formula = formula_at(text, start, end)
                parts += self._signs(text[position:start]), self._mark(text[start:end], formula)
                position = end
        return "".join([*parts, self._signs(text[position:])])

    def written(self, text: str) -> str:
        return _MARKED.sub(lambda mark: self._stretches[int(mark[1])][0], text)

    def shown(self, text: str) -> Iterator[Piece]:
        for number, part in enumerate(_MARKED.split(text)):
            if part:
                yield self._stretches[int(part)][1] if number % 2 else part

    def _signs(self, text: str) -> str:
        return _NO_EMPHASIS.sub(lambda sign: self._mark(sign[0], None), text)

    def _mark(self, written: str, formula: Piece | None) -> str:
        self._stretches.append((written, formula or written))
        return f"{_MARK}{len(self._stretches) - 1}{_MARK}"


def _flattened(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token.children or ()) if token.type == "inline" else [token]


def _opening(token: Token) -> list[Any]:
    if token.type == "heading_open":  # the page has headings of its own
        return ["p", {"class": "heading"}]
    return [token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}]


def _leaves(token: Token, kept: _Verbatim) -> list[Piece]:
    match token.type:
        case "fence":
            return [["pre", {}, kept.written(token.content)]]
        case "code_inline":
            return [["code", {}, kept.written(token.content)]]
        case "image":
            address = _address(kept.written(str(token.attrs["src"])))
            return [f"Image: {kept.written(token.content)}", address]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "hr":
            return [["hr", {}]]
    return list(kept.shown(token.content))


def _address(url: str) -> Piece:
    return ["span", {"class": "address"}, f" ({url})"]
