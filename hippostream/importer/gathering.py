"""Joins the rows that are only parts of a run: single messages, and the spans of a trace."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from itertools import groupby

import orjson

from hippostream.errors import Refusal
from hippostream.importer.rows import Row, plain_name
from hippostream.importer.spans import Span, holds_spans, spans_in
from hippostream.importer.traces import messages_of
from hippostream.memory.runs.messages import is_message
from hippostream.schemas.wire import check_depth

_MOST_PARTS = 20_000
_CONVERSATION = ("conversation_id", "session_id", "thread_id", "chat_id", "run_id")
_SAID = {"content", "value", "parts", "tool_calls"}


def is_part(names: Collection[str]) -> bool:
    is_said = any(name in names for name in _SAID)
    return holds_spans(names) or (is_said and ("role" in names or "from" in names))


def gathered(rows: Iterable[Row], warn: Callable[[str], None]) -> Iterator[Row]:
    # A trace's spans may lie anywhere in a file, so they wait on disk, in a database of no name.
    with closing(sqlite3.connect("")) as spans:
        spans.execute("CREATE TABLE spans (trace, start, line, span)")
        for conversation, alike in groupby(_without_spans(rows, spans), _conversation):
            yield from _joined(alike, conversation)
        yield from _traces(spans, warn)


def _without_spans(rows: Iterable[Row], spans: sqlite3.Connection) -> Iterator[Row]:
    for row in rows:
        fields = row.content
        if isinstance(fields, Refusal) or not holds_spans(set(map(plain_name, fields))):
            yield row
            continue
        try:
            check_depth(fields)
            found = [(s.trace, s.start, row.line, orjson.dumps([*s])) for s in spans_in(fields)]
        except Refusal as refusal:
            yield Row(row.line, refusal)
        except orjson.JSONEncodeError:
            yield Row(row.line, Refusal("invalid_json", "a span's text is not valid Unicode"))
        else:
            spans.executemany("INSERT INTO spans VALUES (?, ?, ?, ?)", found)
            yield from [] if found else [row]


def _conversation(row: Row) -> tuple[object, ...] | None:
    if isinstance(row.content, Refusal):
        return None
    fields = {plain_name(name): value for name, value in row.content.items()}
    if not is_part(fields) or not is_message(fields):
        return None
    return row.array, *(fields.get(name) for name in _CONVERSATION)


def _joined(rows: Iterator[Row], conversation: object) -> Iterable[Row]:
    return rows if conversation is None else [_as_one_row(rows)]


def _as_one_row(rows: Iterator[Row]) -> Row:
    first = next(rows)
    messages = [first.content]
    for row in rows:
        messages += [row.content] if len(messages) <= _MOST_PARTS else []
    if len(messages) > _MOST_PARTS:
        return Row(first.line, Refusal("too_large", f"it has over {_MOST_PARTS:,} messages"))
    plain = [{plain_name(n): v for n, v in m.items()} for m in messages if isinstance(m, dict)]
    return Row(first.line, {"messages": plain})


def _traces(spans: sqlite3.Connection, warn: Callable[[str], None]) -> Iterator[Row]:
    silent = 0
    ordered = spans.execute("SELECT trace, line, span FROM spans ORDER BY trace, start, rowid")
    for trace, of_trace in groupby(ordered, lambda found: found[0]):
        _, lines, texts = zip(*of_trace, strict=True)
        try:
            messages = messages_of([Span(*orjson.loads(text)) for text in dict.fromkeys(texts)])
        except Refusal as refusal:
            yield Row(min(lines), refusal)
            continue
        silent += not messages
        if messages:
            yield Row(min(lines), {"messages": messages, "metadata": {"trace_id": trace}})
    if silent:
        warn(f"{silent:,} traces have no LLM's or tool's span with its content, and were left out")
