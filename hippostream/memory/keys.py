"""The one place that spells Redis keys. docs/storage.md says what each holds."""

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote


def generation_key(namespace: str) -> str:
    return f"{namespace}:generation"


def answer_key(namespace: str, tenant: str, problem_id: str) -> str:
    return f"{namespace}:answer:{_escape(tenant)}:{_escape(problem_id)}"


class ShardKeys(NamedTuple):
    """In the order that the shard scripts read them."""

    vectors: str
    sources: str
    placements: str
    steps: str
    holders: str
    members: str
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
        # The braces put one shard's keys in one cluster slot, so that a script can reach them all.
        tag = f"{{{_escape(tenant)}/{number}}}"
        return ShardKeys(*(f"{self._prefix}:{tag}:{name}" for name in ShardKeys._fields))

    @property
    def _prefix(self) -> str:
        return f"{self.namespace}:{self.generation}"


def _escape(text: str) -> str:
    return quote(text, safe="")
