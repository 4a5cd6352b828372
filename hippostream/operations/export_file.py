"""An export: JSON Lines of a header, the changes that make the memory, and a closing checksum."""

import gzip
import hashlib
import io
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, cast

import orjson
from pydantic import BaseModel, ValidationError

from hippostream.errors import HippostreamError, one_line
from hippostream.memory.model.changes import Change, dump_change, parse_change
from hippostream.memory.model.generation import Generation
from hippostream.schemas.limits import MAX_OUTPUT_RECORD_BYTES
from hippostream.schemas.offsets import Offsets, parse_partition
from hippostream.schemas.unicode import encoding_of
from hippostream.schemas.wire import describe

VERSION = 3

_LONGEST_LINE = MAX_OUTPUT_RECORD_BYTES - 2**16  # each becomes a record of the journal
_CLOSING = b'{"end":'


class ExportHeader(BaseModel):
    format: Literal["hippostream-export"] = "hippostream-export"
    version: int = VERSION
    created_at: int
    tenant: str | None
    """It is null if the export holds all tenants."""
    generation: Generation
    log: str
    offsets: dict[str, int]
    """It holds all of that log below these."""

    @property
    def applied(self) -> Offsets:
        return {parse_partition(name): offset for name, offset in self.offsets.items()}


async def write_export(
    file: IO[bytes], header: ExportHeader, changes: AsyncIterator[Change]
) -> None:
    first = header.model_dump_json().encode()
    checksum = hashlib.sha256(first)
    file.write(first + b"\n")
    async for change in changes:
        checksum.update(line := dump_change(change))
        file.write(line + b"\n")
    file.write(orjson.dumps({"end": True, "sha256": checksum.hexdigest()}) + b"\n")


class ExportFile:
    """Making one reads the whole file, and refuses it unless all of it is sound."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise HippostreamError(f"{path} must be a file: an export is checked, then read again.")
        self.header = self._header(next(self._lines(), (1, b""))[1])
        self.size = sum(1 for _ in self.changes())

    def changes(self) -> Iterator[Change]:
        lines = self._lines()
        checksum = hashlib.sha256(first := next(lines)[1])
        if self._header(first) != self.header:
            raise self._refusal("has been replaced since it was checked")
        for number, line in lines:
            if line.startswith(_CLOSING):
                if _fields(line).get("sha256") != checksum.hexdigest() or next(lines, None):
                    raise self._refusal("is damaged: it does not match its checksum")
                return
            checksum.update(line)
            try:
                yield parse_change(line)
            except ValidationError as error:
                if not next(lines, None):
                    break
                fault = one_line(describe(error), 160)
                raise self._refusal(f"is damaged at line {number} ({fault})") from None
        raise self._refusal("is truncated: its last line is missing")

    def entries(self) -> Iterator[bytes]:
        """Yields the changes as they are written, with the fields that are no longer read."""
        lines = (line for _, line in islice(self._lines(), 1, None))
        return (line for line in lines if not line.startswith(_CLOSING))

    def _header(self, line: bytes) -> ExportHeader:
        fields = _fields(line)
        if fields.get("format") != ExportHeader.model_fields["format"].default:
            raise self._refusal("is not an export, or is truncated. For other files, use `import`")
        if isinstance(version := fields.get("version"), int) and version > VERSION:
            raise self._refusal(f"is of version {version}, from a newer hippostream. Upgrade")
        try:
            return ExportHeader.model_validate(fields)
        except ValidationError as error:
            raise self._refusal(f"has a damaged header ({describe(error)})") from None

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        try:
            with self._text() as text:
                for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
                    if len(line) == _LONGEST_LINE:
                        raise self._refusal(f"is damaged: line {number} is longer than any entry")
                    if stripped := line.strip(" \t\n\x1a"):
                        yield number, stripped.encode()
        except EOFError:
            raise self._refusal("is truncated") from None
        except (UnicodeError, zlib.error, gzip.BadGzipFile) as error:
            raise self._refusal(f"is truncated or damaged ({one_line(error, 80)})") from None
        except OSError as error:
            raise HippostreamError(f"Cannot read {self.path}: {error.strerror}.") from error

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        with self.path.open("rb") as raw:
            is_packed = raw.peek(2).startswith(b"\x1f\x8b")
            file = cast(io.BufferedReader, gzip.GzipFile(fileobj=raw)) if is_packed else raw
            yield io.TextIOWrapper(file, encoding_of(file.peek(8)[:8]))  # a shell may add a BOM

    def _refusal(self, fault: str) -> HippostreamError:
        return HippostreamError(f"{self.path} {fault}.")


def _fields(line: bytes) -> dict[str, Any]:
    try:
        fields = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}
