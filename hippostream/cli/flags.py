"""The types of the flags and positionals that several commands have."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field
from typer import Argument, BadParameter, Option

from hippostream.schemas.limits import MAX_NAME_LENGTH

_MAPPED = """
    problem solution reasoning steps messages answer problem_type outcome correct reward first_error
    expected_answer text title triples id tenant scope data_subject updated_at metadata
    """.split()
_MAP_HELP = "read a field from one of yours, such as problem=task.prompt; may be repeated"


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


def mapping_of(maps: list[str] | None) -> dict[str, str]:
    mapping = {}
    for pair in (pair for each in maps or () for pair in re.split(r",(?=\s*[\w.-]+=)", each)):
        ours, equals, yours = map(str.strip, pair.partition("="))
        name, dot, key = ours.partition(".")
        is_known = (name.lower() == "metadata" and key) if dot else name.lower() in _MAPPED
        if not equals or (yours and not is_known):
            names = f"{', '.join(_MAPPED)}, metadata.KEY"
            raise BadParameter(f"must be FIELD=YOURS, of {names}", param_hint="--map")
        mapping[name.lower() + dot + key] = yours
    return mapping


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_unicode)]
Text = Annotated[str, AfterValidator(_not_blank)]
File = Annotated[Path, Argument(parser=Path)]  # the command says why it cannot be read
_TenantName = Annotated[Name, AfterValidator(_no_flag)]
Tenant = Annotated[_TenantName, Option(help="whose memory")]
UpdatedAt = Annotated[str | None, Option(metavar="TIME", help="in place of now")]
AnyTenant = Annotated[_TenantName | None, Option(help="only this tenant; by default all")]
Where = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="in the metadata")]
Maps = Annotated[list[Text] | None, Option("--map", metavar="F=YOURS", help=_MAP_HELP)]
Timeout = Annotated[float, Option(help="give up after so many seconds with no answer or receipt")]
TIMEOUT = 600
