"""Who is asking, and for which tenant."""

import ipaddress
import math
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import Request

from hippostream.bookkeeping.api_keys import KEY_PREFIX, ApiKey
from hippostream.gateway.access.key_requirement import KeyRequirement
from hippostream.gateway.errors import HttpError
from hippostream.memory import Memory
from hippostream.schemas import DEFAULT_TENANT
from hippostream.schemas.limits import MAX_NAME_LENGTH


@dataclass(frozen=True)
class Caller:
    named_tenant: str | None
    """It is the key's tenant, or without keys that of the `tenant` parameter."""
    has_key: bool
    may_write: bool
    key: ApiKey | None = None
    data_subject: str | None = None
    """The person for whom an MCP host says that its model works."""

    @property
    def tenant(self) -> str:
        return self.named_tenant or DEFAULT_TENANT

    @property
    def is_admin(self) -> bool:
        """Whether it may write and approve lessons, which the key of an agent may not."""
        return self.key.scope == "admin" if self.key else not self.has_key

    def owning(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Gives a body the caller's tenant. One that names another tenant is refused."""
        if self.named_tenant is None:
            return fields
        if fields.get("tenant") not in (None, "") and str(fields["tenant"]) != self.named_tenant:
            raise _another_tenant()
        return {**fields, "tenant": self.named_tenant}


class Access:
    def __init__(self, memory: Memory, requirement: KeyRequirement) -> None:
        self._keys = memory.api_keys
        self._requirement = requirement

    async def admit(self, request: Request) -> Caller:
        """Like `identify`, and the request counts towards its key's rate limit."""
        await self._spend(caller := await self.identify(request), 1)
        return caller

    async def identify(self, request: Request) -> Caller:
        asked_for = request.query_params.get("tenant") or None
        if asked_for and len(asked_for) > MAX_NAME_LENGTH:
            raise HttpError(400, "invalid_request", "tenant is too long", "tenant")
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        return await self._look_up(
            request, secret.strip() if scheme.lower() == "bearer" else None, asked_for
        )

    async def identify_as(self, request: Request, secret: str | None, tenant: str | None) -> Caller:
        """Admits a caller of the proxy, which takes its key and tenant from its own headers."""
        await self._spend(caller := await self._look_up(request, secret, tenant), 1)
        return caller

    def identify_from_last_read(
        self, request: Request, secret: str | None, tenant: str | None
    ) -> Caller:
        """Identifies a caller of the proxy while Redis is away, by the keys that were last read."""
        return self._caller(request, secret, self._keys.find_in_last_read(secret or ""), tenant)

    async def charge(self, caller: Caller, further_events: int) -> None:
        """A batch is never refused for its size. Its key's next requests wait the longer."""
        await self._spend(caller, further_events, on_credit=True)

    async def read_keys(self) -> None:
        if await self._keys.all():
            await self._requirement.holds()

    async def _look_up(self, request: Request, secret: str | None, tenant: str | None) -> Caller:
        key = await self._keys.find(secret) if secret and _is_ours(secret) else None
        if key or not _is_ours(secret):
            await self._requirement.holds()
        return self._caller(request, secret, key, tenant)

    def _caller(
        self, request: Request, secret: str | None, key: ApiKey | None, asked_for: str | None
    ) -> Caller:
        if key:
            if asked_for not in (None, key.tenant):
                raise _another_tenant()
            return Caller(key.tenant, has_key=True, may_write=key.scope != "read", key=key)
        if self._requirement.is_known_to_hold or _is_ours(secret):
            is_proxied = request.scope["path"].startswith("/proxy")
            header = "X-Hippostream-Key: KEY" if is_proxied else "Authorization: Bearer KEY"
            raise HttpError(401, "invalid_api_key", f"send a valid key: {header}")
        _require_local(request)
        return Caller(asked_for, has_key=False, may_write=True)

    async def _spend(self, caller: Caller, count: int, *, on_credit: bool = False) -> None:
        if not (key := caller.key) or not key.rate_limit or count < 1:
            return
        if wait := await self._keys.spend(key.id, key.rate_limit, count, on_credit=on_credit):
            message = f"this key may make {key.rate_limit:,} requests a minute"
            raise HttpError(429, "rate_limited", message, retry_after=math.ceil(wait))


def _is_ours(secret: str | None) -> bool:
    """Any other token may be one that an OpenAI client sends because it must send one."""
    return bool(secret and secret.startswith(KEY_PREFIX))


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _require_local(request: Request) -> None:
    """A web page can reach loopback too: under a name of its own, or from its own origin."""
    headers = request.headers
    host = headers.get("host", "")
    try:
        is_local = is_loopback(urlsplit(f"//{host}").hostname) and "@" not in host
    except ValueError:
        is_local = False
    is_relayed = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    is_own = headers.get("origin") in (None, f"http://{host}")
    is_own = is_own and headers.get("sec-fetch-site") in (None, "same-origin", "none")
    if not is_local or is_relayed or not is_own:
        raise HttpError(
            403,
            "not_local",
            "without API keys the gateway serves only this machine, and its own pages; "
            "make one with `hippostream create-key`",
        )


def _another_tenant() -> HttpError:
    return HttpError(403, "wrong_tenant", "the request names another tenant than its own", "tenant")
