"""The graph as one question's walk sees it: where it starts, and how much each edge weighs."""

import asyncio
import math
from collections import Counter
from collections.abc import Mapping, Sequence

from hippostream.memory.model.document import Passage
from hippostream.memory.recall.graph.filtered import FilteredGraph
from hippostream.memory.recall.graph.pagerank import Edges, Node
from hippostream.memory.recall.graph.question import GraphQuestion, Phrase
from hippostream.memory.recall.graph.synonyms import synonyms_of
from hippostream.memory.store.graph import Counts
from hippostream.models.embedder import Embedder, Vector
from hippostream.text.entities import EntityRole
from hippostream.text.keywords import may_be_a_name

PASSAGE, ENTITY = "passage", "entity"

# The shares of the seeds, and what sets a seed's weight within its share.
_FROM_ENTITIES, _FROM_PASSAGES, _FROM_TRIPLES = 0.6, 0.4, 0.05
_SIMILAR_PASSAGES, _SIMILAR_TRIPLES = 10, 5
_COVERAGE_WEIGHT = 0.5
_TEMPERATURE = 0.05
_NOT_CAPITALISED, _INSIDE_A_SUBJECT = 0.2, 0.1

# The weights of edges.
_TO_ENTITY = {
    EntityRole.SUBJECT: 1,
    EntityRole.ALIAS: 0.5,
    EntityRole.NAME: 1,
    EntityRole.PART: 0.3,
    EntityRole.WORD: 0.1,
}
_TO_PASSAGE = {
    EntityRole.SUBJECT: 10,
    EntityRole.ALIAS: 5,
    EntityRole.NAME: 1,
    EntityRole.PART: 0.5,
    EntityRole.WORD: 0.3,
}
_TO_RELATED = 0.03
_TO_SYNONYM = 0.5
_BACK_TO_THE_QUESTION = 0.3
_PER_FURTHER_WORD = 0.02  # so that a path names the whole of a name, and not a part


