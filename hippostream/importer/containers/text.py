"""From a file's bytes to its text: unpacked, and in whichever encoding it was saved."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable
from typing import IO, Any, cast

from hippostream.errors import Refusal, one_line

MOST_EXPANSION = 300
_EXPANSION_UNCHECKED = 2**25
_BUFFER = 2**16
_ESCAPED = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile("[^\x00-\x7f\udc80-\udcff\ufeff]")
_CONTROL = re.compile("[\x01-\x06\x0e-\x19\x1c\x1d\x7f]")  # without those that terminals use
_OTHER_SCRIPT = re.compile("[\udcc0-\udcff]{5}|(?:[\udc81-\udc9f][\x40-\x7e\udc80-\udcff]){5}")


class Unreadable(Exception):
    """Nothing more of the file can be read. It has a code and a message, as a `Refusal` has."""


class _Stream(io.RawIOBase):
    """Counts what it gives. It fills each read, so that a pipe too can be looked into."""

    def __init__(self, file: IO[bytes], packed: "_Stream | None" = None) -> None:
        self.given = 0
        self._file = file
        self._packed = packed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Unreadable(
                "damaged", f"the gzip is cut off or damaged ({one_line(error)})"
            ) from None
        self.given += len(data)
        if self._packed and expands_too_far(self._packed.given, self.given):
            raise Unreadable(
                "too_large", f"the gzip expands past the limit of {MOST_EXPANSION} times its size"
            )
        buffer[: len(data)] = data
        return len(data)


class _Text(io.TextIOWrapper):
    """Leaves out NULs, which databases and crashes put into text."""

    def read(self, size: int | None = -1, /) -> str:
        return _without_nuls(super().read, size)

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return _without_nuls(super().readline, size)


def _without_nuls(read: Callable[[Any], str], size: int | None) -> str:
    while text := read(size):
        if kept := text.replace("\0", ""):
            return kept
    return ""


def expands_too_far(packed: int, expanded: int) -> bool:
    return expanded > max(_EXPANSION_UNCHECKED, MOST_EXPANSION * packed)


def unpacked(file: IO[bytes]) -> tuple[io.BufferedReader, bool]:
    """The content, and whether it was compressed."""
    counted = _Stream(file)
    content: io.BufferedReader = io.BufferedReader(counted, _BUFFER)
    if not content.peek(2).startswith(b"\x1f\x8b"):
        return content, False
    inflated = cast(IO[bytes], gzip.GzipFile(fileobj=content))
    return io.BufferedReader(_Stream(inflated, counted), _BUFFER), True


def decoded(content: io.BufferedReader) -> tuple[IO[str], str]:
    """The text, and a look at its beginning. Only CR and LF end a line: U+2028 is text."""
    start = content.peek(_BUFFER)
    encoding = _encoding(start)
    errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
    beginning = re.sub("\r\n?", "\n", start.decode(encoding, "replace"))
    if _is_binary(beginning[:1024]):
        raise Refusal("unknown_container", "it is not text, nor another kind of file that is read")
    return _Text(content, encoding, errors), beginning.replace("\0", "")


def repaired(text: str) -> str:
    """A row that is not UTF-8 is Windows-1252. Each row is judged alone, as files get joined."""
    if text.isascii() or not _ESCAPED.search(text):
        return text
    try:
        escaped = len(_ESCAPED.findall(text))
        if len(_BEYOND_ASCII.findall(text)) < escaped and not _OTHER_SCRIPT.search(text):
            return text.encode(errors="surrogateescape").decode("cp1252")
    except UnicodeError:
        pass
    raise Refusal("invalid_encoding", "it is neither UTF-8 nor Windows-1252; save it as UTF-8")


def _is_binary(start: str) -> bool:
    nuls = start.count("\0")
    return nuls > len(start) / 4 or (nuls > 0 and len(_CONTROL.findall(start)) > len(start) / 100)


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if re.match(rb"(?:[\t-~]\0){3}", start):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[\t-~]){3}", start) else "utf-8-sig"
