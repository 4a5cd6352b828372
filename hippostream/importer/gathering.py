"""Joins the rows that are only parts of a run: single messages, and the spans of a trace."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from itertools import groupby, islice
from typing import Any

import orjson

from hippostream.errors import Refusal
from hippostream.importer.containers import File
from hippostream.importer.outcomes import CORRECTNESS
from hippostream.importer.rows import Recognises, Row
from hippostream.schemas.wire import check_depth
from hippostream.text.runs.messages import is_message
from hippostream.text.runs.parts import first_of
from hippostream.text.traces.conventions import read_span
from hippostream.text.traces.fields import Fields, plain_name
from hippostream.text.traces.spans import Span, holds_spans, spans_in
from hippostream.text.traces.trace import trajectory_of

_MOST_PARTS = 20_000
_DEEPEST_SPANS = 128  # OTLP takes four levels for each one of a value
_CONVERSATION = "conversation conv session thread chat dialogue dialog run".split()
_SAID = ("content", "value", "parts", "tool_calls", "message", "text")
_OF_THE_RUN = ("tenant", "data_subject", "reward", "problem_type", *CORRECTNESS)


def is_part(names: Collection[str]) -> bool:
    is_said = any(name in names for name in _SAID)
    return holds_spans(names) or (is_said and any(n in names for n in ("role", "from", "speaker")))


def gathered(files: Sequence[File], recognises: Recognises) -> Iterator[tuple[File, Row]]:
    """A chat lies within one file. A trace may lie in several, so traces come last."""
    # A run's parts may lie anywhere, so they wait on disk, in a database of no name.
    with closing(sqlite3.connect("")) as waiting:
        for table in ("messages", "spans"):
            waiting.execute(f"CREATE TABLE {table} (whole, file, line, part)")
        for number, file in enumerate(files):
            row = None
            for row in file.rows(recognises):
                if whole := _unless_a_part(waiting, number, row):
                    yield file, whole
            if not row and not file.warnings:
                file.warnings.append("it holds no rows")
            yield from ((file, chat) for _, chat in _wholes(waiting, "messages", _chat))
            waiting.execute("DELETE FROM messages")

        silent: Counter[int] = Counter()
        for number, row in _wholes(waiting, "spans", _trace):
            if isinstance(row.content, Refusal) or row.content["messages"]:
                yield files[number], row
            else:
                silent[number] += 1
    for number, count in silent.items():
        files[number].warnings.append(
            f"{count:,} traces have no LLM's or tool's span with its content, and were left out"
        )


def _unless_a_part(waiting: sqlite3.Connection, file: int, row: Row) -> Row | None:
    try:
        table, parts = _parts_of(row)
        values = [(orjson.dumps(whole), file, row.line, orjson.dumps(p)) for whole, p in parts]
    except Refusal as refusal:
        return Row(row.line, refusal)
    except orjson.JSONEncodeError:
        return Row(row.line, Refusal("invalid_json", "its text is not valid Unicode"))
    waiting.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", values)
    return None if values else row


def _parts_of(row: Row) -> tuple[str, list[tuple[object, object]]]:
    """Their table; and each with what it is a part of."""
    if isinstance(row.content, Refusal):
        return "messages", []
    fields = {plain_name(name): value for name, value in row.content.items()}
    if holds_spans(fields):
        check_depth(fields, _DEEPEST_SPANS)
        return "spans", [(span.trace, [*span]) for span in spans_in(row.content)]
    is_said = is_message(fields) and any(name in fields for name in _SAID)
    is_document = "text" in fields and not is_part(fields)  # whose `type` is a role's name
    ids = [fields.get(f"{name}_id") for name in _CONVERSATION]
    chat = [row.array, fields.get("tenant"), *ids]
    return "messages", [(chat, fields)] if is_said and not is_document else []


def _wholes(
    waiting: sqlite3.Connection, table: str, join: Callable[[Any, list[Any]], Fields]
) -> Iterator[tuple[int, Row]]:
    """Each with the file and the line of its first part."""
    ordered = waiting.execute(f"SELECT whole, file, line, part FROM {table} ORDER BY whole, rowid")
    for whole, found in groupby(ordered, lambda each: each[0]):
        _, files, lines, texts = zip(*islice(found, _MOST_PARTS + 1), strict=True)
        try:
            if len(texts) > _MOST_PARTS:
                raise Refusal("too_large", f"the run has over {_MOST_PARTS:,} messages or spans")
            row = Row(lines[0], join(orjson.loads(whole), list(map(orjson.loads, texts))))
        except Refusal as refusal:
            row = Row(lines[0], refusal)
        yield files[0], row


def _chat(_: object, messages: list[Fields]) -> Fields:
    stated = ((name, first_of(message, name)) for message in messages for name in _OF_THE_RUN)
    return {name: value for name, value in stated if value is not None} | {"messages": messages}


def _trace(trace: str, spans: list[list[Any]]) -> Fields:
    return trajectory_of(trace, (read_span(Span(*span)) for span in spans))
