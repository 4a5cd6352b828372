"""Other spellings of a name. They are looked up at recall, so that no write depends on another."""

import re
from collections.abc import Sequence

from hippostream.memory.store.graph import GraphReader
from hippostream.models.embedder import Embedder

_MOST_NAMES = 6
_LEAST_COSINE = 0.85
_CANDIDATES = 3
_SEARCH_EFFORT = 40  # what is this close is easy to find
_NUMBER = re.compile(
    r"\d+|\b(?=[mdclxvi])m*(?:c[md]|d?c{0,3})(?:x[cl]|l?x{0,3})(?:i[xv]|v?i{0,3})\b(?<=\w)"
)


async def synonyms_of(
    names: Sequence[str], graph: GraphReader, embedder: Embedder
) -> dict[str, list[str]]:
    """For each of the first few names, the subjects of passages that mean the same."""
    names = names[:_MOST_NAMES]
    embedded = await embedder.embed_distinct(names)
    vectors = [embedded[name] for name in names]
    nearest = await graph.nearest("subject_vectors", vectors, _CANDIDATES, _SEARCH_EFFORT)
    return {
        name: [other for other, cosine in near.items() if _mean_the_same(name, other, cosine)]
        for name, near in zip(names, nearest, strict=True)
    }


def _mean_the_same(name: str, other: str, cosine: float) -> bool:
    """An embedder hardly tells Apollo 11 from Apollo 13, or Henry V from Henry VI."""
    same_numbers = _NUMBER.findall(name) == _NUMBER.findall(other)
    return name != other and cosine >= _LEAST_COSINE and same_numbers
