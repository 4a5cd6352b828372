import base64
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream.text.documents.front_matter import front_matter_of
from hippostream.text.documents.splitting import split_document

SENTENCE = "Dr. Olm measured 3.5 metres of water at the old mill that day."


def cut(text):
    return [text[slice(*piece.span)] for piece in split_document(text)]


def test_a_short_document_is_one_passage():
    assert split_document(" One.\n\nTwo. \n") == [("", "One.\n\nTwo.", (1, 11), None)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_long_document_is_cut_before_headings_and_else_between_paragraphs(line_end):
    paragraph, gap = " ".join([SENTENCE] * 7), 2 * line_end
    sections = [gap.join([f"## Part {n}", paragraph, paragraph]) for n in range(3)]
    assert cut(gap.join(sections)) == sections
    assert {
        piece for passage in cut(gap.join([paragraph] * 9)) for piece in passage.split(gap)
    } == {paragraph}


@pytest.mark.parametrize("sentence", [f"{SENTENCE} ", "那天老磨坊旁边的水深三米。"])
def test_a_long_paragraph_is_cut_between_sentences(sentence):
    passages = cut(sentence * 200)
    assert len(passages) > 4
    assert all(passage.startswith(sentence[:3]) for passage in passages)
    assert all(passage.endswith(sentence.strip()[-4:]) for passage in passages)


@given(
    st.lists(st.sampled_from(["word ", "End. ", "\n\n", "x" * 900, "河" * 90, "```", " " * 900]))
)
def test_no_text_is_lost_and_no_passage_is_too_long(pieces):
    text = "".join(pieces)
    assert list(filter(str.isalnum, "".join(cut(text)))) == list(filter(str.isalnum, text))
    assert all(0 < len(passage.encode()) <= 1500 for passage in cut(text))


PARAGRAPHS = "\n\n".join([SENTENCE] * 40)
BLOB = base64.b64encode(random.Random(0).randbytes(3000)).decode()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_passage_carries_the_headings_that_it_is_under(line_end):
    mills = [f"## {mill} mill\n\n{PARAGRAPHS}\n\nIt has {mill} sluices." for mill in ("Two", "Six")]
    text = "\n\n".join(["Mills\n=====", *mills]).replace("\n", line_end)
    leads = [piece.lead for piece in split_document(text) if "sluices" in piece.body]
    assert leads == ["# Mills\n## Two mill\n\n", "# Mills\n## Six mill\n\n"]


def test_a_comment_in_a_block_of_code_is_no_heading():
    text = f"# Setup\n\n```sh\n# as root\nmake\n```\n\n    # or else\n\n{PARAGRAPHS}"
    assert split_document(text)[-1].lead == "# Setup\n\n"


def test_a_tables_later_rows_have_its_header_and_what_follows_it_has_not():
    header = "| Berth | Depth |\n|---|---|\n"
    rows = [f"| B{n} | {n % 9} m, at low water |" for n in range(200)]
    pieces = split_document(header + "\n".join(rows) + f"\n\n{PARAGRAPHS}")
    of_the_table = [piece.text for piece in pieces if "low water" in piece.body]
    assert all(text.startswith(f"{header}| B") for text in of_the_table)
    assert all(any(row in text for text in of_the_table) for row in rows)
    assert pieces[-1].lead == ""


@pytest.mark.parametrize(
    "blob",
    [f"data:image/png;base64,{BLOB}", BLOB, base64.encodebytes(base64.b64decode(BLOB)).decode()],
    ids=["address", "line", "lines"],
)
def test_base64_is_left_out_and_splits_nothing(blob):
    text = f"Open the valve.\n\n{blob}\n\nThen wait."
    [piece] = split_document(text)
    assert piece.text.split() == ["Open", "the", "valve.", "Then", "wait."]
    assert piece.span == (0, len(text))


def test_bare_punctuation_is_no_passage():
    assert cut(f"{'-=' * 2000}\n\n{SENTENCE}")[0].endswith(SENTENCE)
    assert cut("?! --- ***") == []


def test_a_passage_lies_on_one_page_and_names_it():
    pieces = split_document("# Tides\n\nHigh at six.\f\fLow at noon.")
    assert [(piece.page, piece.text) for piece in pieces] == [
        (1, "# Tides\n\nHigh at six."),
        (3, "# Tides\n\nLow at noon."),
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_front_matter_is_read_and_is_in_no_passage(line_end):
    text = "---\nport: Tarnwick\nberths: 12\nsurveyed: 2024-05-01\n---\nIt is tidal."
    text = text.replace("\n", line_end)
    assert front_matter_of(text).fields == {
        "port": "Tarnwick",
        "berths": 12,
        "surveyed": "2024-05-01",
    }
    assert cut(text) == ["It is tidal."]


@pytest.mark.parametrize(
    "block",
    [
        "Only a sentence.",
        "a: [",
        "a: &a [1]\nb: [*a, *a]",
        "a: " + "[" * 5000,
        'a: "\\UFFFFFFFF"',
    ],
)
def test_what_is_no_plain_mapping_stays_text(block):
    assert front_matter_of(f"---\n{block}\n---\nIt is tidal.") == ({}, 0)


def test_a_value_of_front_matter_stays_as_it_is_written():
    block = "zip: 01234\nland: NO\nversion: 1.10\nat: 12:30\nsure: !!bool maybe\nopen: true"
    assert [*front_matter_of(f"---\n{block}\n---\nText.").fields.values()] == [
        "01234",
        "NO",
        "1.10",
        "12:30",
        "maybe",
        True,
    ]
