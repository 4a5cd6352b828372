"""Keeps one marked block of lessons in a file such as AGENTS.md, and changes no other byte."""

import codecs
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from markdown_it import MarkdownIt

from hippostream.errors import HippostreamError
from hippostream.lessons.listing import Entry, markdown_of, summary_of

BEGIN, END = "<!-- hippostream:begin -->", "<!-- hippostream:end -->"

_HEADING = """\
<!-- Hippostream rewrites this block. Put your own text outside it. -->
## Lessons from earlier runs"""


def write_lessons(path: Path, entries: Sequence[Entry]) -> str:
    """Writes as many as fit the block, and returns a sentence that says what was done."""
    kept = summary_of(entries)
    try:
        target = Path(os.path.realpath(path))  # CLAUDE.md is often a link to AGENTS.md
        if os.path.lexists(target) and not _is_writable(target):
            raise ValueError("it is read-only, or is not a file")
        old = target.read_bytes() if target.exists() else b""
        if (new := with_block(old, markdown_of(kept))) != old:
            _replace(target, new)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise HippostreamError(f"Cannot write {path}: {cause}. Nothing was changed.") from None
    count = f"{len(kept)} lesson{'s' * (len(kept) != 1)}"
    return f"{path} is up to date, with {count}." if new == old else f"Wrote {count} to {path}."


def with_block(content: bytes, lessons: str) -> bytes:
    """Returns a file's content with these lessons between its markers, which are added if need be.

    Raises a `ValueError` if it is not certain which bytes are the block's.
    """
    if b"\0" in content:
        raise ValueError("it is not text in UTF-8")
    newline = next(iter(re.findall(rb"\r\n?|\n", content)), b"\n")
    lines = content.splitlines(keepends=True)
    if not (found := _markers(lines)):
        if not lessons:
            return content
        gap = (2 - content.endswith((b"\n", b"\r"))) * bool(content.removeprefix(codecs.BOM_UTF8))
        markers = newline.join([BEGIN.encode(), END.encode(), b""])
        lines = (content + gap * newline + markers).splitlines(keepends=True)
        if not (found := _markers(lines)):
            raise ValueError("it ends inside a code block that is never closed")
    if list(found.values()) != [BEGIN, END]:
        markers_found = ", ".join(f"{marker} on line {n + 1}" for n, marker in found.items())
        raise ValueError(f"it must have one {BEGIN} and then one {END}, but has {markers_found}")
    begin, end = found
    block = f"{_HEADING}\n\n{lessons}\n".encode().replace(b"\n", newline) if lessons else b""
    return b"".join([*lines[: begin + 1], block, *lines[end:]])


def _markers(lines: Sequence[bytes]) -> dict[int, str]:
    """Returns them by their lines. One counts only alone on its line, and outside code blocks."""
    texts = [line.decode("utf-8-sig", "replace").rstrip() for line in lines]
    blocks = MarkdownIt().parse("\n".join(texts))
    quoted = {n for each in blocks if each.type == "fence" and each.map for n in range(*each.map)}
    return {n: text for n, text in enumerate(texts) if text in (BEGIN, END) and n not in quoted}


def _is_writable(path: Path) -> bool:
    """Root may write to any file, but one that is marked read-only is meant to stay as it is."""
    return path.is_file() and os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)


def _replace(path: Path, content: bytes) -> None:
    """A full disk or a crash must leave the old file whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
