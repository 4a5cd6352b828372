import codecs
import json

import pytest

from hippostream import HippostreamError, Refusal
from hippostream.importer.lines import check_readable, read_lines
from hippostream.importer.shapes import as_in_its_file, to_source

ROWS = [{"problem": "Café: 2 €?", "solution": "It’s 2."}, {"problem": "b", "solution": "c"}]
TEXT = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "rows.jsonl").write_bytes(content)
        return tmp_path / "rows.jsonl"

    return save


def read(row, tenant="default", keep_ids=False):
    return to_source(row, tenant, keep_ids=keep_ids)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.rstrip().encode(),
        codecs.BOM_UTF8 + TEXT.encode(),
        b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(keepends=True)),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\n \n\n").encode(),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("cp1252"),
    ],
    ids=range(10),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, content):
    check_readable(saved(content))
    assert [line.fields() for line in read_lines(saved(content))] == ROWS


def test_a_unicode_line_separator_does_not_end_a_line(saved):
    [line] = read_lines(saved('{"a": "b\u2028c\x85"}'.encode()))
    assert line.fields() == {"a": "b\u2028c\x85"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(b'{"a": "' + b"x" * 7_000_000 + b'"}', "limit"), (b'{"a": "\xc3\xa9\xff"}', "UTF-8")],
    ids=["huge", "damaged"],
)
def test_a_bad_line_is_refused_alone(saved, bad, cause):
    first, second = read_lines(saved(bad + b'\n{"b": 1}'))
    with pytest.raises(Refusal, match=cause):
        first.fields()
    assert (second.number, second.fields()) == (2, {"b": 1})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(ROWS).encode(), "JSON array"),
        (json.dumps(ROWS[0], indent=2).encode(), "indented"),
        (b"\x1f\x8b\x08\x00\x00", "not text"),
    ],
)
def test_another_kind_of_file_is_named(saved, content, cause):
    with pytest.raises(HippostreamError, match=cause):
        check_readable(saved(content))


def test_a_gsm8k_row_loses_its_calculator_marks_and_nothing_else():
    worked = "Each costs 6/2 = $<<6/2=3>>3.\nAnd 1 << 2 is less than 9 >> 0.\n#### 1,003"
    trajectory = read({"question": "How much?", "answer": worked})
    assert trajectory.solution == "Each costs 6/2 = $3.\nAnd 1 << 2 is less than 9 >> 0."
    assert (trajectory.problem, trajectory.answer) == ("How much?", "1,003")


def test_row_numbers_of_two_files_do_not_collide_and_a_correction_replaces():
    first, other = (read({**row, "id": 1}).id for row in ROWS)
    assert first != other
    assert read({**ROWS[0], "id": "1", "solution": "Corrected."}).id == first
    assert read({**ROWS[0], "id": 1}, keep_ids=True).id == "1"
    assert read({**ROWS[0], "id": "case-1"}).id == "case-1"


def test_a_row_keeps_its_own_tenant():
    assert read(ROWS[0], "acme").tenant == "acme"
    assert read({**ROWS[0], "tenant": "own"}, "acme").tenant == "own"


def test_a_row_with_text_is_a_document_and_a_programming_task_is_not():
    assert read({"id": "123456789012", "title": "T", "text": "Facts."}).model_dump(
        include={"id", "title", "text"}
    ) == {"id": "123456789012", "title": "T", "text": "Facts."}
    assert as_in_its_file(read({"id": 7, "text": "Facts."}).id) == "7"
    with pytest.raises(Refusal, match="problem is required"):
        read({"text": "Write a function.", "code": "pass", "test_list": ["assert True"]})
    rows = ({"id": 1, "title": "Intro", "text": text, "code": "A7"} for text in ("Pumps.", "Tax."))
    assert len({read(row).id for row in rows}) == 2
