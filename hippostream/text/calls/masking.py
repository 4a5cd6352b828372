"""Shows how a call was made, and not whose data went into it.

A value becomes a placeholder unless there is a reason to take it for a part of the tool itself.
In a command or a query it is the other way round: its bare words are what there is to learn.
"""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any

from hippostream.runs.values import as_text, parsed
from hippostream.text.calls.masked_tokens import TokenMasker
from hippostream.text.calls.origins import leaves
from hippostream.text.calls.placeholders import (
    NUMBER,
    PLACEHOLDER,
    TEXT,
    TOKEN,
    Placeholders,
    is_code,
    quoted,
)
from hippostream.text.calls.vocabulary import (
    WORD,
    Holds,
    holds,
    is_english,
    may_be_a_name,
    name_words,
)

_LONGEST_COMMAND = 2000
_MOST_LISTED = 6
_MOST_READ = 100  # of a list's items, or an object's fields

_PIECE = re.compile(
    r"""(?P<quoted>(?<!\w)[bfrEN]?(?:'(?>(?:[^'\\]++|\\.|'')*)'|"(?>(?:[^"\\]++|\\.)*)"))"""
    # A comment, or a here-document.
    r"|(?P<prose>(?<=\s)# .*|(?<!\S)-- (?:[A-Za-z]+,? ){2}.*|<<-?\W{0,2}[A-Z]+\W?\n(?s:.*))"
    rf"|(?P<token>{TOKEN})"
)
_NAME_BEFORE = re.compile(
    r"(?P<flag>--)?\b(?P<name>\w[\w-]*)(?P<gap>\W{0,6})(?i:(?:like|in|is)\W{1,3})?\Z"
)
_QUERY_SYNTAX = re.compile(
    r"[=*{}<>\[;]|\w\(|\d ?[-+/] ?\(?\d|\A\s*[A-Z]{3,}\s(?s:.*)\b[A-Z]{3,}\b"
)
_SHELL_SYNTAX = re.compile(
    r"[|=*{}]|\w\(|\s--?[a-zA-Z]|\$[(a-zA-Z]|\$\d\b|\\\w|%[.\d]*[a-zA-Z]\b|\As/"
)
_PROSE = re.compile(r"(?:\b[A-Za-z][a-z]+ ){2}[A-Za-z][a-z]+")
_SENTENCE = re.compile(r"[a-z]{2}[.?!](?:\s|\Z)")
_ADDRESS = re.compile(r"(?:\w+://|[/.~])[^\s]*|[^\W\d][\w.-]*/[^\s]*")
_IDENTIFIER = re.compile(r"[\w.+/*-]{1,64}|[A-Za-z]+(?: [A-Za-z]+){1,3}", re.ASCII)
_RUNS_CODE = frozenset({"sql", "db", "database", "execute", "exec", "run"})


def masked_call(tool: str, arguments: Any, placeholders: Placeholders) -> str:
    """A tool's name, and the names of its arguments, are the tool's own."""
    for _, value in leaves(arguments, holding=Holds.PERSON):
        placeholders.origins.note(filter(may_be_a_name, WORD.findall(value)), None)
    masker = _Masker(tool, placeholders)
    if not isinstance(arguments, dict):
        return f"{tool_name(tool)}({masker.value('command', arguments) if arguments else ''})"
    given = list(arguments.items())[:_MOST_READ]
    shown = (
        f"{n if _is_argument_name(n) else masker.key(n)}={masker.value(n, v)}" for n, v in given
    )
    return f"{tool_name(tool)}({', '.join(shown)})"


def tool_name(tool: str) -> str:
    return re.sub(r"[^\w.:/-]", "_", tool[:128])


def _is_argument_name(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w-]*", name, re.ASCII) is not None and not is_code(name)


