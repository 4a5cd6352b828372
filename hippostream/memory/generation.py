"""A generation fixes how the memory is made. One pointer names the live one."""

import secrets

import numpy as np
import orjson
from pydantic import BaseModel

from hippostream.errors import HippostreamError
from hippostream.memory.database import Call, Database
from hippostream.memory.keys import generation_key
from hippostream.memory.splitting import SPLITTER_VERSION
from hippostream.models.embedder import Embedder

FORMAT = 1

_PROBE = "A hippo walks 3 km along the river, and then it rests."
_SAME_MODEL = 0.98  # another runtime or precision stays above this


class Generation(BaseModel):
    name: str
    format: int
    splitter: int
    shards: int
    embedder: str
    probe: list[float]
    """One text's vector. It tells embedders apart where names and folders cannot."""

    async def check(self, embedder: Embedder) -> None:
        [probe] = await embedder.embed([_PROBE])
        if len(probe) != len(self.probe) or np.dot(probe, self.probe) < _SAME_MODEL:
            raise HippostreamError(
                f"This memory was embedded with {self.embedder!r}, and {embedder.name!r} gives "
                "other vectors. Set HIPPOSTREAM_EMBEDDER to the first, or rebuild the memory "
                "from the log (docs/storage.md says how)."
            )


async def live_generation(database: Database, namespace: str) -> Generation | None:
    stored = await database.read(lambda redis: redis.get(generation_key(namespace)))
    return _parse(stored) if stored else None


async def first_generation(
    database: Database, namespace: str, embedder: Embedder, shards: int
) -> Generation:
    """Start the memory. Of several workers that do so at once, one wins and all follow it."""
    [probe] = await embedder.embed([_PROBE])
    offered = Generation(
        # Never used before, so an empty Redis gets a new consumer group, which reads the whole log.
        name=f"g{secrets.token_hex(4)}",
        format=FORMAT,
        splitter=SPLITTER_VERSION,
        shards=shards,
        embedder=embedder.name,
        probe=[round(value, 5) for value in probe.tolist()],
    )
    call = Call("set_once", [generation_key(namespace)], [offered.model_dump_json()])
    [stored] = await database.run([call], durably=True)
    return _parse(stored)


def _parse(stored: str) -> Generation:
    fields = orjson.loads(stored)
    if fields["format"] > FORMAT or fields["splitter"] > SPLITTER_VERSION:
        raise HippostreamError("This memory was written by a later hippostream. Upgrade this one.")
    return Generation.model_validate(fields)
