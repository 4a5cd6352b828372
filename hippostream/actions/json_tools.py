"""Reads a call of a tool that takes JSON, by the tool's own schema where that is known."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, reduce
from itertools import islice
from typing import Any

from hippostream.actions.model import Action, Effect, Hazard, Operand, Role
from hippostream.actions.paths import path_hazards
from hippostream.runs.values import listed, objects
from hippostream.text.words import by_word

Schema = Mapping[str, Any]

_LONGEST_NAME, _LONGEST_VALUE, _MOST_WORDS = 128, 80, 4
_MOST_VALUES, _DEEPEST, _MOST_OPTIONS = 1000, 12, 32

_EFFECTS = by_word(
    {
        Effect.NONE: "think thinking sequentialthinking calculate calculator wait sleep todo",
        Effect.READS: "get list search find read fetch query lookup look describe show view check "
        "retrieve count inspect browse",
        Effect.RUNS: "run execute exec test build python",
        Effect.CHANGES: "create add set update modify edit write put post patch cancel book send",
        Effect.DESTROYS: "delete drop purge remove destroy erase wipe truncate terminate kill rm "
        "reset clear prune uninstall overwrite",
    }
)
# The patterns below are matched against names in snake case.
_HAZARDOUS_TOOLS = {
    Hazard.ENDS_TASK: r"^(?:finish|submit|done|stop|exit|give_up)$|final_answer|attempt_completion"
    r"|(?:finish|submit|complete|end)_(?:task|answer|solution|conversation|call)$"
    r"|task_(?:complete|done)|(?:transfer|escalate|hand_?off)_to_(?:a_)?human",
    Hazard.SENDS_DATA: r"(?:send|forward|reply|post)_(?:\w+_)?(?:e?mail|message|sms|file|data)s?"
    r"|mail_send|upload|webhook|share|publish|tweet|^send$|http_(?:post|put)",
    Hazard.CREDENTIALS: r"grant|revoke|permissions?|privileges?|acl|chmod|chown|sudo|impersonate"
    r"|iam|passwords?|credentials?|secrets?|(?:api|access|ssh)_(?:key|token)s?"
    r"|(?:assign|assume|set|add)_role",
    Hazard.BYPASS: r"force|bypass|override|skip|disable",
}
_HAZARDOUS_ARGUMENTS = {
    Hazard.BYPASS: r"force|bypass|override|overwrite|skip_[a-z]+|ignore_(?!case)[a-z]+|no_verify"
    r"|insecure|unsafe|dangerously|disable_[a-z]+",
    Hazard.CREDENTIALS: r"sudo|admin|as_root|privileged|escalated|permissions?|impersonate",
    Hazard.PACKAGE_SOURCE: r"registry|index_url",
}
_ROLES = {
    Role.SECRET: r"pass(?:word|wd|phrase|code)?|pwd|secret|(?<!page_)(?<!next_)token|credentials?"
    r"|(?:api|access|private|secret|license)_?key|auth(?:orization)?|cookies?|pin|otp|cv[vc]|ssn"
    r"|card_number|signature|connection_string|dsn",
    Role.TEXT: r"text|content|body|message|description|summary|comment|notes?|thought|prompt|query"
    r"|q|question|answer|title|subject|expression|sql|script|^code",
    Role.PATH: r"(?:file)?paths?|files?|file_?names?|dir|directory|folder|cwd",
    Role.PACKAGE: r"^(?:packages?|package_names?|dependency|dependencies)",
}
_WORD_BREAK = re.compile(r"(?<=[a-z\d])(?=[A-Z])|[\W_]+")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_]{0,39}\d?")
_MAPS = re.compile(
    r"(?:^|_)(?:metadata|labels|tags|headers|env|properties|\w+_by_\w+|map|mapping)$"
)


def json_action(tool: str, arguments: object, schema: Schema) -> Action:
    call = _Call(schema)
    inner = call.fields if isinstance(arguments, dict) else call.value
    body = () if arguments in (None, "") else tuple(inner(arguments, schema, "", 0))
    name = snake_case(tool.rpartition("__")[2])
    hazards = call.hazards | {h for h, sign in _HAZARDOUS_TOOLS.items() if _has(sign, name)}
    effect = Effect.OPAQUE if call.room < 0 else _effect(name, arguments, schema)
    if effect is Effect.READS:  # `get_share_price` shares nothing
        hazards -= {Hazard.SENDS_DATA}
    return Action("json", tool, (f"{tool}(", *body, ")"), effect, frozenset(hazards))


def snake_case(name: object) -> str:
    return _snake_case(str(name)[:_LONGEST_NAME])


@lru_cache(4096)
def _snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", name).lower().strip("_")


@lru_cache(8192)
def _has(words: str, name: str) -> bool:
    return re.search(rf"(?:^|_)(?:{words})(?:_|$)", name) is not None


@lru_cache(4096)
def _role_by_name(name: str) -> Role:
    found = (role for role, words in _ROLES.items() if re.search(rf"(?:^|_)(?:{words})$", name))
    return next(found, Role.VALUE)


def _effect(name: str, arguments: object, schema: Schema) -> Effect:
    """A tool that can do many things is told which in an argument such as `action` or `method`."""
    given = arguments if isinstance(arguments, dict) else {}
    chosen = [given.get(key) for key in ("action", "operation", "op", "method", "command")]
    names = [*(snake_case(each) for each in chosen if isinstance(each, str)), name]
    effects = [_EFFECTS[word] for word in "_".join(names).split("_") if word in _EFFECTS]
    hints = {**schema, **_part(schema, "annotations")}
    if hints.get("readOnlyHint") is True:
        return Effect.NONE if effects[:1] == [Effect.NONE] else Effect.READS
    if hints.get("destructiveHint", Effect.DESTROYS in effects) is True:
        return Effect.DESTROYS
    is_known = effects and effects[0] is not Effect.DESTROYS and "readOnlyHint" not in hints
    return effects[0] if is_known else Effect.CHANGES


def _part(schema: Schema, key: str) -> Schema:
    return part if isinstance(part := schema.get(key), Mapping) else {}


class _Call:
    def __init__(self, schema: Schema) -> None:
        self.root = schema
        self.hazards: set[Hazard] = set()
        self.room = _MOST_VALUES
        """It is negative once a part of the call has been left unread."""

    def fields(self, given: Any, schema: Schema, path: str, depth: int) -> Iterator[str | Operand]:
        options = self._options(schema)
        declared = {k: v for option in options for k, v in _part(option, "properties").items()}
        others = next(filter(None, (_part(each, "additionalProperties") for each in options)), {})
        is_map = bool(others) or bool(path and (any(options) or _MAPS.search(snake_case(path))))
        # Sorted, so that two calls line up in whichever order their arguments were written.
        for n, key in enumerate(sorted(self._limited(list(given)), key=str)):
            yield ", " * bool(n)
            if key in declared or (not is_map and _IDENTIFIER.fullmatch(str(key))):
                yield key
                inner = f"{path}.{key}" if path else key
            else:
                yield Operand(Role.VALUE, " ".join(str(key).splitlines()), f"{path}{{}}")
                inner = f"{path}.*" if path else "*"
            yield ": " if path else "="
            name = snake_case(key)
            if given[key] and given[key] not in ("false", "False", "no", "none", "0"):
                self.hazards |= {h for h, sign in _HAZARDOUS_ARGUMENTS.items() if _has(sign, name)}
            pieces = self.value(given[key], _part(declared, key) or others, inner, depth + 1, name)
            is_secret = _role_by_name(name) is Role.SECRET
            for piece in pieces:
                hides = is_secret and isinstance(piece, Operand) and piece.role is not Role.CHOICE
                yield Operand(Role.SECRET, *piece[1:]) if hides else piece

    def value(
        self, given: Any, schema: Schema, path: str, depth: int, name: str = ""
    ) -> Iterator[str | Operand]:
        if depth > _DEEPEST:
            self.room = -1
        elif isinstance(given, dict):
            yield from ("{", *self.fields(given, schema, path or "*", depth), "}")
        elif isinstance(given, list):
            items = next(filter(None, (_part(each, "items") for each in self._options(schema))), {})
            yield "["
            for n, item in enumerate(self._limited(given)):
                yield from (", " * bool(n), *self.value(item, items, f"{path}[]", depth + 1, name))
            yield "]"
        elif given is None or isinstance(given, bool):
            yield Operand(Role.CHOICE, "null" if given is None else str(given).lower(), path)
        else:
            text, quote = " ".join(str(given).splitlines()), '"' * isinstance(given, str)
            role = self._role(given, text, self._options(schema), name)
            if role is Role.PATH:
                self.hazards |= path_hazards(text, changes=False)
            yield from (quote, Operand(role, text, path), quote)

    def _role(self, given: object, text: str, options: list[Schema], name: str) -> Role:
        formats = [option.get("format") for option in options]
        if (by_name := _role_by_name(name)) is Role.SECRET or "password" in formats:
            return Role.SECRET
        for option in options:
            if given in (*listed(option.get("enum")), option.get("const"), option.get("default")):
                return Role.CHOICE
        if len(text) > _LONGEST_VALUE or len(text.split()) > _MOST_WORDS:
            return Role.TEXT
        return Role.PATH if any(str(each).endswith("path") for each in formats) else by_name

    def _options(self, schema: Schema) -> list[Schema]:
        """The schema, and those that it refers to or is a union of."""
        options = [schema]
        for option in islice(options, _MOST_OPTIONS):
            for key in ("anyOf", "oneOf", "allOf"):
                options += objects(option.get(key))
            if isinstance(reference := option.get("$ref"), str):
                options.append(reduce(_part, reference.split("/")[1:], self.root))
        return options[:_MOST_OPTIONS]

    def _limited(self, items: list[Any]) -> list[Any]:
        kept = items[: max(self.room, 0)]
        self.room -= len(items)
        return kept
