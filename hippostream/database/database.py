"""Redis as the memory uses it: checked when it is opened, and with its faults as outages."""

import logging
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from operator import methodcaller
from typing import Any, Self, cast

from redis.asyncio import Redis
from redis.exceptions import (
    AskError,
    AuthenticationError,
    ClusterDownError,
    NoPermissionError,
    NoScriptError,
    OutOfMemoryError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
    TryAgainError,
)

from hippostream.database.connections import (
    Cluster,
    NotDurable,
    RedisCall,
    RedisServer,
    Replaced,
    command,
    raise_errors,
)
from hippostream.errors import HippostreamError, Outage, Unexplained, one_line
from hippostream.outages import answering_within
from hippostream.settings import without_credentials

log = logging.getLogger(__name__)

_PAGE = 500
# The error replies that are about the server's state, and not about what it was asked.
_PASSING = (AskError, ClusterDownError, NoPermissionError, NoScriptError, TryAgainError)
_PASSING_UNTYPED = re.compile(r"BUSY |MISCONF |NOREPLICAS |UNBLOCKED |WAITAOF |ACL failure")


class Database:
    def __init__(self, url: str) -> None:
        self.address = without_credentials(url)
        self.patience: float = 60
        """The seconds of silence that make an outage."""
        self._url = url
        self._connection: RedisServer | Cluster = RedisServer(url)
        self._has_append_only_file = False

    @classmethod
    async def connect(cls, url: str) -> Self:
        try:
            database = cls(url)
        except (TypeError, ValueError, RedisError) as error:
            raise HippostreamError(
                f"HIPPOSTREAM_REDIS has an option that is not valid ({one_line(error)})."
            ) from error
        try:
            await database._check()
        except BaseException:
            await database.close()
            raise
        return database

    @property
    def redis(self) -> Redis:
        """A cluster's client has the same commands on keys."""
        return cast(Redis, self._connection.redis)

    async def close(self) -> None:
        await self._connection.close()

    def warn_unless_durable(self) -> None:
        if not self._has_append_only_file:
            log.warning(
                "Redis at %s can lose acknowledged writes. Run it with "
                "`appendonly yes` and `appendfsync always`.",
                self.address,
            )

    async def read(self, name: str, *arguments: str | bytes | int) -> Any:
        async with self._faults_as_outages():
            return await self.redis.execute_command(name, *arguments)  # type: ignore[no-untyped-call]

    async def info(self, *sections: str) -> list[dict[str, Any]]:
        """Of the server, or of every primary of a cluster."""
        return await self._of_each_server("INFO", *sections)

    async def config(self, name: str) -> list[dict[str, str]]:
        return await self._of_each_server("CONFIG GET", name)

    async def ping(self) -> None:
        await self._of_each_server("PING")

    async def scan(self, name: str, *key: str, match: str = "*") -> AsyncIterator[Any]:
        """The pages of a `scan`, `hscan`, `sscan` or `zscan`. An element may come twice."""
        async with self._faults_as_outages():
            clients = [self.redis] if key else [s.redis for s in await self._connection.servers()]
        for client in clients:
            cursor = None
            while cursor != 0:
                scan = methodcaller(name, *key, cursor or 0, match=match, count=_PAGE)
                async with self._faults_as_outages():
                    cursor, page = await scan(client)
                if page:
                    yield page

    async def delete_matching(self, pattern: str) -> None:
        async for keys in self.scan("scan", match=pattern):
            await self.delete(keys)

    async def delete(self, keys: Sequence[str]) -> None:
        await self.run([command(key, "UNLINK", when_full=True) for key in keys])

    async def run(self, calls: Sequence[RedisCall], *, durably: bool = False) -> list[Any]:
        """Run scripts in one round trip. With `durably`, return once their writes are on disk."""
        if not calls:
            return []
        async with self._faults_as_outages():
            replies = await self._connection.run(calls, durably and self._has_append_only_file)
            raise_errors(replies)
        return replies

    async def _of_each_server(self, *words: str) -> list[Any]:
        async with self._faults_as_outages():
            servers = await self._connection.servers()
            return [await each.redis.execute_command(*words) for each in servers]  # type: ignore[no-untyped-call]

    async def _check(self) -> None:
        async with self._faults_as_outages():
            try:
                await self.redis.execute_command("VCARD", "hippostream:probe")  # type: ignore[no-untyped-call]
            except (
                ResponseError
            ) as error:  # an ACL or a cluster may refuse the key, and that is all
                if "unknown command" in str(error):
                    raise HippostreamError(
                        f"The server at {self.address} has no vector sets. Point HIPPOSTREAM_REDIS "
                        "at Redis 8 or later (not Valkey), or run `hippostream up`."
                    ) from error
            about = await self.redis.info()
            if about.get("cluster_enabled"):
                await self._connection.close()
                self._connection = Cluster(self._url)
        self._has_append_only_file = bool(about.get("aof_enabled"))

    @asynccontextmanager
    async def _faults_as_outages(self) -> AsyncIterator[None]:
        try:
            async with answering_within(self.patience, "Redis", self.address):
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
        except NotDurable as error:
            raise Outage(f"Redis at {self.address} is not writing to its disk.") from error
        except Replaced as error:
            raise Outage(f"Redis at {self.address} has restarted or failed over.") from error
        except ReadOnlyError as error:
            raise Outage(
                f"Redis at {self.address} is a replica. "
                "Point HIPPOSTREAM_REDIS at an address that follows the primary."
            ) from error
        except ResponseError as error:
            is_passing = isinstance(error, _PASSING) or _PASSING_UNTYPED.match(str(error))
            raise (Outage if is_passing else Unexplained)(
                f"Redis at {self.address} refused a command ({one_line(error)})."
            ) from error
        except (RedisError, RedisClusterException, OSError) as error:
            raise Outage(
                f"Cannot reach Redis at {self.address} ({one_line(error)}). "
                "Run `hippostream up`, or correct HIPPOSTREAM_REDIS.",
                public="Redis cannot be reached",
            ) from error
