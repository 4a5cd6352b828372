import gzip

import pytest
from PIL import Image as Picture
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BalancedColumns, PageBreak, Table

from tests.support.samples.files import handbook_pdf, pdf, saved, set_in

HANDBOOK = [
    "# Handbook\n\n## Lisbon\n\nStaff get 22 days of leave.",
    "## Tokyo\n\nThe canteen serves noodles.",
    "",
]


def drawn(*pages):
    """Each page is a function that draws it."""

    def save(file):
        canvas = Canvas(file)
        for page in pages:
            page(canvas)
            canvas.showPage()
        canvas.save()

    return saved(save)


def lines(*texts, top=700):
    def draw(canvas):
        for number, text in enumerate(texts):
            canvas.drawString(72, top - 14 * number, text)

    return draw


def scan(canvas):
    canvas.drawImage(ImageReader(Picture.new("L", (8, 8))), 0, 0, 595, 842)


def stamped_scan(canvas):
    scan(canvas)
    canvas.drawString(400, 20, "Scanned with a phone")


def test_headings_and_pages_are_kept(read):
    result = read(handbook_pdf())
    assert result.container == "PDF"
    assert result.document.title == "Handbook"
    assert result.pages == HANDBOOK


def test_it_reads_the_same_packed_misnamed_or_with_a_map(read):
    assert read(gzip.compress(handbook_pdf()), "a.pdf.gz").pages == HANDBOOK
    assert read(handbook_pdf(), "a.txt", mapping={"problem": "task"}).pages == HANDBOOK
    assert read(b"\r\n" + handbook_pdf(), "a.pdf").pages == HANDBOOK


def test_a_first_chapter_is_not_the_title(read):
    fact = set_in("BodyText", "They live in colonies.")
    content = pdf(set_in("Heading1", "Bees"), fact, set_in("Heading1", "Ants"), fact)
    assert read(content, "on_insects.pdf").document.title == "on insects"


def test_empty_pages_are_counted(read):
    assert read(drawn(lines(), lines(), lines("Third."))).pages == ["", "", "Third.", ""]


@pytest.mark.parametrize("is_ruled", [True, False])
def test_a_table_has_its_header_on_every_page(read, is_ruled):
    remark = "It wraps over several lines of its cell"
    rows = [[f"Berth {n}", set_in("BodyText", remark), n] for n in range(30)]
    rows[1][1] = ""
    style = [("GRID", (0, 0), (-1, -1), 1, "black")] if is_ruled else []
    first, second, _ = read(pdf(Table([["Name", "Remark", "Fee"], *rows], 90, style=style))).pages
    header = "| Name | Remark | Fee |\n| --- | --- | --- |\n"
    assert first.startswith(f"{header}| Berth 0 | {remark} | 0 |\n| Berth 1 |  | 1 |")
    assert second.startswith(header)
    assert second.endswith(f"| Berth 29 | {remark} | 29 |")


def test_columns_are_read_one_after_the_other(read):
    sentences = [f"This is sentence {n} of a text that is set in two columns." for n in range(12)]
    text = read(pdf(BalancedColumns([set_in("BodyText", " ".join(sentences))]))).document.text
    assert " ".join(text.split()) == " ".join(sentences)


def test_a_running_header_is_kept_once_and_page_numbers_go(read):
    def margins(canvas, document):
        canvas.setFont("Helvetica", 9)
        canvas.drawString(72, 810, "Harbour office")
        canvas.drawString(72, 30, f"Page {document.page} of 3")

    story = [each for n in "abc" for each in (set_in("BodyText", f"Fact {n}."), PageBreak())]
    pages = read(pdf(*story, on_page=margins)).pages
    assert pages == ["Harbour office\n\nFact a.", "Fact b.", "Fact c.", ""]


def test_lines_in_the_margin_that_differ_by_a_number_all_stay(read):
    facts = [f"Locker {n} opens with {n}00" for n in (1, 2, 3)]
    assert read(drawn(*(lines(fact, top=810) for fact in facts))).pages == [*facts, ""]


def test_a_word_is_whole_again_after_the_end_of_a_line(read):
    content = drawn(lines("A well-known inter-", "national port is well-", "known to OPS-", "B12."))
    assert read(content).pages[0] == "A well-known international port is well-known to OPS-B12."


def test_a_raised_digit_does_not_join_its_number(read):
    assert read(pdf(set_in("BodyText", "It is 10<super>3</super> m."))).pages[0] == "It is 10^3 m."


def test_a_turned_page_reads_like_an_upright_one(read):
    def turned(canvas):
        canvas.rotate(90)
        lines("The first of the lines runs", "into the second.", top=-100)(canvas)

    assert read(drawn(turned)).pages[0] == "The first of the lines runs into the second."


@pytest.mark.parametrize("page", [scan, stamped_scan])
def test_a_scanned_pdf_is_refused_as_such(read, page):
    assert "scanned PDF" in read(drawn(page, lines(), page)).cause


def test_scanned_pages_among_others_are_named(read):
    result = read(drawn(lines("Typed."), scan))
    assert result.pages[0] == "Typed."
    assert "scanned or hold only pictures: 2;" in result.warnings[0]


def test_only_a_password_for_reading_stands_in_the_way(read):
    def locked(password):
        return pdf(set_in("BodyText", "Hush."), encrypt=StandardEncryption(password, "owner"))

    assert "password" in read(locked("secret")).cause
    assert read(locked("")).pages[0] == "Hush."


@pytest.mark.parametrize("content", ["", "<html><p>Please sign in.", "Not found."])
def test_a_download_that_failed_is_not_taken_for_the_document(read, content):
    assert "named .pdf" in read(content, "report.pdf").cause


def test_what_was_filled_into_a_form_is_read_but_for_passwords(read):
    def page(canvas):
        canvas.drawString(70, 700, "Request for leave")
        canvas.acroForm.textfield(name="f1", tooltip="Days", value="12", y=600)
        canvas.acroForm.textfield(name="City", value="Malmö", y=500)
        canvas.acroForm.textfield(name="Remarks", y=400)
        canvas.acroForm.textfield(name="PIN", value="4711", fieldFlags="password", y=300)

    table = "| Field | Entry |\n| --- | --- |\n| Days | 12 |\n| City | Malmö |"
    assert read(drawn(page)).pages[0] == f"Request for leave\n\n{table}"
