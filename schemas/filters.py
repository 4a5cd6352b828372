"""The fields that say which sources a request may draw on."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from hippostream.schemas.fields import Time
from hippostream.schemas.limits import MAX_WHERE_VALUES


def _bounded(where: dict[str, Any]) -> dict[str, Any]:
    if (
        sum(len(each) if isinstance(each, list) else 1 for each in where.values())
        > MAX_WHERE_VALUES
    ):
        raise ValueError(f"has more than {MAX_WHERE_VALUES:,} values")
    return where


def _a_day_at(time: str) -> BeforeValidator:
    def completed(value: object) -> object:
        is_a_day = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)
        return f"{value}T{time}Z" if is_a_day else value

    return BeforeValidator(completed)


Where = Annotated[dict[str, Any], AfterValidator(_bounded)]
Since = Annotated[Time, _a_day_at("00:00:00")]
Until = Annotated[Time, _a_day_at("23:59:59.999")]
