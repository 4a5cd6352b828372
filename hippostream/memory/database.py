"""The connection to Redis: its checks, its scripts and its durability."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from operator import methodcaller
from typing import Any, NamedTuple, Self

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, OutOfMemoryError, RedisError, ResponseError

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.settings import without_credentials

log = logging.getLogger(__name__)

_TIMEOUT = 60
_PAGE = 500
_FSYNC_TIMEOUT_MS = 30_000


class Call(NamedTuple):
    """One run of a script in lua/."""

    script: str
    keys: Sequence[str]
    arguments: Sequence[str | bytes | int | float]
    when_full: bool = False
    """Whether it runs on a full Redis too, as whatever makes room must."""


class Database:
    def __init__(self, url: str) -> None:
        self.address = without_credentials(url)
        self.redis = Redis.from_pool(
            BlockingConnectionPool.from_url(
                url,
                protocol=2,
                decode_responses=True,
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=5,
                timeout=None,
                retry=Retry(NoBackoff(), 1),  # once, for a connection that went stale in the pool
            )
        )
        self._has_append_only_file = False

    @classmethod
    async def connect(cls, url: str) -> Self:
        try:
            database = cls(url)
            database.redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        except (TypeError, ValueError) as error:
            raise HippostreamError(
                f"HIPPOSTREAM_REDIS has an option that is not valid ({one_line(error)})."
            ) from error
        try:
            await database._check()
        except HippostreamError:
            await database.close()
            raise
        return database

    async def close(self) -> None:
        await self.redis.aclose()

    def warn_unless_durable(self) -> None:
        if not self._has_append_only_file:
            log.warning(
                "Redis at %s can lose acknowledged writes. Run it with "
                "`appendonly yes` and `appendfsync always`.",
                self.address,
            )

    async def read(self, commands: Callable[[Redis], Awaitable[Any]]) -> Any:
        with self._faults_as_outages():
            return await commands(self.redis)

    async def scan(self, command: str, *key: str, match: str = "*") -> AsyncIterator[Any]:
        """The pages of a `scan`, `hscan`, `sscan` or `zscan`. An element may come twice."""
        cursor = None
        while cursor != 0:
            scan = methodcaller(command, *key, cursor or 0, match=match, count=_PAGE)
            cursor, page = await self.read(scan)
            if page:
                yield page

    async def delete_matching(self, pattern: str) -> None:
        async for keys in self.scan("scan", match=pattern):
            await self.delete(keys)

    async def delete(self, keys: Sequence[str]) -> None:
        if keys:
            await self.read(methodcaller("unlink", *keys))

    async def run(self, calls: Sequence[Call], *, durably: bool = False) -> list[Any]:
        """Run scripts in one round trip. With `durably`, return once their writes are on disk."""
        if not calls:
            return []
        wait = durably and self._has_append_only_file
        with self._faults_as_outages():
            async with self.redis.pipeline(transaction=False) as pipeline:
                scripts = {(call.script, call.when_full) for call in calls}
                registered = {each: self.redis.register_script(_lua(*each)) for each in scripts}
                for call in calls:
                    script = registered[call.script, call.when_full]
                    await script(call.keys, call.arguments, client=pipeline)
                if wait:  # WAITAOF speaks only for the connection that it is sent on
                    pipeline.waitaof(1, 0, _FSYNC_TIMEOUT_MS)
                replies = await pipeline.execute(raise_on_error=False)
            # Raised here, as redis-py would quote the command, and with it a user's text.
            for reply in replies:
                if isinstance(reply, RedisError):
                    raise reply
        if wait and not replies.pop()[0]:
            raise Outage(f"Redis at {self.address} is not writing to its disk.")
        return replies

    async def _check(self) -> None:
        with self._faults_as_outages():
            try:
                await self.redis.execute_command("VCARD", "hippostream:probe")  # type: ignore[no-untyped-call]
            except ResponseError as error:
                if "unknown command" in str(error):
                    raise HippostreamError(
                        f"The server at {self.address} has no vector sets. Point HIPPOSTREAM_REDIS "
                        "at Redis 8 or later (not Valkey), or run `hippostream up`."
                    ) from error
                raise
            persistence = await self.redis.info("persistence")
        self._has_append_only_file = bool(persistence.get("aof_enabled"))

    @contextmanager
    def _faults_as_outages(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError as error:
            raise Outage(
                f"Redis at {self.address} refused the login. "
                "Put the user and password into HIPPOSTREAM_REDIS."
            ) from error
        except OutOfMemoryError as error:
            raise Outage(
                f"Redis at {self.address} is full. Raise its maxmemory, or retract some sources."
            ) from error
        except ResponseError as error:
            raise Outage(
                f"Redis at {self.address} refused a command ({one_line(error)})."
            ) from error
        except (RedisError, OSError) as error:
            raise Outage(
                f"Cannot reach Redis at {self.address} ({one_line(error)}). "
                "Run `hippostream up`, or correct HIPPOSTREAM_REDIS."
            ) from error


@cache
def _lua(name: str, when_full: bool) -> str:
    """A script's text, with common.lua put in below its first line, which holds its flags."""
    folder = files("hippostream.memory") / "lua"
    flags, _, body = (folder / f"{name}.lua").read_text("utf-8").partition("\n")
    flags += " flags=allow-oom" if when_full else ""
    return "\n".join([flags, (folder / "common.lua").read_text("utf-8"), body])
