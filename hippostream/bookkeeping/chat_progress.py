"""What passes between a query worker and a caller who waits for it. None of it need last."""

from dataclasses import dataclass

from pydantic import BaseModel

from hippostream.database import Database
from hippostream.database.connections import command
from hippostream.database.keys import SideKeys

_PROGRESS_TTL_S = 60  # for a worker that dies before it has deleted it


class Progress(BaseModel):
    model: str
    reply: str
    """The steps that are final so far."""


@dataclass(frozen=True)
class ProgressStore:
    database: Database
    namespace: str

    async def get(self, tenant: str, problem_id: str) -> Progress | None:
        key = SideKeys(self.namespace, tenant).progress(problem_id)
        held = await self.database.read("GET", key)
        return Progress.model_validate_json(held) if held else None

    async def set(self, tenant: str, problem_id: str, progress: Progress) -> None:
        key = SideKeys(self.namespace, tenant).progress(problem_id)
        text = progress.model_dump_json()
        await self.database.run([command(key, "SET", text, "EX", _PROGRESS_TTL_S)])

    async def delete(self, tenant: str, problem_id: str) -> None:
        key = SideKeys(self.namespace, tenant).progress(problem_id)
        await self.database.run([command(key, "DEL", when_full=True)])

    async def abandon(self, tenant: str, problem_id: str, ttl_s: int) -> None:
        key = SideKeys(self.namespace, tenant).abandoned(problem_id)
        await self.database.run([command(key, "SET", 1, "EX", ttl_s)])

    async def is_abandoned(self, tenant: str, problem_id: str) -> bool:
        key = SideKeys(self.namespace, tenant).abandoned(problem_id)
        return bool(await self.database.read("EXISTS", key))
