import random

import numpy as np
import pytest

from hippostream.memory.recall.graph.pagerank import DAMPING, Round, personalized_pagerank


def random_graph(size, seed):
    """With a hub, and with dead ends."""
    rng = random.Random(seed)
    nodes = [("node", str(number)) for number in range(size)]
    graph = {
        node: {other: rng.uniform(0.1, 3) for other in rng.sample(nodes, rng.randrange(5))}
        for node in nodes
    }
    for node in nodes[::3]:
        graph[node][nodes[0]] = 1
    return graph, {nodes[1]: 3, nodes[2]: 1}


def exact_pagerank(graph, seeds):
    def shares(weights):
        return np.array([weights.get(node, 0) for node in graph]) / (sum(weights.values()) or 1)

    moves = np.array([shares(edges) for edges in graph.values()])
    return np.linalg.solve(np.eye(len(graph)) - DAMPING * moves.T, (1 - DAMPING) * shares(seeds))


async def walk_on(graph, seeds, rounds, read):
    async def edges_of(nodes):
        read.extend(nodes)
        return {node: graph[node] for node in nodes}

    return await personalized_pagerank(seeds, edges_of, rounds)


@pytest.mark.parametrize("seed", range(5))
async def test_enough_rounds_give_the_exact_ranks_and_a_few_come_close(seed):
    graph, seeds = random_graph(200, seed)
    exact = exact_pagerank(graph, seeds)
    for rounds, error in (([Round("node", 200)] * 40, 1e-9), ([Round("node", 8)] * 5, 0.06)):
        walk = await walk_on(graph, seeds, rounds, [])
        assert np.abs([walk.rank(node) for node in graph] - exact).sum() < error


async def test_the_rounds_bound_the_work_and_every_route_is_a_path_from_a_seed():
    graph, seeds = random_graph(20_000, 1)
    read = []
    walk = await walk_on(graph, seeds, [Round("node", 8)] * 5, read)
    assert len(set(read)) == len(read) <= 40
    assert max(map(len, walk.routes.values())) >= 3
    for node, route in walk.routes.items():
        path = [*route, node]
        assert path[0] in seeds
        assert all(path[n + 1] in graph[path[n]] for n in range(len(route)))
