import csv
import gzip
import io
import json
import re

import pyarrow.parquet
import pytest

from hippostream import Trajectory
from hippostream.importer.containers import File, find_files, json_values
from hippostream.importer.rows import LONGEST_ROW
from tests.support.files import json_lines, read_file
from tests.support.samples.runs import REBOOKING

ROWS = [
    {"problem": "Café: 2 €?", "solution": 'It’s "2", so;\nwe stop.', "answer": 2},
    {"problem": 17, "solution": "c", "answer": 0.5},
]
SOURCES = [Trajectory(**{**row, "problem": str(row["problem"])}) for row in ROWS]
LINES = json_lines(ROWS)


def table(delimiter=",", header=("problem", "solution", "answer")):
    text = io.StringIO()
    rows = [header, *(row.values() for row in ROWS)]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def parquet():
    rows = [{name: str(value) for name, value in row.items()} for row in ROWS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


TEXTS = {
    "lines": LINES,
    "no last line end": LINES.rstrip(),
    "blank lines": LINES.replace("}\n", "}\n \n\n"),
    "fenced": f"```json\n{LINES}```\n",
    "comments": f"// by hand\n{LINES}# that is all",
    "array": json.dumps(ROWS, ensure_ascii=False),
    "indented array": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "wrapped": json.dumps({"n": 2, "tags": ["a"], "page": {"data": ROWS}, "next": None}),
    "wrapped in what looks like a row": json.dumps({"task": "a", "output": "b/", "results": ROWS}),
    "objects in a row": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "csv": table(),
    "semicolons": "sep=;\n" + table(";"),
    "tsv": table("\t"),
    "title": "Solved problems, May,,\n,,\n" + table() + ",,\n\n",
    "header as typed": table(header=(" Problem", "SOLUTION ", "Final Answer")),
}
SAVED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="file", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("text", TEXTS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, text):
    for way, save in SAVED.items():
        assert read(save(TEXTS[text])) == SOURCES, way


IN_OTHER_ENCODINGS = [
    ("Książka kosztuje 25 zł. Ile kosztują trzy?", "cp1250"),
    ("Pociąg jedzie z Łodzi do Gdańska.", "iso8859-2"),
    ("Kolik stojí tři knihy?", "cp1250"),
    ("Müller zahlt 5 € für größere Äpfel.", "cp1252"),
    ("Сколько стоят три книги?", "cp1251"),
    ("東京から大阪まで電車で何時間かかりますか。", "cp932"),
    ("Сколько стоят три книги?", "utf-16-le"),
]


@pytest.mark.parametrize(("problem", "encoding"), IN_OTHER_ENCODINGS)
@pytest.mark.parametrize(("before", "times"), [(0, 1), (0, 60), (60, 1)])
def test_text_is_read_in_its_encoding_however_late_that_shows(
    read, monkeypatch, problem, encoding, before, times
):
    monkeypatch.setattr("hippostream.importer.containers.text._BLOCK", 1000)
    problems = ["How many eggs are left in the box?"] * before + [problem] * times
    content = "problem,solution\n" + "".join(f"{each},4\n" for each in problems)
    assert [source.problem for source in read(content.encode(encoding))] == problems


@pytest.mark.parametrize("text", ["naïve", "Café – 2 €", "Müller", "São Paulo", "Add ½ cup."])
def test_a_word_or_two_that_fit_several_code_pages_are_western(read, text):
    assert read(text.encode("cp1252"))[0].text == text


def test_one_foreign_sentence_in_a_long_line_is_enough(read):
    text = "How many eggs are left in the box? " * 500 + IN_OTHER_ENCODINGS[0][0]
    assert read(text.encode("cp1250"))[0].text == text


def test_an_early_nul_does_not_decide_the_encoding(read, monkeypatch):
    monkeypatch.setattr("hippostream.importer.containers.text._BLOCK", 100)
    text = "Bees fly. " * 50 + "Pszczoły też."
    assert read(text.replace(".", ".\0", 1))[0].text == text


def test_a_guessed_encoding_is_named(tmp_path):
    (path := tmp_path / "notes.txt").write_text(IN_OTHER_ENCODINGS[0][0], "cp1250")
    list((file := File(path)).rows(lambda _: False))
    assert "read as Windows-1250" in file.warnings[0]


def test_a_log_with_colours_and_a_stray_nul_is_utf_8(read):
    log = "\x1b[31mFAIL\x1b[0m 1 +AGE- 2 ~{ab~}\n" * 50
    assert read(log + "\0 and so on, to the end.", "a.log")[0].text.startswith(log)


def test_parquet_and_joined_files_read_the_same(read):
    assert read(parquet(), "misnamed.csv") == SOURCES
    assert read(LINES.encode("utf-8-sig") * 2) == SOURCES * 2
    assert read(table().encode("utf-8-sig") * 2) == SOURCES * 2


@pytest.mark.parametrize("text", ["lines", "indented array", "wrapped", "objects in a row"])
def test_json_reads_the_same_wherever_the_buffer_ends(read, monkeypatch, text):
    for size in range(1, 40):
        monkeypatch.setattr(json_values, "_CHUNK", size)
        assert read(TEXTS[text]) == SOURCES


def test_a_wrapper_that_is_longer_than_any_row_is_streamed(read, monkeypatch):
    monkeypatch.setattr(json_values, "_CHUNK", 64)
    monkeypatch.setattr(json_values, "LONGEST_ROW", 200)
    assert read(json.dumps({"data": ROWS * 20})) == SOURCES * 20
    [(_, cause), *rest] = read(json_lines([{"messages": REBOOKING}, *ROWS]))
    assert "over the limit" in cause
    assert rest == SOURCES


def test_the_nan_that_pandas_writes_is_an_empty_field(read):
    assert read('{"problem": "a", "solution": "b", "answer": NaN}') == [
        Trajectory(problem="a", solution="b")
    ]


def test_a_fault_inside_a_pretty_printed_row_is_named_by_its_own_line(read):
    [(_, cause), *rest] = read('{\n "problem": "a",\n "solution" "b"\n}\n' + LINES)
    assert "on line 3" in cause
    assert rest == SOURCES


@pytest.mark.parametrize("text", ["lines", "csv", "tsv"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_nul_costs_one_character(read, text, encoding):
    assert read(TEXTS[text].replace("we ", "we \0").encode(encoding) + bytes(8)) == SOURCES


def test_a_text_goes_on_after_a_long_stretch_of_nuls(read):
    parts = read("Bees fly.\n" * 100 + "\0" * 500_000 + "Wasps sting.", "log.txt")
    assert parts[-1].text.endswith("Wasps sting.")


@pytest.mark.parametrize("content", [bytes(range(256)), b"notes.txt" + bytes(503)], ids=range(2))
def test_a_binary_file_is_not_taken_for_text(read, content):
    assert "not text" in read(content, "file.txt")[0][1]


def test_a_unicode_line_separator_does_not_end_a_line(read):
    assert read('{"text": "b\u2028c\x85d"}')[0].text == "b\u2028c\x85d"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"problem": "' + b"x" * (LONGEST_ROW + 9) + b'"}', "over the limit"),
        (b'{"problem": "a", "solution": "' + b"x " * 600_000 + b'"}', "limit is 1,000,000"),
        (b'{"problem": ' + b"[" * 100_000, "levels deep"),
        (b'{"a": ' + b"[" * 40 + b"]" * 40 + b"}", "levels deep"),
        (b'{"text": "\xc3\xa9\xff"}', "another encoding"),
        ('{"text": "Мир"}'.encode("cp1251"), "another encoding"),
        (b'{"messages": [{"role": "user", "content": "\\ud800"}, {"role": "ai"}]}', "step|JSON"),
        (b'{"problem": "cut", "steps": [', "not valid JSON"),
        (b"7", "must be a JSON object"),
        (b'{"Problem": "a", "problem": "b"}', "two fields"),
        (b'{"frage": "a", "antwort": "b"}', "frage, antwort.*--map"),
    ],
    ids=range(11),
)
def test_a_bad_line_is_refused_alone(read, bad, cause):
    *before, (line, message), third, fourth = read(LINES.encode() + bad + b"\n" + LINES.encode())
    assert before == SOURCES
    assert line == 3
    assert [third, fourth] == SOURCES
    assert re.search(cause, message)


