"""OpenAI's chat completions, which most other providers and local servers speak too."""

from hippostream.proxy.apis.api import Api, Json, Reply, extend, followed_by
from hippostream.runs.values import as_object, listed, objects, parsed, text_in

_RESULT_ROLES = ("tool", "function")


class CompletionReply(Reply):
    """Of several choices, it reads the first."""

    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self._has_finished = False
        # The usage that a caller has asked for comes after the choices have finished.
        self._awaits_usage = bool(as_object(request.get("stream_options")).get("include_usage"))

    def take_end(self) -> None:
        self.is_whole |= self._has_finished

    def take_body(self, body: Json) -> None:
        self.take_usage(body)
        self.messages, self.is_whole = [body["choices"][0]["message"]], True

    def take_event(self, event: Json) -> None:
        [message] = self.messages = self.messages or [{"role": "assistant"}]
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                delta = choice.get("delta") or {}
                extend(message, delta, "content", "refusal", "reasoning", "reasoning_content")
                for piece in delta.get("tool_calls") or ():
                    _take_piece(message.setdefault("tool_calls", []), piece)
                self._has_finished |= bool(choice.get("finish_reason"))
        self.take_usage(event)
        if event.get("usage") or not self._awaits_usage:
            self.take_end()


def _take_piece(calls: list[Json], piece: Json) -> None:
    # Some servers give each call whole, with no index or all with the same.
    name = "id" if piece.get("id") else "index"
    call = next((c for c in reversed(calls) if piece.get(name) in (None, c[name])), None)
    if not call:
        calls.append(call := {"id": piece.get("id"), "index": piece.get("index"), "function": {}})
    given = piece.get("function") or piece.get("custom") or {}
    call["function"]["name"] = call["function"].get("name") or given.get("name")
    extend(call["function"], given, "arguments", "input")


class Completions(Api):
    reply = CompletionReply

    def calls(self, message: Json) -> list[object]:
        calls = objects(listed(message.get("tool_calls") or message.get("function_call")))
        return [c.get("id") or as_object(c.get("function", c)).get("name") for c in calls]

    def results(self, message: Json) -> list[object]:
        return [message.get("tool_call_id")] if message.get("role") in _RESULT_ROLES else []

    def details(self, message: Json) -> list[object]:
        if message.get("role") in _RESULT_ROLES:
            return [text_in(message.get("content"))]
        calls = objects(listed(message.get("tool_calls") or message.get("function_call")))
        functions = (as_object(call.get("function", call)) for call in calls)
        return [(each.get("name"), parsed(each.get("arguments"))) for each in functions]

    def with_advice(self, message: Json, advice: str) -> Json | None:
        if message.get("role") not in ("user", *_RESULT_ROLES):
            return None
        return message | {"content": followed_by(message.get("content"), advice)}
