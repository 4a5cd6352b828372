"""Knows a secret by its place in a command."""

import re

_SECRET_NAME = re.compile(
    r"(?i:(?<![a-z])(?:pass|pw)|pass(?:word|wd|phrase)|[_-]pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|license|master|encryption|signing)[_-]?key)\Z"
    r"|[A-Z]_KEY\Z|\A(?:SSHPASS|REDISCLI_AUTH)\Z"
)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))
