"""For pydantic-ai: `Agent(model, capabilities=[AdviceCapability()])`."""

from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import dropwhile
from typing import Any, Self

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.messages import (
    ModelMessage,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from hippostream_agent.calls import Call, failure
from hippostream_agent.client import Hippostream, failing_open
from hippostream_agent.run import NOTE, Run, appended, since_last

_KEPT = "__pydantic_ai__"  # the only metadata that lasts when the framework merges two requests


@dataclass
class AdviceCapability(AbstractCapability[Any]):
    memory: Hippostream = field(default_factory=Hippostream)
    _: KW_ONLY
    scope: str | None = None
    """Names where the agent works. Lessons hold in the scope in which they were learned."""
    warn: bool = True
    """Whether a call that has kept failing gets a warning in place of its result."""

    _run: Run = field(init=False, repr=False, compare=False)
    _history: list[ModelMessage] = field(init=False, repr=False, compare=False)
    """The run's own list, as it grows. The context that `wrap_run` gets does not follow it."""
    _raised: dict[str, Exception] = field(init=False, repr=False, compare=False)

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own = replace(self)
        own._run, own._history, own._raised = Run.begin(self.memory, self.scope, ctx.run_id), [], {}
        return own

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException as error:
            fatal = [failure(id_, error) for id_, raised in self._raised.items() if raised is error]
            await self._record(_own(ctx, self._history), *fatal)
            raise
        if not isinstance(result.output, DeferredToolRequests):  # or else it is only paused
            await self._record(_own(ctx, result.all_messages()))
        return result

    async def _record(self, messages: list[ModelMessage], *fatal: dict[str, Any]) -> None:
        used = (message.usage for message in messages if message.kind == "response")
        self._run.count((each.input_tokens, each.output_tokens) for each in used)
        await self._run.record.aio([*messages, *fatal])

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._history = ctx.messages
        offered = request_context.model_request_parameters
        self._run.instructions = "\n\n".join(p.content for p in offered.instruction_parts or ())
        self._run.tools = [
            {"name": t.name, "description": t.description, "parameters": t.parameters_json_schema}
            for t in offered.function_tools
        ]
        own = _own(ctx, ctx.messages)
        if own and own[0].timestamp:  # a resumed run was begun before it got its id
            self._run.begun_at = min(self._run.begun_at, own[0].timestamp.timestamp())
        await self._run.advice.aio(own)
        with failing_open("the advice was left out"):
            # On the request, since no hook sees the reply that `run_stream` puts in the history.
            if note := self._run.note():
                for request in (ctx.messages[-1], request_context.messages[-1]):
                    request.metadata = {**(request.metadata or {}), _KEPT: _kept(request) | note}
            return replace(request_context, messages=list(map(_advised, request_context.messages)))
        return request_context

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        if self.warn and not ctx.tool_call_approved:
            earlier = _own(ctx, ctx.messages)[:-1]
            pending = Call(call.tool_call_id, call.tool_name, call.args)
            if warning := await self._run.warning.aio(earlier, pending):
                raise SkipToolExecution(warning)
        return args

    async def on_tool_execute_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        error: Exception,
    ) -> Any:
        self._raised[call.tool_call_id] = error
        raise error


def _own(ctx: RunContext[Any], messages: list[ModelMessage]) -> list[ModelMessage]:
    """A run without a prompt goes on from its history's last request."""
    if ctx.prompt is None:
        return since_last(_is_request, messages)
    return list(dropwhile(lambda message: message.run_id != ctx.run_id, messages)) or messages


def _is_request(message: ModelMessage) -> bool:
    kinds = {part.part_kind for part in message.parts}
    return "user-prompt" in kinds and "tool-return" not in kinds


def _kept(message: ModelMessage) -> dict[str, Any]:
    return dict((message.metadata or {}).get(_KEPT, {}))


def _advised(message: ModelMessage) -> ModelMessage:
    """Returns it with the advice that is noted on it inside its last prompt or result."""
    if message.kind != "request" or not (advice := _kept(message).get(NOTE)):
        return message
    parts: list[Any] = list(message.parts)
    for n, part in reversed(list(enumerate(parts))):
        if isinstance(part, ToolReturnPart) and not part.tool_kind:  # those have a fixed shape
            text = appended(part.model_response_str(wrap_if_error=False), advice, advice)
            parts[n] = replace(part, content=[text, *part.files] if part.files else text)
        elif isinstance(part, UserPromptPart):
            parts[n] = replace(part, content=appended(part.content, advice, advice))
        else:
            continue
        return replace(message, parts=parts)
    return message
