"""The last word on the order of a recall's items."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from hippostream.memory.model.item import Item
from hippostream.memory.recall.relevance import RELATED

T = TypeVar("T", bound=Item)

FEWEST_COMPARED = 5
"""So many items are always compared, so that a recall of one still gives the newer of two."""

# How much less relevant the newer of two items may be, and still lead.
# The first is for any difference in age, and it grows to the second in a month.
_MARGINS, _MARGINS_FOR_THE_PRESENT = (0.0, 0.1), (0.1, 0.3)
_GROWTH = 0.25  # so that a minute counts for 7% of that, and a day for 43%
_MONTH = 30 * 24 * 3600 * 1000
_THE_PRESENT = re.compile(r"\b(?:current(?:ly)?|latest|newest|now|today|most recent)\b", re.I)


def newer_first(items: Sequence[T], query: str, as_new_within: int = 0) -> list[T]:
    """Each item passes the older ones before it that are about as relevant. Times are in ms."""
    margins = _MARGINS_FOR_THE_PRESENT if _THE_PRESENT.search(query) else _MARGINS
    ordered: list[T] = []
    for item in items:
        rank = len(ordered)
        while rank and _passes(item, ordered[rank - 1], as_new_within, *margins):
            rank -= 1
        ordered.insert(rank, item)
    return ordered


def levelled(items: Sequence[T]) -> list[T]:
    """An item counts for at least as much as any that it stands before."""
    level = list(items)
    for rank in reversed(range(len(level) - 1)):
        item, after = level[rank : rank + 2]
        score, relevance = max(item.score, after.score), max(item.relevance, after.relevance)
        level[rank] = replace(item, score=score, relevance=relevance)
    return level


def _passes(item: Item, other: Item, as_new_within: int, least: float, widest: float) -> bool:
    if not item.version or not other.version or not item.holds >= other.holds:
        return False
    later_by = item.version.time - other.version.time
    if later_by <= as_new_within or min(item.relevance, other.relevance) < RELATED:
        return False
    margin = least + (widest - least) * math.pow(min(later_by / _MONTH, 1), _GROWTH)
    return abs(other.relevance - item.relevance) <= margin
