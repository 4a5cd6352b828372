"""Works out which program a command runs, and which of its words are options and arguments."""

import posixpath
import re
from collections import deque
from functools import cached_property
from typing import Literal, NamedTuple

from hippostream.actions.shell import programs
from hippostream.actions.shell.secrets import secrets_among
from hippostream.actions.shell.syntax import Command, Word

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?=)")

_OPTION = re.compile(r"(--?[A-Za-z0-9][\w.:-]*)(=?)|--$")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9-]*")
_VERSIONED = re.compile(r"(python|pip)[\d.]+")
_INSTALLED = re.compile(
    r"(?:/usr(?:/local)?|/opt/.*|.*(?:env|conda|\.local|\.cargo|\.tox).*)?/s?bin|.*/\.bin"
)


class Part(NamedTuple):
    """A word of a command, or an option or a variable together with its value."""

    kind: Literal["verb", "variable", "option", "argument", "setting"]
    """A setting is an argument of a wrapper, such as the 60 of `timeout 60`."""
    value: Word | None
    name: str = ""
    joint: str = ""


class Invocation:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.parts: list[Part] = []
        self.wrappers: list[str] = []
        self.verb = self.program = ""
        self.is_dynamic = False
        """The program is whatever a variable or a substitution turns out to hold."""
        self._own = 0
        secrets = secrets_among([word.text for word in command.words])
        self._secret_starts = {command.words[each.word]: each.start for each in secrets}
        self._rest = deque(command.words)
        self._read_verb()
        while self._rest:
            if not self._read_option():
                self.parts.append(Part("argument", self._rest.popleft()))

    @cached_property
    def arguments(self) -> list[Word]:
        return [part.value for part in self.parts if part.kind == "argument" and part.value]

    @cached_property
    def line(self) -> str:
        """The verb and then its own options and arguments. A space stands only between words."""
        words = [self.verb]
        for part in self.parts[self._own :]:
            if part.kind != "verb":
                words += [part.name] if part.name else []
                words += [re.sub(r"\s", "\t", part.value.text)] if part.value else []
        return " ".join(words)

    def values_of(self, *options: str) -> list[Word]:
        return [p.value for p in self.parts[self._own :] if p.name in options and p.value]

    def is_secret(self, value: Word) -> bool:
        return any(
            0 <= value.start - word.start < len(word.written) for word in self._secret_starts
        )

    def _read_verb(self) -> None:
        while self._read_variables():
            self._own = len(self.parts)
            self._read_program()
            self._read_subcommands()
            if self.verb in programs.INTERPRETERS:
                self._read_script()
            if self.verb not in programs.WRAPPERS:
                return
            self._read_options()
            if self.line.lower().startswith("command -v"):
                return
            for _ in range(min(programs.WRAPPERS[self.verb], len(self._rest))):
                self.parts.append(Part("setting", self._rest.popleft()))
            self.wrappers.append(self.line)
            del self.line

    def _read_variables(self) -> bool:
        """Reads assignments, and says whether anything follows them."""
        while self._rest and (assignment := ASSIGNMENT.match(self._rest[0].text)):
            value = self._rest.popleft().after(assignment[0])
            self.parts.append(Part("variable", value, assignment[1], assignment[2]))
        return bool(self._rest)

    def _read_program(self) -> None:
        path = self._take_verb()
        self.is_dynamic |= not path or bool(re.search(r"[$`*?]|<\(", path))
        folder, name = posixpath.split(path)
        name = name if _INSTALLED.fullmatch(folder) else posixpath.normpath(path)
        name = _VERSIONED.sub(r"\1", name) if _VERSIONED.fullmatch(name) else name
        self.verb = programs.ALIASES.get(name, name)
        self.program = self.verb.partition(" ")[0]

    def _read_subcommands(self) -> None:
        groups = programs.SUBCOMMANDS.get(self.program)
        while groups is not None:
            _, *taken = self.verb.split()
            deepest = 3 if self.program in ("az", "gcloud") else 2
            if len(taken) == deepest or (taken and not groups & {"*", taken[-1]}):
                return
            self._read_options()
            if not (self._rest and _SUBCOMMAND.fullmatch(self._rest[0].text)):
                return
            verb = f"{self.verb} {self._take_verb()}"
            self.verb = programs.ALIASES.get(verb, verb)

    def _read_script(self) -> None:
        """Takes the module or the script that an interpreter is given for the program."""
        while self._rest and self._rest[0].text != "-m" and self._read_option():
            pass
        has_code = self.values_of(*programs.CODE_OPTIONS)
        if has_code or not self._rest or self._rest[0].text == "-" or "-s" in self._names():
            return
        if self._rest[0].text == "-m":
            self._take_verb()
        if self._rest:
            self._own = len(self.parts)
            self._read_program()
            self._read_subcommands()

    def _names(self) -> list[str]:
        return [part.name for part in self.parts[self._own :]]

    def _take_verb(self) -> str:
        self.parts.append(Part("verb", word := self._rest.popleft()))
        return word.text

    def _read_options(self) -> None:
        while self._rest and self._read_option():
            pass

    def _read_option(self) -> bool:
        """Reads the next word if it is an option, or a variable that `export` or `make` sets."""
        word = self._rest[0]
        if self.verb in programs.SETTERS and (assignment := ASSIGNMENT.match(word.text)):
            value = self._rest.popleft().after(assignment[0])
            self.parts.append(Part("variable", value, assignment[1], assignment[2]))
            return True
        option = _OPTION.match(word.text)
        secret_start = self._secret_starts.get(word)
        if not option or secret_start == 0:
            return False
        self._rest.popleft()
        name, joint = option[1] or option[0], option[2] or ""
        is_short = not name.startswith("--")
        if is_short and (secret_start == 2 or (not joint and self._holds_its_value(word.text))):
            name, joint = name[:2], ""
        if name != word.text:
            self.parts.append(Part("option", word.after(name + joint), name, joint))
        elif self._rest and (
            self._takes_value(name) or self._secret_starts.get(self._rest[0]) == 0
        ):
            self.parts.append(Part("option", self._rest.popleft(), name, " "))
        else:
            self.parts.append(Part("option", None, name))
        return True

    def _holds_its_value(self, word: str) -> bool:
        """Says whether a word is like `-n5` or `-I/usr/include`, and unlike `-rf` or `-name`."""
        if not _OPTION.fullmatch(word):
            return True
        return self._takes_value(word[:2]) and not self._takes_value(word)

    def _takes_value(self, option: str) -> bool:
        known = programs.OPTIONS_WITH_VALUES
        return option in known.get(self.verb, known.get(self.program, ()))
