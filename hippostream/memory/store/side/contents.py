"""All the text that Redis holds for a tenant, whatever wrote it."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from hippostream.bookkeeping.unpublished import Unpublished
from hippostream.database import Database
from hippostream.database.keys import SideKeys, any_key


class HeldText(NamedTuple):
    key: str
    name: str
    """A hash's field or a set's member. For the key itself, its own name."""
    value: str = ""


async def contents(database: Database, namespace: str, tenant: str) -> AsyncIterator[HeldText]:
    """Yields a tenant's texts in every generation.

    Vector sets are skipped, since a hash holds each of their names too.
    """
    async for key, (piece, _) in Unpublished(database, namespace).of(tenant):
        yield HeldText(key, piece.id, piece.model_dump_json())
    async for keys in database.scan("scan", match=any_key(namespace)):
        for key in filter(SideKeys(namespace, tenant).has, keys):
            kind = await database.read("TYPE", key)
            value = await database.read("GET", key) if kind == "string" else None
            yield HeldText(key, key.removeprefix(f"{namespace}:"), value or "")
            if kind in ("hash", "set", "zset"):
                async for page in database.scan(f"{kind[0]}scan", key):
                    for each in page:
                        name = each[0] if kind == "zset" else each
                        yield HeldText(key, name, page[name] if kind == "hash" else "")
