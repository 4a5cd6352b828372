"""Knows a secret by where it stands among the words of a command, whatever it looks like."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from hippostream.actions.shell.syntax import MASK

URL_SECRET = (
    r"(?i:[?&;](?:sig|signature|x-amz-(?:signature|security-token)|x-goog-signature|jwt|auth"
    r"|(?:access|auth|api|id|private|refresh|sas)?[_-]?token|api[_-]?key|(?:client_)?secret))"
    r"=(?P<secret>[\w.~%+/=-]{4,})"
)

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])(?:store|key|ssh|require|src|dest)*pass|[_-]pwd?"
_KEY = (
    r"secret|(?<!eos.)(?<!bos.)(?<!pad.)(?<!unk.)(?<!next.)(?<!page.)(?<!starting.)token"
    r"|(?:api|app|access|secret|account|license|master|encryption|signing|subscription)[_-]?key"
    r"|(?:secret_key_base|rediscli_auth|masterauth|[_-]pat|oauth2-bearer)"
)
_NAME = rf"(?i:(?!-*(?:no|ask|with|show|skip|use|prompt)[_-])[\w.-]{{0,60}}?(?:{_PASSWORD}|{_KEY}))"
# In the patterns below, _X is the secret and _ANY is a few words of any kind.
_X = r"(?P<secret>[^ ]+)"
_ANY = r"(?: [^ ]+){0,12}?"


def _option(*names: str) -> str:
    """Gives the pattern of an option's value, which is attached to it or is the next word."""
    return rf" (?:{'|'.join(names)})(?:[= ]|(?<= -.))"


def _any_of(*patterns: str) -> re.Pattern[str]:
    """Each begins with a plain character. Grouped by that, they are found twice as fast."""
    groups = groupby(sorted(patterns), lambda pattern: pattern[0])
    return re.compile(
        "|".join(f"{first}(?:{'|'.join(p[1:] for p in its)})" for first, its in groups)
    )


