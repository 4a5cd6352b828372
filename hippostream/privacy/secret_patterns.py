"""Knows secrets and personal data by their look, or by the name that stands before them."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from hippostream.actions.shell.secrets import URL_SECRET

# In a tool's JSON, a line break is the two characters \n, and the next word follows them directly.
# So does one that a terminal shows in colour.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\d\[]m))"
_SECRET_NAME = (
    r"(?:api|access|secret|private|subscription|account)[ _-]?key|(?:client|api|app)[_-]?secret"
    r"|(?:api|access|auth|refresh|session)[_-]?token|(?<![\w-])token|[?&]key"
    r"|(?-i:[A-Z]_(?:KEY|TOKEN|SECRET))"
)
_NAMES_A_SECRET = re.compile(rf"(?:{_SECRET_NAME})\Z", re.IGNORECASE)
_PASSWORD_NAME = r"pass(?:word|wd|phrase)|(?<![a-z])pwd|(?-i:[A-Z]_PASS)|(?<=db_)pass"
_PASSWORD_CLUE = r"p(?:assword |(?:ass(?:word|wd|phrase)?|wd)[\\\"'\] \t]*+(?:[:=]|is))"
_NAMES_A_PASSWORD = re.compile(rf"(?:{_PASSWORD_NAME})\Z", re.IGNORECASE)
# What is written in place of a password: a variable, a template, stars, or a path, as in PWD.
_NO_PASSWORD = re.compile(
    r"\$[{(].*|\$[A-Z_]+|%s|%\(.*|<.*>|\{.*|\[masked.*|[*.\u2022\u2026?]+|(?:/[\w.-]+)+/?|\s*"
    r"|(?i:none|null|nil|true|false|undefined)|[\"'\\]+"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*+[(\[].*|(?i:(?=.*?(?:pass|pw))[a-z_.]++)\d?|\$\w+")
# Punctuation belongs to it only where more follows that is not the next name=value.
_BARE_VALUE = (
    r"(?P<secret>(?>(?:[^\s\"'`\\,;&)}]|[,;&)}](?![\s\"'`\\,;:&)}]|\w{1,40}+=|\Z)){1,1000}))"
)
_TOKEN = r"(?:\d{1,9}\|)?[\w.~+/-]{16,}+=*+"
_ASSIGNS = r"(?:: str| is)?[\\\"'`*\]:=> \t]{1,12}+"
_ATTRIBUTE = re.compile(r"[A-Za-z]++\d?(?>(?:[._]++[A-Za-z]++\d{0,2})+)")
_KNOWN_KEYS = (
    r"sk-[\w-]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"AIza[\w-]{35}",
    r"ya29\.[\w.-]{20,}",
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}",
    r"(?:hf|npm|gsk|hsk|whsec)_[A-Za-z0-9]{30,}",
    r"(?:xai|pplx)-[A-Za-z0-9]{30,}",
    r"SG\.[\w-]{16,100}\.[\w-]{30,}",
)


class MaskingRule(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    """Its group `secret` is masked, or else all of the match."""
    confirms: Callable[[str], object] = bool
    clue: re.Pattern[str] | None = None
    """It is in the lowered text of every match, and is much quicker to look for."""


def _rule(
    kind: str, pattern: str, clue: str, confirms: Callable[[str], object] = bool
) -> MaskingRule:
    return MaskingRule(kind, re.compile(pattern, re.ASCII), confirms, re.compile(clue))


def _looks_random(text: str) -> bool:
    """Whether a text is unlike a word, a variable's name or YOUR_API_KEY."""
    humps = len(re.findall(r"[a-z][A-Z]", text))
    has_digits = any(map(str.isdigit, text)) and not _ATTRIBUTE.fullmatch(text)
    return has_digits or 4 * humps >= len(text)


def _is_known_key(text: str) -> bool:
    """Tells a key from a slug such as sk-learn-pipelines-in-practice."""
    return not re.fullmatch(r"sk(?:-[a-z]{1,15})+-?", text)


def _is_a_password(text: str) -> bool:
    return not _NO_PASSWORD.fullmatch(text)


def _is_no_code(text: str) -> bool:
    return _is_a_password(text) and not _CODE.fullmatch(text)


def _is_no_word(text: str) -> bool:
    """Tells a password from what follows in "password: required" or `password: SecretStr`."""
    return _is_no_code(text) and bool(re.search(r"\d|[!@#$%^&+]\w|\w[@#$%^&+]", text))


def _is_no_stand_in(text: str) -> bool:
    return not re.fullmatch(r"[A-Z_]+|true|false|none|null|token|%s.*", text)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


