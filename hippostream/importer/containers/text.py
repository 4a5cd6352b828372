"""From a file's bytes to its text: unpacked, and in whichever encoding it was saved."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any, cast

from hippostream.errors import Refusal, one_line
from hippostream.schemas.unicode import encoding_of

MOST_EXPANSION = 300
_EXPANSION_UNCHECKED = 2**25
_BUFFER = 2**16
_BLOCK = 2**20
_UNDECODED = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile("[\x01-\x06\x0e-\x19\x1c\x1d\x7f]")  # without those that terminals use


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


class _Joined(io.RawIOBase):
    """Texts as one stream of UTF-8, without the NULs that databases and crashes leave."""

    def __init__(self, texts: Iterator[str]) -> None:
        self._texts = texts
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._current.readinto(buffer)):
            if (text := next(self._texts, None)) is None:
                break
            self._current = io.BytesIO(text.replace("\0", "").encode(errors="surrogatepass"))
        return size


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


def decoded(content: IO[bytes], warn: Callable[[str], None]) -> tuple[io.TextIOWrapper, str]:
    """The text, and a look at its beginning. Only CR and LF end a line: U+2028 is text."""
    texts = _decoded_blocks(content, warn)
    first = next(texts, "")
    if _is_binary(first[:1024]):
        raise Refusal("unknown_container", "it is not text, nor another kind of file that is read")
    joined = io.BufferedReader(_Joined(chain([first], texts)), _BUFFER)
    beginning = re.sub("\r\n?", "\n", first[:_BUFFER]).replace("\0", "")
    return io.TextIOWrapper(joined, "utf-8", "surrogatepass"), beginning


def _decoded_blocks(content: IO[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    """Plain ASCII says nothing of the encoding, so that is judged where other bytes begin.

    In UTF-16 and UTF-32, those are the NULs beside the first letter.
    """
    blocks = iter(partial(content.read, _BLOCK), b"")
    while (block := next(blocks, b"")) and block.isascii() and b"\0" not in block[:4]:
        yield block.decode()
    if block := block + next(blocks, b""):
        encoding = encoding_of(block)
        if not encoding.lower().startswith("utf"):
            warn(f"it was read as {encoding}; if its letters are wrong, save it as UTF-8")
        yield from codecs.iterdecode(chain([block], blocks), encoding, "surrogateescape")


def intact(text: str) -> str:
    """Refuses a part of a file that holds bytes which the file's encoding does not have."""
    if not text.isascii() and _UNDECODED.search(text):
        fault = "it is damaged, or in another encoding than the rest of the file; save it as UTF-8"
        raise Refusal("invalid_encoding", fault)
    return text


def _is_binary(start: str) -> bool:
    nuls = start.count("\0")
    return nuls > len(start) / 4 or (nuls > 0 and len(_CONTROL.findall(start)) > len(start) / 100)
