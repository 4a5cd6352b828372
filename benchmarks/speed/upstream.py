"""A provider that answers at once: a request's `seed` is the number of the reply that it gets.

python -m benchmarks.speed.upstream REPLIES_FILE PORT
"""

import re
import sys
from pathlib import Path
from typing import Any

import orjson
import uvicorn
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

_SEED = re.compile(rb'"seed": ?(\d+)')
_ABOUT = {"id": "chatcmpl-1", "created": 1, "model": "scripted"}
_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


def _whole(reply: dict[str, Any]) -> list[bytes]:
    choice = {"index": 0, "message": reply, "finish_reason": _reason(reply)}
    completion = {"object": "chat.completion", "choices": [choice], "usage": _USAGE}
    return [orjson.dumps(_ABOUT | completion)]


def _streamed(reply: dict[str, Any]) -> list[bytes]:
    calls = [call | {"index": n} for n, call in enumerate(reply.get("tool_calls", ()))]
    choices = [
        {"index": 0, "delta": reply | ({"tool_calls": calls} if calls else {})},
        {"index": 0, "delta": {}, "finish_reason": _reason(reply)},
    ]
    chunks = (_ABOUT | {"object": "chat.completion.chunk", "choices": [each]} for each in choices)
    return [b"data: %s\n\n" % data for data in (*map(orjson.dumps, chunks), b"[DONE]")]


def _reason(reply: dict[str, Any]) -> str:
    return "tool_calls" if "tool_calls" in reply else "stop"


def serve(replies: list[dict[str, Any]], port: int) -> None:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        body = await Request(scope, receive).body()  # which is not parsed, as that takes time
        seed = _SEED.match(body, body.rindex(b'"seed"'))
        assert seed
        reply, is_streamed = replies[int(seed[1])], b'"stream"' in body
        headers = [(b"content-type", b"text/event-stream" if is_streamed else b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        *chunks, last = _streamed(reply) if is_streamed else _whole(reply)
        for chunk in chunks:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": last})

    uvicorn.run(answer, port=port, lifespan="off", log_level="warning", timeout_keep_alive=600)


if __name__ == "__main__":
    serve(orjson.loads(Path(sys.argv[1]).read_bytes()), int(sys.argv[2]))
