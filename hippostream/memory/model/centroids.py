"""Divides a large tenant's problems among its shards by topic, so that a query needs only a few."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hippostream.models.embedder import Vector

FEWEST_SHARDS = 4

_ROUNDS, _BALANCINGS = 25, 20
# The difference in cosine over which a problem's share of a centroid fades, as a part of the
# problems' variance. At four times this, the centroids merge.
_SOFTNESS, _LEAST_VARIANCE = 0.01, 1e-3
_FAINTEST = -30  # an exponent, so that no centroid's load is nothing


@dataclass(frozen=True, eq=False)
class Centroids:
    """One for each shard. They are fixed before their generation is first written."""

    vectors: NDArray[np.float32]
    handicaps: NDArray[np.float32]
    """Added to the cosines so that the shards fill alike."""
    floor: int
    """The tenant's, when they were fitted. They go with the tenant's next removal."""

    @classmethod
    def fit(cls, problems: NDArray[np.float32], shards: int, floor: int) -> Self:
        """k-means, with Sinkhorn's scaling to give each centroid an equal share of the problems.

        So each is the mean of many, and none stands for a single problem.
        """
        vectors = np.random.default_rng(0).choice(problems, shards, replace=False)
        softness = _SOFTNESS * max(float(problems.var(axis=0).sum()), _LEAST_VARIANCE)
        handicaps = np.zeros(shards, np.float32)
        for _ in range(_ROUNDS):
            closeness = problems @ vectors.T + handicaps
            closeness -= closeness.max(axis=1, keepdims=True)
            shares = np.exp(np.maximum(closeness / softness, _FAINTEST))
            for _ in range(_BALANCINGS):
                shares /= shares.sum(axis=1, keepdims=True)
                loads = shares.sum(axis=0) * shards / len(problems)
                shares /= loads
                handicaps -= softness * np.log(loads)
            sums = shares.T @ problems
            vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return cls(vectors, handicaps, floor)

    def shard_for(self, problem: Vector) -> int:
        return self.near(problem)[0]

    def near(self, query: Vector, leanings: NDArray[np.float64] | float = 0) -> list[int]:
        """The shards to search, the nearest first: as many as the square root of their number.

        `leanings` are added to the cosines, for what else is known of each shard.
        """
        order = np.argsort(-(self.vectors @ query + self.handicaps + leanings), kind="stable")
        return [int(shard) for shard in order[: round(math.sqrt(len(order)))]]
