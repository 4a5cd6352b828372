"""Reads which of one tenant's trajectories hold a keyword, across its shards."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall
from hippostream.database.keys import ShardKeys
from hippostream.memory.store.exact_search import having


class Holders(NamedTuple):
    """The sources that hold a keyword."""

    counts: Sequence[int]
    """There is one count for each shard."""
    first: Sequence[str] = ()

    @property
    def total(self) -> int:
        return sum(self.counts)


Held = tuple[int, dict[str, Holders]]
"""How many sources there are, and each keyword's holders."""


class KeywordReader:
    def __init__(self, database: Database, shards: Sequence[ShardKeys]) -> None:
        self.seen_on: dict[str, int] = {}
        """The shard of each holder that it has listed."""
        self._database = database
        self._shards = shards

    async def counts(self, keywords: Sequence[str]) -> Held:
        """Counts the sources that hold each keyword, without listing them."""
        calls = [
            RedisCall("steps/count_keywords", [s.keywords, s.sources], keywords)
            for s in self._shards
        ]
        sizes, *counts = zip(*await self._database.run(calls), strict=True)
        return sum(sizes), dict(zip(keywords, map(Holders, counts), strict=True))

    async def holders(self, keywords: Sequence[str], most: int) -> Held:
        """The first by their ids, in one round trip."""
        return await self._listed(dict.fromkeys(range(len(self._shards)), keywords), most)

    async def holders_by_topic(self, keywords: Sequence[str], most: int) -> Held:
        """Where a word's holders gather in a few shards, only those are asked for a list."""
        sources, counted = await self.counts(keywords)
        wanted: defaultdict[int, list[str]] = defaultdict(list)
        for keyword, (counts, _) in counted.items():
            lacking = most
            for shard in sorted(range(len(counts)), key=counts.__getitem__, reverse=True):
                if lacking <= 0 or not counts[shard]:
                    break
                wanted[shard].append(keyword)
                lacking -= counts[shard]
        _, listed = await self._listed(wanted, most)
        return sources, counted | {k: counted[k]._replace(first=h.first) for k, h in listed.items()}

    async def holders_among(
        self, source_ids: Sequence[str], keywords: Sequence[str]
    ) -> dict[str, list[str]]:
        prefixes = [f"{keyword}\0" for keyword in keywords]
        shards = await asyncio.gather(
            *(having(self._database, s.keywords, prefixes, source_ids) for s in self._shards)
        )
        return {
            keyword: [source_ids[number] for numbers in held for number in numbers]
            for keyword, *held in zip(keywords, *shards, strict=True)
        }

    async def _listed(self, wanted: Mapping[int, Sequence[str]], most: int) -> Held:
        """Lists the sources that hold the keywords, which `wanted` gives for each shard."""
        keys = {n: [self._shards[n].keywords, self._shards[n].sources] for n in wanted}
        calls = [
            RedisCall("steps/read_keywords", keys[n], [most, *its]) for n, its in wanted.items()
        ]
        replies = map(orjson.loads, await self._database.run(calls))
        counts = defaultdict[str, list[int]](lambda: [0] * len(self._shards))
        sources, holders = 0, defaultdict[str, list[str]](list)
        for (shard, keywords), (size, held) in zip(wanted.items(), replies, strict=True):
            sources += size
            for keyword, (count, source_ids) in zip(keywords, held, strict=True):
                counts[keyword][shard] = count
                holders[keyword] += source_ids
                self.seen_on |= dict.fromkeys(source_ids, shard)
        return sources, {k: Holders(its, sorted(holders[k])[:most]) for k, its in counts.items()}
