"""A document and its passages as the memory holds them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from hippostream.memory.model.caching import unlocked_property
from hippostream.schemas import Document, Recalled
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_TITLE_LENGTH
from hippostream.schemas.triples import Triple
from hippostream.text.documents.splitting import Piece, split_document
from hippostream.text.entities import LONGEST_NAME, EntityRole, entities_in, subject_of
from hippostream.text.keywords import code_keywords_in
from hippostream.text.languages import language_of
from hippostream.text.words import key_of

_ID_LENGTH = 16  # each of a passage's mentions holds it


class Extraction(BaseModel):
    """What an LLM, or the document's publisher, found in a passage."""

    names: list[str] = Field(default_factory=list)
    triples: list[Triple] = Field(default_factory=list)


class Passage(BaseModel):
    """All of it follows from its own document, so the order of arrival cannot show."""

    model_config = ConfigDict(frozen=True)

    source_id: str
    title: str | None
    text: str
    span: tuple[int, int]
    subject: str
    """The key of what it is about, or empty."""
    entities: dict[str, EntityRole]
    triples: list[Triple]
    relations: list[tuple[str, str]]
    """For each triple, the keys of its subject and its object."""
    keywords: list[str] = Field(default_factory=list)
    """The forms of its codes that are no entities."""
    page: int | None = None

    @property
    def id(self) -> str:
        """A passage that only moves within its document keeps its id, and its vectors."""
        return digest(self.model_dump(exclude={"span", "page", "keywords"}))[:_ID_LENGTH]

    @property
    def terms(self) -> Collection[str]:
        return {*self.entities, *self.keywords} if self.keywords else self.entities

    def entities_down_to(self, weakest: EntityRole) -> set[str]:
        return {key for key, role in self.entities.items() if role <= weakest}

    def recalled(self, id_: str, path: Sequence[str] = ()) -> Recalled:
        shown = self.model_dump(include={"source_id", "text", "title", "span", "page"})
        return Recalled(kind="passage", id=id_, score=0, path=list(path), **shown)


class StoredDocument(BaseModel):
    model_config = ConfigDict(frozen=True)
    kind: ClassVar[str] = Document.kind

    id: str
    text: str
    title: str | None = None
    triples: list[Triple] = Field(default_factory=list)
    data_subject: str | None = None
    metadata: dict[str, Any] | None = None

    @classmethod
    def of(cls, document: Document) -> Self:
        from hippostream.text.documents.front_matter import front_matter_of  # slow to import

        stated = front_matter_of(document.text).fields
        title = stated.get("title")
        return cls(
            id=document.source_id,
            text=document.text,
            title=document.title or (title[:MAX_TITLE_LENGTH] if isinstance(title, str) else None),
            triples=document.given_triples,
            data_subject=document.data_subject,
            metadata=stated | (document.metadata or {}) or None,
        )

    @property
    def language(self) -> str | None:
        return language_of(self.text)

    def shard(self, shards: int) -> int:
        return int(digest(self.id), 16) % shards

    def pieces(self) -> list[Piece]:
        """A text that stands in several places is one passage, at the first of them."""
        pieces: dict[str, Piece] = {}
        for piece in split_document(self.text):
            pieces.setdefault(piece.text, piece)
        return list(pieces.values())

    @unlocked_property
    def own_passages(self) -> dict[str, Passage]:
        """Returns its passages by their ids, as they are without an LLM's extraction."""
        pieces = self.pieces()
        return self.passages(pieces, self._given_extractions([piece.text for piece in pieces]))

    def passages(
        self, pieces: Sequence[Piece], extractions: Sequence[Extraction]
    ) -> dict[str, Passage]:
        passages = (
            self._passage(piece, extraction, opens=number == 0)
            for number, (piece, extraction) in enumerate(zip(pieces, extractions, strict=True))
        )
        return {passage.id: passage for passage in passages}

    def _given_extractions(self, texts: Sequence[str]) -> list[Extraction]:
        """Each of the document's triples goes to the first passage that says most of it."""
        extractions = [Extraction() for _ in texts]
        holders: defaultdict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(texts if self.triples else ()):
            for word in set(key_of(text).split()):
                holders[word].append(number)
        for triple in self.triples if texts else ():
            words = set(key_of(" ".join(triple)).split())
            said = Counter(chain.from_iterable(holders[word] for word in words))
            best, _ = min(said.items(), key=lambda each: (-each[1], each[0]), default=(0, 0))
            extractions[best].triples.append(triple)
        return extractions

    def _passage(self, piece: Piece, extraction: Extraction, *, opens: bool) -> Passage:
        related = {
            triple: (subject, object_)
            for triple in extraction.triples
            if (subject := _name_key(triple[0])) and (object_ := _name_key(triple[2]))
        }
        entities = entities_in(piece.body, self.title)
        extracted = [*map(_name_key, extraction.names), *chain.from_iterable(related.values())]
        for key in filter(None, extracted):
            entities[key] = min(entities.get(key, EntityRole.NAME), EntityRole.NAME)
        if not opens:  # or a long document would fill all the links of what it is about
            entities = {key: max(role, EntityRole.NAME) for key, role in entities.items()}
            entities |= dict.fromkeys(entities_in("", self.title), EntityRole.WORD)
        entities = dict.fromkeys(entities_in(piece.lead), EntityRole.WORD) | entities
        keywords = code_keywords_in(f"{self.title or ''}\n{piece.text}") - entities.keys()
        return Passage(
            source_id=self.id,
            title=self.title,
            text=piece.text,
            span=piece.span,
            subject=_name_key(subject_of(piece.body, self.title) or "") if opens else "",
            entities=dict(sorted(entities.items())),
            triples=list(related),
            relations=list(related.values()),
            keywords=sorted(keywords),
            page=piece.page,
        )


def _name_key(name: str) -> str:
    return " ".join(key_of(name).split(" ")[:LONGEST_NAME])