def test_a_bad_row_of_a_table_is_named_by_its_line(read):
    results = read('problem,solution\n"a\nb",c\nd,e,f\n"g" h,i\nj,k\n"open,l\n')
    assert [r[0] if isinstance(r, tuple) else r.problem for r in results] == ["a\nb", 4, 5, "j", 7]
    assert read('problem\tsolution\n"Hi," he said\tb\n')[0].problem == '"Hi," he said'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXTS["indented array"][:-30], "cut off"),
        (gzip.compress(LINES.encode())[:-12], "gzip is cut off"),
        (gzip.compress(LINES.encode() + b"\n" * 50_000_000), "expands past"),
        (parquet()[:-20], "Parquet is cut off"),
        (b"%PDF-1.7", "PDF is cut off"),
        (b"\x00\x01\x02\x00\x00", "not text"),
        ("frage,antwort\na,b\nc,d\n", "frage, antwort"),
        ("problem,solution,Solution\na,b,c\n", "two columns"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_read_to_its_end_says_why(read, content, cause):
    assert cause in read(content)[-1][1]


def test_messages_in_rows_are_one_run_for_each_conversation(read):
    run = [Trajectory(messages=REBOOKING)]
    assert read(json.dumps(REBOOKING)) == run
    assert read(json_lines(REBOOKING)) == run
    assert read(json_lines([REBOOKING] * 2)) == run * 2
    assert read(json.dumps([REBOOKING] * 2)) == run * 2
    rows = "Dialogue ID,Role,Content,Reward\n1,user,a,\n2,user,c,\n1,ai,b,0\n2,ai,d,1\n"
    assert [(len(s.messages), s.outcome) for s in read(rows)] == [(2, "incorrect"), (2, "correct")]
    assert read(json.dumps({"conversations": [{"messages": REBOOKING}] * 2})) == run * 2


@pytest.mark.parametrize("name", ["manual.md", "manual.txt", "README"])
def test_markdown_that_quotes_a_table_is_one_document(read, name):
    markdown = f"# Importing\n\nA file looks so:\n\n```csv\n{table()}```\n\nThat is all."
    assert [document.text for document in read(markdown, name)] == [markdown]


def test_a_table_that_is_only_wrapped_in_a_fence_is_its_rows(read):
    assert read(f"```csv\n{table()}```\n", "reply.txt") == read(table(), "plain.csv")


def test_markdown_and_text_are_documents_that_an_edit_replaces(read):
    markdown = "# Bees\n\nproblem, solution\n\n[They](a) fly.\n"
    [first], [edited] = read(markdown, "a.md"), read("[1] Wasps, too, fly.", "a.md")
    assert first.title == "Bees"
    assert first.text == markdown.strip()
    assert edited.title == "a"
    assert edited.id == first.id
    assert read(markdown, "b.md")[0].id != first.id
    assert read("Question, answer, and more: a story.\nOf bees.", "c.txt")[0].text.endswith("bees.")

    assert read("--- \ntitle: 'On bees' \n--- \n# Bees", "d.md")[0].title == "On bees"

    parts = read(long := "Bees fly.\n\n" * 50_000, "long.txt")
    assert len({part.id for part in parts}) == 3
    assert "\n\n".join(part.text for part in parts) == long.strip()


def test_a_later_part_knows_its_page_its_headings_its_table_and_the_front_matter(read):
    opening = "---\nteam: hr\n---\n# Fees\n\f\n## Ports\n\n| Port | Fee |\n|---|---|\n"
    _, later = read(opening + f"| {'Oslo ' * 50}| 1 |\n" * 1000, "fees.md")
    assert later.text.startswith("\f# Fees\n## Ports\n\n| Port | Fee |\n|---|---|\n| Oslo")
    assert later.metadata == {"team": "hr"}


def test_react_text_is_a_run_for_each_question(read):
    run = "Question: Is {0} big?\nThought 1: Look.\nAction 1: Search[{0}]\nObservation 1: Yes.\n"
    runs = read("Solve it as shown.\n" + run.format("Oslo") + run.format("Rome"), "log.txt")
    assert [source.messages[0]["content"] for source in runs] == ["Is Oslo big?", "Is Rome big?"]


def test_a_folder_gives_its_files_but_not_hidden_ones_or_other_kinds(tmp_path):
    for name in ("a.jsonl.gz", "deep/b.md", ".git/config", "c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    files, skipped = find_files([tmp_path])
    assert [file.path.name for file in files] == ["a.jsonl.gz", "b.md"]
    assert [path.name for path in skipped] == ["c.png", "loop"]
