"""One event loop in a thread of its own, so that a method is written once for sync and async."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import httpx

Owner = TypeVar("Owner")
P = ParamSpec("P")
T = TypeVar("T")

# Some servers close an idle connection after 5 s, and a request that meets that moment is lost.
_LIMITS = httpx.Limits(max_connections=100, keepalive_expiry=2)


@dataclass(frozen=True)
class Method(Generic[P, T]):
    """Call it and it blocks, or await its `aio`."""

    _coroutine: Callable[P, Coroutine[Any, Any, T]]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        return _started(self._coroutine(*args, **kwargs)).result()

    async def aio(self, *args: P.args, **kwargs: P.kwargs) -> T:
        # Shielded, so that a run which is being cancelled is still recorded.
        return await asyncio.shield(asyncio.wrap_future(_started(self._coroutine(*args, **kwargs))))


class sync_and_async(Generic[Owner, P, T]):
    """Makes a `Method` of an async method."""

    def __init__(self, method: Callable[Concatenate[Owner, P], Coroutine[Any, Any, T]]) -> None:
        self._method = method
        self.__doc__ = method.__doc__

    def __get__(self, owner: Owner, _: object = None) -> Method[P, T]:
        return Method(partial(self._method, owner))


@cache
def connections(*, is_local: bool) -> httpx.AsyncClient:
    """For use on the loop alone. A proxy that the environment names cannot reach our loopback."""
    return httpx.AsyncClient(timeout=None, limits=_LIMITS, trust_env=not is_local)


def _started(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        return asyncio.run_coroutine_threadsafe(coroutine, _loop())


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hippostream", daemon=True).start()
    return loop


def _begin_afresh() -> None:
    """A forked process has its parent's sockets, and none of its threads."""
    _loop.cache_clear()
    connections.cache_clear()
    _starting.release()


_starting = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_begin_afresh
    )
