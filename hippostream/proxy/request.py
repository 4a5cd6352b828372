"""A request to a model: its messages, their fingerprints, and its body with advice in it.

A *fingerprint* is a hash of the marks of a conversation up to some message. It does not depend on
how a client groups the blocks into messages. An *exact* one covers arguments and results too.

A body is only cut into its messages. Those that an earlier request has brought are known by their
bytes, and are neither parsed nor written again.
"""

import gzip
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from io import BytesIO
from itertools import chain, repeat
from typing import Any

import msgspec
from msgspec import Raw

from hippostream.proxy.apis.api import SYSTEM_ROLES, Api, Json, blocks_of
from hippostream.proxy.transcript import TranscriptEntry
from hippostream.runs import harness
from hippostream.runs.formats import is_message
from hippostream.runs.scopes import scope_in
from hippostream.runs.values import as_object, as_text, first_of, objects, parsed, text_in
from hippostream.schemas.fields import digest
from hippostream.schemas.limits import MAX_NAME_LENGTH, MAX_TOOLS
from hippostream.schemas.unicode import load_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BODY_BYTES = 64 * 2**20

_OPENERS: dict[str, Any] = {"gzip": gzip.open, "x-gzip": gzip.open, "zstd": zstd.open}
_cut_object = msgspec.json.Decoder(dict[str, Raw]).decode
_cut_list = msgspec.json.Decoder(list[Raw]).decode
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_CODEX_TURN = "x-codex-turn-metadata"


@dataclass(slots=True)
class RequestMessage:
    given: Json
    follows: str
    """The exact fingerprint of the conversation before it."""
    fingerprint: str
    exact: str
    has_marks: bool
    last_marks: tuple[object, ...]
    """The conversation's last two. At a reply, they survive the dropping of older messages."""
    is_reply: bool
    context: str
    """What a harness has added to it in the user's name."""
    entry: TranscriptEntry | None
    """A system prompt has none, nor has an item of a kind that the memory does not read."""
    raw: Raw | None = None
    """Its bytes in the latest request that has brought it."""


_NONE = RequestMessage({}, "", "", "", False, (), False, "", None)


class ModelRequest:
    def __init__(self, api: Api, body: bytes, headers: Mapping[str, str]) -> None:
        self.api, self._headers = api, headers
        self.body = _decompressed(body, headers.get("content-encoding", "identity").lower())
        self._raw_fields, self.raw_messages = _cut(self.body, api)
        self.fields: Json = load_json(self._body_of([]))
        """All but the messages."""
        self.tools = api.tools(self.fields)[:MAX_TOOLS]
        self.earlier_response = api.earlier_response(self.fields)
        self.model = _name(self.fields.get("model"))
        metadata = as_object(self.fields.get("client_metadata")).get(_CODEX_TURN)
        self._turn = as_object(parsed(metadata or headers.get(_CODEX_TURN)))
        self.is_sent = False

    @property
    def data_subject(self) -> str | None:
        user = first_of(self.fields, "user", "safety_identifier")
        user = user or as_object(self.fields.get("metadata")).get("user_id")
        user = harness.person_of(user) if isinstance(user, str) else user
        return _name(user or self._turn.get("installation_id"))

    def prompts(self, messages: Sequence[RequestMessage]) -> str:
        """The system prompts, wherever in the request they stand."""
        unrecorded = objects([each.given for each in messages if not each.entry])
        prompts = [each.get("content") for each in unrecorded if each.get("role") in SYSTEM_ROLES]
        prompts.insert(0, self.fields.get(self.api.instructions_field))
        blocks = chain.from_iterable(objects(blocks_of(each)) for each in prompts)
        return "\n\n".join(as_text(block.get("text")) for block in blocks)

    def scope_by(self, instructions: str) -> str:
        return scope_in(instructions, self._turn)[:MAX_NAME_LENGTH]

    def is_aside(self, messages: Sequence[RequestMessage]) -> bool:
        """Whether a client asks for ends of its own: a probe, a title or a summary."""
        asked = _last_words(
            next((each.entry.said for each in reversed(messages) if each.entry), {})
        )
        if first_of(self.fields, *_TOKEN_LIMITS) in (0, 1) or harness.asks_for_a_summary(asked):
            return True
        if self._turn.get("request_kind", "turn") != "turn" or asked == harness.WARM_UP:
            return True
        if self.tools or self.earlier_response:
            return False
        is_first = not any(each.is_reply for each in messages)
        is_claude_code = "x-claude-code-session-id" in self._headers  # whose runs all have tools
        prompts = self.prompts(messages) if is_first else ""
        return is_claude_code or harness.asks_for_a_title(f"{prompts}\n{asked}")

    def before_a_summary(self, messages: Sequence[RequestMessage]) -> list[RequestMessage]:
        """Gives the messages without the words that ask for a summary, if they end in those."""
        *earlier, last = messages
        if not (
            earlier and last.entry and harness.asks_for_a_summary(_last_words(last.entry.said))
        ):
            return []
        rest = blocks_of(last.entry.said.get("content"))[:-1]  # results may share their message
        said = [last.entry.said | {"content": rest}] if rest else []
        return [*earlier, *read_reply(self.api, said, earlier[-1])]

    def read(self, known: Sequence[RequestMessage] = ()) -> Iterator[RequestMessage]:
        """A message that is known, and follows what it did before, is not hashed again."""
        start = digest(self.earlier_response) if self.earlier_response else ""
        last = replace(_NONE, fingerprint=start, exact=start)
        for raw, message in zip(self.raw_messages, chain(known, repeat(_NONE)), strict=False):
            if message.raw != raw or message.follows != last.exact:
                given = parse(raw)
                if message is _NONE or (message.follows, message.given) != (last.exact, given):
                    message = _message_after(last, given, self.api, bool(self._turn))
                message.raw = raw.copy()  # a view would keep the whole body alive
            yield (last := message)

    def body_with(self, advice: Mapping[int, str], *, drops_stale_thinking: bool) -> bytes:
        """Gives the body, with each text inside the message that has its number."""
        messages = [*self.raw_messages]
        for number, text in advice.items():
            if advised := self.api.with_advice(_exactly(messages[number]), text):
                messages[number] = _written(advised)
        body = self._body_of(messages)
        if drops_stale_thinking:
            return bytes(_written(self.api.without_stale_thinking(_exactly(body))))
        return body

    def _body_of(self, messages: list[Raw]) -> bytes:
        return msgspec.json.encode(self._raw_fields | {self.api.messages_field: messages})


