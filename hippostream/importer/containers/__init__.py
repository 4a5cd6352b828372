"""Tells by its content what kind of file something is, and reads its rows."""

import io
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from tempfile import NamedTemporaryFile
from typing import IO, cast

from hippostream.errors import HippostreamError, Refusal
from hippostream.importer.confinement import ZIP_WEIGHT, Allowance, Confinement
from hippostream.importer.containers import documents
from hippostream.importer.containers.documents.findings import (
    Container,
    Finding,
    Markdown,
    Omission,
)
from hippostream.importer.containers.inspect_log import is_inspect_json, json_samples
from hippostream.importer.containers.json_rows import JsonRows
from hippostream.importer.containers.parquet import parquet_rows
from hippostream.importer.containers.prose import (
    document_rows,
    holds_react_runs,
    only_title,
    react_rows,
)
from hippostream.importer.containers.tables import columns_of, find_header, table_rows
from hippostream.importer.containers.text import Unreadable, decoded, unpacked
from hippostream.importer.rows import FileRow, Recognises
from hippostream.runs.values import Fields
from hippostream.schemas.fields import digest

STANDARD_INPUT = Path("-")
CONFINEMENT = Confinement()

_JSON = {".json", ".jsonl", ".ndjson", ".traj"}
_TABLES = {".csv", ".tsv", ".tab"}
_PROSE = {".md", ".markdown", ".mdx", ".rst"}
_WEB_PAGES = {".html", ".htm", ".xhtml"}
_NEVER_TEXT = {".pdf", ".docx", ".docm", ".xlsx", ".xlsm", ".eval"}
_READ_IN_A_FOLDER = {
    *(_JSON | _TABLES | _PROSE | _WEB_PAGES | _NEVER_TEXT),
    *(".txt", ".text", ".log", ".parquet", ".pq", ""),
}
_LONGEST_NAME = 200
_HTML_START = re.compile(
    r"[\s\ufeff]*+(?>(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*)*)<(?:!doctype\s+html|html|head|body)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_JSON_START = re.compile(
    r'\s*(?:\{\s*["}]|\[\s*(?:\{|\[\s*\{|\]\s*\Z))|(?:.*\n){1,3}(?:\{".*\n){2}'
)
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an Office file of before 2007, or one with a password; "
    "save it as DOCX or XLSX, without one",
    b"{\\rtf": "RTF; save it as plain text",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it into standard input",
    b"\xfd7zXZ": "compressed with xz; unpack it into standard input",
    b"BZh9": "compressed with bzip2; unpack it into standard input",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}


