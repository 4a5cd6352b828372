"""Joins the rows that are only parts of a run: single messages, and the spans of a trace."""

import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from typing import Any

import orjson

from hippostream.errors import Refusal
from hippostream.importer.containers import File
from hippostream.importer.rows import DEEPEST_ROW, FileRow, Recognises
from hippostream.importer.sessions import SAID, SPEAKERS, SessionSorter
from hippostream.importer.shapes.outcomes import CORRECTNESS
from hippostream.runs.formats import FORMATS, read_parts
from hippostream.runs.formats.tracing import exported_spans, is_of_a_trace
from hippostream.runs.formats.tracing.conventions import read_span
from hippostream.runs.formats.tracing.otlp import Span
from hippostream.runs.model import Call
from hippostream.runs.parts import Heard, Instructions, Unplaced
from hippostream.runs.traces import trajectory_of
from hippostream.runs.values import Fields, as_object, first_of, plain_name
from hippostream.schemas.unicode import mended
from hippostream.schemas.wire import check_depth

_MOST_PARTS = 20_000
_LONGEST_HEADING = 5  # rows
_MOST_BYTES = 2**27
_OF_THE_RUN = ("tenant", "data_subject", "reward", "problem_type", *CORRECTNESS)
_OF_A_TOOLS_SPAN = re.compile(r"(?:^|[._])(?:tool[._]?(?:call|name|arguments))", re.IGNORECASE)
_NOTHING_SAID = "sessions with no reply to a request were left out: {:,}"
_NO_CONTENT = "{:,} traces have no LLM's or tool's span with its content, and were left out"

# The parts of `in_file` are joined when their file ends, and the others when all files have.
_TABLES = ("in_file", "in_folder", "spans")
Join = Callable[[Any, list[Any]], FileRow]


def is_part(names: Collection[str]) -> bool:
    is_said = any(name in names for name in SAID)
    return is_of_a_trace(names) or (is_said and any(name in names for name in SPEAKERS))


def gathered(files: Sequence[File], recognises: Recognises) -> Iterator[tuple[File, FileRow]]:
    """A chat lies within one file. A trace may lie in several, so traces come last."""
    # A run's parts may lie anywhere, so they wait on disk, in a database of no name.
    with closing(sqlite3.connect("")) as waiting:
        for table in _TABLES:
            waiting.execute(f"CREATE TABLE {table} (whole, file, line, part)")
        for number, file in enumerate(files):
            yield from ((file, row) for row in _whole_rows(waiting, number, file, recognises))
            yield from _unless_silent(files, _wholes(waiting, "in_file", _chat), _NOTHING_SAID)
            waiting.execute("DELETE FROM in_file")
        yield from _unless_silent(files, _wholes(waiting, "in_folder", _events), _NOTHING_SAID)
        yield from _unless_silent(files, _wholes(waiting, "spans", _trace), _NO_CONTENT)


def _whole_rows(
    waiting: sqlite3.Connection, number: int, file: File, recognises: Recognises
) -> Iterator[FileRow]:
    """The others are put to wait."""
    sessions, has_parts, has_runs = SessionSorter(file.path, recognises), False, False
    held: list[FileRow] = []  # until it shows whether they only head a log
    for count, row in enumerate(file.rows(recognises)):
        whole, waits = _sorted_out(waiting, number, row, sessions)
        held += _with_inner_runs(whole) if whole else []
        has_parts, has_runs = has_parts or not whole, has_runs or waits or bool(whole)
        if has_parts or count >= _LONGEST_HEADING:
            yield from (replace(each, is_among_parts=has_parts) for each in held)
            held = []
    yield from held
    if not has_runs and not file.warnings:
        file.warnings.append("it holds only bookkeeping" if has_parts else "it holds no rows")


def _with_inner_runs(row: FileRow) -> list[FileRow]:
    fields = as_object(row.content)
    return [row, *(replace(row, content=run) for log in FORMATS for run in log.inner_runs(fields))]


