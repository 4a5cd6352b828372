"""What every recall works on."""

from collections.abc import Iterator
from dataclasses import dataclass

from hippostream.memory.store.store import Store
from hippostream.models.embedder import Embedder
from hippostream.schemas.limits import MAX_RECALLED

_FEWEST_CANDIDATES = 10


@dataclass(frozen=True)
class View:
    """One generation, and the embedder that it was made with."""

    store: Store
    embedder: Embedder


def wider_and_wider(limit: int) -> Iterator[int]:
    """How many candidates to ask for, while copies or retired items leave fewer than the limit."""
    count = max(2 * limit, _FEWEST_CANDIDATES)
    yield count
    while count < MAX_RECALLED:
        yield (count := min(4 * count, MAX_RECALLED))