class _Masker:
    def __init__(self, tool: str, placeholders: Placeholders) -> None:
        self._runs_code = not _RUNS_CODE.isdisjoint(name_words(tool))
        self._origins = placeholders.origins
        self._hide = placeholders.of
        self._tokens = TokenMasker(placeholders)

    def value(self, name: str, value: Any) -> str:
        """As JSON would write it, with bare keys and placeholders."""
        if isinstance(value, dict):
            given = list(value.items())[:_MOST_READ]
            return "{" + ", ".join(f"{self.key(n)}: {self.value(n, v)}" for n, v in given) + "}"
        if isinstance(value, list):
            listed = [each for each, _ in groupby(self.value(name, v) for v in value[:_MOST_READ])]
            is_long = len(listed) > _MOST_LISTED and holds(name) != Holds.COMMAND
            return f"[{', '.join([*listed[:_MOST_LISTED], '...'] if is_long else listed)}]"
        if isinstance(value, bool) or value is None:
            return as_text([value])[1:-1]
        masked = self._text(name, str(value))
        return (
            masked
            if PLACEHOLDER.fullmatch(masked) or not isinstance(value, str)
            else quoted(masked)
        )

    def key(self, name: str) -> str:
        """Inside an argument a key may be data, as in shares by person."""
        words = name_words(name)
        is_named = any(
            self._origins.is_particular(w)
            or (name.istitle() and may_be_a_name(w) and self._origins.of(w))
            for w in words
        )
        return name if _is_argument_name(name) and not is_named else self._hide(name)

    def _text(self, name: str, text: str) -> str:
        held = holds(name)
        if len(text) > _LONGEST_COMMAND:
            return TEXT
        if not re.search(r"[^\W_]", text):
            return text
        if NUMBER.fullmatch(text):
            is_setting = held in (Holds.SIZE, Holds.CHOICE, Holds.COMMAND) or (
                len(text) <= 2 and held != Holds.PERSON
            )
            return self._tokens.in_command(text) if is_setting else self._hide(text)
        if isinstance(inner := parsed(text), dict | list):
            return self.value(name, inner)
        if held in (Holds.PERSON, Holds.PROSE):
            return self._hide(text)
        is_query = _QUERY_SYNTAX.search(text) or (self._runs_code and not _SENTENCE.search(text))
        if held == Holds.QUERY and is_query:
            return self._code(text, self._tokens.in_query)
        if held == Holds.COMMAND or (held != Holds.CHOICE and _ADDRESS.fullmatch(text)):
            return self._code(text, self._tokens.in_command, is_command=held == Holds.COMMAND)
        return text if self._is_the_tools_own(name, text) else self._hide(text)

    def _is_the_tools_own(self, name: str, value: str) -> bool:
        held, origins, words = holds(name), self._origins, WORD.findall(value)
        if "version" in name_words(name):
            return re.fullmatch(r"[\w.-]{1,24}", value) is not None
        if not _IDENTIFIER.fullmatch(value) or is_code(value) or origins.is_personal(value):
            return False
        if held == Holds.STRUCTURE:
            return not any(origins.is_personal(word) and not is_english(word) for word in words)
        if any(map(origins.is_particular, words)):
            return False
        is_users = all(map(origins.is_users, words))
        if held == Holds.CHOICE:  # a user may name a choice, in a word
            return not is_users or (value.islower() and " " not in value)
        if " " in value or is_users or held == Holds.QUERY:
            return False
        if origins.of(value):  # only as a constant is written, and with no name in it
            return ("_" in value or (value.isupper() and len(value) > 3)) and not any(
                map(may_be_a_name, words)
            )
        # Nothing in the run showed it, so it is from the tool's own description.
        return not value.istitle() and all(is_english(word) or len(word) <= 3 for word in words)

    def _code(
        self, code: str, mask_token: Callable[[str], str], *, is_command: bool = False
    ) -> str:
        def mask(piece: re.Match[str]) -> str:
            start, token = piece.start(), piece[0]
            before = _NAME_BEFORE.search(code, max(start - 48, 0), start)
            name = before["name"] if before else ""
            if piece["prose"]:
                return f"{token[:2]}{TEXT}"
            if piece["quoted"]:
                prefix, quote, inner = token[:-1].partition(token[-1])
                return f"{prefix}{quote}{self._literal(name, inner)}{quote}"
            is_assigned = before and before["gap"] in ("=", " " if before["flag"] else "=")
            if is_assigned and holds(name) == Holds.PERSON and "." not in token:
                return self._hide(token)
            is_program = is_command and not start and token.isalpha() and token != code
            is_flag = code[start - 1 : start] == "-" and not re.search(r"\d", token)
            if is_program or (is_flag and code[start - 2 : start] == "--"):
                return token
            # A value may be glued to a short flag, as a password often is.
            return (
                token[0] + self._hide(token[1:])
                if is_flag and self._origins.is_personal(token[1:])
                else mask_token(token)
            )

        return _PIECE.sub(mask, code)

    def _literal(self, name: str, text: str) -> str:
        """A quoted value, or code inside code. `name` is the word before it."""
        if not self._origins.is_users(text) and isinstance(parsed(text), str):
            if re.match(r"[A-Z]{4,} ", text) and _QUERY_SYNTAX.search(text):
                return self._code(text, self._tokens.in_query)
            if _SHELL_SYNTAX.search(text) and not _PROSE.search(text):
                return self._code(text, self._tokens.in_command)
        core = text.strip("%^$ ")
        name = name if holds(name) in (Holds.STRUCTURE, Holds.CHOICE, Holds.PERSON) else ""
        return text.replace(core, self._text(name, core)) if len(core) > 1 else text
