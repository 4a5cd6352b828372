"""Writes an invocation as pieces, and says what each operand is to its program."""

import re
from collections.abc import Iterator

from hippostream.actions.model import Operand, Role, merged
from hippostream.actions.shell.effects import PACKAGE_MANAGER, lines
from hippostream.actions.shell.invocation import Invocation, Part
from hippostream.actions.shell.syntax import MASK, ShellWord

_Pieces = Iterator[str | Operand]

_TAKES_PACKAGES = lines(f"{PACKAGE_MANAGER} (install|add|get|require|uninstall|remove|show|update)")
_TAKES_FILES = lines(
    "cd|ls|cat|nl|head|tail|wc|tree|stat|diff|find|cp|mv|rm|rmdir|mkdir|touch|ln|tee|source",
    "grep|rg|ag|sed|awk|jq|yq|git (add|rm|mv|restore)",
)
_TAKES_TEXT = lines("echo|printf|eval|ssh|redis-cli|mail|say|logger")
_TAKES_TEXT_FIRST = lines("grep|rg|ag|ack|git grep|pgrep|pkill|awk|jq|yq|sed")
_SUBSTITUTION = re.compile(r"(?=.{0,300}\Z)(?:[\d,$]*s([/|#@,:!~]).*\1.*\1[gIi\d]*|[\d,$]+[pdq])")
_PROSE = re.compile(r"\s|[\w.+-]@[\w-]{1,63}\.[A-Za-z]{2}|\A[\[{].*[\"':]")
_PATH = re.compile(r"/|\A[.~]|\.[A-Za-z]\w{0,4}(::|\Z)")
_LOCAL_PACKAGE = re.compile(r"\A[./~]|\.(whl|txt|gz|tgz|zip|deb|rpm)\Z")
_PLAIN = re.compile(r"""[^'"?\n\r]*""")
_PARTLY_QUOTED = re.compile(r"""[^$`'"]*+['"][^$`]*+""")
_QUOTED = re.compile(r"""'[^']*'|"(?>(?:[^"\\]|\\.)*)\"""")


def pieces_of(invocation: Invocation) -> tuple[str | Operand, ...]:
    command = invocation.command
    phrases = [_part(invocation, part) for part in invocation.parts]
    for redirection in command.redirections:
        if redirection.is_plumbing:
            phrases.append(iter([redirection.operator + redirection.target.text]))
        else:
            target = _operand(Role.PATH, redirection.target, redirection.operator)
            phrases.append(iter([redirection.operator + " ", *target]))
    if command.input:
        phrases.append(iter(["<<< ", *_text(command.input.text)]))
    return merged([piece for phrase in phrases for piece in (" ", *phrase)][1:])


def _text(content: str, role: Role = Role.TEXT, name: str = "") -> _Pieces:
    """Quotes any content on one line."""
    escaped = re.sub(r"[\\']", r"\\\g<0>", content).replace("\n", r"\n").replace("\r", r"\r")
    needs_escapes = re.search(r"['\n\r]", content)
    yield "$'" if needs_escapes else "'"
    yield Operand(role, escaped if needs_escapes else content, name)
    yield "'"


def _operand(role: Role, word: ShellWord, name: str = "") -> _Pieces:
    if MASK.search(word.text):
        role = Role.SECRET
    written = word.written
    if _PLAIN.fullmatch(written):
        yield Operand(role, written, name)
        return
    is_quoted = bool(_QUOTED.fullmatch(written))
    if re.search(r"[\n\r]", written) or (not is_quoted and _PARTLY_QUOTED.fullmatch(written)):
        yield from _text(word.text, role, name)
        return
    quote, value = (written[0], written[1:-1]) if is_quoted else ("", written)
    address, mark, query = value.partition("?")
    yield quote
    if query and "://" in address and role not in (Role.SECRET, Role.TEXT):
        yield from (Operand(role, address, name), mark, Operand(Role.TEXT, query, name))
    else:
        yield Operand(role, value, name)
    yield quote


def _part(invocation: Invocation, part: Part) -> _Pieces:
    if part.name:
        yield from (Operand(Role.FLAG, part.name), part.joint)
    if part.value:
        is_secret = invocation.is_secret(part.value)
        role = Role.SECRET if is_secret else _role(invocation, part, part.value.text)
        yield from _operand(role, part.value, part.name)


def _role(invocation: Invocation, part: Part, value: str) -> Role:
    if part.kind == "verb":
        is_a_file = "/" in value or re.search(r"\.(py|sh|[cm]?[jt]s|rb|pl|php|R)\Z", value)
        return Role.TEXT if _PROSE.search(value) else Role.PATH if is_a_file else Role.VERB
    is_text = part.is_one_of(invocation.text_options)
    if part.kind == "argument":
        is_first = part.value is invocation.arguments[0] and not invocation.values_of("-e", "-f")
        is_text = bool(
            _TAKES_TEXT.match(invocation.verb)
            or (is_first and _TAKES_TEXT_FIRST.match(invocation.verb))
        )
        if _TAKES_PACKAGES.match(invocation.verb) and not re.search(r"://|[$`]", value):
            return Role.PATH if _LOCAL_PACKAGE.search(value) else Role.PACKAGE
        if not is_text and _TAKES_FILES.match(invocation.verb) and not _PROSE.search(value):
            return Role.PATH
    if is_text and invocation.verb == "sed" and _SUBSTITUTION.fullmatch(value):
        return Role.PATTERN
    if is_text or _PROSE.search(value):
        return Role.TEXT
    return Role.PATH if _PATH.search(value) and "://" not in value else Role.WORD
