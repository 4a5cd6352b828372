"""Tells what a zip archive is, and refuses one that expands too far."""

import re
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from hippostream.errors import Refusal
from hippostream.importer.containers.documents.findings import Container, Finding
from hippostream.importer.containers.inspect_log import is_inspect_zip, zipped_samples
from hippostream.importer.containers.text import MOST_EXPANSION, expands_too_far
from hippostream.importer.rows import Recognises

_WORD_BODY = re.compile(r"word/document\d*\.xml")
_OTHER_KINDS = {
    "ppt/presentation.xml": "a PowerPoint file; export it as PDF",
    "xl/workbook.bin": "a binary Excel workbook; save it as XLSX",
    "content.xml": "an OpenDocument file; save it as DOCX, XLSX or PDF",
}


def archive_findings(path: Path, recognises: Recognises) -> Iterator[Finding]:
    with ZipFile(path) as archive:
        names = archive.namelist()
        # A member is never read past the size that it states.
        if expands_too_far(path.stat().st_size, sum(m.file_size for m in archive.infolist())):
            fault = f"it expands past the limit of {MOST_EXPANSION} times its size"
            raise Refusal("too_large", fault)
        if body := next(filter(_WORD_BODY.fullmatch, names), None):
            from hippostream.importer.containers.documents.word import word_document

            yield Container("DOCX")
            yield word_document(archive, body)
        elif "xl/workbook.xml" in names:
            from hippostream.importer.containers.documents.workbook import workbook_findings

            yield Container("XLSX")
            yield from workbook_findings(path, recognises)
        elif is_inspect_zip(names):
            yield Container("Inspect AI log")
            yield from zipped_samples(path)
        else:
            kinds = (kind for name, kind in _OTHER_KINDS.items() if name in names)
            raise Refusal("unknown_container", f"it is {next(kinds, 'a zip archive; unpack it')}")
