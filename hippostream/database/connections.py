"""Running scripts on one Redis server, or on the nodes of a cluster."""

import asyncio
import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import hiredis
from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.connection import AbstractConnection
from redis.asyncio.retry import Retry
from redis.backoff import ConstantBackoff, NoBackoff
from redis.exceptions import (
    AskError,
    NoScriptError,
    ReadOnlyError,
    RedisClusterException,
    RedisError,
    ResponseError,
    TryAgainError,
)

from hippostream.outages import attempt_began

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "decode_responses": True,
    "socket_timeout": None,  # `Database` has one deadline for all of a round trip
    "socket_connect_timeout": 5,
}
_FSYNC_TIMEOUT_MS = 30_000
_MOVING_PAUSE = 0.05
_MOVING_TRIES = 100

Words = tuple[str | bytes | int | float, ...]


class RedisCall(NamedTuple):
    """One run of a script in lua/. Its keys share a cluster slot."""

    script: str
    keys: Sequence[str]
    arguments: Sequence[str | bytes | int | float]
    when_full: bool = False
    """Whether it runs on a full Redis too, as whatever makes room must."""


def command(
    key: str, name: str, *arguments: str | bytes | int, when_full: bool = False
) -> RedisCall:
    """One command as a script, for the flags and the wait for the disk that scripts get."""
    return RedisCall("general/write", [key], [name, *arguments], when_full)


class NotDurable(RedisError):
    pass


class Replaced(RedisError):
    """Another server has taken over, and may lack what this work has written so far."""


class _Script(NamedTuple):
    text: str
    sha: str


class _Pool(BlockingConnectionPool):
    """Follows an address from one server to the next, as after a failover or a restart."""

    def __init__(self, **options: Any) -> None:
        super().__init__(redis_connect_func=self._greet, **options)
        self._run_id: str | None = None
        self._current: set[AbstractConnection] = set()
        self._replaced_at = -math.inf

    def start_afresh(self) -> None:
        """Each connection is made anew before it is next used."""
        self._current.clear()

    async def ensure_connection(self, connection: AbstractConnection) -> None:
        if connection not in self._current:
            await connection.disconnect(nowait=True)
        await super().ensure_connection(connection)
        self._require_same_server()

    async def exchange(self, commands: Sequence[Words]) -> list[Any]:
        """A reply may be an error. redis-py's pipeline takes twice the CPU for the same."""
        packed = b"".join(map(hiredis.pack_command, commands))  # type: ignore[arg-type]
        connection = await self.get_connection()  # type: ignore[no-untyped-call]

        async def send() -> list[Any]:
            await connection.send_packed_command(packed)
            return [await _reply_on(connection) for _ in commands]

        try:
            replies: list[Any] = await connection.retry.call_with_retry(
                send, lambda _: connection.disconnect()
            )
            return replies
        finally:
            await self.release(connection)

    async def _greet(self, connection: AbstractConnection) -> None:
        await connection.on_connect()
        await connection.send_command("INFO", "server")
        run_id = (await connection.read_response()).partition("run_id:")[2].partition("\r")[0]
        if self._run_id not in (None, run_id):
            self._replaced_at = time.monotonic()
            self.start_afresh()
        self._run_id = run_id
        self._current.add(connection)
        self._require_same_server()

    def _require_same_server(self) -> None:
        if attempt_began.get() < self._replaced_at:
            raise Replaced


class RedisServer:
    def __init__(self, url: str) -> None:
        retry = Retry(NoBackoff(), 1)  # once, for a connection that went stale in the pool
        self._pool = pool = _Pool.from_url(url, timeout=None, retry=retry, **_OPTIONS)
        pool.make_connection()  # type: ignore[no-untyped-call]  # it checks the URL's options
        self.redis = Redis.from_pool(pool)
        self._loaded: set[_Script] = set()

    async def servers(self) -> list["RedisServer"]:
        return [self]

    async def run(self, calls: Sequence[RedisCall], durably: bool) -> list[Any]:
        """In one round trip. A reply may be an error."""
        try:
            replies = await self._send(calls, durably)
        except ReadOnlyError:  # the address may lead to a new primary by now
            replies = await self._send(calls, durably)
        if lost := [n for n, reply in enumerate(replies) if isinstance(reply, NoScriptError)]:
            self._loaded.clear()  # Redis has restarted
            for n, reply in zip(
                lost, await self._send([calls[n] for n in lost], durably), strict=True
            ):
                replies[n] = reply
        return replies

    async def close(self) -> None:
        await self.redis.aclose()

    async def _send(self, calls: Sequence[RedisCall], durably: bool) -> list[Any]:
        scripts = [_script(call.script, call.when_full) for call in calls]
        new = set(scripts) - self._loaded
        commands: list[Words] = [("SCRIPT", "LOAD", script.text) for script in new]
        for script, call in zip(scripts, calls, strict=True):
            commands.append(("EVALSHA", script.sha, len(call.keys), *call.keys, *call.arguments))
        if durably:  # WAITAOF speaks only for the connection that it is sent on
            commands.append(("WAITAOF", 1, 0, _FSYNC_TIMEOUT_MS))
        replies = await self._pool.exchange(commands)
        if demoted := next(filter(_is_from_a_replica, replies), None):
            self._pool.start_afresh()
            raise ReadOnlyError(str(demoted))
        raise_errors(replies[: len(new)] + replies[len(new) + len(calls) :])
        self._loaded |= new
        if durably and not replies.pop()[0]:
            raise NotDurable
        return replies[len(new) :]