@dataclass(eq=False)
class File:
    path: Path
    known_as: str | None = None
    """Its name and its document's id, where its path should not decide those."""
    container: str = ""
    """Known once reading has begun."""
    warnings: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    """The ids of its document's parts, once all of them have been read."""

    def rows(self, recognises: Recognises) -> Iterator[FileRow]:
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
        yield FileRow(line + 1, Refusal(refusal.error.code, f"{refusal}{rest}"))

    def _rows(self, file: IO[bytes], recognises: Recognises) -> Iterator[FileRow]:
        content, is_packed = unpacked(file)
        start, suffix = content.peek(1024)[:1024], _suffix(self._name)
        for signature, kind in _OTHER_KINDS.items():
            if start.startswith(signature):
                raise Refusal("unknown_container", f"it is {kind}")
        on_disk = self._on_disk(content, is_as_read=not is_packed)
        if start.startswith(b"PAR1\x15"):
            self.container = "Parquet"
            with on_disk as path, path.open("rb") as parquet:
                yield from parquet_rows(parquet)
        elif start.startswith(b"PK\x03\x04"):
            read_zip = partial(documents.read_zip, recognises=recognises)
            yield from self._confined(read_zip, on_disk, ZIP_WEIGHT)
        elif start.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in start):
            yield from self._confined(documents.read_pdf, on_disk)
        else:
            text, beginning = decoded(content, self.warnings.append)
            if suffix in _WEB_PAGES or (
                _HTML_START.match(beginning) and suffix not in (*_PROSE, ".pdf")
            ):
                in_utf8 = self._on_disk(cast(IO[bytes], text.buffer), is_as_read=False)
                yield from self._confined(documents.read_html, in_utf8)
            else:
                yield from self._text_rows(text, beginning, recognises)

    @contextmanager
    def _on_disk(self, content: IO[bytes], *, is_as_read: bool) -> Iterator[Path]:
        """Yields a path to the content, for a container that cannot be read as a stream."""
        if is_as_read and self._is_stored:
            yield self.path.resolve()
            return
        with NamedTemporaryFile() as copy:
            shutil.copyfileobj(content, copy)
            copy.flush()
            yield Path(copy.name)

    def _confined(
        self,
        read: Callable[[Path], Iterator[Finding]],
        on_disk: AbstractContextManager[Path],
        weight: int = 1,
    ) -> Iterator[FileRow]:
        with on_disk as path:
            size = (self.path if self._is_stored else path).stat().st_size
            for finding in CONFINEMENT.run(partial(read, path), Allowance.of(weight * size)):
                match finding:
                    case Container(name):
                        self.container = name
                    case Omission(warning):
                        self.warnings.append(warning)
                    case Markdown(text, title):
                        if not text.strip():
                            raise Refusal("no_text", "it has no text that can be read")
                        title = only_title(text) or title or self._stem
                        yield from self._document_rows(io.StringIO(text), title)
                    case FileRow():
                        yield finding

    def _text_rows(
        self, text: IO[str], beginning: str, recognises: Recognises
    ) -> Iterator[FileRow]:
        """A file's name decides only where its content leaves a doubt."""
        suffix = _suffix(self._name)
        if is_inspect_json(beginning):
            self.container = "Inspect AI log"
            return json_samples(text)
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
        if suffix in _NEVER_TEXT:
            raise Refusal("damaged", f"it is named {suffix}, but is empty or holds something else")
        if suffix not in _PROSE and holds_react_runs(beginning):
            self.container = "ReAct text"
            return react_rows(text)
        self.container = "text"
        return self._document_rows(text)

    def _document_rows(self, text: IO[str], title: str | None = None) -> Iterator[FileRow]:
        """A file's id comes from where it lies, so an edited one replaces its earlier self."""
        path_hash = digest(ascii(str(self.path.resolve())))[:12]
        source_id = self.known_as or f"{self._name[:_LONGEST_NAME]}@{path_hash}"
        parts = []
        for row in document_rows(text, source_id if self._is_stored else None, title, self._stem):
            parts.append(cast(Fields, row.content)["id"])
            yield row
        self.parts = list(filter(None, parts))

    def _json_rows(self, text: IO[str], recognises: Recognises) -> Iterator[FileRow]:
        rows = JsonRows(text, recognises, self.warnings.append)
        for row in rows:
            self.container = rows.container
            yield row

    @property
    def _name(self) -> str:
        return name_of(PurePath(self.known_as or self.path).name)

    @property
    def _stem(self) -> str | None:
        stem = PurePath(self._name.removesuffix(".gz")).stem.replace("_", " ")
        return stem if self._is_stored else None

    @property
    def _is_stored(self) -> bool:
        return self.path != STANDARD_INPUT and self.path.is_file()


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
            if _suffix(each.name) in _READ_IN_A_FOLDER and each.is_file():
                files.append(File(each))
            else:
                skipped.append(each)
    return files, skipped


def name_of(path: object) -> str:
    """A file's name need not be UTF-8."""
    return str(path).encode(errors="replace").decode()


def _walk(folder: Path) -> Iterator[Path]:
    """Skips hidden folders, and links to folders, which may lead in a circle."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise HippostreamError(f"Cannot read {folder}: {error.strerror}.") from error
    for entry in entries:
        if not entry.name.startswith((".", "~$", "__MACOSX")):
            yield from _walk(entry) if entry.is_dir() and not entry.is_symlink() else [entry]


def _suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix
