"""A short list of a tenant's latest changes, by which a process knows what it may go on holding."""

from dataclasses import dataclass
from typing import NamedTuple

from hippostream.database import Database
from hippostream.database.connections import RedisCall

LIFETIME_S = 600
EVERYTHING = "*"
"""Both are as in shared/changes.lua."""


class Changes(NamedTuple):
    cursor: str
    topics: list[list[str]] | None
    """Those of each change, or None if anything may have changed."""


@dataclass(frozen=True)
class ChangedTopics:
    database: Database
    key: str

    async def since(self, cursor: str | None) -> Changes:
        asking = RedisCall("evidence/read_changes", [self.key], [] if cursor is None else [cursor])
        [(latest, *known)] = await self.database.run([asking])
        return Changes(latest, [each.split() for each in known[0]] if known else None)

    def noting(self, topic: str = EVERYTHING) -> RedisCall:
        """It must follow the change in the same round trip."""
        return RedisCall("evidence/note_change", [self.key], [topic], when_full=True)
