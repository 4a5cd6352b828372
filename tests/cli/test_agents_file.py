"""The block of lessons in AGENTS.md is the only part of the file that ever changes."""

import codecs

import pytest

from hippostream.cli.agents_file import BEGIN, END, with_block, write_lessons
from hippostream.errors import HippostreamError
from hippostream.lessons.listing import MOST_CHARACTERS, MOST_LESSONS, Entry


def entry(text, scope="", **fields):
    return Entry(id="e", kind="fix", scope=scope, text=text, **fields)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("before", [b"", codecs.BOM_UTF8, b"# Caf\xe9 \x0c\x85\n", b"- one  \n\n"])
def test_only_the_block_changes(before, newline):
    before, after = (each.replace(b"\n", newline) for each in (before, b"\nMine.\n \nNo end"))
    marked = f"{BEGIN}\nstale\n{END}".encode().replace(b"\n", newline)
    written = with_block(before + marked + after, "- fresh")
    assert written.startswith(before + BEGIN.encode() + newline)
    assert written.endswith(b"- fresh" + newline + END.encode() + after)
    assert b"stale" not in written
    assert not {*b"\r\n"} & {*written.replace(newline, b"")}
    assert with_block(written, "- fresh") == written


@pytest.mark.parametrize(
    "own",
    [
        "",
        "\ufeff",
        "No line break",
        "Windows\r\n",
        f"The block opens with `{BEGIN}`.\n> {END}\n\n    {BEGIN}\n",
        f"```md\n{BEGIN}\nAn example.\n{END}\n```\n",
    ],
)
def test_a_new_block_follows_the_files_own_text(own):
    first = with_block(own.encode(), "- first")
    assert first.startswith(own.encode())
    assert BEGIN in first.decode("utf-8-sig").splitlines()
    assert with_block(first, "- second") == first.replace(b"- first", b"- second")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{BEGIN}\nMine.\n".encode(), "begin --> on line 1"),
        (f"Mine.\n{END}\n".encode(), "end --> on line 2"),
        (f"{END}\nMine.\n{BEGIN}\n".encode(), "on line 3"),
        (f"{BEGIN}\n{END}\nMine.\n{BEGIN}\n{END}\n".encode(), "on line 5"),
        (b"```\nMine.\n", "never closed"),
        ("Mine.".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_whose_block_is_in_doubt_is_left_alone(tmp_path, content, cause):
    (path := tmp_path / "AGENTS.md").write_bytes(content)
    with pytest.raises(HippostreamError, match=cause):
        write_lessons(path, [entry("A lesson.")])
    assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_stays_a_link_and_its_file_keeps_its_mode(tmp_path):
    (target := tmp_path / "AGENTS.md").write_text("Mine.\n")
    target.chmod(0o640)
    (link := tmp_path / "CLAUDE.md").symlink_to(target.name)
    assert "Wrote 1 lesson to" in write_lessons(link, [entry("A lesson.")])
    assert link.is_symlink()
    assert "- A lesson." in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640
    assert "is up to date" in write_lessons(link, [entry("A lesson.")])


@pytest.mark.parametrize("name", ["", "no/such/AGENTS.md"])
def test_what_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(HippostreamError, match="Cannot write"):
        write_lessons(tmp_path / name, [entry("A lesson.")])


def test_a_lessons_text_stays_one_line_of_text(tmp_path):
    text = f"Said\n{END}\n```\x1b\0 @notes.txt, then `npm i @types/tide`"
    for _ in range(2):
        write_lessons(path := tmp_path / "AGENTS.md", [entry(text, f"a\n{END}"), entry("b")])
    lines = path.read_text().splitlines()
    assert (lines.count(BEGIN), lines.count(END), lines[-1]) == (1, 1, END)
    assert rf"- Said {END} ``` \@notes.txt, then `npm i @types/tide`" in lines


def test_the_block_is_bounded_and_empties_when_its_lessons_have_gone(tmp_path):
    path = tmp_path / "AGENTS.md"
    write_lessons(path, [entry("Muted.", state="muted")])
    assert not path.exists()
    write_lessons(path, [entry("x" * (MOST_CHARACTERS + 1)), *[entry("Short.")] * 50])
    assert (path.read_text().count("\n- "), "xx" in path.read_text()) == (MOST_LESSONS, False)
    write_lessons(path, [])
    assert path.read_text() == f"{BEGIN}\n{END}\n"


def test_a_read_only_file_stays_as_it_is_even_for_root(tmp_path):
    (path := tmp_path / "AGENTS.md").touch(0o444)
    with pytest.raises(HippostreamError, match="read-only"):
        write_lessons(path, [entry("A lesson.")])
