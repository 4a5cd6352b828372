"""Searches among a few chosen sources, which an index may not find among all the others."""

import asyncio
from collections.abc import Sequence
from typing import Any

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall

MOST_SCORED = 8_000
"""Past so many items of one shard, the remaining sources are left to the index."""


async def scored(
    database: Database,
    script: str,
    shards: Sequence[Sequence[str]],
    vector: bytes,
    source_ids: Sequence[str],
    *options: str,
) -> list[Any]:
    """Gives a row for each element, nearest first. A row begins with its score and element."""

    async def of_shard(keys: Sequence[str]) -> list[Any]:
        rest, rows = source_ids, list[Any]()
        while rest and len(rows) < MOST_SCORED:  # a script takes only a few, to be short
            [reply] = await database.run(
                [RedisCall(script, keys, [vector, orjson.dumps(rest), *options])]
            )
            taken, more = orjson.loads(reply)
            rest, rows = rest[taken:], [*rows, *more]
        return rows

    rows = [row for rows in await asyncio.gather(*map(of_shard, shards)) for row in rows]
    return sorted(
        {row[1]: row for row in reversed(rows)}.values(), key=lambda row: (-row[0], row[1])
    )


async def having(
    database: Database, key: str, prefixes: Sequence[str], suffixes: Sequence[str]
) -> list[list[int]]:
    """Says for each prefix which suffixes, by their indexes, complete it to a set's member."""
    if not suffixes:
        return [[] for _ in prefixes]
    [reply] = await database.run(
        [RedisCall("general/having", [key], [orjson.dumps(prefixes), orjson.dumps(suffixes)])]
    )
    return list(map(list, orjson.loads(reply)))
