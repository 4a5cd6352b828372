"""Finds the secrets of commands that stand anywhere in a text: in prose, in code or in JSON.

Such a text is no valid script, so it is not parsed as one. The words of a command are read from
its program's name onwards, and each quoted string is searched in turn as a text of its own.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hippostream.actions.shell.secrets import CLUE, COMMAND_START, secrets_among
from hippostream.actions.shell.syntax import MASK

_DEEPEST = 8
_ESCAPE = r"\\u[0-9a-fA-F]{4}|\\[nrt\W]"
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "\n": ""}
_APOSTROPHE = r"(?<=[a-zA-Z])(?<!-.)'(?=(?:[stdm]|re|ll|ve)\s)"
_CLOSING_QUOTE = r"""(?<=[\w\]])(?<!-.)["'][\s;|&),]"""

_QUOTED = r"""(?:"(?>(?:[^"\\\n]|\\.)*)(?:"|(?=\n)|\Z)|'(?>(?:[^'\\\n]|\\.)*)')"""
_STRING = rf"{_QUOTED}(?>(?:\\'|{_QUOTED})*)(?!\w)"
_COMMA = r"""\s*+,\s*+(?:["']arg(?:s|v|uments)["']:\s*+\[\s*+)?"""
_LIST_ITEM = re.compile(rf"(?:{_COMMA})?(?:[rbf]?(?P<word>{_STRING})|[\w.]++(?=\s*,))")
_START = re.compile(rf"(?P<list>(?<![\w\\])[rbf]?{_STRING})|{COMMAND_START}")
_SHELL_WORD = re.compile(
    r"(?>(?:[ \t]|\\\r?\n)*)(?P<word>\|(?!\|)|<<<|(?>(?:"
    rf"""{MASK.pattern}|{_APOSTROPHE}|\$\([^()\n]{{0,200}}\)|[^\s"'\\;&|<>`)]|\\[^nrt\n]"""
    r"|(?<=\w)&(?=[\w-]+=)"
    rf"""|(?!{_CLOSING_QUOTE})(?:'[^']{{0,20000}}+'|"(?>(?:[^"\\]|\\[\s\S]){{0,20000}})"))+)"""
    r"|[<>][^\s;|`]*+)"
)
_PIECE = re.compile(
    rf"""{_APOSTROPHE}|'(?P<single>[^']*+)(?<!\\)'|'(?P<escaped>(?>(?:[^'\\]|\\.)*))'"""
    rf"""|"(?P<double>(?>(?:[^"\\]|\\.)*))"?|\\.|[^'"\\]+|.""",
    re.DOTALL,
)
_CHARACTER = re.compile(rf"(?P<escape>{_ESCAPE})|[^\\]+|.", re.DOTALL)


class FoundSecret(NamedTuple):
    kind: str
    value: str
    positions: Sequence[int]
    """Where its characters are written. Quotes in its midst are left out, so they stay paired."""


def secrets_in_text(text: str, depth: int = 0) -> Iterator[FoundSecret]:
    lowered, position, clue = text.lower(), 0, None
    while depth <= _DEEPEST:
        # No command that begins after the last clue holds one. Lowering never shortens a text.
        if not clue or clue.start() < position:
            clue = CLUE.search(lowered, position)
        if not (start := clue and _START.search(text, position)):
            return
        reader = _LIST_ITEM if start["list"] else _SHELL_WORD
        items, position = [], start.start()
        while item := reader.match(text, position):
            items.append(item)
            position = item.end()
        if CLUE.search(text[start.start() : position].lower()):
            yield from _secrets_in_words(items, depth)
        position = max(position, start.end())


def _secrets_in_words(items: list[re.Match[str]], depth: int) -> Iterator[FoundSecret]:
    # An item of a list that is no string is a variable.
    words = ["".join(each for each, _ in _decode(item["word"] or "$_")) for item in items]
    found = [
        (number, FoundSecret(kind, words[number][start:end], range(start, end)))
        for kind, number, start, end in secrets_among(words)
        if len(words) > 1 or items[0].re is _SHELL_WORD
    ]
    for number, word in enumerate(words):
        if word != items[number]["word"] or "$(" in word:
            inner = word.replace("$(", "$;")
            found += [(number, secret) for secret in secrets_in_text(inner, depth + 1)]
    origins = {number: _origins(items[number]) for number in {number for number, _ in found}}
    for number, secret in found:
        positions = [each for index in secret.positions for each in origins[number][index]]
        yield secret._replace(positions=positions)


def _origins(item: re.Match[str]) -> list[range]:
    """Says where each character of an unquoted word is written in the text."""
    origins: list[range] = []
    for decoded, written in _decode(item["word"]):
        start, end = (item.start("word") + each for each in written.span())
        if written["escape"]:
            origins += [range(start, end)] * len(decoded)
        else:
            origins += [range(each, each + 1) for each in range(start, end)]
    return origins


def _decode(word: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Takes off one layer of quotes and escapes, be they a shell's, JSON's or Python's."""
    for piece in _PIECE.finditer(word):
        for written in _CHARACTER.finditer(word, *piece.span(piece.lastgroup or 0)):
            if not (escape := written["escape"]):
                yield written[0], written
            elif escape[1] == "u":
                yield chr(int(escape[2:], 16)), written
            else:
                yield _CONTROLS.get(escape[1], escape[1]), written
