"""Waiting for workers, which may not be running."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TypeVar

from hippostream.errors import HippostreamError, MissingExtra, Outage
from hippostream.models.extra import NO_LLM, has_llm
from hippostream.settings import Settings

log = logging.getLogger(__name__)

T = TypeVar("T")
_HINT_AFTER = 30
_WORKER_FOR = {"answer": "query-worker", "receipt": "stream-worker"}


@asynccontextmanager
async def waiting_for(result: str, seconds: float) -> AsyncIterator[Callable[[], None]]:
    """Give up after this long with no progress. Call what it yields to report some."""
    loop = asyncio.get_running_loop()
    advice = f"Check that `hippostream {_WORKER_FOR[result]}` or `hippostream up` is running"
    hint = loop.call_later(_HINT_AFTER, log.info, "No %s yet. %s.", result, advice)

    def progressed() -> None:
        hint.cancel()
        if not deadline.expired():
            deadline.reschedule(loop.time() + seconds)

    try:
        async with asyncio.timeout(seconds) as deadline:
            yield progressed
    except TimeoutError:
        raise HippostreamError(
            f"No {result} came for {seconds:g} s. {advice}; what was published stays queued."
        ) from None
    finally:
        hint.cancel()


async def wait_for(coming: Awaitable[T], result: str, seconds: float) -> T:
    async with waiting_for(result, seconds):
        return await coming


async def require_answers(settings: Settings) -> None:
    """Refuse to wait for answers when no query worker runs, and none could be started here."""
    from hippostream.kafka.log import Log

    if has_llm(settings):
        return
    async with aclosing(Log(settings)) as kafka_log:
        with suppress(Outage):  # a client's login may not be allowed to see the workers' group
            if not await kafka_log.member_count(kafka_log.topics.query_group):
                raise MissingExtra(f"No query worker is running. {NO_LLM}")
