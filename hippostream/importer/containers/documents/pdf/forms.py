"""What was filled into a PDF's form, which is not among the characters of its pages."""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2.raw as pdfium


def form_entries(page: Any) -> Iterator[tuple[str, str]]:
    """The name and the value of each field that shows one."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page) if page.formenv else 0):
        field = page.formenv, (widget := pdfium.FPDFPage_GetAnnot(page, index))
        flags = pdfium.FPDFAnnot_GetFormFieldFlags(*field)
        is_hidden = pdfium.FPDFAnnot_GetFlags(widget) & pdfium.FPDF_ANNOT_FLAG_HIDDEN
        name = _text(pdfium.FPDFAnnot_GetFormFieldAlternateName, *field)
        name = name or _text(pdfium.FPDFAnnot_GetFormFieldName, *field)
        value = _text(pdfium.FPDFAnnot_GetFormFieldValue, *field)
        pdfium.FPDFPage_CloseAnnot(widget)
        if value and not is_hidden and not flags & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
            yield name, value


def _text(get: Any, *field: Any) -> str:
    buffer = (ctypes.c_ushort * (get(*field, None, 0) // 2))()
    get(*field, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
