"""What the proxy must know of a provider's API. Past here, nothing depends on which one it is."""

from abc import ABC, abstractmethod
from typing import Any

from hippostream.runs.values import as_object, first_of, listed, objects
from hippostream.schemas.inputs import RunUsage
from hippostream.schemas.unicode import load_json

Json = dict[str, Any]

SYSTEM_ROLES = ("system", "developer")

_CACHED = "cache_creation_input_tokens", "cache_read_input_tokens"


class Reply(ABC):
    """Reads the model's reply out of a response, which comes whole or as a stream."""

    def __init__(self, request: Json) -> None:
        self.id: str | None = None
        """It is set only if a later request can name the reply in place of its history."""
        self.messages: list[Json] = []
        self.is_whole = self.is_background = False
        self._usage: Json = {}
        self._unended = bytearray()

    @property
    def usage(self) -> RunUsage | None:
        """Anthropic counts the cached part of a prompt apart, and OpenAI within it."""
        counts = self._usage
        if "prompt_tokens" not in counts and isinstance(read := counts.get("input_tokens"), int):
            read += sum(n for name in _CACHED if isinstance(n := counts.get(name), int))
            counts = {"prompt_tokens": read, "completion_tokens": counts.get("output_tokens")}
        return RunUsage.if_stated(counts)

    def take_usage(self, holder: object) -> None:
        stated = as_object(as_object(holder).get("usage"))
        self._usage |= {name: count for name, count in stated.items() if count is not None}

    def take_end(self) -> None:  # noqa: B027
        """Notes that nothing more will come."""

    @abstractmethod
    def take_body(self, body: Json) -> None: ...

    @abstractmethod
    def take_event(self, event: Json) -> None: ...

    def take_chunk(self, chunk: bytes) -> None:
        """A chunk of server-sent events may end anywhere. These APIs put an event on one line."""
        self._unended += chunk
        if b"\n" in chunk:
            *lines, self._unended = self._unended.split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and (data := line[5:].strip()).startswith(b"{"):
                    self.take_event(load_json(data))
                elif line.startswith(b"data:") and data == b"[DONE]":
                    self.take_end()


class Api(ABC):
    reply: type[Reply]
    messages_field = "messages"
    instructions_field = "system"

    @abstractmethod
    def calls(self, message: Json) -> list[object]:
        """Gives the id of each call that the message makes."""

    @abstractmethod
    def results(self, message: Json) -> list[object]:
        """Gives the id of each call that the message answers."""

    @abstractmethod
    def details(self, message: Json) -> list[object]:
        """Gives its calls' arguments and its results' texts, which a client may edit."""

    @abstractmethod
    def with_advice(self, message: Json, advice: str) -> Json | None:
        """Puts advice at the end of a user's message or a result. Others cannot hold any."""

    def messages(self, fields: Json) -> list[Any]:
        given = fields.get(self.messages_field) or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def tools(self, fields: Json) -> list[Json]:
        return objects(fields.get("tools"))

    def earlier_response(self, fields: Json) -> object:
        """Gives what names the request's history, if that stays upstream."""
        return None

    def history_names(self, fields: Json, reply: Reply) -> list[object]:
        """Gives what a later request can name in place of its history, the reply's id first."""
        return []

    def refuses_stale_thinking(self, fields: Json, error: bytes) -> bool:
        """Whether an error is about signed thinking whose history has changed."""
        return False

    def without_stale_thinking(self, fields: Json) -> Json:
        return fields

    def is_made_by_a_program(self, reply: Json) -> bool:
        """Whether the provider runs code that has made these calls, and is to get their results."""
        callers = (
            as_object(each.get("caller")) for each in (reply, *objects(reply.get("content")))
        )
        return any(caller.get("type", "direct") != "direct" for caller in callers)

    def is_reply(self, message: object) -> bool:
        return as_object(message).get("role") == "assistant"

    def marks(self, message: object) -> list[object]:
        """Gives what a client sends back unchanged, which is not thinking or a result's text."""
        fields = as_object(message)
        if calls := self.calls(fields):
            return calls
        marks: list[object] = [("result", call_id) for call_id in self.results(fields)]
        if (role := fields.get("role")) in ("user", "assistant"):
            counts_media = role == "user" and not marks
            for block in objects(blocks_of(first_of(fields, "content", "refusal"))):
                if text := str(first_of(block, "text", "refusal") or "").strip():
                    marks.append((role, text))
                elif counts_media and "text" not in block:
                    marks.append((role, block.get("type")))
        return marks


def blocks_of(content: object, kind: str = "text") -> list[Any]:
    if isinstance(content, str):
        return [{"type": kind, "text": content}] if content else []
    return listed(content)


def followed_by(content: object, advice: str, kind: str = "text") -> object:
    """A string stays a string, as some chat templates take nothing else."""
    if isinstance(content, list):
        return [*content, *blocks_of(advice, kind)]
    return f"{content}\n\n{advice}" if content else advice


def extend(fields: Json, delta: Json, *names: str) -> None:
    for name in names:
        if isinstance(more := delta.get(name), str):
            fields[name] = fields.get(name, "") + more
