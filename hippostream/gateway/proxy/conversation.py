"""A request of one of the three APIs: its messages, their places, and where advice goes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from hippostream.gateway.proxy.replies import (
    AnthropicReply,
    CompletionReply,
    Json,
    Reply,
    ResponsesReply,
)
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_TOOLS
from hippostream.schemas.unicode import load_json
from hippostream.text.runs.messages import is_message, read_messages
from hippostream.text.runs.parts import Call, Result, first_of

_REPLIES: dict[str, type[Reply]] = {
    "chat/completions": CompletionReply,
    "responses": ResponsesReply,
    "messages": AnthropicReply,
}
APIS = frozenset(_REPLIES)


class Conversation:
    def __init__(self, api: str, body: bytes) -> None:
        self._api, self._body = api, body
        self._fields: Json = load_json(body)
        self._list_name = "input" if api == "responses" else "messages"
        self._given = self._listed(self._fields)

    @cached_property
    def messages(self) -> list[Json]:
        """Those that a trajectory is made of."""
        return spoken(self._given)

    @cached_property
    def places(self) -> list[str]:
        """For each message as it was given, a hash of the conversation up to its end."""
        places = [""]
        for message in self._given:
            places.append(place_after(places[-1], [message]))
        return places[1:]

    @property
    def end(self) -> str:
        return self.places[-1] if self.places else ""

    @property
    def earlier_response(self) -> str | None:
        """Names a history that stays upstream."""
        earlier = first_of(self._fields, "previous_response_id", "conversation")
        return earlier and digest(earlier)

    @property
    def last_reply_end(self) -> str | None:
        """The place at which the model last stopped speaking. None if it has not spoken yet."""
        replied = (
            place
            for place, each in zip(self.places[::-1], self._given[::-1], strict=True)
            if _is_reply(each)
        )
        return next(replied, None)

    @property
    def awaits_reply(self) -> bool:
        """Not if the caller has begun the reply for the model."""
        return bool(self.messages) and not _is_reply(self.messages[-1])

    @property
    def tools(self) -> list[str]:
        described = (
            each.get("function") or each.get("custom") or each
            for each in self._fields.get("tools") or ()
        )
        return [name for each in described if (name := _name(each.get("name")))][:MAX_TOOLS]

    @property
    def data_subject(self) -> str | None:
        named = first_of(self._fields, "user", "safety_identifier")
        return _name(named or (self._fields.get("metadata") or {}).get("user_id"))

    @property
    def model(self) -> str | None:
        return _name(self._fields.get("model"))

    def new_reply(self) -> Reply:
        return _REPLIES[self._api]()

    def with_advice(self, advice: Mapping[str | None, str]) -> bytes:
        """The body, with each text after the message that ends at its place."""
        unplaced = {place: advice[place] for place in self.places if place in advice}
        if not unplaced:
            return self._body
        fields = json.loads(self._body)  # which keeps an integer of any size, as orjson does not
        messages: list[Json] = []
        for place, message in zip(self.places, self._listed(fields), strict=True):
            text = unplaced.pop(place, None)
            messages += self._followed(message, text) if text else [message]
        fields[self._list_name] = messages
        return json.dumps(fields, separators=(",", ":")).encode()

    def _followed(self, message: Json, advice: str) -> list[Json]:
        if self._api != "messages":
            return [message, {"role": "user", "content": advice}]
        # Anthropic's turns alternate, and text may follow the results within one.
        content = message["content"]
        blocks = content if isinstance(content, list) else [{"type": "text", "text": content}]
        return [message | {"content": [*blocks, {"type": "text", "text": advice}]}]

    def _listed(self, fields: Json) -> list[Any]:
        given = fields.get(self._list_name) or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)


def spoken(messages: Sequence[Any]) -> list[Json]:
    """Without system prompts, and without items of a kind that the memory does not read."""
    return [m for m in messages if is_message(m) and m.get("role") not in ("system", "developer")]


def place_after(place: str, messages: Sequence[Any]) -> str:
    """It covers only what a client sends back as it was: not thinking, nor a result's text.

    It goes part by part, so it does not matter how a client groups the parts into messages.
    """
    for message in messages:
        for mark in _marks(message):
            place = digest(place, mark)
    return place


def _marks(message: Json) -> Iterator[object]:
    if not spoken([message]):
        yield from [message["call_id"]] if "call_id" in message else []
        return
    parts = list(read_messages([_without_thinking(message)]))
    makes_calls = any(isinstance(part, Call) for _, part in parts)
    for role, part in parts:
        if isinstance(part, Call):
            yield part.id or part.action
        elif isinstance(part, Result):
            yield role, part.call_id
        elif part.text.strip() and not makes_calls:
            yield role, part.text.strip()


def _without_thinking(message: Json) -> Json:
    if message.get("type") == "reasoning":
        return {"role": "assistant"}
    said = {
        name: v for name, v in message.items() if not name.startswith(("reasoning", "thinking"))
    }
    if isinstance(blocks := said.get("content"), list):
        said["content"] = [
            b for b in blocks if not isinstance(b, dict) or b.get("type") != "thinking"
        ]
    return said


def _is_reply(message: Json) -> bool:
    return message.get("role") == "assistant" or str(message.get("type")).endswith("_call")


def _name(value: object) -> str | None:
    return str(value)[:MAX_NAME_LENGTH] if isinstance(value, str | int) and value != "" else None
