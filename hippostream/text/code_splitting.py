"""Splits a solution that is all code between its statements, by indentation and brackets."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_LONGEST_WHOLE = 400  # a longer definition is split between the statements of its body
_SHORTEST_STEP = 60

_MARKUP = re.compile(r"```|\[asy\]|\\(?:begin|boxed|frac)\{|\$\$")
_DEFINITION = re.compile(
    r"(?:(?:async|export|pub|public|private|static) )*(?:def|class|function|fn|func) +[\w(]"
    r"|(?:[\w:<>*&\[\]]+ ){1,5}[*&]?\w+ ?\([^\n]*\)\s*\{\s*$"
)
_ONLY_IN_CODE = re.compile(r"import [\w.]+(?:$|[,;]| as )|from [\w.]+ import |#include ?[<\"]")
_INSIDE_A_FUNCTION = re.compile(r"^[ \t]+return\b", re.MULTILINE)
_PROSE = re.compile(
    r"(?!(?:import|from|for|while|if|with|assert|return|raise|else|elif|try|global|del|using)\b)"
    r"[^\W\d][\w'’]*[,:]?(?: [^\W\d][\w'’]*,?){2,}(?:[.:!?]|$| [^=({\[])"
    r"|[A-Z][a-z'’]*(?: [\w'’]+)*[.:!?]$"
)
_TOKEN = re.compile(
    r"""
      (?P<quotes>\"\"\"|''')(?s:.*?)(?:(?P=quotes)|\Z)
    | "(?>(?:[^"\\\n]++|\\.)*)"? | '(?>(?:[^'\\\n]++|\\.)*)'?
    | (?:\#|(?<![\w)\] ])//|^[ \t]*//)[^\n]* | \\\r?\n | [(\[\])\n]
    """,
    re.VERBOSE | re.MULTILINE,
)
_CARRIES_ON = re.compile(r"(?:else|elif|except|finally|catch)\b|[{})\].]|end\b")
_LEADS_ON = ("#", "@", "//", "/*", "*")


class _Line(NamedTuple):
    """With the lines that an open bracket or string joins to it."""

    start: int
    end: int
    indent: int
    text: str


def code_cuts(text: str) -> list[int] | None:
    """Where each step after the first begins. None if the text is not code alone."""
    if _MARKUP.search(text) or not re.search(r"[(=]|return", text):
        return None
    lines = list(_lines(text))
    margin = min((line.indent for line in lines), default=0)
    outer = [line.text[:200] for line in lines if line.indent == margin]
    is_code = any(_DEFINITION.match(line) or _ONLY_IN_CODE.match(line) for line in outer) or (
        margin > 0 and _INSIDE_A_FUNCTION.search(text)
    )
    if not is_code or any(_PROSE.match(line) and not _DEFINITION.match(line) for line in outer):
        return None
    cuts = [0]
    for cut in _cuts(lines, depth=0):
        if min(cut - cuts[-1], len(text) - cut) >= _SHORTEST_STEP:
            cuts.append(cut)
    return cuts[1:]


def _lines(text: str) -> Iterator[_Line]:
    start = depth = 0
    for token in _TOKEN.finditer(text + "\n"):
        if token[0] in "([":
            depth += 1
        elif token[0] in ")]":
            depth = max(depth - 1, 0)
        if (token[0] == "\n" and not depth) or token.end() > len(text):
            line = text[start : token.end()].expandtabs()
            if line.strip():
                yield _Line(start, token.end(), len(line) - len(line.lstrip()), line.strip())
            start = token.end()


def _cuts(lines: list[_Line], depth: int) -> Iterator[int]:
    for number, statement in enumerate(_statements(lines)):
        if number:
            yield statement[0].start
        code = [line for line in statement if not line.text.startswith(_LEADS_ON)]
        is_long = statement[-1].end - statement[0].start > _LONGEST_WHOLE
        if is_long and depth < 2 and code and _DEFINITION.match(code[0].text[:200]):
            body = [n for n in statement if n.start > code[0].start and n.indent > code[0].indent]
            yield from _cuts(body, depth + 1)


def _statements(lines: list[_Line]) -> list[list[_Line]]:
    """A compound statement is one, with the comments and decorators above it."""
    margin = min((n.indent for n in lines if not n.text.startswith(_LEADS_ON)), default=0)
    statements = [lines[:1]] if lines else []
    for before, line in pairwise(lines):
        is_announced = before.indent <= margin and before.text.startswith(_LEADS_ON)
        if line.indent == margin and not is_announced and not _CARRIES_ON.match(line.text):
            statements.append([])
        statements[-1].append(line)
    return statements