class QuestionGraph:
    def __init__(self, graph: FilteredGraph, embedder: Embedder, question: GraphQuestion) -> None:
        self._graph = graph
        self._embedder = embedder
        self._question = question
        self._has_sought_synonyms = False
        self.synonyms: dict[str, list[str]] = {}
        """The other spellings that the walk has found for each name."""

    async def entity_seeds(self) -> Edges:
        question = self._question
        seeds = {(ENTITY, phrase.key): self._seed_weight(phrase) for phrase in question.entities}
        for key, counts in (await self._synonyms(question.unknown_names)).items():
            seeds.setdefault((ENTITY, key), _TO_SYNONYM * _specificity(*counts, about_weight=5))
        return _scaled(seeds, _FROM_ENTITIES)

    async def passage_seeds(self, vector: Vector) -> Edges:
        """The most similar ones, and those that hold the most of the question's rarer words."""
        nearest, holders = await asyncio.gather(
            self._graph.similar(vector, _SIMILAR_PASSAGES),
            self._graph.holding(self._question.rarest_terms, _SIMILAR_PASSAGES),
        )
        found = await self._graph.passages({*nearest, *holders})
        fits = {
            (PASSAGE, id_): float(stored.vector @ vector)
            + _COVERAGE_WEIGHT * self._question.coverage(stored.passage.terms)
            for id_, stored in sorted(found.items())
        }
        return _scaled({n: math.exp(fit / _TEMPERATURE) for n, fit in fits.items()}, _FROM_PASSAGES)

    async def triple_seeds(self, vector: Vector) -> Edges:
        [nearest] = await self._graph.nearest("triple_vectors", [vector], _SIMILAR_TRIPLES)
        stored = await self._graph.passages({element.partition(":")[0] for element in nearest})
        fits: dict[str, float] = {}
        for element, cosine in nearest.items():
            id_, _, number = element.partition(":")
            for key in stored[id_].passage.relations[int(number)] if id_ in stored else ():
                fits.setdefault(key, math.exp(cosine / _TEMPERATURE))
        counts = await self._graph.counts(fits)
        seeds = {(ENTITY, key): fit / max(counts[key].passages, 1) for key, fit in fits.items()}
        return _scaled(seeds, _FROM_TRIPLES)

    async def edges_of(self, nodes: Sequence[Node]) -> Mapping[Node, Edges]:
        """The nodes are of one kind, the heaviest first."""
        keys = [key for _, key in nodes]
        if nodes and nodes[0][0] == PASSAGE:
            return await self._from_passages(keys)
        edges: dict[Node, dict[Node, float]] = {}
        for key, links in (await self._graph.links(keys)).items():
            edges[ENTITY, key] = {(PASSAGE, id_): _TO_PASSAGE[role] for id_, role in links.mentions}
            if related := [other for other in links.related if other != key]:
                weights = {
                    (ENTITY, other): _TO_RELATED * n for other, n in Counter(related).items()
                }
                edges[ENTITY, key] |= weights
        return edges

    def asked_names_in(self, passage: Passage) -> list[str]:
        """The question's names that a passage holds, the most specific first."""
        names = [
            phrase
            for phrase in self._question.entities
            if (role := passage.entities.get(phrase.key, EntityRole.WORD)) <= EntityRole.ALIAS
            or (role <= EntityRole.PART and phrase.is_capitalised)
            if may_be_a_name(phrase.key)
        ]
        return [phrase.key for phrase in sorted(names, key=self._seed_weight, reverse=True)]

    def _seed_weight(self, phrase: Phrase) -> float:
        weight = _specificity(*self._question.entities[phrase], about_weight=5)
        weight *= 1 if phrase.is_capitalised else _NOT_CAPITALISED
        weight *= _INSIDE_A_SUBJECT if phrase in self._question.inside_subjects else 1
        return weight * _whole_name_bonus(phrase.key)

    async def _from_passages(self, ids: list[str]) -> Mapping[Node, Edges]:
        passages = {
            id_: stored.passage for id_, stored in (await self._graph.passages(ids)).items()
        }
        # Synonyms cost an embedding, so they are sought from the best passage alone.
        best = None if self._has_sought_synonyms else next(iter(passages), None)
        self._has_sought_synonyms |= bool(best)
        synonyms, counts = await asyncio.gather(
            self._to_synonyms(passages[best]) if best else asyncio.sleep(0, {}),
            self._graph.counts([key for p in passages.values() for key in p.entities]),
        )
        edges = {(PASSAGE, id_): self._to_entities(p, counts) for id_, p in passages.items()}
        if best:
            edges[PASSAGE, best] |= synonyms
        return edges

    async def _to_synonyms(self, passage: Passage) -> dict[Node, float]:
        names = [key for key, role in passage.entities.items() if role == EntityRole.NAME]
        counts = await self._graph.counts(names)
        names = [name for name in names if not counts[name].about and not name[-1].isdigit()]
        names.sort(key=lambda name: (counts[name].passages, -len(name)))
        return {
            (ENTITY, key): _TO_SYNONYM * _specificity(*found)
            for key, found in (await self._synonyms(names)).items()
            if key not in passage.entities
        }

    def _to_entities(self, passage: Passage, counts: Mapping[str, Counts]) -> dict[Node, float]:
        edges, asked, subjects = {}, self._question.keys, passage.entities_down_to(EntityRole.ALIAS)
        for key, role in passage.entities.items():
            passages, about = counts[key]
            if passages > 1:
                specificity = _specificity(passages - 1, about - (key in subjects))
                weight = _TO_ENTITY[role] * specificity * _whole_name_bonus(key)
                edges[ENTITY, key] = weight * (_BACK_TO_THE_QUESTION if key in asked else 1)
        return edges

    async def _synonyms(self, names: list[str]) -> dict[str, Counts]:
        found = await synonyms_of(names, self._graph, self._embedder)
        self.synonyms |= found
        counts = await self._graph.counts([key for keys in found.values() for key in keys])
        return {key: each for key, each in counts.items() if each.passages}


def _specificity(passages: int, about: int, about_weight: float = 3) -> float:
    """HippoRAG's 1 / passages, and more if one of them is about the entity."""
    bonus = about_weight / math.pow(passages, 0.3) if about > 0 else 0
    return 1 / passages + bonus


def _whole_name_bonus(key: str) -> float:
    return 1 + _PER_FURTHER_WORD * key.count(" ")


def _scaled(weights: Edges, total: float) -> Edges:
    scale = total / (sum(weights.values()) or 1)
    return {node: weight * scale for node, weight in weights.items()}
