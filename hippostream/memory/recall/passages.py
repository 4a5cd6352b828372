"""Finds the passages for a question: walk the graph, then rank what the walk reached."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, groupby

from hippostream.memory.model.document import Passage
from hippostream.memory.model.item import Item
from hippostream.memory.recall.eligibility import EVERYTHING, EligibleSources, Filter
from hippostream.memory.recall.graph.edges import ENTITY, PASSAGE, QuestionGraph
from hippostream.memory.recall.graph.filtered import FilteredGraph
from hippostream.memory.recall.graph.hops import HopEnd, Hops
from hippostream.memory.recall.graph.pagerank import Node, Round, Walk, personalized_pagerank
from hippostream.memory.recall.graph.question import GraphQuestion
from hippostream.memory.recall.graph.ranking import Candidate, Ranking, bridges
from hippostream.memory.recall.order import FEWEST_COMPARED, levelled, newer_first
from hippostream.memory.recall.relevance import NEARLY_RELATED, RELATED
from hippostream.memory.recall.view import View, wider_and_wider
from hippostream.memory.store.graph import GraphReader
from hippostream.models.embedder import Vector
from hippostream.schemas import Recalled
from hippostream.text.entities import EntityRole
from hippostream.text.words import normalise

_ENTITIES, _PASSAGES = Round(ENTITY, 24), Round(PASSAGE, 4)
_ROUNDS = (_ENTITIES, _PASSAGES, _ENTITIES, _PASSAGES, _ENTITIES)
_CANDIDATES = 30
_NAMED_SUBJECT = 0.1  # added to the cosine
_LOST_IN_A_HOP = 0.05  # of the relevance above `RELATED`


@dataclass(frozen=True)
class FoundPassage(Item):
    id: str
    passage: Passage
    path: tuple[str, ...] = ()
    """The names that led to it from the question."""
    is_named: bool = False
    """Whether the question names what the passage is about."""

    @property
    def source_id(self) -> str:
        return self.passage.source_id

    @property
    def content(self) -> Recalled:
        return self.passage.recalled(self.id, self.path)


class PassageRecall(View):
    async def dense(self, tenant: str, text: str, limit: int) -> list[FoundPassage]:
        [vector] = await self.embedder.embed([normalise(text)])
        return await _most_similar(
            FilteredGraph(self.store, EligibleSources(self.store, tenant)), vector, limit
        )

    async def graph(
        self, tenant: str, text: str, limit: int, only: Filter = EVERYTHING
    ) -> list[FoundPassage]:
        """A filtered walk is slow, so a reader gets one only if the plain one will not do."""
        pool = max(limit, FEWEST_COMPARED)
        plain = EligibleSources(self.store, tenant, replace(only, reader=None))
        found = await self._within(plain, text, pool)
        met = {each.source_id for each in found}  # every hop is between two of them
        eligible = EligibleSources(self.store, tenant, only)
        if only.reader and met - (await eligible.versions(met)).keys():
            found = await self._within(eligible, text, pool)
        return found[:limit]

    async def _within(self, eligible: EligibleSources, text: str, pool: int) -> list[FoundPassage]:
        tenant, reader = eligible.tenant, FilteredGraph(self.store, eligible)
        passages, triples = await reader.sizes()
        if not passages:
            return []
        [vector], question = await asyncio.gather(
            self.embedder.embed([normalise(text)]), GraphQuestion.read(text, reader, passages)
        )
        for count in wider_and_wider(pool):
            graph = QuestionGraph(reader, self.embedder, question)
            found = await _walk(reader, graph, question, vector, triples, count)
            kept = await self.store.verdicts.weighed(tenant, found)
            if len(kept) >= pool or len(found) < count:
                break
        ends = [_hop_end(each, graph, question) for each in kept[:pool]]
        held = Counter(name for _, end in ends for name in end.names)
        counts = await reader.counts([name for name, holders in held.items() if holders > 1])
        judged = _after_hops(ends, Hops(question, passages, counts, graph.synonyms))
        dated = await eligible.dated(_unrelated_last(judged))
        return levelled(newer_first(dated, text))


async def _walk(
    reader: FilteredGraph,
    graph: QuestionGraph,
    question: GraphQuestion,
    vector: Vector,
    triples: int,
    limit: int,
) -> list[FoundPassage]:
    named, similar = await asyncio.gather(graph.entity_seeds(), graph.passage_seeds(vector))
    if not named:
        return await _most_similar(reader, vector, limit)
    seeds = Counter({**named, **similar})
    seeds.update(await graph.triple_seeds(vector) if triples else {})
    walk = await personalized_pagerank(seeds, graph.edges_of, _ROUNDS)

    candidates = await _candidates(
        reader, walk, vector, [*walk.best(PASSAGE, max(_CANDIDATES, limit)), *similar]
    )
    ranked = (
        FoundPassage(id_, candidates[id_].passage, similarity=candidates[id_].similarity, score=0)
        for id_ in Ranking(candidates, question, await reader.counts(bridges(candidates)))
    )
    found = _distinct(ranked, limit)
    if len(found) < limit:
        found = _distinct([*found, *await _most_similar(reader, vector, limit)], limit)
    return [replace(each, score=1 / rank) for rank, each in enumerate(found, start=1)]


def _hop_end(
    found: FoundPassage, graph: QuestionGraph, question: GraphQuestion
) -> tuple[FoundPassage, HopEnd]:
    """Judges a passage by itself. Its path is the name that it shares with the question."""
    passage, asked = found.passage, question.asked
    names = graph.asked_names_in(passage)
    is_named = any(passage.entities[name] == EntityRole.SUBJECT for name in names)
    held = asked.held_by("\n".join([passage.title or "", passage.text, *chain(*passage.triples)]))
    end = HopEnd(passage, held, asked.relevance(found.similarity + _NAMED_SUBJECT * is_named, held))
    path, holds = tuple(map(end.spelled, names[:1])), asked.distinctive(held)
    return replace(found, path=path, is_named=is_named, relevance=end.relevance, holds=holds), end


def _after_hops(ends: list[tuple[FoundPassage, HopEnd]], hops: Hops) -> list[FoundPassage]:
    """Each of the first few passes its relevance and its path on, the most relevant first."""
    judged = [found for found, _ in ends]
    waiting = list(range(len(ends)))[:FEWEST_COMPARED]
    while waiting:
        waiting.remove(best := max(waiting, key=lambda rank: judged[rank].relevance))
        start = judged[best]
        offered = start.relevance - _LOST_IN_A_HOP * max(start.relevance - RELATED, 0)
        for rank, end in enumerate(judged):
            least = max(end.relevance, NEARLY_RELATED)
            hop = offered > least and hops.best(ends[best][1], ends[rank][1])
            if hop and hop.strength * offered > least:
                names = tuple(name for name, _ in groupby(start.path + hop.names))
                path = end.path if end.is_named else names
                judged[rank] = replace(end, relevance=hop.strength * offered, path=path)
    return judged


def _unrelated_last(found: list[FoundPassage]) -> list[FoundPassage]:
    """Before a related passage, an unrelated one would be levelled up to it."""
    return sorted(found, key=lambda each: each.relevance < NEARLY_RELATED)


async def _most_similar(reader: FilteredGraph, vector: Vector, limit: int) -> list[FoundPassage]:
    for count in wider_and_wider(limit):
        nearest = await reader.similar(vector, count)
        found = _distinct(
            (
                FoundPassage(id_, stored.passage, similarity=nearest[id_], score=nearest[id_])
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


def _keys(kind: str, nodes: Iterable[Node]) -> list[str]:
    return [key for its_kind, key in nodes if its_kind == kind]


def _distinct(found: Iterable[FoundPassage], limit: int) -> list[FoundPassage]:
    """Copies of one text, in several documents, would crowd out the other hops."""
    first: dict[tuple[str | None, str], FoundPassage] = {}
    for each in found:
        first.setdefault((each.passage.title, each.passage.text), each)
        if len(first) == limit:
            break
    return list(first.values())
