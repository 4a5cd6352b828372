"""Reads one generation of the memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import orjson
from pydantic import BaseModel

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import GraphKeys, Keys, ShardKeys
from hippostream.lessons.agreement import Agreement, Policy
from hippostream.lessons.evidence import TOPIC_LENGTH
from hippostream.lessons.lesson import Lesson
from hippostream.lessons.playbook import Playbook
from hippostream.lessons.rules import Written
from hippostream.memory.model.changes import Muting, Source, Verdict
from hippostream.memory.model.document import Passage, StoredDocument
from hippostream.memory.model.generation import Generation
from hippostream.memory.model.revisions import written_from
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.memory.model.utility import FailedCalls, Spending, Trial, signs_of_harm
from hippostream.memory.store.centroids import CentroidStore
from hippostream.memory.store.evidence import EvidenceStore
from hippostream.memory.store.heads import HeadStore
from hippostream.memory.store.lineage import LineageStore
from hippostream.memory.store.run_pieces import RunPieceStore
from hippostream.memory.store.side.answers import AnswerStore
from hippostream.memory.store.side.runs import RunStore
from hippostream.memory.store.side.spans import SpanStore
from hippostream.memory.store.steps import StepReader
from hippostream.memory.store.verdicts import VerdictStore
from hippostream.schemas import Recalled
from hippostream.schemas.inputs import pseudonym_of
from hippostream.schemas.lessons import is_learned

_SAMPLED = 20


class Stats(BaseModel):
    trajectories: int = 0
    steps: int = 0
    index_entries: int = 0
    """Fewer than the steps, where rewordings share one."""
    documents: int = 0
    passages: int = 0
    verdicts: int = 0
    missing: int = 0
    """Acknowledged records, of any tenant, that Redis has lost and has yet to take in again."""
    trial: Trial | None = None
    """Null unless there has been a control group."""
    failed_calls: FailedCalls | None = None
    """Null unless runs have been published with their side of the trial."""
    calls: Spending | None = None
    tokens: Spending | None = None
    """Null unless such runs have stated their `usage`."""
    warnings: list[str] = []
    """Says so if the verdicts or the failed calls show that the memory does harm."""


class Store:
    def __init__(self, database: Database, namespace: str, generation: Generation) -> None:
        self.database = database
        self.generation = generation
        self.keys = Keys(namespace, generation.name)
        self.heads = HeadStore(database, self.keys, generation.shards)
        self.run_pieces = RunPieceStore(database, self.keys, generation.shards)
        self.verdicts = VerdictStore(database, self.keys)
        self.answers = AnswerStore(database, namespace)
        self.runs = RunStore(database, namespace)
        self.spans = SpanStore(database, namespace)
        self.lineage = LineageStore(database, self.keys)

    def evidence(self, tenant: str) -> EvidenceStore:
        return EvidenceStore(self.database, self.keys.evidence(tenant), self.verdicts, tenant)

    def steps(self, tenant: str) -> StepReader:
        return StepReader(self.database, self._shards(tenant))

    def centroids(self, tenant: str) -> CentroidStore:
        return CentroidStore(self.database, self.keys.centroids(tenant), self.generation.shards)

    async def raise_floor(self, tenant: str, floor: int) -> None:
        """The centroids go first, since what is placed above the floor is placed without them."""
        await self.centroids(tenant).drop_below(floor)
        await self.heads.raise_floor(tenant, floor)

    async def tenants(self) -> list[str]:
        return sorted(await self.database.read("SMEMBERS", self.keys.tenants))

    async def source(self, tenant: str, source_id: str) -> Source | None:
        return (await self.heads.sources(tenant, [source_id])).get(source_id)

    async def item(self, tenant: str, item_id: str) -> Recalled | None:
        """A step, a passage or a lesson by its id, whether it is retired or not."""
        for steps, graph in zip(self._shards(tenant), self.graph_shards(tenant), strict=True):
            if record := await self.database.read("HGET", graph.passages, item_id):
                return Passage.model_validate_json(record).recalled(item_id)
            first = steps.holders, f"[{item_id}0", f"({item_id}:", "LIMIT", 0, 1
            for holder in await self.database.read("ZRANGEBYLEX", *first):
                source = await self.source(tenant, holder[len(item_id) + 1 :])
                if isinstance(source, StoredTrajectory) and item_id in source.step_ids:
                    return source.recalled(source.step_ids.index(item_id))
        return await self._lesson(tenant, item_id)

    async def _lesson(self, tenant: str, lesson_id: str) -> Recalled | None:
        if not is_learned(lesson_id):
            return None
        playbook = Playbook(self.evidence(tenant), "", Agreement(Policy()))
        [(topic, rows)] = (await playbook.read([lesson_id[:TOPIC_LENGTH]])).items()
        if not rows:
            return None
        found = (each for each in await playbook.about(topic) if each.id == lesson_id)
        # One that is drawn for each task anew has no text of its own.
        lesson = next(found, Lesson(lesson_id, "practice", "A lesson of like tasks.", rows, ""))
        return Recalled(**lesson.as_item(lesson.text).model_dump(), score=0)

    async def holds_all(
        self, tenant: str, source_ids: Sequence[str], may_lack: Collection[str] = ()
    ) -> bool:
        """Those in `may_lack` only must not have been retracted."""
        heads = (await self.heads.get(tenant, source_ids)).items()
        return all(head.live or (id_ in may_lack and not head.retracted) for id_, head in heads)

    async def has_forgotten(self, tenant: str, data_subject: str, begun_at: int) -> bool:
        """Whether this person has been forgotten since that time."""
        [person] = await self.heads.read([(tenant, pseudonym_of(tenant, data_subject))])
        return person.head.ends(begun_at)

    async def muted(self, tenant: str) -> set[str]:
        """Items' ids and tools' names."""
        held = await self.database.read("HVALS", self.keys.verdicts(tenant).mutings)
        return {each.target for each in map(Muting.model_validate_json, held) if each.muted}

    async def written(self, tenant: str) -> Mapping[str, Written]:
        """Returns the rules and the edits, by the ids of their lessons."""
        held = await self.database.read("HVALS", self.keys.verdicts(tenant).revisions)
        return written_from(tuple(held))

    async def verdict(self, tenant: str, problem_id: str) -> Verdict | None:
        held = await self.database.read("HGET", self.keys.verdicts(tenant).verdicts, problem_id)
        return Verdict.model_validate_json(held) if held else None

    async def passages_of(self, tenant: str, document: StoredDocument) -> dict[str, Passage]:
        graph = self.keys.graph(tenant, document.shard(self.generation.shards))
        filing = await self.database.read("HGET", graph.filings, document.id)
        if not (ids := list(orjson.loads(filing)["passages"]) if filing else []):
            return {}
        records = zip(ids, await self.database.read("HMGET", graph.passages, *ids), strict=True)
        return {id_: Passage.model_validate_json(record) for id_, record in records if record}

    async def stats(self, tenant: str) -> Stats:
        shards = zip(self._shards(tenant), self.graph_shards(tenant), strict=True)
        crowded, *totals = await self.sizes(
            [s.crowd, s.sources, s.steps, s.vectors, g.documents, g.passages] for s, g in shards
        )
        totals += await self.sizes([[self.keys.verdicts(tenant).verdicts]])
        counts = dict(zip(Stats.model_fields, totals, strict=False))
        counts["index_entries"] += crowded
        trial, failed_calls = (
            await self.verdicts.trial(tenant),
            await self.evidence(tenant).failed_calls(),
        )
        feedback = await self.verdicts.with_and_without_items(tenant)
        warnings = signs_of_harm(trial, feedback, failed_calls)
        calls, tokens = await self.evidence(tenant).spending()
        return Stats(
            **counts,
            trial=trial,
            failed_calls=failed_calls,
            calls=calls,
            tokens=tokens,
            warnings=warnings,
        )

    async def sample_index(self, tenant: str) -> tuple[int, int]:
        """How many unusual entries were sought by their own vectors, and how many were found."""
        sets = [key for shard in self._shards(tenant) for key in (shard.vectors, shard.crowd)]
        sets += [
            key for g in self.graph_shards(tenant) for key in (g.passage_vectors, g.passage_crowd)
        ]
        sought = found = 0
        for key in sets:  # one at a time, as an exact search of a large one takes a while
            [reply] = await self.database.run(
                [RedisCall("general/sample_index", [key], [_SAMPLED])]
            )
            sought, found = sought + reply[0], found + reply[1]
        return sought, found

    async def sizes(self, keys_by_shard: Iterable[Sequence[str]]) -> list[int]:
        """The size of each hash or vector set, summed over the shards."""
        replies = await self.database.run(
            [RedisCall("general/count", keys, []) for keys in keys_by_shard]
        )
        return [sum(sizes) for sizes in zip(*replies, strict=True)]

    def graph_shards(self, tenant: str) -> list[GraphKeys]:
        return [self.keys.graph(tenant, number) for number in range(self.generation.shards)]

    def _shards(self, tenant: str) -> list[ShardKeys]:
        return [self.keys.shard(tenant, number) for number in range(self.generation.shards)]
