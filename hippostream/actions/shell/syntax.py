"""Parses a script into simple commands. Nothing past this file sees the syntax tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MASK = re.compile(r"\[masked [A-Za-z -]{1,20}\]")

_BASH = Language(tree_sitter_bash.language())
_COMMANDS = {"command", "declaration_command", "unset_command", "variable_assignments"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_QUOTE_OR_ESCAPE = re.compile(r"""['"\\]""")
_QUOTING = re.compile(
    r"""\$?'([^']*)'|"((?>(?:[^"\\]|\\.)*))"|\\\n|\\(.)|([^'"\\$]+|.)""", re.DOTALL
)
_IN_DOUBLE_QUOTES = re.compile(r'\\\n|\\(["\\$`])|([^\\]+|.)', re.DOTALL)


class ShellWord(NamedTuple):
    written: str
    text: str
    """What the program receives: the word without its quotes and escapes."""
    start: int = 0

    @classmethod
    def read(cls, written: str, start: int = 0) -> "ShellWord":
        if not _QUOTE_OR_ESCAPE.search(written):
            return cls(written, written, start)
        return cls(written, "".join(written[i:j] for i, j in _unquoted(written)), start)

    def after(self, prefix: str) -> "ShellWord":
        """Gives the rest of a word whose text begins with the prefix."""
        if self.written.startswith(prefix) and self.written != self.text:
            return ShellWord.read(self.written[len(prefix) :], self.start + len(prefix))
        rest = self.text[len(prefix) :]
        written = rest if self.written == self.text else self.written.replace(prefix, "", 1)
        return ShellWord(written, rest, self.start + len(prefix))


class Redirection(NamedTuple):
    operator: str
    target: ShellWord

    @property
    def is_plumbing(self) -> bool:
        """It joins two streams or silences one, and names no file."""
        joins = self.operator.endswith("&") and self.target.text.isdigit()
        return joins or self.target.text in ("", "/dev/null", "/dev/stdout", "/dev/stderr")


@dataclass(eq=False)
class ShellCommand:
    words: list[ShellWord] = field(default_factory=list)
    """These begin with the command's variable assignments, if it has any."""
    redirections: list[Redirection] = field(default_factory=list)
    input: ShellWord | None = None
    """The body of a here-document or a here-string."""
    piped_from: "ShellCommand | None" = None
    substitutions: list["ShellCommand"] = field(default_factory=list)
    """The commands inside its `$(…)` and `<(…)`."""


class Script:
    """Holds the simple commands of a text, in the order in which they would run."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.commands: list[ShellCommand] = []
        # With one byte for each character, the tree's offsets are those of the text.
        source = MASK.sub(lambda mask: "_" * len(mask[0]), text).encode("ascii", "replace")
        root = Parser(_BASH).parse(source + b"\n").root_node
        self.is_valid = not root.has_error
        self._visit(root)

    def _visit(self, node: Node, piped_from: ShellCommand | None = None) -> ShellCommand | None:
        """Collects the commands under a node, and returns the last one."""
        if node.type in _COMMANDS or node.type == "variable_assignment":
            command = ShellCommand(piped_from=piped_from)
            for child in [node] if node.type == "variable_assignment" else node.children:
                self._add(command, child)
            self.commands.append(command)
            return command
        last = None
        for child in node.children:
            if child.type.endswith("_redirect"):
                if last is None:
                    self.commands.append(last := ShellCommand())
                self._add(last, child)
            elif child.type in ("|", "|&"):
                piped_from = last or piped_from
            elif child.child_count:
                last = self._visit(child, piped_from) or last
        return last

    def _add(self, command: ShellCommand, node: Node) -> None:
        if node.type == "heredoc_redirect":
            self._add_here_document(command, node)
        elif node.type == "herestring_redirect":
            command.input = self._word(command, node.children[-1])
        elif node.type == "file_redirect":
            # The grammar takes the arguments that follow a redirection for more targets.
            targets = node.children_by_field_name("destination")
            operator = "".join(self._written(each) for each in node.children if each not in targets)
            target, *arguments = [self._word(command, each) for each in targets] or [
                ShellWord("", "")
            ]
            command.redirections.append(Redirection(operator, target))
            command.words += arguments
        elif node.type != "comment" and node.end_byte > node.start_byte:
            command.words.append(self._word(command, node))

    def _add_here_document(self, command: ShellCommand, node: Node) -> None:
        # The grammar drops a lone dash before `<<`, and puts the rest of the line under this node.
        before = self._text[max(node.start_byte - 3, 0) : node.start_byte]
        if before == " - " and command.words and command.words[-1].text != "-":
            command.words.append(ShellWord("-", "-", node.start_byte - 2))
        for index, child in enumerate(node.children):
            if child.type == "heredoc_body":
                body = self._written(child).removesuffix("\n")
                command.input = ShellWord(body, body, child.start_byte)
                self._substitute(command, child)
            elif node.field_name_for_child(index) in ("argument", "redirect"):
                self._add(command, child)
            elif child.child_count:
                self._visit(child, command if child.type == "pipeline" else None)

    def _written(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]

    def _word(self, command: ShellCommand, node: Node) -> ShellWord:
        written = self._written(node)
        if "(" in written or "`" in written:
            self._substitute(command, node)
        return ShellWord.read(written, node.start_byte)

    def _substitute(self, command: ShellCommand, node: Node) -> None:
        if node.type in _SUBSTITUTIONS:
            known = len(self.commands)
            self._visit(node)
            command.substitutions += self.commands[known:]
        else:
            for child in node.named_children:
                self._substitute(command, child)


def _unquoted(written: str) -> Iterator[tuple[int, int]]:
    """Yields the spans of a word that are neither quotes nor escaping backslashes."""
    for part in _QUOTING.finditer(written):
        inner = _IN_DOUBLE_QUOTES.finditer(written, *part.span(2)) if part[2] else [part]
        yield from (each.span(each.lastindex) for each in inner if each.lastindex)
