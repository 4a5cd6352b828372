"""Values as spreadsheets and people write them: dates, numbers, and errors of formulas."""

import re
from datetime import UTC, datetime, timedelta
from functools import partial

from dateutil import parser

from hippostream.errors import Refusal
from hippostream.runs.values import Fields

# In any language of Excel, as #DIV/0!, #NAME?, #WERT! and #N/A, and in LibreOffice's own form.
_FORMULA_ERROR = re.compile(
    r"#[¡¿]?[^\W\da-z]{2,12}(?:/0)?[!?]|#\w[/.]\w|#NV|#GETTING_DATA|Err:5\d\d"
)
_EPOCH_SECONDS = re.compile(r"[1-9]\d{9}(?:\.\d+)?")  # as milliseconds, it would be in 1970
_MILLISECONDS = re.compile(r"\d{12,15}")
_DAY_NUMBER = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")  # a spreadsheet's, from 1982 to 2091
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_WITH_DOTS = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}")  # where dates have dots, the day is first
# Not 1,200 or 1.200, which have two meanings.
_CONTINENTAL_NUMBER = re.compile(
    r"[-−]?(?:\d+,(?:\d\d?|\d{4,})|\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:\s\d{3})+(?:,\d+)?)"
)
_LONGEST_DATE = 60
_OFFSET_FROM_UTC = re.compile(r"(?:GMT|UTC)(?=[+-])")  # the library gives it the opposite sign
_NUMBERS_IN_ANY_ORDER = re.compile(r"(?<![\d:])\d\d?[-/. ]+\d\d?[-/. ]+\d{2,4}(?![\d:])")
_UNLIKE_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))


def formula_errors(row: Fields) -> dict[str, Refusal]:
    """Returns a refusal for each field that holds a spreadsheet's error."""
    return {
        name: Refusal(
            "invalid_event",
            f"{name} is {value!r}, the error of a spreadsheet's formula; "
            f"mend the cell, or leave the column out with --map {name}=",
        )
        for name, value in row.items()
        if isinstance(value, str) and _FORMULA_ERROR.fullmatch(value)
    }


def with_decimal_point(answer: str) -> str:
    """Turns a number such as 1.234,5 into 1234.5, and leaves any other answer as it is."""
    if _CONTINENTAL_NUMBER.fullmatch(answer):
        return re.sub(r"[.\s]", "", answer).replace(",", ".")
    return answer


def read_time(name: str, value: object) -> object:
    """A time with no offset is in UTC. What is no date is left for the event to judge."""
    if _EPOCH_SECONDS.fullmatch(str(value)):
        return datetime.fromtimestamp(float(str(value)), UTC)
    if not isinstance(value, str) or len(value) > _LONGEST_DATE or _MILLISECONDS.fullmatch(value):
        return value
    try:
        first, *others = sorted(_readings(_OFFSET_FROM_UTC.sub("", value)))
        if not others:
            return first
        fault = f"may mean {first:%d %B %Y} or {others[0]:%d %B %Y}"
    except (ValueError, OverflowError):
        fault = "cannot be read as a whole date"
    raise Refusal(
        "invalid_event",
        f"{name} {value!r} {fault}; write it as year-month-day, such as 2026-01-31 or "
        f"2026-01-31T09:00+01:00, or leave the column out with --map {name}=",
    )


def _readings(text: str) -> set[datetime]:
    """The times that a text may mean."""
    if _DAY_NUMBER.fullmatch(text):
        return {_DAY_ZERO + timedelta(seconds=round(86400 * float(text.replace(",", "."))))}
    read = partial(parser.parse, text, tzinfos=_offset)
    time, *others = {read(default=default) for default in _UNLIKE_DEFAULTS}
    if others or (text.isdecimal() and len(text) != len("20260131")):
        raise ValueError(text)  # the library has filled in what the text leaves out
    if _WITH_DOTS.match(text):
        return {read(dayfirst=True)}
    if _NUMBERS_IN_ANY_ORDER.search(text):
        return {time, read(dayfirst=True), read(yearfirst=True)}
    return {time}


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise ValueError(zone)  # an abbreviation such as CST or IST names several zones
    return seconds or 0
