"""Prepares the writes that put a document's passages into a shard."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from hippostream.database.connections import RedisCall
from hippostream.database.keys import GraphKeys
from hippostream.memory.model.document import Extraction, Passage, StoredDocument
from hippostream.memory.model.placement import Placement
from hippostream.memory.model.vectors import packed
from hippostream.memory.store.store import Store
from hippostream.memory.write.placing import Arguments, Placing, to_stage
from hippostream.models.embedder import Embeddings, Vector
from hippostream.text.words import normalise

Extract = Callable[[str, StoredDocument, str], Awaitable[Extraction]]
"""It is given a tenant, a document and the text of one of its passages."""

_SCRIPT = "graph/place_passages"
_TITLE_WEIGHT = 0.4


@dataclass(frozen=True)
class PassageWriter:
    store: Store
    extract: Extract | None

    async def texts(self, placements: Sequence[Placement[StoredDocument]]) -> list[list[str]]:
        """Returns the texts to embed for each placement, as far as they are known with no LLM."""
        documents = await asyncio.gather(*map(replace(self, extract=None)._passages, placements))
        unknown = await self._unknown(placements, documents)
        return [self._all_texts(passages.values()) for passages in unknown]

    async def placings(
        self, placements: Sequence[Placement[StoredDocument]], embeddings: Embeddings
    ) -> list[Placing]:
        documents = await asyncio.gather(*map(self._passages, placements))
        unknown = {
            id_: p for each in await self._unknown(placements, documents) for id_, p in each.items()
        }
        embedded = await embeddings.of(self._all_texts(unknown.values()))
        vectors = {
            id_: _vectors(self._texts(passage), embedded) for id_, passage in unknown.items()
        }
        pairs = zip(placements, documents, strict=True)
        return await asyncio.to_thread(lambda: [self._filling(*each, vectors) for each in pairs])

    def removal(self, placement: Placement[Any], shard: int) -> Placing:
        keys = self.store.keys.graph(placement.tenant, shard)
        return Placing(_SCRIPT, keys, placement, self._arguments())

    async def _unknown(
        self, placements: Sequence[Placement[StoredDocument]], documents: list[dict[str, Passage]]
    ) -> list[dict[str, Passage]]:
        calls = [
            RedisCall("general/unknown", [self._shard_keys(placement).passages], list(passages))
            for placement, passages in zip(placements, documents, strict=True)
        ]
        replies = zip(documents, await self.store.database.run(calls), strict=True)
        return [{id_: passages[id_] for id_ in ids} for passages, ids in replies]

    async def _passages(self, placement: Placement[StoredDocument]) -> dict[str, Passage]:
        source = placement.source
        if not self.extract or source.triples:
            return await asyncio.to_thread(lambda: source.own_passages)
        pieces = await asyncio.to_thread(source.pieces)
        extracting = (self.extract(placement.tenant, source, piece.text) for piece in pieces)
        return await asyncio.to_thread(source.passages, pieces, await asyncio.gather(*extracting))

    def _filling(
        self,
        placement: Placement[StoredDocument],
        passages: dict[str, Passage],
        vectors: dict[str, bytes],
    ) -> Placing:
        record = placement.source.model_dump_json(exclude={"id", "metadata"}, exclude_defaults=True)
        items = [
            (id_, passage.model_dump_json(exclude_defaults=True), vectors.get(id_, b""))
            for id_, passage in passages.items()
        ]
        if parts := [self._arguments("", part) for part in to_stage(items)]:
            items = [(id_, "", b"") for id_ in passages]
        whole = self._arguments(record, items)
        return Placing(_SCRIPT, self._shard_keys(placement), placement, whole, parts)

    def _arguments(self, record: str = "", passages: Sequence[Arguments] = ()) -> Arguments:
        return [record, *chain.from_iterable(passages)]

    def _all_texts(self, passages: Iterable[Passage]) -> list[str]:
        return [text for passage in passages for text in self._texts(passage) if text]

    def _texts(self, passage: Passage) -> list[str]:
        text = self.store.generation.calibration.passage_prefix + passage.text
        statements = (" ".join(triple) for triple in passage.triples)
        return list(map(normalise, [text, passage.title or "", passage.subject, *statements]))

    def _shard_keys(self, placement: Placement[StoredDocument]) -> GraphKeys:
        shard = placement.source.shard(self.store.generation.shards)
        return self.store.keys.graph(placement.tenant, shard)


def _vectors(texts: list[str], embedded: dict[str, Vector]) -> bytes:
    """The passage's own, its subject's, and one for each triple."""
    nothing = np.zeros_like(embedded[texts[0]])
    text, title, *others = (embedded.get(each, nothing) for each in texts)
    return packed(np.concatenate([text + _TITLE_WEIGHT * title, *others]))
