"""The one place that spells Redis keys. docs/storage.md says what each holds."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import quote


def api_keys_key(namespace: str) -> str:
    return f"{namespace}:api-keys"


def any_key(namespace: str) -> str:
    return f"{namespace}:*"


def any_answer(namespace: str) -> str:
    return f"{namespace}:answer:*"


class LogKeys(NamedTuple):
    """How far the memory has come in the log, and which generations it is written to."""

    generations: str
    applied: str
    replayed: str
    announced: str
    ahead: str
    refused: str
    deaths: str
    republished: str
    intake: str
    pruning: str
    watershed: str
    evictions: str
    keyless: str
    allowances: str


def log_keys(namespace: str) -> LogKeys:
    return LogKeys._make(_names(f"{namespace}:{{log}}", LogKeys._fields))


def loss_detector_key(namespace: str, name: str) -> str:
    return f"{namespace}:{{log}}:witness:{name}"


def proxy_skips_key(namespace: str, hour: int) -> str:
    return f"{namespace}:{{log}}:proxy-skips:{hour}"


def distiller_key(namespace: str, name: str) -> str:
    return f"{namespace}:{{log}}:distiller:{name}"


def unpublished_keys(namespace: str) -> list[str]:
    """There are several, so that the nodes of a cluster share them."""
    return [f"{namespace}:unpublished-{number}" for number in range(8)]


def piece_keys(namespace: str, terms: str) -> tuple[str, str]:
    """A rebuild's pieces that wait, and those that workers have taken."""
    prefix = f"{namespace}:{{log}}:pieces:{terms}"
    return f"{prefix}:waiting", f"{prefix}:taken"


@dataclass(frozen=True)
class SideKeys:
    """What a tenant has outside the generations: no replay makes it."""

    namespace: str
    tenant: str

    def has(self, key: str) -> bool:
        """Whether a key is the tenant's, in a generation or outside."""
        owner = key.removeprefix(f"{self.namespace}:").split(":")[1:2]
        return [name.strip("{}").partition("/")[0] for name in owner] == [_escape(self.tenant)]

    def answer(self, problem_id: str | None = None) -> str:
        """Without an id, a pattern that matches all."""
        return self._key("answer", problem_id)

    def question(self, problem_id: str | None = None) -> str:
        return self._key("question", problem_id)

    @property
    def recent_answers(self) -> str:
        return self._key("recent", "answers")

    @property
    def recent_runs(self) -> str:
        return self._key("recent", "runs")

    def progress(self, problem_id: str) -> str:
        return self._key("progress", problem_id)

    def abandoned(self, problem_id: str) -> str:
        return self._key("abandoned", problem_id)

    def run(self, run_id: str | None = None) -> str:
        return self._key("run", run_id)

    def transcript(self, run_id: str | None = None) -> str:
        return self._key("transcript", run_id)

    def bookmarks(self, name: str | None = None) -> str:
        return self._key("bookmarks", name)

    def link(self, name: str | None = None) -> str:
        return self._key("link", name)

    def beginning(self, name: str | None = None) -> str:
        return self._key("beginning", name)

    def forgotten_trace(self, name: str) -> str:
        return self._key("forgotten-trace", name)

    def citing(self, source_id: str | None = None) -> str:
        return self._key("citing", source_id)

    def extraction(self, content_hash: str) -> str:
        return self._key("extraction", content_hash)

    def extracted(self, source_id: str) -> str:
        return self._key("extracted", source_id)

    def spans(self, run_id: str) -> tuple[str, str, str]:
        """A trace's buffer, and the expiries and sizes of all the tenant's, in one cluster slot."""
        prefix = f"{self.namespace}:spans:{{{_escape(self.tenant)}}}"
        return f"{prefix}:trace:{_escape(run_id)}", f"{prefix}:expiries", f"{prefix}:sizes"

    def _key(self, kind: str, name: str | None) -> str:
        return f"{self.namespace}:{kind}:{_escape(self.tenant)}:{_escape(name) if name else '*'}"


