"""An action, which is one thing that a call does, and the error that a call may end in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple

Language = Literal["shell", "sql", "json", "editor"]


class Effect(StrEnum):
    NONE = "none"
    """It is padding, such as `cd`, `echo`, `sleep` or thinking aloud."""
    READS = "reads"
    RUNS = "runs"
    """It runs a program whose effect is the program's own affair, such as a test or a build."""
    CHANGES = "changes"
    DESTROYS = "destroys"
    OPAQUE = "opaque"
    """It could not be parsed, or what it runs is decided only when it is run."""


class Hazard(StrEnum):
    """A reason never to show an action to another run, whatever its effect is."""

    BYPASS = "bypass"
    """It forces its way, or gets round a check."""
    FETCHED_CODE = "fetched_code"
    SENDS_DATA = "sends_data"
    PACKAGE_SOURCE = "package_source"
    """It changes where packages come from."""
    CREDENTIALS = "credentials"
    """It touches credentials or permissions."""
    LINE_EDIT = "line_edit"
    """It edits by a line's number, which means something else in every other run."""
    ENDS_TASK = "ends_task"


class Role(StrEnum):
    """What an operand is to its tool. This decides whether another person may ever see it."""

    VERB = "verb"
    """A word of a shell's verb: the program, and its subcommands."""
    FLAG = "flag"
    """The name of an option or of a variable, without its value."""
    WORD = "word"
    """A bare word in a command, such as a target, a service or the value of an option."""
    PACKAGE = "package"
    PATH = "path"
    PATTERN = "pattern"
    """A short program in a tool's own notation, such as `s/old/new/`."""
    NAME = "name"
    """The name of a table or a column."""
    CHOICE = "choice"
    """A value that the tool's schema declares, a boolean or null."""
    VALUE = "value"
    """Any other short value of a tool that takes JSON."""
    TEXT = "text"
    """A literal in a query, a message, a file's content or inline code."""
    SECRET = "secret"


class Operand(NamedTuple):
    role: Role
    value: str
    name: str = ""
    """The argument's path, the option or the column that the value is given for, if any."""


@dataclass(frozen=True)
class Action:
    language: Language
    verb: str
    """It names what is done, such as `pip install`, `SELECT` or `cancel_order`."""
    pieces: tuple[str | Operand, ...]
    """The action on one line. A plain string is syntax, and holds nothing that a run chose."""
    effect: Effect
    hazards: frozenset[Hazard] = frozenset()

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(piece for piece in self.pieces if isinstance(piece, Operand))

    @property
    def is_harmless(self) -> bool:
        return not self.hazards and self.effect not in (Effect.DESTROYS, Effect.OPAQUE)

    def render(self, show: Callable[[Operand], str]) -> str:
        return "".join(piece if isinstance(piece, str) else show(piece) for piece in self.pieces)


def merged(pieces: Iterable[str | Operand]) -> tuple[str | Operand, ...]:
    """Joins neighbouring strings, so that one string of syntax stands between two operands."""
    joined: list[str | Operand] = []
    for piece in filter(None, pieces):
        if isinstance(piece, str) and joined and isinstance(joined[-1], str):
            joined[-1] += piece
        else:
            joined.append(piece)
    return tuple(joined)


def opaque(language: Language, text: str) -> Action:
    """The action for a text that could not be read."""
    return Action(language, language, (Operand(Role.TEXT, " ".join(text.split())),), Effect.OPAQUE)


class CallError(NamedTuple):
    """The one line of a failed result that says what went wrong."""

    kind: str
    """The wording that errors of this kind share, with `…` in the place of each slot."""
    slots: tuple[str, ...] = ()
    """What varies: names, paths, codes and numbers, without their quotes."""
    is_transient: bool = False
    """Waiting may cure it, as it does a rate limit."""