# A program, and where its secret stands in the rest of the command. Only spaces separate words.
_PATTERNS_BY_PROGRAM = {
    r"mysql[a-z_]*|mariadb[a-z-]*|mycli|7z[ar]?|rar|unrar": (
        rf" -p(?!(?:rint[0f]?|erm|ath|rune)(?: |\Z)){_X}"
    ),
    "mysqladmin|nmcli": f" password (?!-){_X}",
    "(?:redis|valkey|keydb)-(?:cli|benchmark)": (
        rf" (?:-a|(?i:auth(?: [^ ]+(?= [^ ]+\Z))?|requirepass|masterauth)) {_X}"
    ),
    "sshpass": rf"\A(?: -[ve])*{_option('-p')}{_X}",
    "docker|podman|buildah|skopeo|nerdctl|oras|az|oc|cf|helm": (
        rf"\A(?: (?!run|exec)[^ ]+){{0,4}}? login{_ANY}{_option('-p')}{_X}"
    ),
    r"mongo(?:sh|dump|restore|export|import|stat|top)?|cqlsh|cypher-shell|twine upload"
    r"|useradd|usermod|rabbitmqadmin": _option("-p") + _X,
    r"sqlcmd|bcp|osql|tsql|zip|unzip|ipmitool|mosquitto_[ps]ub": _option("-P") + _X,
    r"ldap(?:search|add|modify|delete|whoami|passwd|compare)": _option("-w") + _X,
    "ldappasswd": _option("-s", "-a") + _X,
    "ssh-keygen": _option("-N", "-P") + _X,
    "curl|wget|https?|xh|grpcurl": (
        rf"(?:{_option('-[a-zA-Z]{0,5}u', '-U', '-a', '--user', '--proxy-user', '--auth')}[^ :]*:"
        rf"|{_option('-b', '--cookie')}(?=[^ ]*=)"
        rf"|(?: |(?<= -H)|(?<=--header=))(?i:(?:proxy-)?authorization|cookie|x-auth[\w-]*|{_NAME}):"
        rf"\t*+(?>(?i:(?:bearer|basic|token|apikey|digest|bot)\t+)?)){_X}"
    ),
    "curl": rf"{_option('-u', '--user')}(?P<secret>[^ :]{{12,}}):(?= |\Z)",
    "lftp": _option("-u") + f"[^ ,]*,{_X}",
    "smbclient|rpcclient": _option("-U", "--user") + f"[^ %]*%{_X}",
    "sqlplus|expdp|impdp|rman": r" \w+/(?P<secret>[^ @]+)",
    "openssl": rf"(?: pass:| -[kK] |\A passwd(?>(?: -salt [^ ]+| -\w+)*) ){_X}",
    "htpasswd": rf"\A(?={_ANY} -[a-zA-Z]*b)"
    rf"(?>(?: -C \d+| -\w+)*)(?: [^ ]+(?= [^ ]+ [^ ]))? [^ ]*+ {_X}",
    "vault login": rf"\A(?>(?: -[^ ]+)*) (?![^ ]*=){_X}",
    "rabbitmqctl": rf" (?:add_user|change_password|authenticate_user) [^ ]+ {_X}",
    "gh secret set": _option("-b", "--body") + _X,
    "az keyvault secret set|aws secretsmanager": _option("--value", "--secret-string") + _X,
    "az storage": _option("--connection-string") + _X,
    "configure set|config set|git config": rf" [^ ]*?{_NAME}[ =]{_X}",
    "export|--env|--set|--set-string|--from-literal|--build-arg|-var": rf"\A[ =]{_NAME}={_X}",
}
# These hold a secret whatever the program is.
_OPTION = rf"--?(?=[a-zA-Z]){_NAME}"
_VARIABLE = rf"(?=[A-Z][A-Z\d_]*=){_NAME}="
_ANYWHERE = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![^ ]){_OPTION}(?:=| (?!-)){_X}",
        rf"(?<![^ =])(?<!-c )(?<!-.c ){_VARIABLE}{_X}",
        r"://[^ :/@]{0,100}:(?P<secret>[^ /]{1,200})@",
        URL_SECRET,
    )
]
_READS_A_SECRET = (
    r"(?:--[\w-]{0,20}(?:password|passphrase|token)-(?:stdin|fd)|--with-token|chpasswd"
    r"|sudo -[a-z]?S|passwd --stdin|kinit|secret (?:set|create))"
)
_FED = [
    re.compile(
        rf"(?<![^ ])(?:echo|printf)(?>(?: -[neE]+| %s[^ ]*)*) {_X} "
        rf"\|{_ANY} {_READS_A_SECRET}(?![^ ])"
    ),
    re.compile(rf"{_READS_A_SECRET}{_ANY} <<< {_X}"),
]
_PROGRAMS = [
    (
        re.compile(name),  # much quicker to look for than the next
        re.compile(rf"(?:(?<![^ ])|(?<=bin/)|(?<=\./))(?<!--name )(?:{name})(?:\.exe)?(?![^ =])"),
        re.compile(pattern),
    )
    for name, pattern in _PATTERNS_BY_PROGRAM.items()
]

