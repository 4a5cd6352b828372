"""A request to a model: its messages, their fingerprints, and its body with advice in it.

A *fingerprint* is a hash of the marks of a conversation up to some message. It does not depend on
how a client groups the blocks into messages.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, repeat
from typing import Any

import orjson

from hippostream.privacy.redaction import KnownSecrets
from hippostream.proxy.apis.api import SYSTEM_ROLES, Api, Json, blocks_of
from hippostream.runs.formats import is_message
from hippostream.runs.values import as_object, as_text, first_of, objects
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_TOOLS
from hippostream.schemas.unicode import load_json

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_TOO_LONG_FOR_64_BITS = b"0" * 19


@dataclass(slots=True)
class Message:
    given: Json
    follows: str
    """The fingerprint of the conversation before it."""
    fingerprint: str
    last_marks: tuple[object, ...]
    """The conversation's last two. At a reply, they survive the dropping of older messages."""
    is_reply: bool
    is_recorded: bool
    """A system prompt is not, nor is an item of a kind that the memory does not read."""
    masked: tuple[Json, KnownSecrets] | None = None
    """What the recorder made of it, and the secrets that it knew then."""


class ModelRequest:
    def __init__(self, api: Api, body: bytes) -> None:
        self.api, self.body = api, body
        self._fields: Json = load_json(body)
        self.given = api.messages(self._fields)
        self.tools = api.tools(self._fields)[:MAX_TOOLS]
        self.earlier_response = api.earlier_response(self._fields)
        self.model = _name(self._fields.get("model"))
        user = first_of(self._fields, "user", "safety_identifier")
        self.data_subject = _name(user or as_object(self._fields.get("metadata")).get("user_id"))
        self.is_sent = False

    def read(
        self, given: Sequence[Any], after: Message | None = None, known: Sequence[Message] = ()
    ) -> Iterator[Message]:
        """A message that is known, and follows what it did before, is not hashed again."""
        before, last_marks = (after.fingerprint, after.last_marks) if after else ("", ())
        for fields, message in zip(given, chain(known, repeat(None)), strict=False):
            if not message or message.follows != before or message.given != fields:
                marks = self.api.marks(fields)
                message = Message(
                    given=fields,
                    follows=before,
                    fingerprint=reduce(digest, marks, before),
                    last_marks=(*last_marks, *marks)[-2:],
                    is_reply=self.api.is_reply(fields),
                    is_recorded=is_message(fields) and fields.get("role") not in SYSTEM_ROLES,
                )
            before, last_marks = message.fingerprint, message.last_marks
            yield message

    @property
    def instructions(self) -> str:
        """The system prompts, wherever in the request they stand."""
        prompts = [m.get("content") for m in objects(self.given) if m.get("role") in SYSTEM_ROLES]
        prompts.insert(0, self._fields.get(self.api.instructions_field))
        blocks = chain.from_iterable(objects(blocks_of(each)) for each in prompts)
        return "\n\n".join(as_text(block.get("text")) for block in blocks)

    def with_advice(self, advice: Mapping[int, str]) -> bytes:
        """Gives the body, with each text inside the message that has its number."""
        if not advice:
            return self.body
        # orjson takes a fifth of the time, but rounds a huge integer, and mends half an emoji.
        with suppress(orjson.JSONEncodeError):
            written = orjson.dumps(self._advised(self._fields, advice))
            is_rounded = _TOO_LONG_FOR_64_BITS in self.body.translate(_DIGITS_AS_ZEROS)
            if not is_rounded and "\ufffd".encode() not in written:
                return written
        fields = self._advised(json.loads(self.body), advice)
        return json.dumps(fields, separators=(",", ":")).encode()

    def _advised(self, fields: Json, advice: Mapping[int, str]) -> Json:
        messages = self.api.messages(fields)
        for number, text in advice.items():
            messages[number] = self.api.with_advice(messages[number], text) or messages[number]
        return fields | {self.api.messages_field: messages}


def _name(value: object) -> str | None:
    return str(value)[:MAX_NAME_LENGTH] if isinstance(value, str | int) and value != "" else None
