"""Finds the stretches of a text that must stay in one piece: math and code."""

import re
from collections.abc import Iterator

_OPENER = re.compile(
    r"""
      (?P<fence>```+|^[ \t]*~~~+)
    | (?P<program>^(?:(?:async\ )?def\ \w+\ *\(|class\ \w+\ *[:({]|function\ \w+\ *\())
    | (?P<tick>`)
    | (?P<environment>\\begin\{(?P<name>[\w*]{1,30})\})
    | (?P<paired>\$\$|\\\[|\\\(|\[asy\])
    | (?P<command>\\[a-zA-Z]+\{)
    | (?P<escape>\\.)
    | (?P<dollar>\$)
    """,
    re.VERBOSE | re.MULTILINE,
)
_CLOSERS = {"$$": "$$", r"\[": r"\]", r"\(": r"\)", "[asy]": "[/asy]"}
_END_OF_PROGRAM = re.compile(r"\n(?=[^\s)}\]#])")
_TICK_OR_LINE_END = re.compile(r"[`\n]")
_UP_TO_DOLLAR = re.compile(r"(?>(?:[^$\\]++|\\.)*)\$", re.DOTALL)
_BRACE = re.compile(r"\\.|[{}]")
_AMOUNT = re.compile(r"[.(]?\d|<<")
_LATEX = re.compile(r"[\\^_{]")
_PROSE = re.compile(r"[^\W\d]{2}|\n")


def unprotected(
    pattern: re.Pattern[str], text: str, *, growing: bool = False
) -> Iterator[re.Match[str]]:
    """The pattern's matches outside math and code, in linear time.

    In a text that is still `growing`, what has been opened may yet be closed.
    """
    spans = protected_spans(text, growing)
    span = next(spans, None)
    for match in pattern.finditer(text):
        while span and span[1] <= match.start():
            span = next(spans, None)
        if not span or match.end() <= span[0]:
            yield match


def protected_spans(text: str, growing: bool = False) -> Iterator[tuple[int, int]]:
    scanner = _Scanner(text)
    position = 0
    while opener := _OPENER.search(text, position):
        end = scanner.end_of(opener)
        if not end and growing and scanner.may_yet_close(opener):
            end = len(text)
        if end:
            yield opener.start(), end
        position = end or opener.end()


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self._brace_ends = match_braces(text)
        self._last_closers: dict[str, int] = {}
        self._environment_ends = {
            end[1]: end.start() for end in re.finditer(r"\\end\{([\w*]{1,30})\}", text)
        }

    def end_of(self, opener: re.Match[str]) -> int | None:
        text, after = self._text, opener.end()
        match opener.lastgroup:
            case "fence":
                # Code that is cut off before its closing fence is still code.
                start = text.find(fence := opener[0].strip(), after)
                return start + len(fence) if start >= 0 else len(text)
            case "program":
                end = _END_OF_PROGRAM.search(text, after)
                return after + len(text[after : end.start() if end else None].rstrip())
            case "tick":
                end = _TICK_OR_LINE_END.search(text, after)
                return end.end() if end and end[0] == "`" else None
            case "environment" if self._environment_ends.get(opener["name"], -1) >= after:
                closer = rf"\end{{{opener['name']}}}"
                return text.index(closer, after) + len(closer)
            case "paired":
                return self._end_of_pair(_CLOSERS[opener[0]], after)
            case "command":
                return self._brace_ends.get(after - 1)
            case "dollar":
                rest = _UP_TO_DOLLAR.match(text, after)
                return rest.end() if rest and not _is_money(text, after, rest.end()) else None
        return None

    def may_yet_close(self, opener: re.Match[str]) -> bool:
        rest = self._text[opener.end() :]
        match opener.lastgroup:
            case "escape":
                return False
            case "tick":
                return "\n" not in rest
            case "dollar":
                is_price = _AMOUNT.match(rest.lstrip()) and not _LATEX.search(rest)
                return not is_price and "$" not in rest and "\n\n" not in rest
        return True

    def _end_of_pair(self, closer: str, after: int) -> int | None:
        # Remembered, or a run of openers that never close would each search the whole text.
        if closer not in self._last_closers:
            self._last_closers[closer] = self._text.rfind(closer)
        if self._last_closers[closer] < after:
            return None
        return self._text.index(closer, after) + len(closer)


def match_braces(text: str) -> dict[int, int]:
    """For each opening brace that is closed, the position after its partner."""
    ends, opened = {}, []
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            ends[opened.pop()] = brace.end()
    return ends


def _is_money(text: str, start: int, end: int) -> bool:
    """Whether the signs before `start` and `end` are prices, as in "$5 each. She pays $10"."""
    between = text[start : end - 1]
    if r"\(" in between:
        return True
    if _LATEX.search(between) or not _PROSE.search(between):
        return False
    follows_amount = start > 1 and text[start - 2].isdigit()
    closes_like_math = not between[-1].isspace() and not _AMOUNT.match(text, end)
    return follows_amount or (bool(_AMOUNT.match(between.lstrip())) and not closes_like_math)
