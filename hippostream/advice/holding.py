"""Holds each tenant's playbooks in the process, and follows the changes to them in Redis."""

import asyncio
import math
import time
from collections import deque

from cachetools import TTLCache

from hippostream.lessons.agreement import Policy
from hippostream.lessons.held import HeldEvidence, Holdings
from hippostream.memory import Memory
from hippostream.memory.store.changed_topics import LIFETIME_S
from hippostream.memory.store.store import Store
from hippostream.settings import Settings

_MOST_ROWS = 100_000
_BUSY_CHANGES_A_SECOND = 50
_LONGEST_LAG_S = 0.5


class _Tenant:
    def __init__(self) -> None:
        self.holdings = Holdings(Policy())
        self.cursor: str | None = None
        self.asking = asyncio.Lock()
        self.asked_at = -math.inf
        self._changed: set[str] = set()
        self._changed_at = deque([-math.inf], maxlen=_BUSY_CHANGES_A_SECOND)
        self._dropped_at = -math.inf

    def take(self, changes: list[list[str]]) -> None:
        """A busy fleet changes its commonest topics with every step, so there they wait a little.

        A retraction or a person's decision does not come here, as it drops all that is held.
        """
        now = time.monotonic()
        self._changed.update(*changes)
        self._changed_at += [now] * len(changes)
        may_wait = now - self._changed_at[0] < 1 and now - self._dropped_at < _LONGEST_LAG_S
        if self._changed and not may_wait:
            self.holdings.drop(self._changed)
            self._changed, self._dropped_at = set(), now


class HeldPlaybooks:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self._memory, self._settings = memory, settings
        # After a longer silence, a change may have come and expired unseen.
        self._tenants = TTLCache[tuple[str, str], _Tenant](
            _MOST_ROWS, LIFETIME_S / 2, getsizeof=lambda each: min(each.holdings.size, _MOST_ROWS)
        )

    async def evidence(self, store: Store, tenant: str) -> HeldEvidence:
        """It has every change from before this call. Requests that come together ask Redis once."""
        key, called_at = (store.generation.name, tenant), time.monotonic()
        held = self._tenants.get(key) or self._tenants.setdefault(key, _Tenant())
        async with held.asking:
            if held.asked_at <= called_at:
                await self._catch_up(held, store, tenant)
                self._tenants[key] = held
        return HeldEvidence(store.evidence(tenant), held.holdings, held.holdings.drops)

    async def _catch_up(self, held: _Tenant, store: Store, tenant: str) -> None:
        asked_at = time.monotonic()
        await self._memory.require_whole()
        cursor, changes = await store.verdicts.changed_topics(tenant).since(held.cursor)
        if changes is None or held.holdings.size > _MOST_ROWS // 2:
            held.holdings = Holdings(await policy_of(store, tenant, self._settings))
        else:
            held.take(changes)
        held.cursor, held.asked_at = cursor, asked_at


async def policy_of(store: Store, tenant: str, settings: Settings) -> Policy:
    return Policy(
        settings.advice_min_runs,
        settings.advise_past_refusals,
        await store.muted(tenant),
        await store.written(tenant),
        settings.review_lessons,
    )
