"""How the workers take sources in, noted so that a rebuild does not store what they mask."""

import orjson

from hippostream.memory.database import Call, Database
from hippostream.memory.keys import LogKeys
from hippostream.settings import Settings

_NAMES = {"redact", "redact_pattern", "extraction"}


async def note_intake(database: Database, settings: Settings) -> None:
    key, text = LogKeys(settings.namespace).intake, settings.model_dump_json(include=_NAMES)
    if await database.read(lambda redis: redis.get(key)) != text:
        await database.run([Call("write", [key], ["SET", text], when_full=True)])


async def with_workers_intake(database: Database, settings: Settings) -> Settings:
    """A setting that is at its default becomes what the workers have."""
    noted = await database.read(lambda redis: redis.get(LogKeys(settings.namespace).intake))
    return settings.model_copy(
        update={
            name: value
            for name, value in orjson.loads(noted or "{}").items()
            if name in _NAMES and getattr(settings, name) == Settings.model_fields[name].default
        }
    )
