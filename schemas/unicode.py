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
_TELLING = re.compile(
    rb"<meta [^>]{0,200}charset[^>]{0,60}>"
    rb"|(?<!['0-9@-~])(?=['0-9@-~]*[\x80-\xff])['0-9@-~\x80-\xff]{2,}"
)
_RARE_LATIN = [f"iso8859-{n}" for n in (3, 4, 10, 14, 16)]
# One or two accented words fit several code pages, of which this one is by far the commonest.
_ODDS = {"Windows-1252": 3}


def encoding_of(content: bytes) -> str:
    """The encoding of a file, judged by a part of it."""
    import chardet

    # The library knows no damaged UTF-8: for one cut character, it would garble all the others.
    as_utf8 = content.decode(errors="ignore")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > len(content) - len(as_utf8.encode()):
        return "utf-8-sig"
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff")) or content.count(0) > len(content) / 50
    # Plain ASCII would outweigh the few words that tell code pages apart.
    words = b" ".join(_TELLING.findall(content))
    end = b" " * content[-1:].isascii()  # otherwise the content may be cut inside a character
    found = chardet.detect_all(
        content if is_wide else words and b" " + words + end,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=["utf-7", *_RARE_LATIN],
        prefer_superset=not content.isascii(),
        empty_input_encoding="utf-8" if content.isascii() else "cp1252",
    )
    best = max(found, key=lambda each: each["confidence"] * _ODDS.get(each["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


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