def parse(raw: Raw) -> Any:
    return load_json(bytes(raw))


def read_reply(
    api: Api, given: Sequence[Any], after: RequestMessage | None
) -> Iterator[RequestMessage]:
    for each in given:
        yield (after := _message_after(after or _NONE, each, api, is_codex=False))


def _cut(body: bytes, api: Api) -> tuple[dict[str, Raw], list[Raw]]:
    try:
        fields = _cut_object(body)
        return fields, _cut_list(fields[api.messages_field])
    except (msgspec.DecodeError, KeyError):  # it has half an emoji, or no list of messages
        whole = _exactly(body)
        return {k: _written(v) for k, v in whole.items()}, [*map(_written, api.messages(whole))]


def _exactly(text: bytes | Raw) -> Any:
    """orjson would round a huge integer, and refuse half an emoji."""
    return json.loads(bytes(text), strict=False)


def _written(value: object) -> Raw:
    return Raw(json.dumps(value, separators=(",", ":")).encode())


def _message_after(last: RequestMessage, given: Any, api: Api, is_codex: bool) -> RequestMessage:
    said, added = as_object(given), list[str]()
    if said.get("role") == "user":
        content = said.get("content")
        blocks, added = harness.typed_and_added(content, tags_are_added=is_codex)
        if (blocks := harness.with_slash_commands(blocks, added)) not in (content, [content]):
            said = said | {"content": blocks} if blocks else {}
    marks, is_reply = api.marks(said), api.is_reply(said)
    exact = reduce(digest, (*marks, *api.details(said)), last.exact)
    fingerprint = reduce(digest, marks, last.fingerprint)
    seen_as = (digest(marks)[:12], fingerprint) if marks and not is_reply else ()
    is_recorded = is_message(said) and said.get("role") not in SYSTEM_ROLES
    return RequestMessage(
        given=given,
        follows=last.exact,
        fingerprint=fingerprint,
        exact=exact,
        has_marks=bool(marks),
        last_marks=(*last.last_marks, *marks)[-2:],
        is_reply=is_reply,
        context="\n\n".join(added),
        entry=TranscriptEntry(said, len(api.calls(said)) or int(is_reply), exact, seen_as)
        if is_recorded
        else None,
    )


def _last_words(said: Json) -> str:
    return text_in(objects(blocks_of(said.get("content")))[-1:]) * (said.get("role") == "user")


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    with _OPENERS[encoding](BytesIO(body)) as file:
        plain: bytes = file.read(MAX_BODY_BYTES + 1)
    if len(plain) > MAX_BODY_BYTES:
        raise OverflowError
    return plain


def _name(value: object) -> str | None:
    return str(value)[:MAX_NAME_LENGTH] if isinstance(value, str | int) and value != "" else None
