"""Anthropic's messages, in which calls and results are blocks of a message's content."""

from hippostream.proxy.apis.api import Api, Json, Reply, blocks_of, extend
from hippostream.runs.values import objects, parsed

_MIXING_WITH_TEXT = ("text", "image", "document")


class AnthropicReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}

    def take_body(self, body: Json) -> None:
        self.messages, self.is_whole = [{"role": "assistant", "content": body["content"]}], True

    def take_event(self, event: Json) -> None:
        blocks = self._blocks
        match event.get("type"):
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
