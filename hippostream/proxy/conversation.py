"""A request of one of the three APIs: its messages, their places, and where advice goes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import chain, repeat
from typing import Any

import orjson

from hippostream.proxy.history import Histories, History, Message
from hippostream.proxy.replies import (
    AnthropicReply,
    CompletionReply,
    Json,
    Reply,
    ResponsesReply,
)
from hippostream.runs.formats import is_message, read_parts
from hippostream.runs.model import Call, Result
from hippostream.runs.parts import Heard, Words
from hippostream.runs.rendering import call_text
from hippostream.runs.values import as_object, first_of
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_TOOLS
from hippostream.schemas.unicode import load_json

_REPLIES: dict[str, type[Reply]] = {
    "chat/completions": CompletionReply,
    "responses": ResponsesReply,
    "messages": AnthropicReply,
}
APIS = frozenset(_REPLIES)

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_LONG_FOR_64_BITS = b"0" * 19


class Conversation:
    def __init__(self, api: str, body: bytes, tenant: str, histories: Histories) -> None:
        """What the run's last request held too is not read again."""
        self._api, self._body = api, body
        self._fields: Json = load_json(body)
        self._list_name = "input" if api == "responses" else "messages"
        given = self._listed(self._fields)
        earlier = histories.take(tenant, name_of_last_reply(given))
        self.history = History(list(_read(given, None, earlier.messages)), earlier.readers)

    @cached_property
    def messages(self) -> list[Json]:
        """Those that a trajectory is made of."""
        return [each.given for each in self.history.messages if each.is_spoken]

    @cached_property
    def places(self) -> list[str]:
        """One for each message as it was given."""
        return [each.end for each in self.history.messages]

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
        return next((m.end for m in reversed(self.history.messages) if _is_reply(m.given)), None)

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

    def with_reply(self, reply: Reply | None) -> list[Message]:
        given = self.history.messages
        return [*given, *_read(reply.messages if reply else [], given[-1])]

    def with_advice(self, advice: Mapping[str | None, str]) -> bytes:
        """The body, with each text after the message that ends at its place."""
        texts = {self.places.index(at): advice[at] for at in self.places if at in advice}
        if not texts:
            return self._body
        # orjson takes a fifth of the time, but rounds a huge integer, and mends half an emoji.
        with suppress(orjson.JSONEncodeError):
            written = orjson.dumps(self._advised(self._fields, texts))
            is_rounded = _TOO_LONG_FOR_64_BITS in self._body.translate(_DIGITS_AS_ZEROS)
            if not is_rounded and "\ufffd".encode() not in written:
                return written
        fields = self._advised(json.loads(self._body), texts)
        return json.dumps(fields, separators=(",", ":")).encode()

    def _advised(self, fields: Json, texts: Mapping[int, str]) -> Json:
        messages = self._listed(fields)
        for position in sorted(texts, reverse=True):
            messages[position : position + 1] = self._followed(messages[position], texts[position])
        return fields | {self._list_name: messages}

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


def name_of_last_reply(messages: Sequence[Any]) -> str:
    """The same in the request that brings the reply back."""
    replies = (each for each in reversed(messages) if _is_reply(each))
    return next((_place_after("", each) for each in replies), "")


def exchanges_of(messages: Sequence[Message]) -> list[object]:
    """Each reply with what it answered, which stays if an agent drops the messages before it."""
    return [each.last_marks for each in messages if _is_reply(each.given) and each.last_marks[1:]]


def _read(
    messages: Sequence[Any], after: Message | None, known: Sequence[Message] = ()
) -> Iterator[Message]:
    """One that is known, and begins where it did, is not read again."""
    place, marks = (after.end, after.last_marks) if after else ("", ())
    for given, message in zip(messages, chain(known, repeat(None)), strict=False):
        if not message or message.start != place or message.given != given:
            end, marks = reduce(digest, own := list(_marks(given)), place), (*marks, *own)[-2:]
            message = Message(given, place, end, _is_spoken(given), len(str(given)), marks)
        place, marks = message.end, message.last_marks
        yield message


def _is_spoken(message: Any) -> bool:
    """Not a system prompt, nor an item of a kind that the memory does not read."""
    return is_message(message) and message.get("role") not in ("system", "developer")


def _place_after(place: str, message: Json) -> str:
    """It covers only what a client sends back as it was: not thinking, nor a result's text.

    It goes part by part, so it does not matter how a client groups the parts into messages.
    """
    for mark in _marks(message):
        place = digest(place, mark)
    return place


def _marks(message: Json) -> Iterator[object]:
    if not _is_spoken(message):
        yield from [message["call_id"]] if "call_id" in message else []
        return
    parts = read_parts([_without_thinking(message)])
    makes_calls = any(isinstance(part, Call) for part in parts)
    for part in parts:
        if isinstance(part, Call):
            yield part.id or call_text(part)
        elif isinstance(part, Result):
            yield "tool", part.call_id
        elif isinstance(part, Heard | Words) and part.text.strip() and not makes_calls:
            yield "user" if isinstance(part, Heard) else "assistant", part.text.strip()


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


def _is_reply(message: object) -> bool:
    fields = as_object(message)
    return fields.get("role") == "assistant" or str(fields.get("type")).endswith("_call")


def _name(value: object) -> str | None:
    return str(value)[:MAX_NAME_LENGTH] if isinstance(value, str | int) and value != "" else None
