"""What the reasoning needs of an LLM."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypedDict


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Completion:
    text: str
    prompt_tokens: int
    completion_tokens: int
    truncated: bool
    """Whether the token limit ended it."""


class PromptRefused(Exception):
    """The LLM works, and will not take this prompt."""

    code = "llm_refused"


class PromptTooLong(PromptRefused):
    code = "prompt_too_long"


class LLM(Protocol):
    name: str

    async def complete(self, messages: list[Message], max_tokens: int) -> Completion:
        """Decode greedily. Raises `PromptRefused`, or `Outage` when no prompt would work."""

    async def close(self) -> None: ...