def _sorted_out(
    waiting: sqlite3.Connection, file: int, row: FileRow, sessions: SessionSorter
) -> tuple[FileRow | None, bool]:
    """Stores a row's parts. Returns the row if it is whole, and whether any part now waits."""
    if isinstance(row.content, Refusal):
        return row, False
    try:
        check_depth(row.content, DEEPEST_ROW)
        if (parts := _parts_of(row, fields := mended(row.content), sessions)) is None:
            return replace(row, content=fields), False
        for table, whole, part in parts:
            values = orjson.dumps(whole), file, row.line, orjson.dumps(part)
            waiting.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", values)
    except Refusal as refusal:
        return FileRow(row.line, refusal), False
    except orjson.JSONEncodeError as error:
        fault = f"it cannot be written as JSON ({error})"
        return FileRow(row.line, Refusal("invalid_event", fault)), False
    return None, bool(parts)


def _parts_of(
    row: FileRow, fields: Fields, sessions: SessionSorter
) -> list[tuple[str, Any, Any]] | None:
    """Returns each part with its table and the run that it is of, or None for a whole row."""
    if is_of_a_trace(set(map(plain_name, fields))):
        return [("spans", span.trace, [*span]) for span in exported_spans(fields)] or None
    if not (member := sessions.member(row, fields)):
        return None
    table, line = "in_folder" if member.spans_files else "in_file", member.line
    return [(table, [member.log, line.session], [line.run_id, line.fields])] if line.fields else []


def _wholes(waiting: sqlite3.Connection, table: str, join: Join) -> Iterator[tuple[int, FileRow]]:
    """Joins the waiting parts into rows, each with the file and line of its first part."""
    sizes = f"SELECT whole, file, line, min(rowid), count(*), sum(length(part)) FROM {table}"
    parts = waiting.execute(f"SELECT whole, part FROM {table} ORDER BY whole, rowid")
    wholes = waiting.execute(f"{sizes} GROUP BY whole ORDER BY whole")
    for about, (_, found) in zip(wholes, groupby(parts, lambda each: each[0]), strict=True):
        whole, file, line, _, count, size = about
        try:
            if count > _MOST_PARTS or size > _MOST_BYTES:
                limit = f"{_MOST_PARTS:,} messages or spans, or {_MOST_BYTES // 2**20} MiB of them"
                raise Refusal("too_large", f"the run is over the limit of {limit}")
            row = join(orjson.loads(whole), [orjson.loads(part) for _, part in found])
        except Refusal as refusal:
            row = FileRow(line, refusal)
        yield file, replace(row, line=line)


def _unless_silent(
    files: Sequence[File], rows: Iterator[tuple[int, FileRow]], warning: str
) -> Iterator[tuple[File, FileRow]]:
    silent: Counter[int] = Counter()
    for number, row in rows:
        if isinstance(row.content, Refusal) or row.content["messages"]:
            yield files[number], row
        else:
            silent[number] += 1
    for number, count in silent.items():
        files[number].warnings.append(warning.format(count))


def _chat(whole: list[Any], written: list[list[Any]]) -> FileRow:
    log, run_id, lines = whole[0], written[-1][0], [fields for _, fields in written]
    if not log:
        stated = ((name, first_of(line, name)) for line in lines for name in _OF_THE_RUN)
        return FileRow(0, {name: v for name, v in stated if v is not None} | {"messages": lines})
    parts = read_parts(lines)
    is_idle = all(isinstance(part, Heard | Instructions) for part in parts)
    fields = {"id": run_id, "messages": [] if is_idle else parts}
    return FileRow(0, fields, log=log, first_part=lines[0])


def _events(whole: list[Any], written: list[list[Any]]) -> FileRow:
    """Their files are named by number, and 10.json is listed before 2.json."""

    def number(line: list[Any]) -> int:
        return found if isinstance(found := line[1].get("id"), int) else 0

    return _chat(whole, sorted(written, key=number))


def _trace(trace: str, written: list[list[Any]]) -> FileRow:
    spans = [Span(*span) for span in written]
    readings = list(map(read_span, spans))
    if not any(r.has_messages or r.request or r.arguments or r.result for r in readings):
        return FileRow(0, {"messages": []})
    fields = trajectory_of(trace, readings)
    parts = fields["messages"]
    if parts and not any(isinstance(part, Call) for part in parts):
        parts += [
            Unplaced(f"the span {span.name!r}")
            for span, reading in zip(spans, readings, strict=True)
            if reading.kind != "llm" and any(map(_OF_A_TOOLS_SPAN.search, span.attributes))
        ]
    return FileRow(0, fields)
