"""An LLM behind an OpenAI-compatible server."""

import re
from typing import Any, Self

import openai
from openai.types.chat import ChatCompletion

from hippostream.errors import HippostreamError, Outage, one_line
from hippostream.models.llm import Completion, Message, PromptRefused, PromptTooLong
from hippostream.settings import without_credentials

_FAULTS_OF_THE_PROMPT = {400, 413, 422}
_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.IGNORECASE)
_LONGEST_RETRY_AFTER = 300


class RemoteLLM:
    def __init__(self, url: str, name: str, api_key: str | None) -> None:
        self.name = name
        self._url = without_credentials(url)
        self._api_key = api_key
        # Given no key, the package would send OPENAI_API_KEY to whichever server this is.
        self._client = openai.AsyncOpenAI(base_url=url, api_key=api_key or "none", max_retries=0)
        self._limit_parameter = "max_tokens"
        self._sampling = {"temperature": 0}

    @classmethod
    async def connect(cls, url: str, name: str | None, api_key: str | None) -> Self:
        """Check that the server answers. Without a name, use the only model that it serves."""
        llm = cls(url, name or "", api_key)
        try:
            served = await llm._served_models()
            if not name and len(served) != 1:
                choice = f" It serves {', '.join(served[:5])}." if served else ""
                raise HippostreamError(
                    f"Set HIPPOSTREAM_LLM_MODEL to a model of the LLM at {llm._url}.{choice}"
                )
        except HippostreamError:
            await llm.close()
            raise
        llm.name = name or served[0]
        return llm

    async def complete(self, messages: list[Message], max_tokens: int) -> Completion:
        try:
            reply = await self._request(messages, max_tokens)
        except openai.APIError as error:
            raise self._translate(error) from error
        except ValueError:
            reply = None
        if not isinstance(reply, ChatCompletion) or not reply.choices:
            raise Outage(
                f"The LLM at {self._url} sent no chat completion. Check HIPPOSTREAM_LLM_URL."
            )
        choice, usage = reply.choices[0], reply.usage
        text = (choice.message and choice.message.content) or ""
        return Completion(
            # A reply that is cut inside an emoji holds half of it, which JSON cannot carry.
            text=text.encode(errors="ignore").decode(),
            prompt_tokens=(usage and usage.prompt_tokens) or 0,
            completion_tokens=(usage and usage.completion_tokens) or 0,
            truncated=choice.finish_reason == "length",
        )

    async def close(self) -> None:
        await self._client.close()

    async def _served_models(self) -> list[str]:
        try:
            page = await self._client.models.list(timeout=10)
        except (openai.APIConnectionError, openai.AuthenticationError) as error:
            raise self._translate(error) from error
        except (openai.APIError, ValueError, AttributeError):
            return []  # not every server lists its models
        return [model.id for model in page.data or []]

    async def _request(self, messages: list[Message], max_tokens: int) -> object:
        """Reasoning models refuse a temperature, and have another name for the token limit."""
        while True:
            options: dict[str, Any] = {self._limit_parameter: max_tokens, **self._sampling}
            try:
                return await self._client.chat.completions.create(
                    model=self.name,
                    messages=messages,  # type: ignore[arg-type]
                    **options,
                )
            except openai.BadRequestError as error:
                if _TOO_LONG.search(error.message):
                    raise
                if "max_tokens" in options and "max_completion_tokens" in error.message:
                    self._limit_parameter = "max_completion_tokens"
                elif "temperature" in options and "temperature" in error.message:
                    self._sampling = {}
                else:
                    raise

    def _translate(self, error: openai.APIError) -> Exception:
        if not isinstance(error, openai.APIStatusError):
            return Outage(
                f"Cannot reach the LLM at {self._url} ({one_line(error)}). "
                "Start it, or correct HIPPOSTREAM_LLM_URL."
            )
        status = error.status_code
        said = one_line(error.message.replace(self._api_key or "\0", "***"))
        if status in _FAULTS_OF_THE_PROMPT:
            too_long = status == 413 or _TOO_LONG.search(error.message)
            return (PromptTooLong if too_long else PromptRefused)(f"the LLM refused it: {said}")
        if status in (401, 403):
            return Outage(
                f"The LLM at {self._url} refused the key ({status}). Check HIPPOSTREAM_LLM_API_KEY."
            )
        advice = " Check HIPPOSTREAM_LLM_URL and HIPPOSTREAM_LLM_MODEL." if status == 404 else ""
        wait = error.response.headers.get("retry-after", "")
        return Outage(
            f"The LLM at {self._url} failed ({said}).{advice}",
            retry_after=min(int(wait), _LONGEST_RETRY_AFTER) if wait.isdecimal() else 0,
        )
