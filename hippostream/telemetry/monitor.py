"""Serves /healthz, /readyz and /metrics, in a thread, so that a busy process answers too."""

import logging
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import orjson
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from hippostream import outages
from hippostream.errors import HippostreamError, MissingExtra
from hippostream.telemetry.health import Health
from hippostream.telemetry.metrics import READY
from hippostream.telemetry.tracing import export_spans

log = logging.getLogger(__name__)

STANDS_BY = "stands by, and takes no work"


class _MonitorServer(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, health: Health) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.checks = {"/healthz": health.liveness, "/readyz": health.readiness}
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _MonitorServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._send(200, CONTENT_TYPE_LATEST, generate_latest())
        elif check := self.server.checks.get(path):
            faults = check()
            body = orjson.dumps({"ok": not faults, "faults": faults})
            self._send(503 if faults else 200, "application/json", body)
        else:
            self._send(404, "text/plain", b"Try /healthz, /readyz or /metrics.\n")

    def log_message(self, *_: object) -> None:
        pass

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


@asynccontextmanager
async def monitored(role: str, address: str) -> AsyncIterator[Health]:
    """Every outage that the block waits out shows in its readiness, and so does a missing extra."""
    health, parts = Health(), urlsplit(f"//{address}")
    try:
        server = _MonitorServer(parts.hostname or "", parts.port or 0, health)
    except OSError as error:
        raise HippostreamError(
            f"Cannot serve health and metrics on {address} ({error.strerror}). "
            "Give each process a HIPPOSTREAM_MONITOR of its own, or the port 0."
        ) from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    health.url = f"http://{address.rpartition(':')[0]}:{server.server_port}"
    READY.labels(role).set_function(lambda: not health.readiness())
    export_spans(role)
    token = outages.waits.set(health.waits)
    try:
        yield health
    except MissingExtra as missing:  # if it ended, Compose or Kubernetes would start it for ever
        log.error("The %s %s; health and metrics at %s. %s", role, STANDS_BY, health.url, missing)
        await health.stand_by(str(missing))
    finally:
        outages.waits.reset(token)
        with suppress(OSError):  # on Linux it wakes the thread, which looks only twice a second
            server.socket.shutdown(socket.SHUT_RDWR)
        server.shutdown()
        server.server_close()