class Cluster:
    """redis-py's cluster pipeline can neither run scripts nor wait for each node's disk."""

    def __init__(self, url: str) -> None:
        retry = Retry(ConstantBackoff(_MOVING_PAUSE), 3)
        self.redis = RedisCluster.from_url(url, retry=retry, max_connections=2**16, **_OPTIONS)
        self._url = urlsplit(url)
        self._servers: dict[str, RedisServer] = {}

    async def servers(self) -> list[RedisServer]:
        await self.redis.initialize()
        await self.redis.nodes_manager.initialize()
        return [self._server(node.host, node.port) for node in self.redis.get_primaries()]

    async def run(self, calls: Sequence[RedisCall], durably: bool) -> list[Any]:
        """Calls on a slot that is moving wait for it. Only those on one slot keep their order."""
        replies: dict[int, Any] = {}
        pending = list(range(len(calls)))
        for _ in range(_MOVING_TRIES):
            try:
                replies |= await self._send({n: calls[n] for n in pending}, durably)
            except (RedisError, OSError):
                with suppress(RedisClusterException, RedisError):
                    await self.servers()  # a replica may have taken over
                raise
            pending = [n for n in pending if isinstance(replies[n], AskError | TryAgainError)]
            if not pending:
                break
            await asyncio.sleep(_MOVING_PAUSE)
            await self.servers()
        return [replies[n] for n in range(len(calls))]

    async def close(self) -> None:
        for server in self._servers.values():
            await server.close()
        await self.redis.aclose()

    async def _send(self, calls: dict[int, RedisCall], durably: bool) -> dict[int, Any]:
        await self.redis.initialize()
        shares: defaultdict[RedisServer, dict[int, RedisCall]] = defaultdict(dict)
        for number, call in calls.items():
            node = self.redis.nodes_manager.get_node_from_slot(self.redis.keyslot(call.keys[0]))
            shares[self._server(node.host, node.port)][number] = call
        running = (server.run(list(share.values()), durably) for server, share in shares.items())
        answered = zip(shares.values(), await asyncio.gather(*running), strict=True)
        return {n: r for share, replies in answered for n, r in zip(share, replies, strict=True)}

    def _server(self, host: str, port: int | str) -> RedisServer:
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if address not in self._servers:
            login, at, _ = self._url.netloc.rpartition("@")
            self._servers[address] = RedisServer(
                self._url._replace(netloc=login + at + address).geturl()
            )
        return self._servers[address]


def raise_errors(replies: Sequence[Any]) -> None:
    """Not left to redis-py, which would quote the command, and with it a user's text."""
    for reply in replies:
        if isinstance(reply, RedisError):
            raise reply


async def _reply_on(connection: AbstractConnection) -> Any:
    try:
        return await connection.read_response()
    except ResponseError as error:
        return error


def _is_from_a_replica(reply: object) -> bool:
    is_error = isinstance(reply, RedisError)
    return isinstance(reply, ReadOnlyError) or (is_error and "with replica inst" in str(reply))


@cache
def _script(name: str, when_full: bool) -> _Script:
    """Below its flags come common.lua, and the files in shared/ that it says it uses."""
    folder = files("hippostream.database") / "lua"
    flags, _, body = (folder / f"{name}.lua").read_text("utf-8").partition("\n")
    flags += " flags=allow-oom" if when_full else ""
    used = body.partition("\n")[0].split()[2:] if body.startswith("-- uses ") else []
    shared = ["common", *(f"shared/{each.rstrip(',')}" for each in used)]
    text = "\n".join([flags, *((folder / f"{s}.lua").read_text("utf-8") for s in shared), body])
    return _Script(text, hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest())
