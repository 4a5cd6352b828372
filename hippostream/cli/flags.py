"""The types of the flags and positionals that several commands have."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field
from typer import Argument, BadParameter, Option

from hippostream.schemas.limits import MAX_NAME_LENGTH


def _unicode(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):  # Python's stand-ins for bytes that it cannot decode
        raise BadParameter("is not valid UTF-8")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise BadParameter("is blank")
    return _unicode(text)


def _no_flag(text: str) -> str:
    if text.startswith("--"):  # as in `--tenant $UNSET --json`
        raise BadParameter("--tenant needs a value")
    return text


def require_one(choice: str, *given: object) -> None:
    if sum(map(bool, given)) != 1:
        raise BadParameter(f"give either {choice}")


def conditions_of(pairs: list[str] | None) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for key, equals, value in (pair.partition("=") for pair in pairs or ()):
        if not equals:
            raise BadParameter("--where takes KEY=VALUE")
        conditions.setdefault(key, []).append(value)
    return conditions


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_unicode)]
Text = Annotated[str, AfterValidator(_not_blank)]
File = Annotated[Path, Argument(parser=Path)]  # the command says why it cannot be read
_TenantName = Annotated[Name, AfterValidator(_no_flag)]
Tenant = Annotated[_TenantName, Option(help="whose memory")]
AnyTenant = Annotated[_TenantName | None, Option(help="only this tenant; by default all")]
Where = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="in the metadata")]
Timeout = Annotated[float, Option(help="give up after so many seconds with no answer or receipt")]
TIMEOUT = 600
