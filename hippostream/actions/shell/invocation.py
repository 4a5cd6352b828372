"""Works out which program a command runs, and which of its words are options and arguments."""

import posixpath
import re
from collections import deque
from collections.abc import Collection
from functools import cached_property
from typing import Literal, NamedTuple

from hippostream.actions.shell import programs
from hippostream.actions.shell.secrets import secrets_among
from hippostream.actions.shell.syntax import ShellCommand, ShellWord

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?=)")
_OPTION = re.compile(r"(--?[A-Za-z0-9][\w.:-]*)(=?)|--$")
_CLUSTER = re.compile(r"-[a-zA-Z]{2,}")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9-]*")
_VERSIONED = re.compile(r"(python|pip)[\d.]+")
_INSTALLED = re.compile(
    r"(?:/usr(?:/local)?|/opt/.*|.*(?:env|conda|\.local|\.cargo|\.tox).*)?/s?bin|.*/\.bin"
)


class Part(NamedTuple):
    """A word of a command, or an option or a variable together with its value."""

    kind: Literal["verb", "variable", "option", "argument", "setting"]
    """A setting is an argument of a wrapper, such as the 60 of `timeout 60`."""
    value: ShellWord | None
    name: str = ""
    joint: str = ""

    def is_one_of(self, options: Collection[str]) -> bool:
        """In a cluster such as `-am`, the value belongs to the last letter."""
        is_a_cluster = self.joint == " " and _CLUSTER.fullmatch(self.name)
        return self.name in options or bool(is_a_cluster and f"-{self.name[-1]}" in options)


class Invocation:
    def __init__(self, command: ShellCommand) -> None:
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
    def arguments(self) -> list[ShellWord]:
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

    def values_of(self, *options: str) -> list[ShellWord]:
        return [p.value for p in self.parts[self._own :] if p.value and p.is_one_of(options)]

    @property
    def code(self) -> ShellWord | None:
        """The code that an interpreter is given in an option or in a here-document."""
        options = programs.CODE_OPTIONS.get(self.verb)
        return next(iter(self.values_of(*options)), self.command.input) if options else None

    @property
    def text_options(self) -> frozenset[str]:
        return self._own_entry(programs.TEXT_OPTIONS)

    def is_secret(self, value: ShellWord) -> bool:
        return any(
            0 <= value.start - word.start < len(word.written) for word in self._secret_starts
        )

    def _read_verb(self) -> None:
        while self._rest:
            if self._read_variable():
                continue
            self._read_program()
            if self.verb in programs.INTERPRETERS and not self.is_dynamic:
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

    def _read_variable(self) -> bool:
        if assignment := _ASSIGNMENT.match(self._rest[0].text):
            value = self._rest.popleft().after(assignment[0])
            self.parts.append(Part("variable", value, assignment[1], assignment[2]))
        return bool(assignment)

    def _read_program(self) -> None:
        self._own = len(self.parts)
        path = self._take_verb().removeprefix("-m")
        if not path or re.search(r"[\s$`*?{(]", path):
            self.is_dynamic, path = True, "sh"
        folder, name = posixpath.split(path)
        name = name if _INSTALLED.fullmatch(folder) else posixpath.normpath(path)
        name = _VERSIONED.sub(r"\1", name) if _VERSIONED.fullmatch(name) else name
        self.verb = programs.ALIASES.get(name, name)
        self.program = self.verb.partition(" ")[0]
        self._read_subcommands()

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
        while self._rest and not self._rest[0].text.startswith("-m") and self._read_option():
            pass
        has_code = self.values_of(*programs.CODE_OPTIONS[self.verb])
        reads_input = self.verb in programs.SHELLS and Part("option", None, "-s") in self.parts
        if has_code or reads_input or not self._rest or self._rest[0].text == "-":
            return
        if self._rest[0].text == "-m":
            self._take_verb()
        if self._rest:
            self._read_program()

    def _take_verb(self) -> str:
        self.parts.append(Part("verb", word := self._rest.popleft()))
        return word.text

    def _read_options(self) -> None:
        while self._rest and self._read_option():
            pass

    def _read_option(self) -> bool:
        """Reads the next word if it is an option, or a variable that `export` or `make` sets."""
        if self.verb in programs.SETTERS and self._read_variable():
            return True
        word = self._rest[0]
        option = _OPTION.match(word.text)
        secret_start = self._secret_starts.get(word)
        if not option or secret_start == 0:
            return False
        self._rest.popleft()
        name, joint = option[1] or option[0], option[2] or ""
        is_short = not name.startswith("--")
        if is_short and (secret_start == 2 or (not joint and self._holds_its_value(word.text))):
            name, joint = name[:2], ""
        is_followed_by_secret = self._rest and self._secret_starts.get(self._rest[0]) == 0
        if name != word.text:
            self.parts.append(Part("option", word.after(name + joint), name, joint))
        elif is_followed_by_secret or (self._rest and self._takes_value(name)):
            self.parts.append(Part("option", self._rest.popleft(), name, " "))
        else:
            self.parts.append(Part("option", None, name))
        return True

    def _holds_its_value(self, word: str) -> bool:
        """Says whether a word is like `-n5` or `-I/usr/include`, and unlike `-rf` or `-name`."""
        known = self._options_with_values()
        return not _OPTION.fullmatch(word) or (word[:2] in known and word not in known)

    def _takes_value(self, option: str) -> bool:
        return Part("option", None, option, " ").is_one_of(self._options_with_values())

    def _options_with_values(self) -> frozenset[str]:
        # Once a subcommand is known, an option of the program's own may mean something else.
        is_past_them = self.program in ("git", "docker") and self.verb != self.program
        table = programs.OPTIONS_WITH_VALUES
        others = table.get(self.verb, frozenset()) if is_past_them else self._own_entry(table)
        return self.text_options | others

    def _own_entry(self, table: dict[str, frozenset[str]]) -> frozenset[str]:
        return table.get(self.verb, table.get(self.program, frozenset()))