SECRETS = (
    _rule(
        "private key",
        # One that was cut off has no END line, and goes as far as its encoding does.
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?>(?:[^-]|-(?!----)){0,20000})-----END [A-Z0-9 ]{0,50}-----"
        r"|(?>(?:(?>(?:\s++|\\[nr])*)(?>(?:\d{1,6}[:\t|] *+)*)"
        r"(?:(?:Proc-Type|DEK-Info): [\w,-]++|[A-Za-z0-9+/=]{16,}+))*))",
        "private key",
    ),
    _rule("bearer token", rf"(?i:bearer)[ \t]+(?P<secret>{_TOKEN})", "bearer", _looks_random),
    _rule(
        "bearer token",
        r"(?i:authorization[\\\"':= ]{1,8}(?:bearer|basic|token) +)(?P<secret>[\w.~+/-]{8,}+=*)",
        "authorization",
        lambda token: not token.isalpha() or _looks_random(token),
    ),
    _rule("bearer token", rf"{_START}eyJ[\w-]{{8,2000}}+\.eyJ[\w-]{{8,}}+\.[\w-]*", "eyj"),
    _rule(
        "API key",
        rf"{_START}(?:{'|'.join(_KNOWN_KEYS)})",
        r"sk[-_][\w-]{20}|rk_(?:live|test)|akia|asia|aiza|ya29|gh._\w{30}|github_|glpat|xox|hf_"
        r"|npm_|whsec|xai-|pplx|sg\.",
        _is_known_key,
    ),
    _rule(
        "API key",
        rf"(?i:{_SECRET_NAME}){_ASSIGNS}(?P<secret>{_TOKEN})",
        rf"(?:key|secret|token){_ASSIGNS}{_TOKEN}",
        _looks_random,
    ),
    _rule("password", r"://[^\s:/@\[]{0,100}+:(?P<secret>[^\s/\[\"',]{1,200})@", "://"),
    _rule("API key", r"https?://(?P<secret>[\w-]{20,200}+)@", "://", _looks_random),
    _rule("API key", r"[A-Z]_KEY=(?P<secret>[\w+/-]{8,}+=*)(?![.(\[])", "_key=", _looks_random),
    _rule("API key", URL_SECRET, r"[?&;][\w-]{3,30}=", _is_no_stand_in),
    _rule(
        "password",
        # SQL sets a password so.
        r"(?i:identified(?: with \w+)? by|(?:with|encrypted|login|user \w+) password) "
        r"(?P<quote>\\{0,7}+[\"'])(?P<secret>[^\n]{1,200}?)(?P=quote)",
        r"d (?:(?<=identified )|(?<=password )\\*+[\"'])",
        _is_a_password,
    ),
    _rule(
        "password",
        # In quotes, which are escaped if this is JSON inside JSON.
        rf"(?i:{_PASSWORD_NAME})(?:\\*+[\"']\]?)?(?:: str)?[ \t]*+(?:=>|[:=])[ \t]*+"
        r"(?P<quote>\\{0,7}+[\"'])(?![,)\s])"
        r"(?P<secret>(?>(?:(?!(?P=quote))(?:\\.|[^\\\n])){1,1000}))(?P=quote)",
        _PASSWORD_CLUE,
        _is_a_password,
    ),
    _rule(
        "password",
        # A variable of the environment, whose value may be any word.
        rf"(?:PASS(?:WORD|WD|PHRASE)|[A-Z]_(?:PASS|PWD))(?:=|: ++)(?!=|[\w.]++[(\[]){_BARE_VALUE}",
        _PASSWORD_CLUE,
        _is_a_password,
    ),
    _rule("password", rf"(?i:{_PASSWORD_NAME})=(?!=){_BARE_VALUE}", _PASSWORD_CLUE, _is_no_code),
    _rule(
        "password",
        rf"(?i:--password |(?:{_PASSWORD_NAME})(?:\\*+[\"'])?(?::| =| is:? ))"
        rf"[ \t]*+(?!=){_BARE_VALUE}",
        _PASSWORD_CLUE,
        _is_no_word,
    ),
)
PERSONAL = {
    "emails": _rule(
        "e-mail address",
        r"(?<![\w.+%-])[\w.+%-]{1,64}+@[A-Za-z0-9-]{1,63}+(?:\.[A-Za-z0-9-]{1,63}+){1,8}",
        "@",
        lambda address: address[-2:].isalpha(),
    ),
    "cards": _rule(
        "card number", r"(?<![\w.])[2-6](?:[ -]?\d){12,18}(?![\w]|\.\d)", r"\d", _passes_luhn
    ),
    "phones": _rule(
        "phone number",
        r"(?<![\w.+)-])(?:\+\d(?:[ .()-]{0,2}\d){7,14}"
        r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}"
        r"|\(\d{3}\) ?\d{3} \d{4}|0\d{1,4}[ /-]\d{3,4}[ -]?\d{3,5})(?![\w-]|\.\d)",
        r"\d",
    ),
}


@lru_cache(maxsize=4096)
def _names_one(name: str) -> tuple[bool, bool]:
    return bool(_NAMES_A_PASSWORD.search(name)), bool(_NAMES_A_SECRET.search(name))


def kind_of_field(name: str, value: object) -> str | None:
    """Says which kind of secret a field of a JSON object holds, if its name gives it away."""
    names_a_password, names_a_key = _names_one(name[-40:])
    if names_a_password and type(value) in (str, int) and _is_a_password(str(value)):
        return "password"
    if names_a_key and isinstance(value, str) and re.fullmatch(_TOKEN, value):
        return "API key"
    return None
