"""An Inspect AI log: one JSON object, or an `.eval` zip with a member for each sample.

Most of a sample is the record of its events, which repeats its messages. That is passed over.
"""

import io
import re
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from backports.zstd import ZstdError, zipfile

from hippostream.errors import Refusal, one_line
from hippostream.importer.containers.json_values import JsonValues
from hippostream.importer.rows import FileRow
from hippostream.runs.values import Fields, as_object

_MOST_ITEMS = 200_000

_START = re.compile(r'[\s\ufeff]*\{\s*(?:"(?:version|status)":\s*[\w"]+,\s*){2}"eval":\s*\{')
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/.+_epoch_\d+(?P<chunked>/sample)?\.json")
_OF_A_SAMPLE = "id epoch uuid input target messages scores metadata".split()
_OF_THE_TASK = ("task", "model")


def is_inspect_json(beginning: str) -> bool:
    return _START.match(beginning) is not None


def is_inspect_zip(names: Collection[str]) -> bool:
    return any(name in names for name in _HEADERS)


def json_samples(text: IO[str]) -> Iterator[FileRow]:
    values = JsonValues(text)
    while values.peek():
        task: Fields = {}
        for name in _names(values):
            if name == "eval":
                task = _task(_next(values))
            elif name == "samples" and values.peek() == "[":
                for _ in _items(values, "[", "]"):
                    yield FileRow(values.line, _fields(values, _OF_A_SAMPLE) | task)
            else:
                _pass_over(values)


def zipped_samples(path: Path) -> Iterator[FileRow]:
    """A row's line is its sample's place in the log. The caller has checked the stated sizes."""
    try:
        with zipfile.ZipFile(path) as log:
            names = dict.fromkeys(log.namelist())  # of a sample that was run again, the last counts
            with _opened(log, next(name for name in _HEADERS if name in names)) as header:
                task = _task(_fields(JsonValues(header), ("eval",)).get("eval"))
            samples = filter(None, map(_SAMPLE.fullmatch, names))
            for number, sample in enumerate(samples, 1):
                try:
                    yield FileRow(number, _member(log, sample) | task)
                except Refusal as refusal:
                    yield FileRow(number, refusal)
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError) as error:
        raise Refusal("damaged", f"the log is cut off or damaged ({one_line(error)})") from None


def _member(log: zipfile.ZipFile, name: re.Match[str]) -> Fields:
    if name["chunked"]:
        raise Refusal(
            "unknown_container",
            "the sample is stored in chunks; write the log as JSON with `inspect log dump`",
        )
    with _opened(log, name[0]) as text:
        return _fields(JsonValues(text), _OF_A_SAMPLE)


def _opened(log: zipfile.ZipFile, name: str) -> IO[str]:
    return io.TextIOWrapper(log.open(name), "utf-8", "surrogateescape")


def _task(specification: object) -> Fields:
    return {"eval": {name: as_object(specification).get(name) for name in _OF_THE_TASK}}


def _fields(values: JsonValues, wanted: Collection[str]) -> Fields:
    fields = {}
    for name in _names(values):
        if name in wanted:
            fields[name] = _next(values)
        else:
            _pass_over(values)
    return fields


def _pass_over(values: JsonValues, depth: int = 2) -> None:
    """Skips a value, item by item if it is longer than a row may be."""
    try:
        _next(values)
    except Refusal as refusal:
        if refusal.error.code != "too_large" or not depth or values.peek() not in ("[", "{"):
            raise
        items = _items(values, "[", "]") if values.peek() == "[" else _names(values)
        for _ in items:
            _pass_over(values, depth - 1)


def _names(values: JsonValues) -> Iterator[str]:
    """Yields the names in an object. The caller reads the value that follows each."""
    for _ in _items(values, "{", "}"):
        name = str(_next(values))
        _expect(values, ":")
        yield name


def _items(values: JsonValues, opening: str, closing: str) -> Iterator[None]:
    _expect(values, opening)
    for _ in range(_MOST_ITEMS):
        if values.take(closing):
            return
        values.peek()
        yield
        if values.peek() != closing:
            _expect(values, ",")
    raise Refusal("too_large", f"a list in it is over the limit of {_MOST_ITEMS:,} items")


def _next(values: JsonValues) -> Any:
    return values.pass_over(*values.look())


def _expect(values: JsonValues, character: str) -> None:
    if not values.take(character):
        fault = f"{character!r} is missing" if values.peek() else "the file is cut off"
        raise Refusal("invalid_json", f"not valid JSON: {fault}")
