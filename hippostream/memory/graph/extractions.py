"""What the LLM has extracted, kept by content so that a replay pays nothing."""

from dataclasses import dataclass

from hippostream.memory.database import Call, Database
from hippostream.memory.graph.document import Extraction
from hippostream.memory.keys import extraction_key


@dataclass(frozen=True)
class ExtractionCache:
    database: Database
    namespace: str

    async def find(self, tenant: str, content_hash: str) -> Extraction | None:
        key = extraction_key(self.namespace, tenant, content_hash)
        held = await self.database.read(lambda redis: redis.get(key))
        return Extraction.model_validate_json(held) if held else None

    async def save(self, tenant: str, content_hash: str, offered: Extraction) -> Extraction:
        """Returns the one that was stored first, so that all workers write the same graph."""
        key = extraction_key(self.namespace, tenant, content_hash)
        [held] = await self.database.run([Call("set_once", [key], [offered.model_dump_json()])])
        return Extraction.model_validate_json(held)
