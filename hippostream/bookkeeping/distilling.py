"""What the query workers' distillers share: whose turn it is, the runs read, and the tokens."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from hippostream.bookkeeping.workers import RecordSet
from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import distiller_key
from hippostream.schemas.fields import digest
from hippostream.settings import Settings

_LEASE_S = 600  # after which the turn of a worker that has died is over
_TOKENS_KEPT_S = 2 * 24 * 3600


class DistillingLedger:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._namespace = database, settings.namespace
        self._pause_ms = int(1000 * settings.timings.distilling_interval)
        self._runs = RecordSet(database, distiller_key(settings.namespace, "runs"))

    @asynccontextmanager
    async def turn(self, tenant: str) -> AsyncIterator[bool]:
        """Yields True to one worker. A pause follows, in which its proposals reach Redis."""
        key = self._turn_key(tenant)
        [is_ours] = await self._database.run([command(key, "SET", 1, "NX", "EX", _LEASE_S)])
        try:
            yield bool(is_ours)
        finally:
            if is_ours:
                await self._database.run([command(key, "PEXPIRE", self._pause_ms)])

    async def unclaimed(self, tenant: str, run_ids: Sequence[str]) -> list[str]:
        claimed = await self._runs.members_among([digest(tenant, id_) for id_ in run_ids])
        return [id_ for id_ in run_ids if digest(tenant, id_) not in claimed]

    async def claim(self, tenant: str, run_id: str) -> bool:
        """Returns True once for each run, and renews the turn."""
        calls = [
            command(self._runs.key, "SADD", digest(tenant, run_id)),
            command(self._turn_key(tenant), "EXPIRE", _LEASE_S),
        ]
        return bool((await self._database.run(calls, durably=True))[0])

    async def give_back(self, tenant: str, run_id: str) -> None:
        await self._database.run([command(self._runs.key, "SREM", digest(tenant, run_id))])

    async def book(self, tokens: int, day: str | None = None) -> tuple[str, int]:
        """Adds to the tokens of a day, by default today. Returns the day and its sum."""
        day = day or datetime.now(UTC).date().isoformat()
        key = distiller_key(self._namespace, f"tokens:{day}")
        calls = [command(key, "INCRBY", tokens), command(key, "EXPIRE", _TOKENS_KEPT_S)]
        return day, (await self._database.run(calls, durably=True))[0]

    def _turn_key(self, tenant: str) -> str:
        return distiller_key(self._namespace, f"turn:{digest(tenant)}")
