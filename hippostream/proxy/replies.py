"""Reads the reply out of a response of each API, whole or streamed, as messages."""

from collections import defaultdict
from typing import Any, Protocol

from hippostream.runs.values import parsed
from hippostream.schemas.unicode import load_json

Json = dict[str, Any]


class Reply(Protocol):
    id: str | None
    is_whole: bool

    def take_body(self, body: Json) -> None: ...

    def take_event(self, event: Json) -> None: ...

    @property
    def messages(self) -> list[Json]: ...


class CompletionReply:
    """Of several choices, the first."""

    id: str | None = None
    is_whole = False

    def __init__(self) -> None:
        self._message: Json = {"role": "assistant"}
        self._calls: dict[object, Json] = {}

    def take_body(self, body: Json) -> None:
        self._message, self.is_whole = body["choices"][0]["message"], True

    def take_event(self, event: Json) -> None:
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                self._take_delta(choice.get("delta") or {})
                self.is_whole |= bool(choice.get("finish_reason"))

    @property
    def messages(self) -> list[Json]:
        return [self._message | ({"tool_calls": [*self._calls.values()]} if self._calls else {})]

    def _take_delta(self, delta: Json) -> None:
        _extend(self._message, delta, "content", "refusal", "reasoning", "reasoning_content")
        for piece in delta.get("tool_calls") or ():
            # Some servers give each call whole, with no index or all with the same.
            last = next(reversed(self._calls), None)
            same = (
                id_
                for id_, call in reversed(self._calls.items())
                if call["index"] == piece.get("index")
            )
            call = self._calls.setdefault(
                piece.get("id")
                or next(same, last if piece.get("index") is None else piece["index"]),
                {"id": piece.get("id"), "index": piece.get("index"), "function": {}},
            )
            given = piece.get("function") or piece.get("custom") or {}
            call["function"]["name"] = call["function"].get("name") or given.get("name")
            _extend(call["function"], given, "arguments", "input")


class ResponsesReply:
    id: str | None = None
    is_whole = False

    def __init__(self) -> None:
        self._items: list[Json] = []

    def take_body(self, body: Json) -> None:
        self.id, self._items = body.get("id"), body.get("output") or self._items
        self.is_whole = body.get("status") in (None, "completed", "incomplete")

    def take_event(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self._items.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete"):
            self.take_body(event["response"])

    @property
    def messages(self) -> list[Json]:
        return self._items


class AnthropicReply:
    id: str | None = None
    is_whole = False

    def __init__(self) -> None:
        self._blocks: defaultdict[int, Json] = defaultdict(dict)

    def take_body(self, body: Json) -> None:
        self._blocks.update(enumerate(body["content"]))
        self.is_whole = True

    def take_event(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block = self._blocks[event["index"]]
                _extend(block, event["delta"], "text", "thinking", "partial_json")
            case "content_block_stop":
                if arguments := (block := self._blocks[event["index"]]).pop("partial_json", None):
                    block["input"] = parsed(arguments)
            case "message_stop":
                self.is_whole = True

    @property
    def messages(self) -> list[Json]:
        return [{"role": "assistant", "content": [*self._blocks.values()]}]


class EventReader:
    """Server-sent events from chunks that end anywhere. These APIs put an event on one line."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._unended = bytearray()

    def take(self, chunk: bytes) -> None:
        self._unended += chunk
        if b"\n" not in chunk:
            return
        *lines, self._unended = self._unended.split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line[5:].strip()).startswith(b"{"):
                self._reply.take_event(load_json(data))


def _extend(fields: Json, delta: Json, *names: str) -> None:
    for name in names:
        if isinstance(more := delta.get(name), str):
            fields[name] = fields.get(name, "") + more
