"""A plain agent: it asks its model through the proxy, and makes the calls that the model wants."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import openai
from pydantic import BaseModel, Field

from hippostream.errors import HippostreamError, one_line
from hippostream.evaluation.closed_loop.world import ToolError, World, finish
from hippostream.settings import Settings, without_credentials

_MOST_TURNS = 5
_MOST_REPEATS = 3
_HOW_TO_WORK = (
    "Do the task with your tools, one call at a time. If a call fails, find out what it needs and "
    "go on. Nobody answers questions. Call finish when the task is done."
)


class Play(BaseModel):
    """What the agent did about one task."""

    messages: list[dict[str, Any]]
    """They hold neither the instructions, nor an example, nor advice."""
    solved: bool = False
    calls: int = 0
    failed_calls: int = 0
    tokens: int = 0
    """Those of every turn's prompt and reply, as the server has counted them."""


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel, extra="allow"):
    id: str | None = None
    function: _Function = _Function()


class _Message(BaseModel):
    content: Any = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message


class _Usage(BaseModel):
    total_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


@dataclass(frozen=True)
class Agent:
    proxy: openai.AsyncOpenAI
    settings: Settings
    parameters: dict[str, Any]
    """All of a request but its messages and its tools."""

    async def play(
        self, world: World, headers: dict[str, str], example: str = "", *, teaches: bool = False
    ) -> Play:
        """It ends when the task is solved, or the model stops, goes in circles or has no turn."""
        play = Play(messages=[{"role": "user", "content": world.task}])
        opening = [
            {"role": "system", "content": f"{world.instructions} {_HOW_TO_WORK}"},
            {"role": "user", "content": f"{world.task}\n\n{example}".strip()},
        ]
        seen = Counter[str]()
        for _ in range(_MOST_TURNS):
            completion = await self._ask([*opening, *play.messages[1:]], world, headers)
            reply = completion.choices[0].message
            play.tokens += completion.usage.total_tokens if completion.usage else 0
            calls = [c for c in reply.tool_calls or () if c.function.name != finish.__name__]
            seen.update(_take_turn(reply.content or "", calls, world, play))
            if world.is_solved or not calls or max(seen.values()) >= _MOST_REPEATS:
                break
        play.solved = world.is_solved
        if play.solved and teaches:  # the proxy sees a result only in the next request
            await self._ask([*opening, *play.messages[1:]], world, headers)
        return play

    async def _ask(
        self, messages: list[dict[str, Any]], world: World, headers: dict[str, str]
    ) -> _Completion:
        body = self.parameters | {"messages": messages, "tools": world.definitions}
        try:
            return _Completion.model_validate(
                await self.proxy.post(
                    "/chat/completions", body=body, cast_to=object, options={"headers": headers}
                )
            )
        except ValueError:
            fault = "sent no chat completion. Check HIPPOSTREAM_LLM_URL"
        except openai.APITimeoutError:
            fault = "is silent. If it is slow, raise HIPPOSTREAM_LLM_TIMEOUT_S"
        except openai.APIError as error:
            key = self.settings.llm_api_key
            said = str(error).replace(key.get_secret_value(), "***") if key else error
            fault = f"failed ({one_line(said)})"
        url = without_credentials(self.settings.llm_url or "")
        raise HippostreamError(f"The LLM at {url} {fault}. The same command goes on from here.")


def scripted_play(world: World) -> Play:
    """That of an agent which meets the world's rule, and finds the fix at once."""
    play = Play(messages=[{"role": "user", "content": world.task}])
    for name, arguments in world.script:
        if not world.is_solved:
            _take_turn("", [_Call(function=_Function(name=name, arguments=arguments))], world, play)
    play.solved = world.is_solved
    return play


def _take_turn(words: str, calls: list[_Call], world: World, play: Play) -> list[str]:
    """Returns each call with its result, as one text."""
    made = [_make(call, world, play) for call in calls]
    said = {"role": "assistant", "content": words}
    play.messages.append(said | {"tool_calls": [call for call, _ in made]} if made else said)
    play.messages += [{"role": "tool", "tool_call_id": c["id"], "content": r} for c, r in made]
    return [f"{call['function']} {result}" for call, result in made]


def _make(call: _Call, world: World, play: Play) -> tuple[dict[str, Any], str]:
    """Returns the call and its result. The call is mended, as servers refuse a malformed one."""
    name, arguments = call.function.name or "unnamed", call.function.arguments
    with suppress(TypeError, ValueError):
        arguments = json.loads(arguments)
    play.calls += 1
    try:
        if not isinstance(arguments, dict):
            arguments = {}
            raise ToolError("Error: the arguments must be a JSON object.")
        result = world.call(name, arguments)
    except ToolError as error:
        play.failed_calls += 1
        result = str(error)
    function = {"name": name, "arguments": json.dumps(arguments)}
    made = {"id": call.id or f"call_{play.calls}", "type": "function", "function": function}
    return (call.model_extra or {}) | made, result