# A word may also follow a line break that JSON has escaped.
_WORD_START = r"(?:(?<![\w$-])|(?<=\\[nt]))"
COMMAND_START = (
    rf"{_WORD_START}(?<!--name )(?:{'|'.join(_PATTERNS_BY_PROGRAM)}|echo|printf|{_OPTION})(?![\w-])"
    rf"|{_WORD_START}{_VARIABLE}|{_READS_A_SECRET}"
)
"""A command that holds a secret can be read from the first match of this pattern in it."""
CLUE = _any_of(
    r"pass(?:w|ph|[ =:]|\\*[\"'])",
    r"key(?:gen|(?<!primary_key)(?<![ (]key)(?:[ =:]|\\*[\"']))",
    r"zip(?![\"'\\]+:)[ \"'\\]",
    *("auth[= ]", "://[^ /]{0,300}@", "az storage", "http[ \"']", "https ", "xh "),
    *r"""
    secret token\b pwd?\b _pat\b bearer sig(?:nature)?= jwt= login kinit sudo 7z rar\b mysql maria
    mycli -cli -bench mongo cql cypher sqlcmd sqlplus osql tsql bcp pdp rman\b twine useradd usermod
    rabbit ipmi mosq ldap lftp smbc rpcc openssl curl wget authorization
    """.split(),
)
"""Every such command holds this in lower case, which is much quicker to look for."""

# What is written in the place of a secret: a variable, a template, stars, a pair of ports or ids.
_STAND_IN = re.compile(
    r"\$[{(].*|\$[A-Z_][A-Z_\d]*|\$\d|`.*|%s|%\(.*|%\w+%|<[a-zA-Z_\t-]*>?\W*|\{[\w{\t].*\}\W*"
    r"|\$[a-z_]*(?:pass|pw|token|secret|key|auth)[a-z_]*|[\W_]{0,3}|[*.•]+"
    rf"|\d+:\d+|(?i:your[_-].*)|{MASK.pattern.replace(' ', '.')}(?:[,.:&)\]}}].*)?"
)
# What follows an option's name in prose and in a program's help, or names a file.
_NO_VALUE = re.compile(
    r"(?:to|is|and|or|if|in|on|for|with|was|when|the|as|via|from|instead|must|can|will|are|not"
    r"|options?|flags?|arguments?|parameters?|requires?|required|string|str|value|true|false"
    r"|missing|invalid|expired|given|provided|should|has|cannot"
    r"|TEXT|STRING|VALUE|[A-Z_]*(?:PASS|TOKEN|SECRET|KEY)[A-Z_]*|None|null)[.,:\]]*"
    r"|\[.*\]|(?:env|file|fd|pass):.*|stdin|id=.*|[a-z_.]+[(\[].*|(?:~|\.{0,2})(?:/[a-z_.-]+\d?)+"
)


class Secret(NamedTuple):
    kind: str
    word: int
    """The number of the word that holds it. The start and the end are counted in that word."""
    start: int
    end: int


def names_a_secret(name: str) -> bool:
    return bool(re.fullmatch(_NAME, name))


def secrets_among(words: Sequence[str]) -> list[Secret]:
    """Finds the secrets in the unquoted words of a command, or of a pipeline with its bars."""
    if not CLUE.search(" ".join(words).lower()):
        return []
    line = " ".join(word.replace(" ", "\t") for word in words)
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    secrets = []
    for offset, match in _matches(line):
        if not _STAND_IN.fullmatch(match["secret"]):
            start, end = (offset + each for each in match.span("secret"))
            word = bisect_right(starts, start) - 1
            before = match.string[match.start() : match.start("secret")]
            is_a_key = re.search(f"(?i){_KEY}|authorization|cookie|sig", before)
            kind = "API key" if is_a_key else "password"
            secrets.append(Secret(kind, word, start - starts[word], end - starts[word]))
    return secrets


def _matches(line: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Yields each match, with the offset in the line of the text that it was found in."""
    for pattern in _ANYWHERE:
        yield from ((0, m) for m in pattern.finditer(line) if not _NO_VALUE.fullmatch(m["secret"]))
    for pattern in _FED:
        yield from ((0, match) for match in pattern.finditer(line))
    for clue, program, pattern in _PROGRAMS:
        ends = [found.end() for found in program.finditer(line)] if clue.search(line) else []
        for start, end in zip(ends, [*ends[1:], len(line)], strict=False):
            rest = line[start:end].partition(" | ")[0]
            yield from ((start, match) for match in pattern.finditer(rest))
