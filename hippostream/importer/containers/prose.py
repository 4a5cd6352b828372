"""Markdown and plain text: a document, or ReAct runs."""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import IO

from hippostream.importer.containers.text import intact
from hippostream.importer.rows import LONGEST_ROW, FileRow, too_long
from hippostream.runs.prose import is_react
from hippostream.text.documents.front_matter import front_matter_of
from hippostream.text.documents.outline import Outline

MOST_PAGES = 20_000

_LONGEST_PART = 200_000  # characters, so that it fits an event in any script
_LOOK_AHEAD = 2000
_TITLE = re.compile(r"#[^\S\n]+(.{1,300})|(.{1,300})\n={3,}[ \t]*\n")
_FIRST_LEVEL = re.compile(r"^# (.{1,300})$", re.MULTILINE)
_LATEST_TITLE = 1000
_QUESTION = re.compile(r"^(?:Question|Task|Claim): *", re.MULTILINE)
_FIRST_MOVE = re.compile(r"^(?:Thought|Action)(?: ?\d+)?:", re.MULTILINE)
_TEMPLATE = "the input question you must answer"  # in the prompt that explains the format


class TextRow(FileRow):
    """Made from a text. It has no fields of the file's own, so `--map` moves none."""


def holds_react_runs(beginning: str) -> bool:
    if not re.search(r"^Thought(?: ?\d+)?:", beginning, re.MULTILINE):
        return False  # notes have tasks, actions and observations too
    return (
        "```" not in beginning[:2000] and bool(_QUESTION.search(beginning)) and is_react(beginning)
    )


def react_rows(text: IO[str]) -> Iterator[FileRow]:
    """Each run begins at its question. What stands before the first is the prompt."""
    lines: list[str] = []
    first = length = 0
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_ROW), ""), start=1):
        if _QUESTION.match(line):
            yield from _react_row(first, lines, length)
            lines, first, length = [], number, 0
        length += len(line)
        lines += [line] if first and length < LONGEST_ROW else []
    yield from _react_row(first, lines, length)


def document_rows(
    text: IO[str], source_id: str | None, title: str | None, name: str | None
) -> Iterator[FileRow]:
    """One for each part. With no `title`, it is the text's first heading, or else `name`.

    A later part begins with a form feed for each earlier page, and with the headings that it is
    under, so that its passages are what they would be in the whole.
    """
    line, pages, lead, metadata = 1, 0, "", None
    for number, (part, following) in enumerate(pairwise(chain(_parts(text), [""])), start=1):
        title = title or _title(part) or name
        if part.strip().rstrip("\x1a"):
            body = "\f" * min(pages, MOST_PAGES) + (lead + part).strip(" \t\n\x1a")
            identity = source_id and part_id(source_id, number)
            fields = {"id": identity, "title": title, "text": body, "metadata": metadata}
            yield TextRow(line, fields)
        if following:
            opening = front_matter_of(part if number == 1 else "")
            metadata, before = metadata or opening.fields, lead + part[opening.end :]
            lead = Outline.of(before + following[:_LOOK_AHEAD]).lead_at(len(before))
            line, pages = line + part.count("\n"), pages + part.count("\f")


def only_title(markdown: str) -> str | None:
    """Of several headings of the first level, none is the title: each is a chapter's."""
    found = list(islice(_FIRST_LEVEL.finditer(markdown), 2))
    return found[0][1] if len(found) == 1 and found[0].start() < _LATEST_TITLE else None


def part_id(source_id: str, number: int) -> str:
    return f"{source_id}#{number}" if number > 1 else source_id


def _parts(text: IO[str]) -> Iterator[str]:
    rest = ""
    while part := rest + text.read(_LONGEST_PART - len(rest)):
        cut = _last_boundary(part) if len(part) == _LONGEST_PART else len(part)
        rest = part[cut:]
        yield intact(part[:cut])


def _react_row(line: int, lines: list[str], length: int) -> Iterator[FileRow]:
    run = _QUESTION.sub("", intact("".join(lines)), count=1)
    if length >= LONGEST_ROW:
        yield FileRow(line, too_long())
    elif run and not run.startswith(_TEMPLATE):
        move = _FIRST_MOVE.search(run)
        cuts = (0, move.start() if move else len(run), len(run))
        question, moves = (run[start:end].strip() for start, end in pairwise(cuts))
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": moves}]
        yield TextRow(line, {"messages": messages})


def _last_boundary(part: str) -> int:
    found = (part.rfind(mark, len(part) // 2) for mark in ("\n#", "\n\n", "\n", " "))
    return next((index + 1 for index in found if index > 0), len(part))


def _title(text: str) -> str | None:
    opening = front_matter_of(text := text.lstrip())
    if isinstance(stated := opening.fields.get("title"), str | int) and str(stated).strip():
        return " ".join(str(stated).split())[:300]
    found = _TITLE.match(text[opening.end :].lstrip())
    return " ".join((found[1] or found[2]).split()).strip(" #") if found else None
