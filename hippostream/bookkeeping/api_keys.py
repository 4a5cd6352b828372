"""The gateway's keys, each under the hash of its secret."""

import hashlib
import secrets
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from hippostream.database import Database
from hippostream.database.connections import RedisCall, command
from hippostream.database.keys import api_keys_key, log_keys
from hippostream.errors import HippostreamError
from hippostream.schemas.fields import now_ms

KeyScope = Literal["read", "write", "admin"]

KEY_PREFIX = "hsk_"


class ApiKey(BaseModel):
    id: str
    tenant: str
    scope: KeyScope
    name: str | None
    created_at: int
    rate_limit: int | None = None
    """Requests a minute, through all gateways together. Each event of a batch counts as one."""
    revoked: bool = False
    """It stays listed: with no keys at all, the gateway would be open to loopback again."""


@dataclass(frozen=True)
class ApiKeyStore:
    database: Database
    namespace: str
    revoked_in_the_log: set[str] = field(default_factory=set)
    """The ids of keys that are not valid, whatever Redis says of them."""
    _last_read: dict[str, ApiKey] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return api_keys_key(self.namespace)

    async def create(
        self, tenant: str, scope: KeyScope, name: str | None = None, rate_limit: int | None = None
    ) -> tuple[str, ApiKey]:
        """Returns the new key's secret, which is not stored, and its record."""
        hashed = _hash(secret := KEY_PREFIX + secrets.token_hex(24))
        key = ApiKey(
            id=hashed[:12],
            tenant=tenant,
            scope=scope,
            name=name,
            created_at=now_ms(),
            rate_limit=rate_limit,
        )
        return secret, await self._save(hashed, key)

    async def revoke(self, key_id: str) -> ApiKey:
        for hashed, key in (await self._by_hash()).items():
            if key.id == key_id:
                return await self._save(hashed, key.model_copy(update={"revoked": True}))
        raise HippostreamError("No key has that id. `hippostream keys` lists them.")

    async def all(self) -> list[ApiKey]:
        return sorted((await self._by_hash()).values(), key=lambda key: key.created_at)

    async def find(self, secret: str) -> ApiKey | None:
        if held := await self.database.read("HGET", self.key, hashed := _hash(secret)):
            self._last_read[hashed] = ApiKey.model_validate_json(held)
        else:
            self._last_read.pop(hashed, None)
        return self.find_in_last_read(secret)

    def find_in_last_read(self, secret: str) -> ApiKey | None:
        key = self._last_read.get(_hash(secret))
        return key if key and not key.revoked and key.id not in self.revoked_in_the_log else None

    async def exist(self) -> bool:
        return bool(await self.database.read("EXISTS", self.key))

    async def note_keyless(self, is_keyless: bool) -> None:
        """Keeps Kafka's answer that no key was ever made, so that it need not be asked again."""
        words = ("SET", "1") if is_keyless else ("DEL",)
        await self.database.run([command(log_keys(self.namespace).keyless, *words, when_full=True)])

    async def is_noted_as_keyless(self) -> bool:
        return bool(await self.database.read("EXISTS", log_keys(self.namespace).keyless))

    async def spend(self, key_id: str, a_minute: int, count: int, *, on_credit: bool) -> float:
        """Takes from an API key's allowance. If that is used up, returns the seconds to wait."""
        arguments: list[int | str] = [key_id, a_minute, count, int(on_credit)]
        call = RedisCall(
            "api_keys/spend", [log_keys(self.namespace).allowances], arguments, when_full=True
        )
        return int(*await self.database.run([call])) / 1000

    async def _by_hash(self) -> dict[str, ApiKey]:
        held = await self.database.read("HGETALL", self.key)
        self._last_read.clear()
        self._last_read.update(
            {name: ApiKey.model_validate_json(text) for name, text in held.items()}
        )
        return dict(self._last_read)

    async def _save(self, hashed: str, key: ApiKey) -> ApiKey:
        call = command(self.key, "HSET", hashed, key.model_dump_json(), when_full=True)
        await self.database.run([call], durably=True)
        return key


def _hash(secret: str) -> str:
    """A key is 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()
