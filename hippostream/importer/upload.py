"""Reads a file that was sent to the gateway. All of it happens in a confined process."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from python_multipart import parse_form
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import File as FormFile

from hippostream.errors import Refusal, one_line
from hippostream.importer.containers import File
from hippostream.importer.reading import Read, SourceReader
from hippostream.importer.tally import Calls
from hippostream.privacy.redaction import Redactor
from hippostream.schemas import Document, Trajectory, encode
from hippostream.settings import Settings

_MOST_SOURCES = 10_000
_MOST_BYTES = 64_000_000
_LONGEST_NAME = 400


class Uploaded(NamedTuple):
    name: str
    sources: list[Trajectory | Document]
    warnings: list[str]


@dataclass(frozen=True)
class Upload:
    body: bytes
    content_type: str
    name: str | None
    tenant: str
    settings: Settings

    def read(self, scratch: Path) -> Iterator[Uploaded]:
        """If any row is refused, the file is."""
        name, content = self._file()
        scratch.write_bytes(content)
        file, size, calls = File(scratch, known_as=name), 0, Calls()
        sources: list[Trajectory | Document] = []
        for read in SourceReader(self.tenant, Redactor(self.settings)).read(file):
            if not isinstance(read, Read):
                line, refusal = read
                raise Refusal(refusal.error.code, f"{name}:{line}: {refusal}")
            sources.append(read.source)
            calls.add(read.calls or Calls())
            if (
                len(sources) > _MOST_SOURCES
                or (size := size + len(encode(read.source))) > _MOST_BYTES
            ):
                limits = f"{_MOST_SOURCES:,} sources, of {_MOST_BYTES:,} bytes in all"
                raise Refusal("too_large", f"an upload may hold up to {limits}")
        if not sources:
            raise Refusal("invalid_event", f"{name}: {'; '.join(file.warnings)}")
        yield Uploaded(name, sources, file.warnings + calls.warnings)

    def _file(self) -> tuple[str, bytes]:
        is_form = self.content_type.lower().startswith("multipart/form-data")
        own_name, content = self._only_file_of_form() if is_form else ("", self.body)
        if not (name := (self.name or own_name).strip()) or len(name) > _LONGEST_NAME:
            fault = f"the file needs a name of up to {_LONGEST_NAME} characters: add ?name=NAME"
            raise Refusal("invalid_request", fault)
        return name, content

    def _only_file_of_form(self) -> tuple[str, bytes]:
        files: list[FormFile] = []
        fields: list[object] = []
        try:
            headers = {"Content-Type": self.content_type.encode()}
            parse_form(headers, io.BytesIO(self.body), fields.append, files.append)
        except FormParserError as error:
            raise Refusal("invalid_request", f"the form is malformed ({one_line(error)})") from None
        if len(files) != 1 or fields:
            fault = "the form must hold one file and nothing else; options go into the URL"
            raise Refusal("invalid_request", fault)
        files[0].file_object.seek(0)
        return (files[0].file_name or b"").decode(errors="replace"), files[0].file_object.read()