class ShardKeys(NamedTuple):
    """In the order that the shard scripts read them."""

    vectors: str
    sources: str
    placements: str
    steps: str
    holders: str
    members: str
    floor: str
    crowd: str
    spare_steps: str
    keywords: str
    keyword_filings: str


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
    floor: str
    passage_crowd: str
    spare_passages: str


class HeadKeys(NamedTuple):
    heads: str
    ages: str
    floor: str
    lists: str
    forgotten: str


class RunPieceKeys(NamedTuple):
    """They lie in the shard of the run's head. All but the first are shared by its runs."""

    pieces: str
    growing: str
    unstored: str
    floor: str


class VerdictKeys(NamedTuple):
    """A tenant has one set of these, in its first shard."""

    verdicts: str
    marks: str
    pardons: str
    tally: str
    floor: str
    mutings: str
    owners: str
    shadowed: str
    revisions: str


class EvidenceKeys(NamedTuple):
    """A tenant has one set of these, in its first shard.

    They keep the names of format 2, so that one script takes out a run of either format.
    """

    precedents: str
    precedent_filings: str
    postings: str
    observations: str
    failures: str
    topics: str
    floor: str
    task_vectors: str
    task_crowd: str
    changes: str


_Group = TypeVar("_Group", ShardKeys, GraphKeys, HeadKeys, VerdictKeys, EvidenceKeys)


@dataclass(frozen=True)
class Keys:
    namespace: str
    generation: str

    @property
    def tenants(self) -> str:
        return f"{self._prefix}:tenants"

    @property
    def due_runs(self) -> str:
        return f"{self._prefix}:due"

    def run_pieces(self, tenant: str, number: int, source_id: str) -> RunPieceKeys:
        pieces, *shared = _names(self._shard_prefix(tenant, number), RunPieceKeys._fields)
        return RunPieceKeys(f"{pieces}:{_escape(source_id)}", *shared)

    def heads(self, tenant: str, number: int) -> HeadKeys:
        return self._group(HeadKeys, tenant, number)

    def shard(self, tenant: str, number: int) -> ShardKeys:
        return self._group(ShardKeys, tenant, number)

    def graph(self, tenant: str, number: int) -> GraphKeys:
        return self._group(GraphKeys, tenant, number)

    def verdicts(self, tenant: str) -> VerdictKeys:
        return self._group(VerdictKeys, tenant, 0)

    def evidence(self, tenant: str) -> EvidenceKeys:
        return self._group(EvidenceKeys, tenant, 0)

    def centroids(self, tenant: str) -> str:
        return f"{self._shard_prefix(tenant, 0)}:centroids"

    def lineage(self, tenant: str) -> str:
        return f"{self._shard_prefix(tenant, 0)}:lineage"

    def ancestry(self, tenant: str) -> str:
        return f"{self._shard_prefix(tenant, 0)}:ancestry"

    def _group(self, group: type[_Group], tenant: str, number: int) -> _Group:
        return group._make(_names(self._shard_prefix(tenant, number), group._fields))

    def _shard_prefix(self, tenant: str, number: int) -> str:
        # The braces put one shard's keys in one cluster slot, so that a script can reach them all.
        return f"{self._prefix}:{{{_escape(tenant)}/{number}}}"

    @property
    def _prefix(self) -> str:
        return f"{self.namespace}:{self.generation}"


def any_generation(namespace: str) -> str:
    return f"{namespace}:g{'[0-9a-f]' * 8}:*"


def generation_of(namespace: str, key: str) -> str:
    return key.removeprefix(f"{namespace}:").partition(":")[0]


@lru_cache(4096)
def _names(prefix: str, fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{prefix}:{name}" for name in fields)


@lru_cache(4096)
def _escape(text: str) -> str:
    return quote(text, safe="")
