"""Counts what the proxy goes on without, for the metrics and for `doctor`."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from hippostream.bookkeeping.proxy_skips import ProxySkips
from hippostream.errors import HippostreamError, Outage
from hippostream.telemetry.metrics import PROXY_SKIPPED

log = logging.getLogger(__name__)

_PAUSE_S = 1


class Skips:
    def __init__(self, shared: ProxySkips) -> None:
        self._shared, self._unshared = shared, Counter[str]()
        self._has_new = asyncio.Event()

    def count(self, part: str, cause: str) -> None:
        PROXY_SKIPPED.labels(part, cause).inc()
        self._unshared[cause] += 1
        self._has_new.set()

    @contextmanager
    def failing_open(self, part: str) -> Iterator[None]:
        """Whatever goes wrong in the block, the agent's request goes on."""
        try:
            yield
        except Outage as outage:
            self.count(part, "outage")
            log.debug("%s", outage)  # the health checks say it once, and not for each request
        except Exception as error:  # noqa: BLE001 - a body may hold anything
            self.count(part, "unreadable")
            log.warning("The proxy went on without its %s, after a %s.", part, type(error).__name__)

    async def run(self) -> NoReturn:
        while True:
            await self._has_new.wait()
            with suppress(HippostreamError):
                await self._shared.add(counts := self._unshared.copy())
                self._unshared -= counts
            if not self._unshared:
                self._has_new.clear()
            await asyncio.sleep(_PAUSE_S)
