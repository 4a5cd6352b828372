"""A scripted provider: chat completions, responses, Anthropic's messages and Gemini's stream."""

import json
import threading
import uuid
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.samples.agents import NO_TABLE, RIGHT, WRONG
from tests.support.servers.scripted_llm import Fault
from tests.support.servers.upstream_formats import FORMATS, gemini_chunk

DONE = "Hull has 12."


@dataclass
class ToolCall:
    name: str
    arguments: dict
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:12]}")


@dataclass
class Seen:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def prompt(self):
        return self.json.get("messages") or self.json["input"]


def run_sql(query: str) -> str:
    """Run a query on the harbour database."""
    return "[('Hull', 12)]" if query == RIGHT else NO_TABLE


def harbour_model(request):
    """It guesses the table, unless its prompt names the right one or its guess has failed."""
    prompt = request.body.decode()
    if "('Hull', 12)" in prompt:
        return DONE
    knows = "moorings" in prompt or WRONG in prompt
    return ToolCall("run_sql", {"query": RIGHT if knows else WRONG})


class ScriptedUpstream:
    """`reply` takes a `Seen`, and returns a text, one or more `ToolCall`, a `Fault` or a body."""

    def __init__(self):
        self.reply = harbour_model
        self.streams_one_event = False  # and then waits for its reader to hang up
        self.requests = []
        self.was_hung_up_on = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.script = self
        self._server.socket.listen(128)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if "/responses/" in (request := self._seen()).path:
            return self._send(200, self.server.script.reply(request))
        return self._send(200, {"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    def do_POST(self):
        request = self._seen()
        reply = self.server.script.reply(request)
        if isinstance(reply, Fault):
            return self._send(reply.status, {"error": {"message": reply.message}}, reply.headers)
        if isinstance(reply, dict):
            return self._send(200, reply)
        text = reply if isinstance(reply, str) else None
        calls = [] if isinstance(reply, str) else reply if isinstance(reply, list) else [reply]
        if ":streamGenerateContent" in self.path:
            return self._stream([gemini_chunk(text, calls)])
        whole, events = next(f for path, f in FORMATS.items() if f"/{path}" in self.path)
        body = whole(text, calls)
        return self._stream(events(body)) if request.json.get("stream") else self._send(200, body)

    def _seen(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.script.requests.append(
            seen := Seen(self.command, self.path, self.headers, body)
        )
        return seen

    def _stream(self, events):
        try:
            self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                data = event if isinstance(event, str) else json.dumps(event)
                chunk = f"{name}data: {data}\n\n".encode()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                if self.server.script.streams_one_event and not self.rfile.read(1):
                    raise ConnectionError
            self.wfile.write(b"0\r\n\r\n")
        except ConnectionError:
            self.server.script.was_hung_up_on.set()
            self.close_connection = True

    def _send(self, status, body, headers=None):
        payload = json.dumps(body).encode()
        own = {"content-type": "application/json", "content-length": str(len(payload))}
        self._begin(status, own | (headers or {}))
        self.wfile.write(payload)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {"x-ratelimit-remaining-requests": "41", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
