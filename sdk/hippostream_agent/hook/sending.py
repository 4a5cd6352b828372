"""The hook's requests to the gateway. Importing httpx would take longer than all else together."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from hippostream_agent.gateway import (
    MISSES_BEFORE_A_REST,
    REST,
    Gateway,
    Late,
    Refused,
    append_privately,
    check_taken,
)
from hippostream_agent.outbox import Outbox, sending


def ask(gateway: Gateway, body: bytes) -> str | None:
    with reporting("no advice"):
        return str(_post(gateway, "advise", body, gateway.deadline)["advice"] or "") or None
    return None


def send_kept(gateway: Gateway) -> None:
    """After an outage, each request and each stop spends about one deadline on catching up."""
    until = time.monotonic() + gateway.deadline
    with reporting("a run is not recorded yet"):
        for claim in Outbox(gateway).claims():
            with sending(claim) as (topic, body):
                check_taken(_post(gateway, topic, body, gateway.publishing_deadline))
            if time.monotonic() > until:
                return


@contextmanager
def reporting(loss: str) -> Iterator[None]:
    """Whatever goes wrong with the memory, the agent goes on."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        print(f"hippostream: {loss}: {type(error).__name__}: {error}", file=sys.stderr)


def _post(gateway: Gateway, route: str, body: bytes, deadline: float) -> Any:
    """Posts unless the gateway rests. A file counts its missed deadlines, with a byte for each."""
    misses = gateway.folder("runs") / "misses"
    with suppress(FileNotFoundError):
        noted = misses.stat()
        if noted.st_size >= MISSES_BEFORE_A_REST and time.time() < noted.st_mtime + REST:
            raise TimeoutError(f"the gateway keeps missing its deadline, and rests for {REST} s")
    try:
        status, content = _within(deadline, gateway, route, body)
    except Late:
        append_privately(misses, b".")
        raise
    misses.unlink(missing_ok=True)
    if status >= 300:
        raise Refused(status, content.decode(errors="replace"))
    return json.loads(content)


def _within(deadline: float, gateway: Gateway, route: str, body: bytes) -> tuple[int, bytes]:
    """Waits for a thread, since a socket's timeout begins anew with every byte."""
    from queue import Empty, SimpleQueue
    from threading import Thread

    url, outcome = gateway.url_of(route), SimpleQueue[tuple[int, bytes] | Exception]()
    exchange = _on_loopback if gateway.is_local and url.startswith("http:") else _anywhere

    def post() -> None:
        try:
            outcome.put(exchange(url, gateway.headers, body))
        except Exception as error:  # noqa: BLE001
            outcome.put(error)

    Thread(target=post, daemon=True).start()
    try:
        reply = outcome.get(timeout=deadline)
    except Empty:
        raise Late(deadline) from None
    if isinstance(reply, Exception):
        raise reply
    return reply


def _on_loopback(url: str, headers: dict[str, str], body: bytes) -> tuple[int, bytes]:
    """Importing urllib would double the hook's time. In HTTP/1.0 a reply is all that is sent."""
    import socket

    to = urlsplit(url)
    fields = headers | {"Host": to.netloc, "Content-Length": str(len(body))}
    lines = [f"POST {to.path}?{to.query} HTTP/1.0", *map(": ".join, fields.items()), "", ""]
    # A host that is given as text would have Python import the codec for international names.
    address: Any = str(to.hostname).encode(), to.port or 80
    with socket.create_connection(address) as connection:
        connection.sendall("\r\n".join(lines).encode() + body)
        head, _, content = connection.makefile("rb").read().partition(b"\r\n\r\n")
    return int(head.split()[1]), content


def _anywhere(url: str, headers: dict[str, str], body: bytes) -> tuple[int, bytes]:
    from urllib import request

    # This opener follows no redirect, which would take the key elsewhere.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    with opener.open(request.Request(url, body, headers)) as response:
        return response.status, response.read()
