"""A PDF's text, page by page. PDFium gives its characters, and where each stands."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from hippostream.errors import Refusal
from hippostream.importer.containers.documents.findings import Finding, Markdown, Omission
from hippostream.importer.containers.documents.pdf.forms import form_entries
from hippostream.importer.containers.documents.pdf.fragments import fragments_of
from hippostream.importer.containers.documents.pdf.layout import PdfTable, tables_and_lines
from hippostream.importer.containers.documents.pdf.writing import Page, written
from hippostream.importer.containers.prose import MOST_PAGES

_LONGEST_STAMP = 60  # characters, such as a scanner's name and a page's number
_PAGES_NAMED = 10
_NO_LETTER = re.compile("[\x00-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
_OCR = "put it through a program for OCR"


def pdf_findings(path: Path) -> Iterator[Finding]:
    pages: list[Page] = []
    without_text: list[int] = []
    has_text = False
    with closing(_opened(path)) as document:
        if len(document) > MOST_PAGES:
            raise Refusal("too_large", f"it is over the limit of {MOST_PAGES:,} pages")
        document.init_forms()
        for number in range(1, len(document) + 1):
            with closing(document[number - 1]) as page:
                fragments = fragments_of(page)
                text = "".join(fragment.text for fragment in fragments)
                is_garbled = len(_NO_LETTER.findall(text)) > len(text) / 4 > _LONGEST_STAMP / 4
                if is_garbled or _is_scanned(page, text):
                    without_text.append(number)
                else:
                    has_text = has_text or bool(text)
                pages.append([] if is_garbled else tables_and_lines(fragments))
                if entries := dict(form_entries(page)):
                    pages[-1].append(
                        PdfTable([["Field", "Entry"], *map(list, entries.items())], True)
                    )
    if without_text and not has_text:
        raise Refusal("no_text", f"it is a scanned PDF, or has no text that can be read; {_OCR}")
    if without_text:
        named = ", ".join(map(str, without_text[:_PAGES_NAMED]))
        more = " and more" if len(without_text) > _PAGES_NAMED else ""
        yield Omission(f"these pages are scanned or hold only pictures: {named}{more}; {_OCR}")
    yield Markdown(written(pages))


def _opened(path: Path) -> Any:
    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise Refusal("encrypted", "it is a PDF with a password; save it without one") from None
        raise Refusal("damaged", "the PDF is cut off or damaged") from None


def _is_scanned(page: Any, text: str) -> bool:
    if not text:
        return next(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]), None) is not None
    if len(text) > _LONGEST_STAMP:
        return False
    boxes = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > page.get_width() * page.get_height() / 2)
