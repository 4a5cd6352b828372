"""How much of each growing run the log has, so that any gateway can publish only what is new.

A bookmark holds only hashes and counts, under a hash, so it can stay when its person is forgotten.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from hippostream.bookkeeping.unpublished import Unpublished
from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import SideKeys
from hippostream.schemas.fields import digest, now_ms
from hippostream.schemas.pieces import TimedPiece

LIFETIME_S = 24 * 3600


class Bookmark(NamedTuple):
    opened_at: int
    time: int = 0
    piece: str | None = None
    """The run's last piece up to here."""
    length: int = 0
    """How many messages that piece and those before it hold."""
    number: int = 1
    """A run that has too many steps goes on in a part with the next number."""
    stated: Mapping[str, str] = {}
    """A hash of each field that a piece has stated, and that need not be stated again."""
    secrets: str = ""
    """A random name for the secrets that the run has shown. It is empty if there were none."""

    @property
    def is_fresh(self) -> bool:
        """Whether the workers still have the pieces before it."""
        return now_ms() - self.time < 1000 * LIFETIME_S


@dataclass(frozen=True)
class Bookmarks:
    """A bookmark's name is a hash of the conversation up to it."""

    database: Database
    namespace: str

    async def first_of(
        self, tenant: str, source_id: str, names: Sequence[str]
    ) -> tuple[int, Bookmark] | None:
        """Returns the first that the run has, with the index of its name."""
        held = await self.database.read("HMGET", self._key(tenant, source_id), *names)
        found = ((n, Bookmark(*orjson.loads(text))) for n, text in enumerate(held) if text)
        return next((each for each in found if each[1].is_fresh), None)

    async def add(
        self,
        tenant: str,
        source_id: str,
        new: Mapping[str, Bookmark],
        *,
        after: str = "",
        alone: bool = False,
        unpublished: Sequence[TimedPiece] = (),
    ) -> bool:
        """Returns whether the run still had the bookmark `after`. With `alone`, its others go.

        The pieces before a bookmark that Kafka may lack are written in the same round trip.
        """
        key = self._key(tenant, source_id)
        calls = [command(key, "HEXISTS", after), *[command(key, "UNLINK")] * alone]
        calls += map(Unpublished(self.database, self.namespace).adding, unpublished)
        calls += (
            RedisCall("answers/note_run", [key], (LIFETIME_S, name, orjson.dumps([*bookmark])))
            for name, bookmark in new.items()
        )
        return bool((await self.database.run(calls))[0])

    async def drop(self, tenant: str, source_id: str) -> None:
        await self.database.delete([self._key(tenant, source_id)])

    async def drop_all(self, tenant: str) -> None:
        await self.database.delete_matching(SideKeys(self.namespace, tenant).bookmarks())

    def _key(self, tenant: str, source_id: str) -> str:
        return SideKeys(self.namespace, tenant).bookmarks(digest(source_id))
