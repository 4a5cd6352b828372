"""What queries teach: the tables and columns that like tasks ended up with, and those that fail."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from hippostream.actions.model import Action, Operand, Role
from hippostream.lessons.evidence import JobUsage, Row, Summary, Table
from hippostream.lessons.lesson import Lesson, code, lesson_id, runs
from hippostream.lessons.weights import LEAST_TABLE_WORTH, NEARLY_ALL

Like = Sequence[tuple[Row[Summary], float]]
"""Runs of like tasks, each with its likeness, the likest first."""
Suspect = tuple[str, Sequence[Row[JobUsage]]]
"""The name of a table or a column, and the runs whose queries failed with it."""

_MOST_TABLES = 12
_LONGEST_LIST = 500
_CATALOGUES = ("information_schema", "pg_catalog", "sqlite_master", "sqlite_schema", "pg_tables")


def names_in(action: Action) -> dict[str, str]:
    """Returns a query's tables and columns, each with which of the two it is."""
    names = [each for each in action.operands if each.role is Role.NAME]
    aliases = {each.value.casefold() for each in names if each.name == "alias"}
    names.sort(key=lambda each: each.name != "table")
    return {
        o.value: o.name for o in names if o.name == "table" or o.value.casefold() not in aliases
    }


def reads_the_catalogue(action: Action) -> bool:
    """Whether it asks which tables there are, and so does no task's own work."""
    return any(name.casefold() in _CATALOGUES for name in names_in(action))


def tables_in(queries: Sequence[Action]) -> tuple[Table, ...]:
    columns: dict[tuple[str, ...], dict[str, None]] = {}
    for query in queries:
        for tables, column in _columns(query):
            columns.setdefault(tables, {}).update({column: None} if column else {})
    return tuple(Table(names, tuple(each)) for names, each in columns.items())[:_MOST_TABLES]


class Choice(NamedTuple):
    """The tables that a task is likely to need, and the like runs that speak for them."""

    worth: dict[tuple[str, ...], float]
    rows: list[Row[Summary]]

    @property
    def likeliest(self) -> list[tuple[str, ...]]:
        return sorted(self.worth, key=lambda key: (-self.worth[key], key))


def choice_among(like: Like) -> Choice:
    worth: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for row, likeness in like:
        for table in row.seen.tables:
            worth[_key(table)] += likeness**4
    if not worth:
        return Choice({}, [])
    # Tasks on other tables may be worded alike, so keep to the runs that touch the likeliest ones.
    best = max(worth, key=lambda key: (worth[key], key))
    near = set(best).union(*map(_key, like[0][0].seen.tables))
    for _ in range(2):
        rows = [row for row, _ in like if any(near.intersection(_key(t)) for t in row.seen.tables)]
        near = {name for row in rows for table in row.seen.tables for name in _key(table)}
    least = LEAST_TABLE_WORTH * worth[best]
    return Choice({k: its for k, its in worth.items() if its >= least and near >= set(k)}, rows)


def tables_of(topic: str, choice: Choice, others: Sequence[Row[Summary]]) -> Lesson:
    """`topic` is that of all the scope's runs, and `others` know more of the tables' columns."""
    rows = list({row.source_id: row for row in (*choice.rows, *others)}.values())
    names = _listed(rows, choice.worth)
    text = f"In {runs(len(choice.rows))} of like tasks, queries worked on {names}."
    id_ = lesson_id(topic, choice.likeliest[0])
    return Lesson(id_, "practice", text, rows, rows[0].seen.query_tool, action=names)


def keeps_failing(rows: Sequence[Row[JobUsage]]) -> list[Row[JobUsage]]:
    """Returns the runs in which a name only failed, if they are nearly all, and the latest."""
    failed = [row for row in rows if all(use.error for use in row.seen.uses)]
    is_current = failed[:1] == [*rows[:1]]
    return failed if is_current and len(failed) >= NEARLY_ALL * len(rows) else []


def warning_of(suspects: Mapping[str, Suspect], tables: Lesson) -> Lesson | None:
    """Of a failing name that like tasks do without. The suspects are given by their topics."""
    used = (table for row in tables.rows for table in row.seen.tables)
    known = {name.casefold() for table in used for name in (*table.names, *table.columns)}
    unknown = {topic: each for topic, each in suspects.items() if each[0].casefold() not in known}
    if not unknown:
        return None
    # Tables come before columns, and are the first thing to mend.
    topic, (name, failed) = max(unknown.items(), key=lambda each: len(each[1][1]))
    return Lesson(
        id=lesson_id(topic),
        kind="precondition",
        text=f"Queries with {code(name)} failed in {runs(len(failed))}. {tables.text}",
        rows=list({row.source_id: row for row in (*failed, *tables.rows)}.values()),
        tool=tables.tool,
        action=tables.action,
        includes=tables,
    )


def _key(table: Table) -> tuple[str, ...]:
    return tuple(sorted(name.casefold() for name in table.names))


def _listed(rows: Sequence[Row[Summary]], worth: Mapping[tuple[str, ...], float]) -> str:
    written: dict[tuple[str, ...], str] = {}
    columns: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for table in (table for row in rows for table in row.seen.tables if _key(table) in worth):
        written.setdefault(_key(table), " JOIN ".join(table.names))
        for column in table.columns:
            columns[_key(table)].setdefault(column.casefold(), column)
    parts: list[str] = []
    placed: set[str] = set()
    for key in sorted(written, key=lambda key: (len(key) > 1, -worth[key])):
        its = [
            name for folded, name in columns[key].items() if len(key) == 1 or folded not in placed
        ]
        part = code(written[key] + (f"({', '.join(its)})" if its else ""))
        if not parts or ((its or len(key) == 1) and len("".join([*parts, part])) <= _LONGEST_LIST):
            parts.append(part)
            placed.update(columns[key])
    return ", ".join(parts)


def _columns(query: Action) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields each table with no column, and each column with the tables that it may belong to."""
    names = names_in(query)
    tables = tuple(name for name, sort in names.items() if sort == "table")
    if not tables or reads_the_catalogue(query):
        return
    known = {table.casefold(): table for table in tables}
    for one, other in pairwise(each for each in query.operands if each.role is Role.NAME):
        if (one.name, other.name) == ("table", "alias"):
            known.setdefault(other.value.casefold(), one.value)
    yield from (((table,), "") for table in tables)
    for n, piece in enumerate(query.pieces):
        if isinstance(piece, Operand) and piece.role is Role.NAME and piece.name == "column":
            owner = query.pieces[n - 2] if query.pieces[n - 1] == "." else None
            table = known.get(owner.value.casefold()) if isinstance(owner, Operand) else None
            if piece.value in names:
                yield (table,) if table else tables, piece.value
