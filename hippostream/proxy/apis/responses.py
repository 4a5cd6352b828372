"""OpenAI's Responses API, in which each call and each result is an item of its own."""

from typing import Any

from hippostream.proxy.apis.api import Api, Json, Reply, followed_by
from hippostream.runs.values import as_object, first_of, objects, parsed, text_in

_CREDENTIALS = ("authorization", "headers", "server_url")  # of a remote MCP server


class ResponsesReply(Reply):
    def take_body(self, body: Json) -> None:
        self.take_usage(body)
        self.id, self.messages = body.get("id"), body.get("output") or self.messages
        self.is_whole = body.get("status") in (None, "completed", "incomplete")
        self.is_background = body.get("status") in ("queued", "in_progress")

    def take_event(self, event: Json) -> None:
        if event.get("type") == "response.output_item.done":
            self.messages.append(event["item"])
        elif event.get("type") in ("response.completed", "response.incomplete"):
            self.take_body(event["response"])
        elif event.get("type") == "response.created" and event["response"].get("background"):
            self.take_body(event["response"])  # the caller may hang up, and fetch it later


class Responses(Api):
    reply = ResponsesReply
    messages_field = "input"
    instructions_field = "instructions"

    def calls(self, message: Json) -> list[object]:
        is_call = str(message.get("type")).endswith("_call")
        return [first_of(message, "call_id", "type")] if is_call else []

    def results(self, message: Json) -> list[object]:
        is_result = str(message.get("type")).endswith("_output")
        return [first_of(message, "call_id", "id")] if is_result else []

    def details(self, message: Json) -> list[object]:
        if self.calls(message):
            return [(message.get("name"), parsed(first_of(message, "arguments", "input")))]
        return [text_in(message.get("output"))] if self.results(message) else []

    def with_advice(self, message: Json, advice: str) -> Json | None:
        output: Any = message.get("output")
        if message.get("role") == "user":
            return message | {"content": followed_by(message.get("content"), advice, "input_text")}
        if not self.results(message) or isinstance(output, dict):
            return None  # such as a screenshot
        if message["type"] != "shell_call_output":
            return message | {"output": followed_by(output, advice, "input_text")}
        last = [o | {"stderr": followed_by(o.get("stderr"), advice)} for o in objects(output)[-1:]]
        return message | {"output": [*output[:-1], *last]} if last else None

    def tools(self, fields: Json) -> list[Json]:
        tools = super().tools(fields)
        return [{name: v for name, v in t.items() if name not in _CREDENTIALS} for t in tools]

    def earlier_response(self, fields: Json) -> object:
        return fields.get("previous_response_id") or _conversation(fields)

    def history_names(self, fields: Json, reply: Reply) -> list[object]:
        is_stored = fields.get("store") is not False or fields.get("background")
        names = (
            [reply.id, _conversation(fields)] if is_stored or self.earlier_response(fields) else []
        )
        return list(filter(None, names)) if reply.id else []

    def is_reply(self, message: object) -> bool:
        return super().is_reply(message) or bool(self.calls(as_object(message)))


def _conversation(fields: Json) -> object:
    return as_object(given := fields.get("conversation")).get("id") or given
