"""Finds the passages for a question: walk the graph, then rank what the walk reached."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from hippostream.memory.model.document import Passage
from hippostream.memory.model.item import Item
from hippostream.memory.recall.graph.edges import ENTITY, PASSAGE, QuestionGraph
from hippostream.memory.recall.graph.pagerank import Node, Round, Walk, personalized_pagerank
from hippostream.memory.recall.graph.question import Question
from hippostream.memory.recall.graph.ranking import Candidate, Ranked, Ranking, Tie, bridges
from hippostream.memory.recall.graph.scoped import ScopedGraph
from hippostream.memory.recall.order import FEWEST_COMPARED, levelled, newer_first
from hippostream.memory.recall.relevance import Asked
from hippostream.memory.recall.scope import EVERYTHING, Filter, Scope
from hippostream.memory.recall.view import View, wider_and_wider
from hippostream.memory.store.graph import GraphReader
from hippostream.models.embedder import Vector
from hippostream.schemas import Recalled
from hippostream.text.entities import Role
from hippostream.text.keywords import may_be_a_name
from hippostream.text.words import normalise, spelling_in

_ENTITIES, _PASSAGES = Round(ENTITY, 24), Round(PASSAGE, 4)
_ROUNDS = (_ENTITIES, _PASSAGES, _ENTITIES, _PASSAGES, _ENTITIES)
_CANDIDATES = 30
_NAMED_SUBJECT = 0.1  # added to the cosine
_A_HOP_ON = 0.95  # of the relevance


@dataclass(frozen=True)
class Found(Item):
    id: str
    passage: Passage
    path: tuple[str, ...] = ()
    """The keys of the entities that led to it."""
    before: tuple[Passage, ...] = ()
    """The passages that did."""
    is_named: bool = False
    """Whether the question names what the passage is about."""
    ties: Mapping[str, Tie] = field(default_factory=dict)
    """To the first few passages before it."""

    @property
    def source_id(self) -> str:
        return self.passage.source_id

    @property
    def content(self) -> Recalled:
        passages = self.passage, *self.before
        texts = [*(p.title for p in passages if p.title), *(p.text for p in passages)]
        return self.passage.recalled(self.id, [_spelled(key, texts) for key in self.path])


class PassageRecall(View):
    async def dense(self, tenant: str, text: str, limit: int) -> list[Found]:
        [vector] = await self.embedder.embed([normalise(text)])
        return await _most_similar(
            ScopedGraph(self.store, Scope(self.store, tenant)), vector, limit
        )

    async def graph(
        self, tenant: str, text: str, limit: int, only: Filter = EVERYTHING
    ) -> list[Found]:
        """A filtered walk is slow, so a reader gets one only if the plain one will not do."""
        found = await self._within(
            Scope(self.store, tenant, replace(only, reader=None)), text, limit
        )
        met = {passage.source_id for each in found for passage in (each.passage, *each.before)}
        scope = Scope(self.store, tenant, only)
        if only.reader and met - (await scope.versions(met)).keys():
            return await self._within(scope, text, limit)
        return found

    async def _within(self, scope: Scope, text: str, limit: int) -> list[Found]:
        tenant, reader = scope.tenant, ScopedGraph(self.store, scope)
        passages, triples = await reader.sizes()
        if not passages:
            return []
        [vector], question = await asyncio.gather(
            self.embedder.embed([normalise(text)]), Question.read(text, reader, passages)
        )
        pool = max(limit, FEWEST_COMPARED)
        for count in wider_and_wider(pool):
            found = await self._walk(reader, question, vector, triples, count)
            kept = await self.store.verdicts.weighed(tenant, found)
            if len(kept) >= pool or len(found) < count:
                break
        dated = await scope.dated(_with_relevance(kept[:pool], question.asked))
        return levelled(newer_first(dated, text))[:limit]

    async def _walk(
        self, reader: ScopedGraph, question: Question, vector: Vector, triples: int, limit: int
    ) -> list[Found]:
        graph = QuestionGraph(reader, self.embedder, question)
        named, similar = await asyncio.gather(graph.entity_seeds(), graph.passage_seeds(vector))
        if not named:
            return await _most_similar(reader, vector, limit)
        seeds = Counter({**named, **similar})
        seeds.update(await graph.triple_seeds(vector) if triples else {})
        walk = await personalized_pagerank(seeds, graph.edges_of, _ROUNDS)

        candidates = await _candidates(
            reader, walk, vector, [*walk.best(PASSAGE, max(_CANDIDATES, limit)), *similar]
        )
        ranking = Ranking(candidates, question, await reader.counts(bridges(candidates)))
        ranked = (_found(r, candidates, walk.routes[PASSAGE, r.id], graph) for r in ranking)
        found = _distinct(ranked, limit)
        if len(found) < limit:
            found = _distinct([*found, *await _most_similar(reader, vector, limit)], limit)
        return [replace(each, score=1 / place) for place, each in enumerate(found, start=1)]


def _with_relevance(found: list[Found], asked: Asked) -> list[Found]:
    """A further hop is relevant through the passage that it is tied to."""
    judged: dict[str, Found] = {}
    for each in found:
        held = asked.held_by(f"{each.passage.title or ''}\n{each.passage.text}")
        own = asked.relevance(each.similarity + _NAMED_SUBJECT * each.is_named, held)
        through = (
            _A_HOP_ON * tie.strength * earlier.relevance
            for id_, tie in each.ties.items()
            if (earlier := judged.get(id_)) and earlier.source_id != each.source_id
        )
        relevance = max([own, *through])
        judged[each.id] = replace(each, relevance=relevance, holds=asked.distinctive(held))
    return list(judged.values())


async def _most_similar(reader: ScopedGraph, vector: Vector, limit: int) -> list[Found]:
    for count in wider_and_wider(limit):
        nearest = await reader.similar(vector, count)
        found = _distinct(
            (
                Found(id_, stored.passage, similarity=nearest[id_], score=nearest[id_])
                for id_, stored in (await reader.passages(nearest)).items()
            ),
            limit,
        )
        if len(found) == limit or len(nearest) < count:
            break
    return found


async def _candidates(
    reader: GraphReader, walk: Walk, vector: Vector, best: list[Node]
) -> dict[str, Candidate]:
    """These passages, and those on the way to them."""
    ids = [id_ for node in best for id_ in _keys(PASSAGE, (node, *walk.routes[node]))]
    return {
        id_: Candidate(
            stored.passage,
            pagerank=walk.rank((PASSAGE, id_)),
            similarity=float(stored.vector @ vector),
            predecessor=next(reversed(_keys(PASSAGE, walk.routes[PASSAGE, id_])), None),
        )
        for id_, stored in (await reader.passages(dict.fromkeys(ids))).items()
    }


def _found(
    ranked: Ranked, candidates: dict[str, Candidate], route: tuple[Node, ...], graph: QuestionGraph
) -> Found:
    end = candidates[ranked.id]
    before = [candidates[key].passage for key in _keys(PASSAGE, route) if key in candidates]
    passages = [end.passage, *before]
    entities = [
        key
        for key in _keys(ENTITY, route)
        if may_be_a_name(key) and all(p.entities.get(key) != Role.WORD for p in passages)
    ]
    # A passage that is a seed by its similarity was also reached through a name that it holds.
    if not route or route[0][0] == PASSAGE:
        entities = [*graph.asked_names_in([*before, end.passage][0])[:1], *entities]
    roles = [end.passage.entities[key] for key in graph.asked_names_in(end.passage)]
    return Found(
        ranked.id,
        end.passage,
        path=tuple(dict.fromkeys(entities)),
        before=tuple(before),
        is_named=Role.SUBJECT in roles,
        ties=ranked.ties,
        similarity=end.similarity,
        score=0,
    )


def _spelled(key: str, texts: Iterable[str]) -> str:
    return next(filter(None, (spelling_in(text, key) for text in texts)), key)


def _keys(kind: str, nodes: Iterable[Node]) -> list[str]:
    return [key for its_kind, key in nodes if its_kind == kind]


def _distinct(found: Iterable[Found], limit: int) -> list[Found]:
    """Copies of one text, in several documents, would crowd out the other hops."""
    first: dict[tuple[str | None, str], Found] = {}
    for each in found:
        first.setdefault((each.passage.title, each.passage.text), each)
        if len(first) == limit:
            break
    return list(first.values())
