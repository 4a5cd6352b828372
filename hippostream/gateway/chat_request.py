"""An OpenAI chat request, as a problem. What cannot be honoured is refused by name."""

import uuid
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hippostream.gateway.errors import HttpError
from hippostream.schemas import DEFAULT_TENANT, Mode, Problem
from hippostream.schemas.fields import Name, TextOrNumber
from hippostream.schemas.inputs import Said, Sampling
from hippostream.schemas.wire import check_depth, validate

# Parameters that we have no use for, with the value that asks for nothing.
_HARMLESS = {
    "n": 1,
    "store": False,
    "logprobs": False,
    "response_format": {"type": "text"},
    "tool_choice": "none",
    "modalities": ["text"],
    "service_tier": "auto",
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TextPart(_Strict):
    type: Literal["text"]
    text: str


class ChatMessage(_Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: list[TextPart]

    @property
    def said(self) -> Said:
        role = "system" if self.role == "developer" else self.role
        return Said(role=role, content="\n".join(part.text for part in self.content))


class StreamOptions(_Strict):
    include_usage: bool = False


class ChatRequest(Sampling):
    model: str | None = None
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    metadata: dict[str, Any] = Field(default={})
    user: str | None = None

    memory: Mode = "auto"
    problem_type: Name | None = None
    expected_answer: TextOrNumber | None = None
    tenant: Name = DEFAULT_TENANT

    @property
    def problem(self) -> Problem:
        conversation = [message.said for message in self.messages]
        sampling = self.model_dump(include=set(Sampling.model_fields), exclude_none=True)
        if conversation[-1].role != "user" or not conversation[-1].content.strip():
            raise _unsupported("messages", "the last message must be a user's, with some text")
        fields = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "problem": conversation[-1].content,
            "conversation": conversation,
            "sampling": sampling,
            "max_tokens": self.max_tokens
            if self.max_completion_tokens is None
            else self.max_completion_tokens,
            "metadata": self.metadata | ({"user": self.user} if self.user else {}),
            **self.model_dump(include={"tenant", "memory", "problem_type", "expected_answer"}),
        }
        return validate(Problem, fields)


def read_chat_request(body: dict[str, Any]) -> ChatRequest:
    check_depth(body)
    fields = {name: value for name, value in _given(body).items() if _HARMLESS.get(name) != value}
    if isinstance(messages := fields.get("messages"), list):
        fields["messages"] = [_in_parts(m) if isinstance(m, dict) else m for m in messages]
    try:
        return ChatRequest.model_validate(fields)
    except ValidationError as error:
        fault = max(error.errors(), key=lambda each: each["type"] != "missing")
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            raise _unsupported(name, f"{name} is not supported") from None
        raise HttpError(400, "invalid_request", f"{name}: {fault['msg']}", name) from None


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    message = _given(message)
    if isinstance(text := message.get("content"), str):
        message["content"] = [{"type": "text", "text": text}]
    return message


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """Clients send back a reply whole, with its empty fields."""
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _unsupported(name: str, message: str) -> HttpError:
    return HttpError(400, "unsupported_parameter", message, name)
