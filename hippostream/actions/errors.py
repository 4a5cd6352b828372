"""Finds the line of a result that says what went wrong, and parts its wording from its values."""

import re
from collections.abc import Sequence

from hippostream.actions import recognisers
from hippostream.actions.model import CallError
from hippostream.actions.results import message_in, output_of

_ELLIPSIS = "…"
_LONGEST_KIND, _REASON_LINES = 160, 5

_RAISED = re.compile(r"[A-Za-z_][\w.<>]*(?:: |:?$)")
_PYTEST_EXCEPTION = re.compile(r"E {3}\s*+([\w.]*[A-Z]\w+: .*|\w+Error$|assert .*)")
_NAMED_EXCEPTION = re.compile(r"([\w.]+[a-z](?:Error|Exception)(?::.*)?)$")
_PYTEST_SUMMARY = re.compile(r"(?:FAILED|ERROR) \S+ - (.*)(?<!\.\.\.)$")
_WARNING = re.compile(
    r"(?!.*\berror:).*?(?:warn(?:ing)?\b|deprecat)|\W*(?:note|hint|notice|info|debug)\b", re.I
)
# Such a line says that something went wrong, and another says what.
_SUMMARY = re.compile(
    r"g?make\S*: \*\*\* \[|FAILED|FAIL\b|=* ?\d+ (?:failed|errors?)|Found \d+ err|Traceback \("
    r"|npm (?:ERR!|error) (?:code|errno|syscall|path)\b|=+ (?:FAILURES|ERRORS)"
    r"|!+ |.* (?:FAILED|ERROR)(?: +\[.*)?$|.*tests finished: "
    r"|BUILD FAILED|FAILURE: Build failed"
)
_HEADLINE = re.compile(
    r"\d+ validation errors?\b.*|(?:Error: )?HTTP\S* \d{3}[\w ]*|.{0,60}(?i:error|failed):"
)
TROUBLE = re.compile(
    r"\b(?:errors?|exception|fatal|fail\w*|cannot|can't|could not|unable|denied|invalid|no such"
    r"|not found|unexpected|rejected)\b",
    re.IGNORECASE,
)
_WRAPPING = re.compile(
    r"</?tool_use_error>|\s*Please fix (?:your mistakes|the error and try again)\.?"
    r"|^Error invoking tool .* with error:\s*|^(?:[a-z_]\w*\.)+(?=[A-Z]\w+:)|^(?:Output|Stderr): "
    r"|^collecting \.\.\. |^[=!]+ | [=!]+$|(?<=Error):$|^/\S*bin/(?=[\w.-]+: )|^│ "
)

# Errors that many programs pass on, each in its own way.
_NAME = r"""['"`‘]?([^\s'"`‘’:]+)['"`’]?"""
_COMMON = [
    (re.compile(pattern), kind)
    for pattern, kind in [
        (rf"No module named {_NAME}(?<![;,.])", "No module named …"),
        (rf"Cannot find (?:module|package) {_NAME}", "Cannot find module …"),
        (rf"command not found: {_NAME}", "…: command not found"),
        (r"(?:^|: )([^\s:]+): command not found", "…: command not found"),
        (r"sh: \d+: ([^\s:]+): not found", "…: command not found"),
        (rf"open file {_NAME}: \[Errno 2\]", "…: No such file or directory"),
        (rf"(?i:no such file or directory)(?::|, \w+) {_NAME}", "…: No such file or directory"),
        (
            rf"(?:^| ){_NAME}(?: for reading)?: No such file or directory",
            "…: No such file or directory",
        ),
        (r"(?i:command)\b.* timed out", "Command timed out"),
        (r"^(?:AssertionError: )?assert (.*)", "AssertionError: assert …"),
        (r"^AssertionError: (.*?) != (.*)", "AssertionError: … != …"),
        (r"error in your SQL syntax.* near '(.*?)(?:' at line \d+)?$", "SQL syntax error near …"),
    ]
]
# A name that an error gives without quotes.
_BARE_NAME = re.compile(
    r"(\b(?:no such|unknown|invalid|missing|unrecognized|undefined|ambiguous)(?: \w+){1,2}: "
    r"|(?:distribution found for|satisfies the requirement|locate package|import extension) )"
    r"([\w-][^\s'\"]*)(?=$| \()",
    re.IGNORECASE,
)
_VARYING = re.compile(
    r"""
      (?<!\w)(?: '(.*?)'(?!\w) | "([^"]*)" | `([^`']*)[`'] | ‘([^’]*)’ | “([^”]*)” | ['"](.+) )
    | ( <[^<>]*> | \{.* | \[(?!Errno)[^\[\]]*[,'"\d][^\[\]]*\] | …
      | \b[a-z][a-z\d+]*://[^\s'"<>]*[^\s'"<>.,:;)]
      # A word that holds a digit, or a sign that only names and paths have.
      | (?<![\w-]) (?<!HTTP\ ) (?<!Errno\ )
        (?! \w+(?:Error|Exception)\b | (?:TS|CS|E)\d{4}\b | e\.g\b | i\.e\b | and/or\b | re\.error
          | (?:python|pip|sqlite|utf-?|base|sha|int|float)\d{1,3}(?![\w./-]) )
        (?=[\w\#$~.+-]*?(?:[\d/\\@_]|\w\.\w)) [\w\#$~.+/\\@-]*[\w/] (?::+\w[\w.]*)*
      )
    """,
    re.VERBOSE,
)


