"""Anthropic's messages, in which calls and results are blocks of a message's content."""

import re

from hippostream.proxy.apis.api import Api, Json, Reply, blocks_of, extend
from hippostream.runs.values import as_object, objects, parsed, text_in

THINKING_BETA = b"anthropic-beta", b"thinking-binding-controls-2026-08-01"

_STALE_THINKING = re.compile(rb"bound to a different conversation|`signature` in `thinking`")
_MIXING_WITH_TEXT = ("text", "image", "document")


class AnthropicReply(Reply):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._blocks: dict[int, Json] = {}

    def take_body(self, body: Json) -> None:
        self.take_usage(body)
        self.messages, self.is_whole = [{"role": "assistant", "content": body["content"]}], True

    def take_event(self, event: Json) -> None:
        blocks = self._blocks
        match event.get("type"):
            case "message_start" | "message_delta":
                self.take_usage(event.get("message", event))
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                extend(blocks[event["index"]], event["delta"], "text", "thinking", "partial_json")
            case "content_block_stop":
                if arguments := (block := blocks[event["index"]]).pop("partial_json", None):
                    block["input"] = parsed(arguments)
            case "message_stop":
                self.take_body({"content": [*blocks.values()]})


class Anthropic(Api):
    reply = AnthropicReply

    def calls(self, message: Json) -> list[object]:
        return [block.get("id") for block in _blocks(message, "tool_use")]

    def results(self, message: Json) -> list[object]:
        return [block.get("tool_use_id") for block in _blocks(message, "tool_result")]

    def details(self, message: Json) -> list[object]:
        results = [text_in(block.get("content")) for block in _blocks(message, "tool_result")]
        return [*(block.get("input") for block in _blocks(message, "tool_use")), *results]

    def refuses_stale_thinking(self, fields: Json, error: bytes) -> bool:
        """A caller who has said what is to happen then gets the error."""
        has_chosen = "block_binding" in as_object(fields.get("thinking"))
        return not has_chosen and _STALE_THINKING.search(error) is not None

    def without_stale_thinking(self, fields: Json) -> Json:
        """The provider can drop just the stale blocks, but only if thinking is adaptive."""
        thinking = {"type": "adaptive"} | as_object(fields.get("thinking"))
        if thinking["type"] == "adaptive":
            binding = {"prefix_mismatch_behavior": "drop_block"}
            return fields | {"thinking": {"block_binding": binding} | thinking}
        return fields | {"messages": list(map(_without_thinking, fields["messages"]))}

    def with_advice(self, message: Json, advice: str) -> Json | None:
        """Text after a result would end the model's turn, so the last result holds the advice."""
        if message.get("role") != "user":
            return None
        blocks = blocks_of(message.get("content"))
        if not (results := _blocks(message, "tool_result")):
            return message | {"content": [*blocks, *blocks_of(advice)]}
        content = blocks_of(results[-1].get("content"))
        if any(block.get("type") not in _MIXING_WITH_TEXT for block in objects(content)):
            return None
        advised = results[-1] | {"content": [*content, *blocks_of(advice)]}
        return message | {"content": [advised if b is results[-1] else b for b in blocks]}


def _blocks(message: Json, kind: str) -> list[Json]:
    return [block for block in objects(message.get("content")) if block.get("type") == kind]


def _without_thinking(message: Json) -> Json:
    thoughts = _blocks(message, "thinking") + _blocks(message, "redacted_thinking")
    kept = [block for block in message["content"] if block not in thoughts] if thoughts else None
    return message | {"content": kept} if kept else message
