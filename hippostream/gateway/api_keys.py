"""The gateway's keys. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from hippostream.client import Client
from hippostream.errors import HippostreamError
from hippostream.memory.database import Call
from hippostream.memory.keys import api_keys_key
from hippostream.schemas.fields import now_ms

Scope = Literal["read", "write"]


class ApiKey(BaseModel):
    id: str
    tenant: str
    scope: Scope
    name: str | None
    created_at: int
    revoked: bool = False
    """It stays listed: with no keys at all, the gateway would be open to loopback again."""


@dataclass(frozen=True)
class ApiKeys:
    client: Client

    async def create(
        self, tenant: str, scope: Scope, name: str | None = None
    ) -> tuple[str, ApiKey]:
        """The secret, and what is known of it from now on."""
        secret = f"hsk_{secrets.token_hex(24)}"
        hashed = _hash(secret)
        key = ApiKey(id=hashed[:12], tenant=tenant, scope=scope, name=name, created_at=now_ms())
        await self._save(hashed, key)
        return secret, key

    async def revoke(self, key_id: str) -> ApiKey:
        for hashed, key in (await self._by_hash()).items():
            if key.id == key_id:
                await self._save(hashed, revoked := key.model_copy(update={"revoked": True}))
                return revoked
        raise HippostreamError("No key has that id. `hippostream keys` lists them.")

    async def all(self) -> list[ApiKey]:
        return sorted((await self._by_hash()).values(), key=lambda key: key.created_at)

    async def find(self, secret: str) -> ApiKey | None:
        database = (await self.client.memory()).database
        held = await database.read(lambda redis: redis.hget(self._key, _hash(secret)))
        key = ApiKey.model_validate_json(held) if held else None
        return key if key and not key.revoked else None

    async def exist(self) -> bool:
        database = (await self.client.memory()).database
        return bool(await database.read(lambda redis: redis.exists(self._key)))

    async def _by_hash(self) -> dict[str, ApiKey]:
        database = (await self.client.memory()).database
        held = await database.read(lambda redis: redis.hgetall(self._key))
        return {hashed: ApiKey.model_validate_json(text) for hashed, text in held.items()}

    async def _save(self, hashed: str, key: ApiKey) -> None:
        call = Call("write", [self._key], ["HSET", hashed, key.model_dump_json()], when_full=True)
        await (await self.client.memory()).database.run([call], durably=True)

    @property
    def _key(self) -> str:
        return api_keys_key(self.client.settings.namespace)


def _hash(secret: str) -> str:
    """A key is 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()