def error_of(text: str) -> CallError:
    """The error in a result that did not work. Errors of one kind differ only in their slots."""
    output = output_of(text)
    line = error_line(output.lines)
    if not line and output.exit_code:
        return CallError(f"Exit code {_ELLIPSIS}", (str(output.exit_code),))
    for pattern, kind in _COMMON:
        if found := pattern.search(line):
            return CallError(kind, found.groups())
    is_transient = says(recognisers.TRANSIENT, line)
    line = _BARE_NAME.sub(r"\1'\2'", line)
    slots: list[str] = []
    kind, end = "", 0
    for found in _VARYING.finditer(line):
        if len(kind) + found.start() - end >= _LONGEST_KIND:
            break
        wording, value, end = line[end : found.start()], found[found.lastindex or 0], found.end()
        if slots and wording in ("", ", "):  # a list is one slot, however long it is
            slots[-1] += wording + value
        else:
            kind += wording + _ELLIPSIS
            slots.append(value)
    rest, room = line[end:], _LONGEST_KIND - len(kind)
    return CallError(
        kind + (rest if len(rest) <= room else rest[:room].rpartition(" ")[0]),
        tuple(slots),
        is_transient,
    )


def says(table: recognisers.Recogniser, line: str) -> bool:
    """Whether an error says so in its own words, and not in a name or in what a test expected."""
    own_words = re.sub(r"""['"`][\w./-]+['"`]""", "", line)
    is_a_bug = line.startswith(("AssertionError", "assert ", "AttributeError"))
    return not is_a_bug and bool(table.match(own_words))


def is_refusal(lines: Sequence[str]) -> bool:
    """The reason may stand before the error, as a hook's does before that of `git push`."""
    others = [] if _exception(lines) else lines[:_REASON_LINES]
    reasons = [error_line(lines), *(line for line in others if not _WARNING.match(line))]
    return any(says(recognisers.REFUSAL, line) for line in reasons)


def error_line(lines: Sequence[str]) -> str:
    is_from_the_harness = lines and recognisers.TOOL_FAILED.match(lines[0])
    line = (not is_from_the_harness and _exception(lines)) or _first_complaint(lines)
    return " ".join(_WRAPPING.sub("", line).split())


def _exception(lines: Sequence[str]) -> str | None:
    """The last one that Python raised."""
    starts = [n for n, line in enumerate(lines) if line.startswith("Traceback (")]
    for start in reversed(starts):
        unindented = (line for line in lines[start + 1 :] if not line.startswith(" "))
        if _RAISED.match(line := next(unindented, "")):
            return line
    for pattern in (_PYTEST_EXCEPTION, _NAMED_EXCEPTION, _PYTEST_SUMMARY):
        if found := next(filter(None, map(pattern.match, reversed(lines))), None):
            return found[1]
    return None


def _first_complaint(lines: Sequence[str]) -> str:
    telling = [line for line in lines if not _WARNING.match(line) and not _SUMMARY.match(line)]
    tables = (
        recognisers.TOOL_FAILED,
        recognisers.ERROR_OPENING,
        recognisers.COMPLAINT,
        recognisers.VERDICT,
    )
    plain = (n for n, line in enumerate(telling) if any(table.match(line) for table in tables))
    likely = (n for n, line in enumerate(telling) if TROUBLE.search(line))
    if (n := next(plain, None)) is None and (n := next(likely, None)) is None:
        return next(filter(_SUMMARY.match, reversed(lines)), None) or next(
            iter(telling or lines), ""
        )
    line, following = telling[n], telling[n + 1 :]
    if not following or not _HEADLINE.fullmatch(line):
        return line
    body = next((each for each in following if each.startswith("{")), None)
    detail = message_in(body) if body else " ".join(following[: 1 if line.endswith(":") else 2])
    return f"{line.rstrip(':')}: {detail}"
