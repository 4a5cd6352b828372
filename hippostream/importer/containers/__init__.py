"""Tells by its content what kind of file something is, and reads its rows."""

import io
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from hippostream.errors import HippostreamError, Refusal
from hippostream.importer.containers.json_rows import JsonRows
from hippostream.importer.containers.parquet import parquet_rows
from hippostream.importer.containers.prose import document_rows, holds_react_runs, react_rows
from hippostream.importer.containers.tables import columns_of, find_header, table_rows
from hippostream.importer.containers.text import Unreadable, decoded, unpacked
from hippostream.importer.rows import Recognises, Row

STANDARD_INPUT = Path("-")

_JSON = {".json", ".jsonl", ".ndjson", ".traj"}
_TABLES = {".csv", ".tsv", ".tab"}
_PROSE = {".md", ".markdown", ".mdx", ".rst"}
_READ_IN_A_FOLDER = {*_JSON, *_TABLES, *_PROSE, ".txt", ".text", ".log", ".parquet", ".pq", ""}
_JSON_START = re.compile(
    r'\s*(?:\{\s*["}]|\[\s*(?:\{|\[\s*\{|\]\s*\Z))|(?:.*\n){1,3}(?:\{".*\n){2}'
)
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive or an Office file; unpack it, or save it as CSV or text",
    b"\xd0\xcf\x11\xe0": "an Office file; save it as CSV or text",
    b"%PDF-": "a PDF; convert it to text",
    b"{\\rtf": "RTF; save it as plain text",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it into standard input",
    b"\xfd7zXZ": "compressed with xz; unpack it into standard input",
    b"BZh9": "compressed with bzip2; unpack it into standard input",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}


@dataclass(eq=False)
class File:
    path: Path
    container: str = ""
    """Known once reading has begun."""
    warnings: list[str] = field(default_factory=list)

    @property
    def has_fields(self) -> bool:
        """Of its own, unlike a text."""
        return not self.container.endswith("text")

    def rows(self, recognises: Recognises) -> Iterator[Row]:
        """A fault of the whole file is its last row."""
        line = 0
        try:
            is_piped = self.path == STANDARD_INPUT
            with nullcontext(sys.stdin.buffer) if is_piped else self.path.open("rb") as file:
                for row in self._rows(file, recognises):
                    line = row.line
                    yield row
            return
        except Refusal as fault:
            refusal = fault
        except Unreadable as fault:
            refusal = Refusal(*fault.args)
        except UnicodeError:
            refusal = Refusal("invalid_encoding", "it begins as UTF-16 or UTF-32, and is damaged")
        except OSError as error:
            refusal = Refusal("unreadable", f"cannot read it: {error.strerror}")
        rest = ". The rest of the file was not read" if line else ""
        yield Row(line + 1, Refusal(refusal.error.code, f"{refusal}{rest}"))

    def _rows(self, file: IO[bytes], recognises: Recognises) -> Iterator[Row]:
        content, is_packed = unpacked(file)
        start = content.peek(64)
        for signature, kind in _OTHER_KINDS.items():
            if start.startswith(signature):
                raise Refusal("unknown_container", f"it is {kind}")
        if start.startswith(b"PAR1\x15"):
            self.container = "Parquet"
            yield from _parquet(file if file.seekable() and not is_packed else content)
            return
        text, beginning = decoded(content)
        yield from self._text_rows(text, beginning, recognises)

    def _text_rows(self, text: IO[str], beginning: str, recognises: Recognises) -> Iterator[Row]:
        """A file's name decides only where its content leaves a doubt."""
        suffix = _suffix(self.path)
        if _JSON_START.match(beginning) and suffix not in _PROSE:
            return self._json_rows(text, recognises)
        header = find_header(beginning, recognises, is_a_table=suffix in _TABLES)
        if header and (suffix not in _PROSE or header.line == 1):
            self.container = "TSV" if header.delimiter == "\t" else "CSV"
            return table_rows(text, header)
        if suffix in _JSON:
            return self._json_rows(text, recognises)
        columns = [] if suffix in _PROSE else columns_of(beginning)
        if (columns or suffix in _TABLES) and beginning.strip():
            found = ", ".join(columns)[:300] or repr(beginning.strip().partition("\n")[0][:200])
            raise Refusal(
                "unknown_shape",
                f"no header names a problem and a solution, messages or a text; it has {found}. "
                "Name the columns with --map problem=COLUMN --map solution=COLUMN",
            )
        if suffix not in _PROSE and holds_react_runs(beginning):
            self.container = "ReAct text"
            return react_rows(text)
        self.container = "text"
        return document_rows(text, self.path if self.path.is_file() else None)

    def _json_rows(self, text: IO[str], recognises: Recognises) -> Iterator[Row]:
        rows = JsonRows(text, recognises, self.warnings.append)
        for row in rows:
            self.container = rows.container
            yield row


def find_files(paths: Sequence[Path]) -> tuple[list[File], list[Path]]:
    """The files to read, and those in folders that are left out for their kind."""
    files, skipped = [], []
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise HippostreamError(f"Cannot read {path}: No such file or folder.")
        if path == STANDARD_INPUT or not path.is_dir():
            files.append(File(path))
            continue
        for each in _walk(path):
            if _suffix(each) in _READ_IN_A_FOLDER and each.is_file():
                files.append(File(each))
            else:
                skipped.append(each)
    return files, skipped


def _walk(folder: Path) -> Iterator[Path]:
    """Not into hidden folders, nor through links to folders, which may lead in a circle."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise HippostreamError(f"Cannot read {folder}: {error.strerror}.") from error
    for entry in entries:
        if not entry.name.startswith((".", "~$", "__MACOSX")):
            yield from _walk(entry) if entry.is_dir() and not entry.is_symlink() else [entry]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _parquet(file: IO[bytes] | io.BufferedReader) -> Iterator[Row]:
    if file.seekable():
        yield from parquet_rows(file)
        return
    with TemporaryFile() as copy:  # its index is at its end
        shutil.copyfileobj(file, copy)
        yield from parquet_rows(copy)
