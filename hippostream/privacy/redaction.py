"""Masks secrets, and on request personal data. Masking what is masked changes nothing."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from hippostream.actions.shell.secrets import secrets_among
from hippostream.actions.shell.syntax import MASK
from hippostream.privacy.secret_patterns import PERSONAL, SECRETS, MaskingRule, kind_of_field
from hippostream.privacy.secrets_in_commands import FoundSecret, secrets_in_text
from hippostream.schemas import Document, Trajectory
from hippostream.settings import Settings

S = TypeVar("S", bound=Trajectory | Document)
KnownSecrets = dict[str, str]
"""The secrets that have been found so far, each with its kind."""

_MOST_KNOWN = 2000  # a secret may take two places, since JSON may escape it
# Most of a transcript's strings are keys and roles, which no rule can match.
_SHORT_WORD = re.compile(r"\w{0,19}")
_IDENTITY = set("id tenant scope updated_at outcome learned_from group data_subject".split())
_CALL_FIELDS = {"arguments", "args", "input", "tool_input", "command", "cmd"}
# A secret that happens to equal one of these fields must not undo a transcript's structure.
_STRUCTURE = {"role", "type", "id", "tool_call_id", "tool_use_id", "call_id"}
# Where a text repeats one of these, it most likely does not mean the password.
_COMMONPLACE = re.compile(
    r".{0,3}|\d{4,5}|(?i:[a-z]{4,5}|pass(?:word|wd|phrase)|secret|example|default|testing|string"
    r"|required|command|postgres(?:ql)?|mariadb|mongodb|rabbitmq|elastic|docker|django|ubuntu)"
)


@dataclass
class _Findings:
    counts: Counter[str]
    known: KnownSecrets
    is_in_a_call: bool = False

    def mask(self, kind: str, secret: str = "") -> str:
        self.counts[kind] += 1
        # In prose, the punctuation after a command is read as part of its last word.
        secret = secret.rstrip(".,")
        if len(self.known) < _MOST_KNOWN and not _COMMONPLACE.fullmatch(secret):
            self.known[secret] = self.known[json.dumps(secret)[1:-1]] = kind
        return f"[masked {kind}]"


class Redactor:
    def __init__(self, settings: Settings) -> None:
        wanted = settings.redact.split(",")
        self._masks_secrets = "none" not in wanted
        self._personal = [rule for name, rule in PERSONAL.items() if name in wanted]
        if settings.redact_pattern:
            self._personal.append(MaskingRule("pattern", re.compile(settings.redact_pattern)))

    def source(self, event: S) -> tuple[S, Counter[str]]:
        """Gives the event with its texts masked, and how many of each kind were."""
        counts: Counter[str] = Counter()
        fields = {name: value for name, value in event if name not in _IDENTITY}
        masked = dict(zip(fields, self.value([*fields.values()], counts), strict=True))
        return (event.model_copy(update=masked) if counts else event), counts  # type: ignore[return-value]

    def value(self, value: Any, counts: Counter[str], known: KnownSecrets | None = None) -> Any:
        """Masks any JSON value. A secret that is found in it is masked wherever it recurs.

        To mask a run piece by piece, give every call the same `known`, which each call adds to.
        """
        findings = _Findings(counts, {} if known is None else known)
        masked = self._value(value, findings)
        return _mask_repeats(masked, findings) if findings.known else masked

    def _value(self, value: Any, findings: _Findings, name: str = "") -> Any:
        if name in _CALL_FIELDS:
            findings = replace(findings, is_in_a_call=True)
        if isinstance(value, list):
            return [self._value(each, findings) for each in self._argv(value, findings)]
        if isinstance(value, dict):
            program, arguments = value.get("command"), value.get("args")
            if isinstance(program, str) and isinstance(arguments, list):
                value = value | {"args": self._argv([program, *arguments], findings)[1:]}
            return {
                self._text(key, findings): self._value(each, findings, key)
                for key, each in value.items()
            }
        if self._masks_secrets and name and (kind := kind_of_field(name, value)):
            return findings.mask(kind, str(value))
        return self._text(value, findings) if isinstance(value, str) else value

    def _argv(self, words: list[Any], findings: _Findings) -> list[Any]:
        """Masks a list of strings as the words of a command, which it may be."""
        is_argv = len(words) > 1 and all(isinstance(word, str) for word in words)
        if not (is_argv and self._masks_secrets):
            return words
        found: dict[int, list[FoundSecret]] = {}
        for kind, number, start, end in secrets_among(words):
            secret = FoundSecret(kind, words[number][start:end], range(start, end))
            found.setdefault(number, []).append(secret)
        return [_cut(word, found.get(number, ()), findings) for number, word in enumerate(words)]

    def _text(self, text: str, findings: _Findings) -> str:
        if self._masks_secrets and not _SHORT_WORD.fullmatch(text):
            text = _apply(SECRETS, text, findings)
            text = _cut(text, secrets_in_text(text), findings)
        if self._personal:
            text = _apply(self._personal, text, _Findings(findings.counts, {}))
        return text


def _apply(rules: Iterable[MaskingRule], text: str, findings: _Findings) -> str:
    def masked(match: re.Match[str]) -> str:
        start, end = match.span("secret" if match.groupdict().get("secret") else 0)
        opened = text.rfind("[masked ", max(start - 24, 0), start + 8)
        is_in_a_mask = opened >= 0 and text.find("]", opened, opened + 24) + 1 >= end
        if is_in_a_mask or not rule.confirms(text[start:end]):
            return match[0]
        mask = findings.mask(rule.kind, text[start:end])
        return text[match.start() : start] + mask + text[end : match.end()]

    lowered = text.lower()
    for rule in rules:
        if not rule.clue or rule.clue.search(lowered):
            text = rule.pattern.sub(masked, text)
    return text


def _cut(text: str, secrets: Iterable[FoundSecret], findings: _Findings) -> str:
    """Puts a mask in the place of each secret's first character, and drops its others."""
    changes: dict[int, str] = {}
    for kind, value, positions in sorted(secrets, key=lambda secret: secret.positions[0]):
        # "vault login failed" reads like a command, but its last word is no secret to look for.
        is_a_word = value.rstrip(".,").isalpha() and text[positions[0] - 1] == " "
        to_remember = "" if is_a_word and not findings.is_in_a_call else value
        mask = "" if positions[0] in changes else findings.mask(kind, to_remember)
        for position in positions:
            changes.setdefault(position, mask)
            mask = ""
    return "".join(changes.get(i, each) for i, each in enumerate(text)) if changes else text


def _mask_repeats(value: Any, findings: _Findings) -> Any:
    if isinstance(value, list):
        return [_mask_repeats(each, findings) for each in value]
    if isinstance(value, dict):
        return {k: v if k in _STRUCTURE else _mask_repeats(v, findings) for k, v in value.items()}
    if not isinstance(value, str):
        return value
    repeated = sorted((each for each in findings.known if each in value), key=len, reverse=True)
    if not repeated:
        return value
    # A short one counts only as a whole word, which may follow a line break that JSON has escaped.
    patterns = [
        rf"(?:(?<![^\W_])|(?<=\\[nrt])){re.escape(each)}(?![^\W_])"
        if len(each) < 10
        else re.escape(each)
        for each in repeated
    ]
    return re.sub(
        "|".join([MASK.pattern, *patterns]),
        lambda m: m[0] if MASK.fullmatch(m[0]) else findings.mask(findings.known[m[0]]),
        value,
    )
