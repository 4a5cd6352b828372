"""What a shard is told about a source."""

from dataclasses import dataclass
from typing import Generic, TypeVar

S = TypeVar("S")


@dataclass(frozen=True)
class Placement(Generic[S]):
    """As of this revision, the source is this. A shard ignores an older revision."""

    tenant: str
    source_id: str
    revision: str
    source: S
    shard: int = 0
    """The number of the one that is to hold the source."""
