"""Ports on loopback."""

import socket
from contextlib import ExitStack

from hippostream.errors import HippostreamError

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def require_free(port: int, service: str, setting: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise HippostreamError(
            f"Port {port}, for {service}, is already in use or not open to this user. "
            f"Stop what listens there, or set {setting} to another port."
        ) from error
