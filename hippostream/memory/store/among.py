"""Searches among a few chosen sources, which an index may not find among all the others."""

import asyncio
from collections.abc import Sequence
from typing import Any

import orjson

from hippostream.database import Database
from hippostream.database.connections import Call

MOST_SCORED = 8_000
"""Items of one shard. Past that, the remaining sources are left to the index."""


async def scored(
    database: Database,
    script: str,
    shards: Sequence[Sequence[str]],
    vector: bytes,
    source_ids: Sequence[str],
    *options: str,
) -> list[Any]:
    """Rows that begin with a score and an element: each element once, and the nearest first."""

    async def of_shard(keys: Sequence[str]) -> list[Any]:
        rest, rows = source_ids, list[Any]()
        while rest and len(rows) < MOST_SCORED:  # a script takes only a few, to be short
            [reply] = await database.run(
                [Call(script, keys, [vector, orjson.dumps(rest), *options])]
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
    """For each prefix, the numbers of the suffixes with which it is in a sorted set."""
    if not suffixes:
        return [[] for _ in prefixes]
    [reply] = await database.run(
        [Call("general/having", [key], [orjson.dumps(prefixes), orjson.dumps(suffixes)])]
    )
    return list(map(list, orjson.loads(reply)))
