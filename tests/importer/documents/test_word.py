import docx
from docx.enum.style import WD_STYLE_TYPE

from tests.support.samples.files import saved, word_with_body

BREAK = '<w:br w:type="page"/>'


def run(text, before="", properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr>{before}<w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(runs)}</w:p>"


def test_headings_lists_and_tables_are_kept(read):
    word = docx.Document()
    word.styles.add_style("Kapitel", WD_STYLE_TYPE.PARAGRAPH).base_style = word.styles["Heading 2"]
    word.add_heading("Handbook", 0)
    word.add_heading("Offices", 1)
    word.add_paragraph("Bring a badge", "List Bullet")
    word.add_page_break()
    word.add_paragraph("Leave", "Kapitel")
    table = word.add_table(3, 2)
    for cell, text in zip(table._cells, ["City", "Days", "Oslo", "5 | 6", "", "7"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))

    result = read(saved(word.save))
    assert result.container == "DOCX"
    assert result.document.title == "Handbook"
    assert result.document.text == (
        "# Handbook\n\n## Offices\n\n- Bring a badge\n\n"
        "### Leave\n\n| City | Days |\n| --- | --- |\n| Oslo | 5 \\| 6 |\n| Oslo | 7 |"
    )


def test_a_page_break_parts_words_and_makes_no_page_or_heading(read):
    heading = '<w:pStyle w:val="Heading1"/>'
    body = [
        paragraph(run("One"), run("two", BREAK)),
        paragraph(run("", BREAK), properties=heading),
        paragraph(run("Three", BREAK), properties=heading),
    ]
    [page] = read(word_with_body("".join(body))).pages
    assert page.split() == ["One", "two", "#", "Three"]


def test_the_text_is_what_a_reader_would_see(read):
    fraction = (
        "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
    )
    body = paragraph(
        "<w:del><w:r><w:delText>struck </w:delText></w:r></w:del>",
        f"<w:ins>{run('Added ')}</w:ins>",
        run("hidden ", properties="<w:vanish/>"),
        f"<w:fldSimple>{run('field ')}</w:fldSimple>",
        f"<w:sdt><w:sdtContent>{run('control 10')}</w:sdtContent></w:sdt>",
        run("3", properties='<w:vertAlign w:val="superscript"/>'),
        run(" and "),
        f"<m:oMath>{fraction}</m:oMath>",
    )
    assert read(word_with_body(body)).document.text == "Added field control 10^3 and (1)/(2)"


def test_bold_lines_are_the_headings_of_a_document_that_has_none(read):
    body = paragraph(run("Leave", properties="<w:b/>")) + paragraph(run("# of days: 5"))
    assert read(word_with_body(body)).document.text == "# Leave\n\n\\# of days: 5"


def test_a_file_that_is_cut_off_or_empty_says_so(read):
    assert "cut off" in read(word_with_body(paragraph(run("Hi")))[:-200]).cause
    assert "no text" in read(word_with_body("")).cause
