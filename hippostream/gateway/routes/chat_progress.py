"""Follows a chat completion from its problem to its answer, and calls it off if nobody waits."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from hippostream.bookkeeping.chat_progress import Progress
from hippostream.client import DEFAULT_TIMEOUT, Client
from hippostream.errors import HippostreamError
from hippostream.gateway.errors import HttpError
from hippostream.schemas import Answer, Problem

_POLL_INTERVAL = 0.05


async def follow(client: Client, problem: Problem) -> AsyncGenerator[Progress | Answer, None]:
    """The reply so far, to a caller who reads it, and last the answer. A failure is raised."""
    address = problem.tenant, problem.id or ""
    asking = asyncio.create_task(client.ask(problem, timeout=DEFAULT_TIMEOUT))
    try:
        while problem.caller == "reading" and not asking.done():
            if progress := await _progress(client, *address):
                yield progress
            await asyncio.wait([asking], timeout=_POLL_INTERVAL)
        answer = await asking
    except TimeoutError:
        raise HttpError(504, "timeout", "no answer came in time") from None
    finally:
        if asking.cancel() or asking.cancelled():
            await asyncio.shield(_call_off(client, *address))
    if error := answer.error:
        code = "context_length_exceeded" if error.code == "prompt_too_long" else error.code
        raise HttpError(502 if error.retryable else 400, code, error.message)
    yield answer


async def _progress(client: Client, tenant: str, problem_id: str) -> Progress | None:
    """Without Redis the answer still comes, all at once."""
    with suppress(HippostreamError):
        return await (await client.memory()).progress.get(tenant, problem_id)
    return None


async def _call_off(client: Client, tenant: str, problem_id: str) -> None:
    """If this fails, the problem still expires."""
    with suppress(HippostreamError):
        await (await client.memory()).progress.abandon(tenant, problem_id, int(DEFAULT_TIMEOUT))
