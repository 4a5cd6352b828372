"""The fields of a span or a row, however their names are spelled."""

import re
from functools import lru_cache
from typing import Any

Fields = dict[str, Any]


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Problem Type, problem-type and problemType are all problem_type."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)", " ", name).lower()
    return "_".join(re.findall(r"[^\W_]+", words)) or name


def plainly_named(value: object) -> Fields:
    """What is not an object has no fields."""
    return {plain_name(name): v for name, v in value.items()} if isinstance(value, dict) else {}
