"""What the reasoning needs of an LLM."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Literal, Protocol, TypedDict

from hippostream.errors import Outage
from hippostream.schemas.inputs import Sampling


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Chunk:
    text: str
    log_probabilities: tuple[float, ...] = ()
    """Of its tokens; none if the server gives none."""


@dataclass
class Meter:
    """What one call has used. It is kept current, since a call may be stopped at any chunk."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    truncated: bool = False
    """Whether the token limit ended the reply."""


class PromptRefused(Exception):
    """The LLM works, and will not take this prompt."""

    code = "llm_refused"
    retryable = False


class PromptTooLong(PromptRefused):
    code = "prompt_too_long"


class ReplyFailed(PromptRefused):
    """What the LLM has written so far is no answer."""


class ReplyBrokenOff(ReplyFailed):
    code = "llm_failed"
    retryable = True


class CallFailed(Outage):
    """The LLM had the prompt, and failed. Only another prompt can tell which is at fault."""


class PromptFailed(Exception):
    """The LLM failed on this prompt, and has answered another since. It may yet take it."""


class LLM(Protocol):
    name: str
    resumes_replies: bool
    """Whether a last message of the assistant's is taken as the beginning of the reply."""

    def stream(
        self,
        messages: list[Message],
        max_tokens: int,
        meter: Meter,
        sampling: Sampling | None = None,
    ) -> AsyncGenerator[Chunk, None]:
        """Decode, greedily by default, until the generator is closed.

        Thinking comes in `<think>` tags. Raises `PromptRefused`, or `Outage` when no prompt
        would work.
        """

    async def check(self) -> None:
        """Raises an `Outage` if it is away. It costs no tokens."""

    async def close(self) -> None: ...
