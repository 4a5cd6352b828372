"""What stands in a masked text for a value, and the values that are data by their very form."""

import re
from dataclasses import dataclass, field

from hippostream.runs.values import as_text
from hippostream.text.calls.origins import Origins

PLACEHOLDER = re.compile(r"<(?:from [^<>]+|like [^<>]+|text|value)>")
TEXT, VALUE = "<text>", "<value>"
TOKEN = r"(?:\w+://)?[\w#/~+](?:[\w@#/~.+%-]*[\w/])?"
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")

_CODE = re.compile(
    r"""
      (?!(?<=_)20[012]\d)\d{4} | \d{5}             # but for the year in a table's name
    | \d[-./:]\d+[-./:]\d | \A[+\#]\d{3}           # a date, an address, a phone number
    | \b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{5,}\b | \A[A-Z]+-\d\d
    | (?:\d+[A-Za-z]+){3} | \d[A-Z][a-z]*[A-Z] | [A-Z][a-z]*[A-Z][A-Za-z]*\d[A-Za-z]
    | .@.
    """,
    re.VERBOSE,
)
_LONGEST_TOKEN = 200


def is_code(token: str) -> bool:
    return len(token) > _LONGEST_TOKEN or _CODE.search(token) is not None


def masked_task(task: str) -> str:
    """Without its codes and addresses, so that the tasks of a routine are one task."""
    return " ".join(
        re.sub(TOKEN, lambda token: "#" if is_code(token[0]) else token[0], task).split()
    )


def quoted(text: str) -> str:
    """On one line, and unable to close its own quotes."""
    lines = (line.strip() for line in text.splitlines())
    return as_text(["\n ".join(filter(None, lines))])[1:-1]


@dataclass
class Placeholders:
    """For one call and its error."""

    origins: Origins
    made: dict[str, str] = field(default_factory=dict)
    """By the values that they stand for."""

    def of(self, value: str) -> str:
        if origin := self.origins.of(value):
            self.made[value] = "<from {}>".format(re.sub(r"[^\w :.-]", "", origin))
        elif re.fullmatch(r"[\w#:/.+ -]{6,32}", value) and re.search(r"\d\D\d|#", value):
            # The agent has put it into a form of its own, and the form may be what mattered.
            shape = re.sub(r"(?!(?<=0)[TZ])[^\W\d_]", "A", re.sub(r"\d", "0", value))
            self.made[value] = f"<like {shape}>"
        else:
            self.made[value] = TEXT if " " in value else VALUE
        return self.made[value]
