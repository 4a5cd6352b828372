"""Detects that Redis has lost one writer's writes, by a random value that it keeps replacing."""

import secrets

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import loss_detector_key

_LIFETIME_S = 3600  # one that has expired tells of a loss, which costs a little work


class LossDetector:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._key = loss_detector_key(namespace, secrets.token_hex(8))
        self._value: str | None = None

    @property
    def has_begun(self) -> bool:
        return self._value is not None

    async def renew(self) -> bool:
        """Returns False if Redis may have gone back to a time before the last renewal."""
        value = secrets.token_hex(8)
        call = command(self._key, "SET", value, "GET", "EX", _LIFETIME_S, when_full=True)
        [found] = await self._database.run([call], durably=True)
        expected, self._value = self._value, value
        return bool(found == expected)
