"""The source's regular expressions match alike on every Python that the package allows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_group_has_a_possessive_quantifier():
    """Before 3.11.5, `(?:ab)*+` keeps what its last, failed round read. Write `(?>(?:ab)*)`."""
    found = [
        f"{path.relative_to(ROOT)}:{number}"
        for package in ("hippostream", "sdk/hippostream_agent")
        for path in (ROOT / package).rglob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert found == []
