"""What the workers note for each other, outside any generation."""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass

import orjson

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import log_keys
from hippostream.settings import Settings

_INTAKE_SETTINGS = {"redact", "redact_pattern", "failure_pattern", "extraction"}
_DEATHS_KEPT_S = 7 * 24 * 3600


@dataclass(frozen=True)
class RecordSet:
    """The names of some records of the log."""

    database: Database
    key: str
    when_full: bool = False

    async def add(self, names: Collection[str]) -> None:
        calls = [command(self.key, "SADD", n, when_full=self.when_full) for n in names]
        await self.database.run(calls, durably=True)

    async def members_among(self, names: Sequence[str]) -> set[str]:
        found = await self.database.read("SMISMEMBER", self.key, *names) if names else ()
        return {name for name, is_member in zip(names, found, strict=True) if is_member}

    def pages(self) -> AsyncIterator[list[str]]:
        return self.database.scan("sscan", self.key)


class Bookkeeping:
    def __init__(self, database: Database, namespace: str) -> None:
        self._database = database
        self._keys = log_keys(namespace)
        self.exclusions = RecordSet(database, self._keys.refused)
        """The records that a worker refused although they are valid. A replay must skip them."""
        self.republished = RecordSet(database, self._keys.republished, when_full=True)

    async def count_deaths(self, names: Sequence[str], change: int) -> int:
        """Returns the greatest count that any of these records had before."""
        arguments: list[int | str] = [change, _DEATHS_KEPT_S, *names]
        call = RedisCall("log/count_deaths", [self._keys.deaths], arguments, when_full=True)
        return int(*await self._database.run([call]))

    async def claim_pruning(self, pause_ms: int) -> bool:
        """Returns True to one worker in each pause, and that worker then prunes."""
        call = command(self._keys.pruning, "SET", 1, "NX", "PX", pause_ms, when_full=True)
        return any(await self._database.run([call]))

    async def note_intake(self, settings: Settings) -> None:
        """Notes the workers' settings, so that a rebuild does not store what they mask."""
        key, text = self._keys.intake, intake_of(settings)
        if await self._database.read("GET", key) != text:
            await self._database.run([command(key, "SET", text, when_full=True)])

    async def with_workers_intake(self, settings: Settings) -> Settings:
        """A setting that is at its default becomes what the workers have."""
        noted = orjson.loads(await self._database.read("GET", self._keys.intake) or "{}")
        unset = (
            n for n in _INTAKE_SETTINGS if getattr(settings, n) == Settings.model_fields[n].default
        )
        return settings.model_copy(update={name: noted[name] for name in unset if name in noted})


def intake_of(settings: Settings) -> str:
    """Gives the settings that decide what is stored of a record, as JSON."""
    return settings.model_dump_json(include=_INTAKE_SETTINGS)
