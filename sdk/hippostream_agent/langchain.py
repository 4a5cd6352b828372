"""For LangChain: `create_agent(model, tools, middleware=[AdviceMiddleware()])`."""

import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphInterrupt
from langgraph.managed.is_last_step import RemainingStepsManager
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from hippostream_agent.calls import Call, failure
from hippostream_agent.client import Hippostream, failing_open
from hippostream_agent.run import NOTE, Run, advised, appended, since_last

Result = ToolMessage | Command[Any]

_MOST_UNFINISHED = 10_000  # a run that is paused, or has raised, may never reach `after_agent`
_SEEN_BY_THE_MODEL = ("type", "content", "tool_calls", "tool_call_id", "status")


class AdviceState(AgentState[Any]):
    hippostream_run: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    """The run and its opening message, so that a checkpoint resumes as the same run."""
    hippostream_steps_left: NotRequired[Annotated[int, PrivateStateAttr, RemainingStepsManager]]


class AdviceMiddleware(AgentMiddleware[AdviceState, Any, Any]):
    state_schema = AdviceState

    def __init__(
        self, memory: Hippostream | None = None, *, scope: str | None = None, warn: bool = True
    ) -> None:
        """With `warn`, a call that has kept failing gets a warning in place of its result."""
        self._memory = memory or Hippostream()
        self._scope, self._warns = scope, warn
        self._runs: dict[str, Run] = {}
        self._lock = threading.Lock()

    def before_agent(self, state: AdviceState, runtime: Runtime[Any]) -> dict[str, Any]:
        run = Run.begin(self._memory, self._scope)
        own = since_last(lambda message: isinstance(message, HumanMessage), state["messages"])
        opening = own[0].id if own else None
        return {"hippostream_run": _lasting(run) | {"opening": opening}}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        step = self._step(request.state)
        step.describe(request)
        advice = step.run.advice(step.so_far)
        try:
            response = handler(_advised(request, advice))
        except BaseException as error:
            step.run.record(step.ended_by(error))
            raise
        step.note_advice(response)
        step.run.record(step.ended_at_the_limit(response.result))
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        step = self._step(request.state)
        step.describe(request)
        advice = await step.run.advice.aio(step.so_far)
        try:
            response = await handler(_advised(request, advice))
        except BaseException as error:
            await step.run.record.aio(step.ended_by(error))
            raise
        step.note_advice(response)
        await step.run.record.aio(step.ended_at_the_limit(response.result))
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        step, call = self._step(request.state), _call(request)
        warning = self._warns and step.run.warning(step.before_the_calls, call)
        try:
            result = _in_place_of(call, warning) if warning else handler(request)
        except BaseException as error:
            step.run.record(step.ended_by(error, call))
            raise
        step.run.record(step.ended_at_the_limit([result]))
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        step, call = self._step(request.state), _call(request)
        warning = self._warns and await step.run.warning.aio(step.before_the_calls, call)
        try:
            result = _in_place_of(call, warning) if warning else await handler(request)
        except BaseException as error:
            await step.run.record.aio(step.ended_by(error, call))
            raise
        await step.run.record.aio(step.ended_at_the_limit([result]))
        return result

    def after_agent(self, state: AdviceState, runtime: Runtime[Any]) -> None:
        step = self._step(state, is_final=True)
        step.run.record(step.so_far)

    async def aafter_agent(self, state: AdviceState, runtime: Runtime[Any]) -> None:
        step = self._step(state, is_final=True)
        await step.run.record.aio(step.so_far)

    def _step(self, state: Mapping[str, Any], *, is_final: bool = False) -> "_Step":
        # A checkpoint from before this middleware was added has no run.
        noted = state.get("hippostream_run") or _lasting(Run.begin(self._memory, self._scope))
        begun = Run(self._memory, noted["id"], noted["labels"])
        begun.begun_at = noted.get("begun_at", begun.begun_at)
        with self._lock:
            run = self._runs.pop(noted["id"], begun)
            if not is_final:
                self._runs[run.id] = run
            if len(self._runs) > _MOST_UNFINISHED:
                del self._runs[next(iter(self._runs))]
        messages = since_last(lambda m: m.id == noted.get("opening"), state["messages"])
        return _Step(run, messages, is_last=state.get("hippostream_steps_left") == 0)


class _Step:
    """A run at one node of the graph. LangChain has no hook for a run that raises."""

    def __init__(self, run: Run, messages: Sequence[AnyMessage], *, is_last: bool) -> None:
        self.run = run
        self.so_far = _as_seen(messages)
        replies = (n for n, message in enumerate(messages) if isinstance(message, AIMessage))
        self.before_the_calls = self.so_far[: max(replies, default=None)]
        self._is_last = is_last
        used = (each.usage_metadata for each in messages if isinstance(each, AIMessage))
        run.count((each["input_tokens"], each["output_tokens"]) for each in used if each)

    def describe(self, request: ModelRequest[Any]) -> None:
        with failing_open("the tools are not known"):
            self.run.instructions = request.system_prompt
            self.run.tools = [
                each if isinstance(each, dict) else convert_to_openai_tool(each)
                for each in request.tools
            ]

    def note_advice(self, response: ModelResponse) -> None:
        for reply in response.result[:1]:
            reply.response_metadata |= self.run.note()

    def ended_by(self, error: BaseException, call: Call | None = None) -> list[Any]:
        """The run to record, or nothing if it is only paused."""
        if isinstance(error, GraphInterrupt):
            return []
        has_failed = call and isinstance(error, Exception)
        return [*self.so_far, failure(call.id, error)] if call and has_failed else self.so_far

    def ended_at_the_limit(self, added: Sequence[object]) -> list[Any]:
        """The run to record, if the graph's recursion limit allows no further step."""
        return [*self.so_far, *_as_seen(added)] if self._is_last else []


def _as_seen(messages: Sequence[object]) -> list[dict[str, Any]]:
    """Drops artifacts and providers' metadata, which the model does not see."""
    return [
        {name: getattr(message, name) for name in _SEEN_BY_THE_MODEL if hasattr(message, name)}
        for message in messages
        if isinstance(message, BaseMessage)
    ]


def _lasting(run: Run) -> dict[str, Any]:
    return {"id": run.id, "labels": run.labels, "begun_at": run.begun_at}


def _advised(request: ModelRequest[Any], advice: str | None) -> ModelRequest[Any]:
    prompt = advised(request.messages, advice, lambda m: m.response_metadata.get(NOTE), _with)
    return request.override(messages=prompt)


def _with(message: AnyMessage, advice: str) -> AnyMessage:
    if not isinstance(message, HumanMessage | ToolMessage):
        return message
    if message.additional_kwargs.get("type") == "computer_call_output":  # it takes only an image
        return message
    content = appended(message.content, advice, {"type": "text", "text": advice})
    return message.model_copy(update={"content": content})


def _call(request: ToolCallRequest) -> Call:
    return Call(request.tool_call["id"], request.tool_call["name"], request.tool_call["args"])


def _in_place_of(call: Call, warning: str) -> ToolMessage:
    return ToolMessage(warning, tool_call_id=call.id, name=call.tool, status="error")
