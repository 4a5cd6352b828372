"""What the LLM has extracted, kept by content so that a replay pays nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import SideKeys
from hippostream.memory.model.document import Extraction


@dataclass(frozen=True)
class ExtractionCache:
    """Each document lists the extractions that it has used, so that they can go with it."""

    database: Database
    namespace: str

    async def find(self, tenant: str, source_id: str, content_hash: str) -> Extraction | None:
        return await self._use(tenant, source_id, content_hash, "general/write", "GET")

    async def save(
        self, tenant: str, source_id: str, content_hash: str, offered: Extraction
    ) -> Extraction:
        """Returns the one that was stored first, so that all workers write the same graph."""
        text = offered.model_dump_json()
        return await self._use(tenant, source_id, content_hash, "general/set_once", text) or offered

    async def drop(self, tenant: str, source_ids: Sequence[str]) -> None:
        keys = SideKeys(self.namespace, tenant)
        lists = [keys.extracted(source_id) for source_id in source_ids]
        listed = await self.database.run([command(k, "SMEMBERS", when_full=True) for k in lists])
        doomed = [
            key
            for list_key, hashes in zip(lists, listed, strict=True)
            if hashes
            for key in (*map(keys.extraction, hashes), list_key)
        ]
        await self.database.run([command(k, "DEL", when_full=True) for k in doomed], durably=True)

    async def _use(
        self, tenant: str, source_id: str, content_hash: str, script: str, argument: str
    ) -> Extraction | None:
        keys = SideKeys(self.namespace, tenant)
        listing = command(keys.extracted(source_id), "SADD", content_hash)
        use = RedisCall(script, [keys.extraction(content_hash)], [argument])
        _, held = await self.database.run([listing, use])
        return Extraction.model_validate_json(held) if held else None
