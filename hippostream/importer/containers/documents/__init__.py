"""Turns PDF, HTML and what is in a zip archive into Markdown or rows.

These functions run in a confined process, and only that one needs their libraries.
"""

from collections.abc import Iterator
from pathlib import Path

from hippostream.importer.containers.documents.findings import Container, Finding
from hippostream.importer.rows import Recognises


def read_pdf(path: Path) -> Iterator[Finding]:
    from hippostream.importer.containers.documents.pdf import pdf_findings

    yield Container("PDF")
    yield from pdf_findings(path)


def read_html(path: Path) -> Iterator[Finding]:
    from hippostream.importer.containers.documents.web_page import web_page

    yield Container("HTML")
    yield web_page(path)


def read_zip(path: Path, recognises: Recognises) -> Iterator[Finding]:
    from hippostream.importer.containers.documents.archive import archive_findings

    yield from archive_findings(path, recognises)
