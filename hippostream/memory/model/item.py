"""What steps and passages have in common, once a recall has found them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import orjson

from hippostream.memory.model.head import Version
from hippostream.schemas import Recalled
from hippostream.schemas.fields import time_at
from hippostream.schemas.limits import MAX_ITEM_METADATA_BYTES


@dataclass(frozen=True, kw_only=True)
class Item(ABC):
    similarity: float
    score: float
    """Puts the items of one kind in order."""
    relevance: float = 0
    holds: frozenset[str] = frozenset()
    """Those of the query's names and codes that it holds."""
    version: Version | None = None
    """Its source's."""
    count: int = 1

    @property
    @abstractmethod
    def source_id(self) -> str: ...

    @property
    @abstractmethod
    def content(self) -> Recalled:
        """All that does not depend on the recall."""

    @property
    def recalled(self) -> Recalled:
        ranked = {"score": round(self.score, 4), "relevance": round(self.relevance, 4)}
        dated = self.version and {
            "updated_at": time_at(self.version.time),
            "metadata": _bounded(self.version.metadata),
        }
        return self.content.model_copy(update={**ranked, **(dated or {}), "count": self.count})

    def with_bonus(self, bonus: float) -> Self:
        return replace(self, score=self.score + bonus)


def _bounded(metadata: str) -> Any:
    """Without its longest values, where it is too long to come with every item."""
    fields = orjson.loads(metadata)
    if len(metadata) <= MAX_ITEM_METADATA_BYTES:
        return fields
    sizes = sorted((len(orjson.dumps({key: value})), key) for key, value in fields.items())
    totals = zip(sizes, accumulate(size for size, _ in sizes), strict=True)
    return {key: fields[key] for (_, key), total in totals if total <= MAX_ITEM_METADATA_BYTES}
