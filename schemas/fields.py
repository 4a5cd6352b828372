"""Field types that several events share."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from hippostream.schemas.limits import MAX_NAME_LENGTH

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)", re.ASCII)


def digest(*parts: object) -> str:
    """A 128-bit hash of JSON values. Stored ids are made of it, so it must never change."""
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def epoch_ms(time: datetime) -> int:
    return (time - _EPOCH) // _MILLISECOND


def time_at(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def now_ms() -> int:
    return epoch_ms(datetime.now(UTC))


def _integer_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _number_as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


def _is_milliseconds(value: str | float) -> bool:
    if isinstance(value, str):
        return re.fullmatch(r"\d{12,15}", value) is not None  # and not a date's eight digits
    return not isinstance(value, bool)


def _parse_time(value: object) -> datetime:
    try:
        if isinstance(value, datetime) and value.tzinfo:
            time = value
        elif isinstance(value, str) and _RFC_3339.fullmatch(value.upper()):
            time = datetime.fromisoformat(value.upper())
        elif isinstance(value, str | int | float) and _is_milliseconds(value):
            time = _EPOCH + int(value) * _MILLISECOND
        else:
            raise ValueError
        if time >= _EPOCH:
            return time.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        "must be RFC 3339 with an offset (2026-01-31T09:00:00Z) or epoch milliseconds, "
        "from 1970 to 9999"
    )


Name = Annotated[
    str,
    Field(min_length=1, max_length=MAX_NAME_LENGTH),
    BeforeValidator(_integer_as_text),
    WithJsonSchema({"type": ["string", "integer"], "maxLength": MAX_NAME_LENGTH}),
]
Scope = Annotated[
    str,
    Field(max_length=MAX_NAME_LENGTH, exclude_if=lambda scope: not scope),
    BeforeValidator(_integer_as_text),
]
# Logs also hold the definitions as one text of JSON.
Tools = Annotated[list[Any], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
ItemId = Annotated[str, Field(pattern=r"^[!-~]{1,64}$")]
Milliseconds = Annotated[int, Field(ge=0, lt=10**15)]
Text = Annotated[str, AfterValidator(_not_blank)]
TextOrNumber = Annotated[
    str, BeforeValidator(_number_as_text), WithJsonSchema({"type": ["string", "number"]})
]
Time = Annotated[
    datetime,
    BeforeValidator(_parse_time),
    WithJsonSchema(
        {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "integer", "minimum": 0}]}
    ),
]
