"""An OpenAI chat request, as a problem. What cannot be honoured is refused by name."""

import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema

from hippostream.client import DEFAULT_TIMEOUT
from hippostream.gateway.errors import HttpError
from hippostream.schemas import DEFAULT_TENANT, Mode, Problem
from hippostream.schemas.fields import Name, TextOrNumber
from hippostream.schemas.inputs import Said, Sampling
from hippostream.schemas.limits import MAX_NAME_LENGTH
from hippostream.schemas.wire import check_depth, validate

# Parameters that we have no use for, with the values that ask for nothing. Tools are refused.
_HARMLESS: dict[str, list[Any]] = {
    "n": [1],
    "store": [False],
    "logprobs": [False],
    "top_logprobs": [0],
    "response_format": [{"type": "text"}],
    "tool_choice": ["none", "auto"],
    "parallel_tool_calls": [False, True],
    "modalities": [["text"]],
    "service_tier": ["auto", "default"],
    "include_obfuscation": [False],
}
_FOR_TOOLS = ("tools", "functions", "tool_choice", "function_call")
_USE_THE_PROXY = "For an agent with tools, use the proxy at /proxy/v1 as the base URL"
_PART = {"type": "object", "properties": {"type": {"const": "text"}, "text": {"type": "string"}}}
_TEXT_OR_PARTS: dict[str, Any] = {"anyOf": [{"type": "string"}, {"type": "array", "items": _PART}]}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class TextPart(_Strict):
    type: Literal["text"]
    text: str


class ChatMessage(_Strict):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[TextPart], WithJsonSchema(_TEXT_OR_PARTS)]
    name: str | None = None

    @property
    def said(self) -> Said:
        role = "system" if self.role == "developer" else self.role
        text = "\n".join(part.text for part in self.content)
        return Said(role=role, content=f"{self.name}: {text}" if self.name else text)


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
    user: str | None = Field(default=None, max_length=MAX_NAME_LENGTH)

    memory: Mode = "auto"
    instructions: str | None = None
    problem_type: Name | None = None
    expected_answer: TextOrNumber | None = None
    tenant: Name = DEFAULT_TENANT

    @property
    def problem(self) -> Problem:
        conversation = [message.said for message in self.messages]
        sampling = self.model_dump(include=set(Sampling.model_fields), exclude_none=True)
        question = "\n".join(part.text for part in self.messages[-1].content)
        if conversation[-1].role != "user" or not question.strip():
            raise _unsupported("messages", "the last message must be a user's, with some text")
        fields = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "problem": question,
            "conversation": conversation,
            "sampling": sampling,
            "max_tokens": self.max_tokens
            if self.max_completion_tokens is None
            else self.max_completion_tokens,
            "caller": "reading" if self.stream else "waiting",
            "expires_at": datetime.now(UTC) + timedelta(seconds=DEFAULT_TIMEOUT),
            "data_subject": self.user,
            "metadata": ({"user": self.user} if self.user else {}) | self.metadata,
            **self.model_dump(include={"tenant", "memory", "problem_type", "expected_answer"}),
            "instructions": self.instructions,
        }
        return validate(Problem, fields)


def read_chat_request(body: dict[str, Any]) -> ChatRequest:
    check_depth(body)
    fields = _given(body)
    _refuse_tools(fields)
    if isinstance(options := fields.get("stream_options"), dict):
        fields["stream_options"] = _given(options)
    if isinstance(messages := fields.get("messages"), list):
        fields["messages"] = [_in_parts(m) if isinstance(m, dict) else m for m in messages]
    try:
        return ChatRequest.model_validate(fields)
    except ValidationError as error:
        fault = max(error.errors(), key=lambda each: each["type"] != "missing")
        name = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            hint = f". {_USE_THE_PROXY}" if "tool_call" in name else ""
            raise _unsupported(name, f"{name} is not supported{hint}") from None
        if fault["type"] == "literal_error" and name.startswith("messages"):
            given = str(fault["input"])[:40]
            hint = f". {_USE_THE_PROXY}" if given in ("tool", "function") else ""
            raise _unsupported(name, f"{name} {given!r} is not supported{hint}") from None
        raise HttpError(400, "invalid_request", f"{name}: {fault['msg']}", name) from None


def _in_parts(message: dict[str, Any]) -> dict[str, Any]:
    message = _given(message)
    if isinstance(text := message.get("content"), str):
        message["content"] = [{"type": "text", "text": text}]
    return message


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    """Clients send back a reply whole, with its empty fields."""
    return {
        name: value
        for name, value in fields.items()
        if value not in (None, [], {}, *_HARMLESS.get(name, ()))
    }


def _unsupported(name: str, message: str) -> HttpError:
    return HttpError(400, "unsupported_parameter", message, name)


def _refuse_tools(fields: dict[str, Any]) -> None:
    if name := next((name for name in _FOR_TOOLS if name in fields), None):
        raise _unsupported(name, f"{name} is not supported here. {_USE_THE_PROXY}")
