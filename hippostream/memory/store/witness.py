"""A value in Redis that shows whether Redis still has all that one writer has written."""

import secrets

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import witness_key

_LIFETIME_S = 3600  # one that has expired tells of a loss, which costs a little work


class Witness:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._key = witness_key(namespace, secrets.token_hex(8))
        self._value: str | None = None

    @property
    def is_placed(self) -> bool:
        return self._value is not None

    async def renew(self) -> bool:
        """False if Redis may have gone back to a time before the last renewal."""
        value = secrets.token_hex(8)
        call = command(self._key, "SET", value, "GET", "EX", _LIFETIME_S, when_full=True)
        [found] = await self._database.run([call], durably=True)
        expected, self._value = self._value, value
        return bool(found == expected)
