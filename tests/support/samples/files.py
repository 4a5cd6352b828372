"""PDF, Word and Excel files, ordinary and hostile."""

import io
import zipfile
import zlib
from functools import cache

import docx
import openpyxl
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate

STYLES = getSampleStyleSheet()


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def pdf(*story, on_page=lambda canvas, _: None, **options):
    def build(file):
        SimpleDocTemplate(file, **options).build([*story], on_page, on_page)

    return saved(build)


def set_in(style, text):
    return Paragraph(text, STYLES[style])


def handbook_pdf():
    return pdf(
        set_in("Title", "Handbook"),
        set_in("Heading2", "Lisbon"),
        set_in("BodyText", "Staff get 22 days of leave."),
        PageBreak(),
        set_in("Heading2", "Tokyo"),
        set_in("BodyText", "The canteen serves noodles."),
    )


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def with_member(archive, name, change):
    """The archive, with one member changed."""
    old = zipfile.ZipFile(io.BytesIO(archive))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return file.getvalue()


def word_with_body(xml):
    return with_member(
        saved(docx.Document().save),
        "word/document.xml",
        lambda old: old.replace(b"<w:body>", b"<w:body>" + xml.encode()),
    )


def _sheet_with_rows(xml):
    return with_member(
        saved(workbook(Sheet=[["a"]]).save),
        "xl/worksheets/sheet1.xml",
        lambda old: old.replace(b"</sheetData>", xml.encode() + b"</sheetData>"),
    )


def _raw_pdf(*objects):
    """The first object is the root of its pages, and has the number 2."""
    every = [b"<</Type/Catalog/Pages 2 0 R>>", *objects]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(every, start=1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def _pdf_with_stream_of_gigabytes():
    packer, spaces = zlib.compressobj(), b" " * 2**20
    first, other = (packer.compress(spaces) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = zlib.compress(first + other * 4000)
    return _raw_pdf(
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R>>",
        b"<</Length %d/Filter[/FlateDecode/FlateDecode]>>stream\n%s\nendstream"
        % (len(stream), stream),
    )


def _pdf_with_many_pages():
    trees = [
        b"<</Type/Pages/Kids[%s]/Count %d>>" % (b"%d 0 R " % (n + 3) * 10, 10 ** (5 - n))
        for n in range(5)
    ]
    return _raw_pdf(*trees, b"<</Type/Page/MediaBox[0 0 600 800]>>")


def _word_with_entities():
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 11))
    doctype = f'<!DOCTYPE w:document [<!ENTITY e0 "ha">{entities}]><w:document'.encode()
    word = word_with_body("<w:p><w:r><w:t>&e10;</w:t></w:r></w:p>")
    return with_member(word, "word/document.xml", lambda old: old.replace(b"<w:document", doctype))


@cache
def hostile_files():
    """By name, each with words of the cause for which it must be refused."""
    far_cells = "".join(f'<row r="{n}"><c r="A{n}"><v>1</v></c></row>' for n in (2, 10**12))
    wide_rows = "".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(2, 10_000))
    spanning = "<td colspan=1000 rowspan=1000>x" * 20
    return {
        "stream.pdf": (_pdf_with_stream_of_gigabytes(), "MiB of memory"),
        "pages.pdf": (_pdf_with_many_pages(), "20,000 pages"),
        "loop.pdf": (_raw_pdf(b"<</Type/Pages/Kids[2 0 R]/Count 3>>"), "damaged"),
        "bomb.docx": (word_with_body(" " * 40_000_000), "expands past"),
        "deep.docx": (word_with_body("<w:sdt>" * 50_000 + "</w:sdt>" * 50_000), "nested"),
        "wide.docx": (word_with_body("<w:p/>" * 2_000_000), "elements"),
        "entities.docx": (_word_with_entities(), "damaged"),
        "bomb.xlsx": (_sheet_with_rows(" " * 40_000_000), "expands past"),
        "far.xlsx": (_sheet_with_rows(far_cells), "1,048,576 rows"),
        "wide.xlsx": (_sheet_with_rows(wide_rows), "span over"),
        "deep.html": (b"<div>" * 100_000 + b"x", "nested"),
        "wide.html": (b"<br>" * 1_000_000, "elements"),
        "spans.html": (f"<table><tr>{spanning}{'<tr>' * 1000}".encode(), "cells"),
    }
