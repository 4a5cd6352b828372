"""Personalized PageRank, by pushing mass outward from the seeds (Andersen, Chung and Lang).

Each round pushes only the few nodes that hold the most unpushed mass, so the work is set by the
rounds and not by the graph. With enough rounds the result is the exact one.
"""

import heapq
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

DAMPING = 0.5

Node = tuple[str, str]
"""A kind and a key."""
Edges = Mapping[Node, float]
EdgesOf = Callable[[Sequence[Node]], Awaitable[Mapping[Node, Edges]]]


class Round(NamedTuple):
    kind: str
    width: int


@dataclass
class Walk:
    arrived: defaultdict[Node, float] = field(default_factory=lambda: defaultdict(float))
    routes: dict[Node, tuple[Node, ...]] = field(default_factory=dict)
    """The nodes before each, from a seed on, along which its largest share came."""
    _unpushed: defaultdict[Node, float] = field(default_factory=lambda: defaultdict(float))
    _largest_share: dict[Node, float] = field(default_factory=dict)

    def rank(self, node: Node) -> float:
        return (1 - DAMPING) * self.arrived[node]

    def best(self, kind: str, count: int) -> list[Node]:
        return _heaviest(self.arrived, kind, count)

    def spread(self, mass: float, edges: Edges, route: tuple[Node, ...]) -> None:
        total = sum(edges.values())
        for node, weight in edges.items():
            share = mass * weight / total
            self.arrived[node] += share
            self._unpushed[node] += share
            if share > self._largest_share.get(node, -1) and node not in route:
                self._largest_share[node], self.routes[node] = share, route

    def take(self, round_: Round) -> dict[Node, float]:
        return {node: self._unpushed.pop(node) for node in _heaviest(self._unpushed, *round_)}


async def personalized_pagerank(seeds: Edges, edges_of: EdgesOf, rounds: Iterable[Round]) -> Walk:
    """Weights are relative and above zero. `edges_of` is asked once a round, and once a node."""
    walk = Walk()
    walk.spread(1, seeds, ())
    known: dict[Node, Edges] = {}
    for round_ in rounds:
        taken = walk.take(round_)
        known |= await edges_of([node for node in taken if node not in known])
        for node, mass in taken.items():
            walk.spread(DAMPING * mass, known.get(node, {}), (*walk.routes[node], node))
    return walk


def _heaviest(masses: Mapping[Node, float], kind: str, count: int) -> list[Node]:
    candidates = [(-mass, node) for node, mass in masses.items() if node[0] == kind]
    return [node for _, node in heapq.nsmallest(count, candidates)]
