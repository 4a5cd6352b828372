"""Reads and replaces the heads of one generation."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import HeadKeys, Keys
from hippostream.memory.model.alias import alias_of, head_shard_of, is_alias, mark_of
from hippostream.memory.model.changes import END_OF_TIME, Source
from hippostream.memory.model.document import StoredDocument
from hippostream.memory.model.head import Head, Shard
from hippostream.memory.model.listing import Position, SourceFilter, Stretch
from hippostream.memory.model.trajectory import StoredTrajectory

Identity = tuple[str, str]
"""A tenant and a source's id."""

_HEADS_A_SCRIPT = 64


@dataclass(frozen=True)
class StoredHead:
    """A head as it was read."""

    identity: Identity
    text: str
    floor: int

    @cached_property
    def as_written(self) -> Head:
        return Head.model_validate_json(self.text) if self.text else Head(floor=self.floor)

    @property
    def head(self) -> Head:
        return self.as_written.above(self.floor)


@dataclass(frozen=True)
class HeadStore:
    database: Database
    keys: Keys
    shards: int

    async def read(self, identities: Sequence[Identity]) -> list[StoredHead]:
        by_shard: defaultdict[tuple[str, int], list[Identity]] = defaultdict(list)
        for tenant, name in identities:
            by_shard[tenant, head_shard_of(name, self.shards)].append((tenant, name))
        pages = [
            (self.keys.heads(*shard), its[start : start + _HEADS_A_SCRIPT])
            for shard, its in by_shard.items()
            for start in range(0, len(its), _HEADS_A_SCRIPT)
        ]
        calls = [
            RedisCall("heads/read_heads", keys, [name for each in page for name in _names(each)])
            for keys, page in pages
        ]
        read = {
            identity: StoredHead(identity, text, int(floor))
            for (_, page), (floor, *texts) in zip(
                pages, await self.database.run(calls), strict=True
            )
            for identity, text in zip(page, texts, strict=True)
        }
        return [read[identity] for identity in identities]

    async def get(self, tenant: str, source_ids: Iterable[str]) -> dict[str, Head]:
        read = await self.read([(tenant, source_id) for source_id in source_ids])
        return {held.identity[1]: held.head for held in read}

    async def swap(
        self, offers: Sequence[tuple[StoredHead, Head]], *, when_full: bool
    ) -> list[bool]:
        """For each, whether the head is now the offered one. Not if it has changed meanwhile."""
        calls = {}
        for held, head in offers:
            is_gone = head.is_empty and head.settled
            text = "" if is_gone else head.model_dump_json(exclude_defaults=True)
            if text != held.text:
                is_nameless = head.is_nameless or is_alias(held.identity[1])
                age = head.live.time if head.live else ""
                arguments = (
                    *_names(held.identity),
                    held.text,
                    held.floor,
                    text,
                    int(is_nameless),
                    age,
                    *_relisting(held, head),
                )
                calls[held] = RedisCall(
                    "heads/swap_head", self._keys_of(held.identity), arguments, when_full
                )
        tenants = {held.identity[0] for held in calls if not held.text}
        enrolments = [command(self.keys.tenants, "SADD", t, when_full=when_full) for t in tenants]
        replies = await self.database.run([*enrolments, *calls.values()], durably=True)
        swapped = dict(zip(calls, replies[len(enrolments) :], strict=True))
        return [bool(swapped.get(held, True)) for held, _ in offers]

    async def record(self, identity: Identity, shard: Shard) -> Source | None:
        """What a shard holds of a source, which is all but its metadata."""
        tenant, source_id = identity
        record = await self.database.read("HGET", self._records_key(tenant, shard), source_id)
        return _parsed(source_id, shard, record) if record else None

    async def sources(self, tenant: str, source_ids: Sequence[str]) -> dict[str, Source]:
        """Reads those of these sources that are live, in two round trips."""
        heads = await self.get(tenant, source_ids)
        copies = [
            (source_id, head.live.metadata, shard)
            for source_id, head in heads.items()
            if head.live
            for shard in head.shards
        ]
        calls = [
            command(self._records_key(tenant, shard), "HGET", source_id, when_full=True)
            for source_id, _, shard in copies
        ]
        records = zip(copies, await self.database.run(calls), strict=True)
        return {
            source_id: _parsed(source_id, shard, record, orjson.loads(metadata))
            for (source_id, metadata, shard), record in records
            if record
        }

    async def listed(
        self, tenant: str, only: SourceFilter, below: Position | None, count: int
    ) -> Stretch:
        """The work is bounded, so where conditions seldom meet it may be short, and yet go on."""
        arguments = orjson.dumps(only.conditions()), str(below or Position(END_OF_TIME, "")), count
        replies = await self.database.run(
            [RedisCall("heads/list_sources", keys, arguments) for keys in self.of_tenant(tenant)]
        )
        end = max((Position.parse(end) for _, end in replies if end), default=None)
        positions = (Position.parse(each) for found, _ in replies for each in found)
        found = sorted((each for each in positions if not end or each >= end), reverse=True)
        return Stretch(found[:count], found[count - 1] if len(found) > count else end)

    async def ids(self, tenant: str) -> AsyncIterator[list[str]]:
        """Yields the ids of a tenant's sources in pages. An id may come twice."""
        for keys in self.of_tenant(tenant):
            async for page in self.database.scan("hscan", keys.heads):
                yield list(page)

    async def aliases(self, tenant: str) -> AsyncIterator[list[str]]:
        """Yields the aliases of forgotten sources, which name a head as an id does."""
        for keys in self.of_tenant(tenant):
            async for page in self.database.scan("hscan", keys.forgotten):
                yield list(page)

    async def names(self, tenant: str) -> AsyncIterator[list[str]]:
        """The ids, and then the aliases."""
        for pages in (self.ids(tenant), self.aliases(tenant)):
            async for page in pages:
                yield page

    async def sample(self, tenant: str, count: int) -> list[str]:
        """The ids of up to `count` live sources of one shard, at random."""
        return list(await self.database.read("ZRANDMEMBER", self.keys.heads(tenant, 0).ages, count))

    async def live_count(self, tenant: str) -> int:
        return sum([await self.database.read("ZCARD", k.ages) for k in self.of_tenant(tenant)])

    async def not_after(self, tenant: str, time: int, most: int) -> list[str]:
        """Up to `most` sources of each shard whose live version is no later than a time."""
        found = []
        for keys in self.of_tenant(tenant):
            found += await self.database.read("ZRANGEBYSCORE", keys.ages, 0, time, "LIMIT", 0, most)
        return found

    async def drop(self, read: Sequence[StoredHead]) -> int:
        """Drops the heads of sources that are gone. Returns how many were unchanged since read."""
        calls = []
        for held in read:  # first, or they would turn away a new head's first revisions
            (tenant, name), head = held.identity, held.head
            filings = [self._filings_key(tenant, shard) for shard in head.shards]
            filings += [self.keys.evidence(tenant).precedent_filings] * head.has_evidence
            calls += [command(key, "HDEL", mark_of(name), when_full=True) for key in filings]
        await self.database.run(calls, durably=True)
        return sum(await self.swap([(held, Head()) for held in read], when_full=True))

    async def floor(self, tenant: str) -> int:
        """Just after the tenant's last removal, or 0."""
        key = self.keys.heads(tenant, 0).floor
        return int(await self.database.read("GET", key) or 0)

    async def raise_floor(self, tenant: str, floor: int) -> None:
        calls = [
            RedisCall("heads/raise_floor", [k.floor], [floor], True) for k in self.of_tenant(tenant)
        ]
        enrolment = command(self.keys.tenants, "SADD", tenant, when_full=True)
        await self.database.run([enrolment, *calls], durably=True)

    def of_tenant(self, tenant: str) -> list[HeadKeys]:
        return [self.keys.heads(tenant, number) for number in range(self.shards)]

    def _keys_of(self, identity: Identity) -> HeadKeys:
        tenant, source_id = identity
        return self.keys.heads(tenant, head_shard_of(source_id, self.shards))

    def _filings_key(self, tenant: str, shard: Shard) -> str:
        if shard.kind == StoredTrajectory.kind:
            return self.keys.shard(tenant, shard.number).placements
        return self.keys.graph(tenant, shard.number).filings

    def _records_key(self, tenant: str, shard: Shard) -> str:
        if shard.kind == StoredTrajectory.kind:
            return self.keys.shard(tenant, shard.number).sources
        return self.keys.graph(tenant, shard.number).documents


def _names(identity: Identity) -> tuple[str, str]:
    return identity[1], alias_of(identity[1])


def _parsed(source_id: str, shard: Shard, record: str, metadata: Any = None) -> Source:
    model = StoredTrajectory if shard.kind == StoredTrajectory.kind else StoredDocument
    return model(id=source_id, metadata=metadata, **orjson.loads(record))


def _relisting(held: StoredHead, head: Head) -> tuple[str, str]:
    """The entries that go from the lists, and those that come."""
    before = held.as_written
    if (before.live, before.label) == (head.live, head.label):
        return "", ""
    return " ".join(before.list_entries), " ".join(head.list_entries)
