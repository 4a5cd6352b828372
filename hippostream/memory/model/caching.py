"""A cached property for values that threads work out side by side."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


def unlocked_property(function: Callable[[Any], T]) -> cached_property[T]:
    """Python 3.11's has one lock for all instances, so a large source would hold up every other."""
    cached = cached_property(function)
    vars(cached)["lock"] = nullcontext()
    return cached
