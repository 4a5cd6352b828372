"""Which of an action's values agreement between people may free, and which it never does."""

import re
from collections.abc import Collection
from typing import NamedTuple

from hippostream.actions.model import Operand, Role
from hippostream.privacy.origins import Origins
from hippostream.privacy.vocabulary import (
    is_code,
    is_few_valued,
    is_in_a_repository,
    is_personal,
    words_in,
)

ALWAYS_SHOWN = (Role.CHOICE, Role.NAME)
"""The tool's schema declares the one, and the other names a table or a column."""

_LONGEST_VALUE = 80
_SETTING = re.compile(r"[A-Za-z][A-Za-z_ -]{0,30}\d?|v?\d{1,4}(?:\.\d{1,2})?")
_BARE = re.compile(r"[^\s|;`$]+")


class Masked(NamedTuple):
    """An operand as evidence keeps it."""

    role: Role
    value: str = ""
    """It is empty if no number of people could free it."""
    origin: str = ""
    is_private: bool = False
    """It holds a word that this run got from a person, so this run does not help to free it."""
    argument: str = ""
    """The argument of a JSON tool that it is given in."""


def masked(
    operand: Operand, origins: Origins, step: int, asked_for: Collection[str] = ()
) -> Masked:
    """`asked_for` are the words of an error that the action got past, which are the tool's."""
    role, value, name = operand
    if role in ALWAYS_SHOWN:
        return Masked(role, value[:_LONGEST_VALUE])
    if role is Role.VERB:  # the folder of an interpreter is often somebody's home
        return Masked(role, value.rpartition("/")[2])
    if role in (Role.SECRET, Role.TEXT):
        return Masked(role, origin=origins.of(value, step) if role is Role.TEXT else "")
    origin = origins.of(value, step) if role in (Role.VALUE, Role.WORD, Role.PATH) else ""
    is_asked_for = _SETTING.fullmatch(value) and set(words_in(value)).issubset(asked_for)
    if role is Role.VALUE and is_asked_for and not origin and not is_personal(name):
        return Masked(role, value)
    if len(value) > _LONGEST_VALUE or not _can_be_freed(role, value, name):
        return Masked(role, origin=origin)
    is_the_tools = role in (Role.FLAG, Role.PACKAGE)
    return Masked(role, value, origin, not is_the_tools and origins.is_private(value))


def masked_slot(slot: str, origins: Origins) -> Masked:
    """Of an error. One with a space may be a sentence or a command that a result has planted."""
    is_a_name = _BARE.fullmatch(slot) and not is_code(slot) and is_in_a_repository(slot)
    if not is_a_name or len(slot) > _LONGEST_VALUE:
        return Masked(Role.WORD)
    return Masked(Role.WORD, slot, is_private=origins.is_private(slot))


def _can_be_freed(role: Role, value: str, name: str) -> bool:
    match role:
        case Role.FLAG | Role.PACKAGE:
            return "://" not in value
        case Role.VALUE:
            return is_few_valued(name, value) and bool(_SETTING.fullmatch(value))
        case Role.PATH:
            return is_in_a_repository(value) and not is_code(value)
        case _:
            is_a_path = role is Role.WORD and not is_in_a_repository(value)
            return not (is_a_path or is_personal(name) or is_code(value))
