"""The one place that spells Redis keys. docs/storage.md says what each holds."""

from dataclasses import dataclass
from typing import NamedTuple, Self
from urllib.parse import quote


def generation_key(namespace: str) -> str:
    return f"{namespace}:generation"


def answer_key(namespace: str, tenant: str, problem_id: str) -> str:
    return f"{namespace}:answer:{_escape(tenant)}:{_escape(problem_id)}"


def extraction_key(namespace: str, tenant: str, content_hash: str) -> str:
    return f"{namespace}:extraction:{_escape(tenant)}:{content_hash}"


class Shelf(NamedTuple):
    """Where a shard keeps the sources of one kind. A head names it as `kind/shard`."""

    kind: str
    shard: int

    @classmethod
    def parse(cls, name: str) -> Self:
        kind, _, shard = name.partition("/")
        return cls(kind, int(shard))

    def __str__(self) -> str:
        return f"{self.kind}/{self.shard}"


class ShardKeys(NamedTuple):
    """In the order that the shard scripts read them."""

    vectors: str
    sources: str
    placements: str
    steps: str
    holders: str
    members: str
    offsets: str


class GraphKeys(NamedTuple):
    """A shard's documents, in the order that the graph scripts read them."""

    documents: str
    filings: str
    passages: str
    mentions: str
    relations: str
    subjects: str
    passage_vectors: str
    subject_vectors: str
    triple_vectors: str
    offsets: str


@dataclass(frozen=True)
class Keys:
    namespace: str
    generation: str

    @property
    def tenants(self) -> str:
        return f"{self._prefix}:tenants"

    def head(self, tenant: str, source_id: str) -> str:
        return f"{self._prefix}:head:{_escape(tenant)}:{_escape(source_id)}"

    def shard(self, tenant: str, number: int) -> ShardKeys:
        prefix = self._shard_prefix(tenant, number)
        return ShardKeys(*(f"{prefix}:{name}" for name in ShardKeys._fields))

    def graph(self, tenant: str, number: int) -> GraphKeys:
        prefix = self._shard_prefix(tenant, number)
        return GraphKeys(*(f"{prefix}:{name}" for name in GraphKeys._fields))

    def _shard_prefix(self, tenant: str, number: int) -> str:
        # The braces put one shard's keys in one cluster slot, so that a script can reach them all.
        return f"{self._prefix}:{{{_escape(tenant)}/{number}}}"

    @property
    def _prefix(self) -> str:
        return f"{self.namespace}:{self.generation}"


def _escape(text: str) -> str:
    return quote(text, safe="")
