"""From bytes to text. Half an emoji, which a cut of a JavaScript string leaves, becomes U+FFFD."""

import re
from typing import Any, TypeVar, cast

import orjson

T = TypeVar("T")

_REPLACEMENT = "\ufffd".encode()
# An escaped backslash and a whole pair are matched too, so that they are passed over.
_HALF_OR_NUL = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}|\x00+", re.IGNORECASE
)
_STRETCH = re.compile(rb"[^\n]{0,300}[^\n ]*[\n ]?")  # a line, or so much of a long one
_TELLING = re.compile(rb"[\0\x80-\xff]|<meta [^>]{0,200}charset")


def encoding_of(content: bytes) -> str:
    """The encoding of a file, judged by a part of it."""
    import chardet

    # The library knows no damaged UTF-8: for one cut character, it would garble all the others.
    as_utf8 = content.decode(errors="ignore")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > len(content) - len(as_utf8.encode()):
        return "utf-8-sig"
    found = chardet.detect(
        # Plain ASCII would outweigh the few stretches that tell encodings apart.
        b"".join(filter(_TELLING.search, _STRETCH.findall(content))),
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=["utf-7"],
        prefer_superset=not content.isascii(),
    )
    return found["encoding"] or "utf-8"


def load_json(text: bytes | bytearray | str) -> Any:
    """Like `orjson.loads`, but it reads U+FFFD for half a surrogate pair, and for a bare NUL."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        written = _whole(text).encode() if isinstance(text, str) else bytes(text)
        return orjson.loads(mended_json(written))


def mended_json(text: bytes) -> bytes:
    return _HALF_OR_NUL.sub(lambda found: found[1] or _REPLACEMENT, text)


def mended(value: T) -> T:
    """A JSON value, with U+FFFD for each half of a surrogate pair in it."""
    try:
        orjson.dumps(value, default=str)
    except orjson.JSONEncodeError as error:
        if "surrogate" in str(error):
            return cast(T, _mended(value, depth=254))
    return value


def _mended(value: object, depth: int) -> object:
    """What is nested deeper than JSON is written will be refused for that."""
    if isinstance(value, dict) and depth:
        return {_mended(name, 0): _mended(each, depth - 1) for name, each in value.items()}
    if isinstance(value, list | tuple) and depth:
        return [_mended(each, depth - 1) for each in value]
    return _whole(value) if isinstance(value, str) else value


def _whole(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
