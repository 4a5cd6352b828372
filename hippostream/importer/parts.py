"""A long document is stored in parts, and its next version may have fewer or more of them."""

from collections.abc import Collection
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING

from hippostream.importer.containers import File
from hippostream.importer.containers.prose import part_id
from hippostream.schemas import Document, Retraction

if TYPE_CHECKING:
    from hippostream.client import Client


async def surplus_parts(
    client: "Client", tenant: str, document_id: str, ids: Collection[str]
) -> list[Retraction]:
    """Retractions for the parts that an earlier version had, beyond those with these ids."""
    surplus: list[Retraction] = []
    if document_id in ids:
        for part in (part_id(document_id, number) for number in count(2)):
            if part not in ids:
                if not await client.source(part, tenant=tenant):
                    break
                surplus.append(Retraction(source_id=part, tenant=tenant))
    return surplus


async def bring_back(client: "Client", file: File, part: Document) -> bool:
    """Stores a retracted part again if its document has grown to it since. Says whether it did."""
    if not await client.source(file.parts[0], tenant=part.tenant):
        return False
    edited = datetime.fromtimestamp(file.path.stat().st_mtime, UTC)
    receipt = await client.remember(part.model_copy(update={"updated_at": edited}), timeout=None)
    return receipt.status == "indexed"
