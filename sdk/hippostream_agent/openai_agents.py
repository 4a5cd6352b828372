"""For the OpenAI Agents SDK: `AdvisedRunner()` stands in for `Runner`."""

import asyncio
import inspect
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

from agents import (
    Agent,
    AgentsException,
    FunctionTool,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
)
from agents.mcp import MCPToolCustomDataContext
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext
from openai import BaseModel

from hippostream_agent.background import sync_and_async
from hippostream_agent.calls import Call, failure
from hippostream_agent.client import Hippostream, failing_open
from hippostream_agent.run import NOTE, Run, advised, appended, since_last

_FILTER = "call_model_input_filter"
_NOTES = "provider_data"
_BEGUN_AT = "hippostream_begun_at"  # a resumed run has a new id, by which it cannot be dated
_TEXTS = {
    "message": "content",
    "function_call_output": "output",
    "custom_tool_call_output": "output",
}

_failed_mcp_calls: WeakSet[RunContextWrapper[Any]] = WeakSet()


@dataclass(frozen=True)
class AdvisedRunner:
    """Takes `Runner`'s arguments. It wraps the run, because no hook hears of one that raises."""

    memory: Hippostream = field(default_factory=Hippostream)
    scope: str | None = field(default=None, kw_only=True)
    """Names where the agent works. Lessons hold in the scope in which they were learned."""
    warn: bool = field(default=True, kw_only=True)
    """Whether a call that has kept failing gets a warning in place of its result."""

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        hooks = _Hooks(self, options)
        try:
            result = await Runner.run(starting_agent, input, **hooks.options)
        except BaseException as error:
            await hooks.end.aio(error=error)
            raise
        await hooks.end.aio(result)
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        hooks = _Hooks(self, options)
        try:
            result = Runner.run_sync(starting_agent, input, **hooks.options)
        except BaseException as error:
            hooks.end(error=error)
            raise
        hooks.end(result)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Any, **options: Any
    ) -> RunResultStreaming:
        hooks = _Hooks(self, options)
        result = Runner.run_streamed(starting_agent, input, **hooks.options)
        running = result.run_loop_task
        assert running

        async def run_and_record() -> None:
            try:
                await running
            except BaseException as error:
                await hooks.end.aio(result, error)
                raise
            await hooks.end.aio(result)

        # The stream waits for this task before it ends, and cancels it to stop the run.
        result.run_loop_task = asyncio.create_task(run_and_record())
        result.run_loop_task.add_done_callback(lambda _: running.cancel())
        return result


class _Hooks(RunHooks[Any]):
    """One run's hooks and its input filter, around the caller's own.

    It keeps a transcript, since a model's input is not one where the history stays at OpenAI.
    """

    def __init__(self, runner: AdvisedRunner, options: dict[str, Any]) -> None:
        self._run, self._warns = Run.begin(runner.memory, runner.scope), runner.warn
        self._transcript: list[Any] = []
        self._before_the_calls: list[Any] = []
        self._unanswered: set[str] = set()
        self._started: set[str] = set()
        self._failed: set[str] = set()
        self._agents: set[str] = set()

        self._theirs = options.get("hooks") or RunHooks()
        for name in dir(self):
            if name.startswith("on_") and name not in vars(_Hooks):
                setattr(self, name, getattr(self._theirs, name))
        config = options.get("run_config") or {}
        if isinstance(config, RunConfig):
            self._their_filter = config.call_model_input_filter
            config = replace(config, call_model_input_filter=self)
        else:
            self._their_filter, config = config.get(_FILTER), config | {_FILTER: self}
        self.options: dict[str, Any] = options | {"hooks": self, "run_config": config}

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given: Any = self._their_filter(data) if self._their_filter else data.model_data
        prompt: ModelInputData = await given if inspect.isawaitable(given) else given
        self._take(prompt.input)
        self._before_the_calls = list(self._transcript)
        self._run.instructions = prompt.instructions
        if data.agent.name not in self._agents:
            self._agents.add(data.agent.name)
            with failing_open("the tools are not known"):
                served = await data.agent.get_mcp_tools(RunContextWrapper(data.context))
                self._run.tools = [
                    *self._run.tools,
                    *map(_definition, [*data.agent.tools, *served]),
                ]
        advice = await self._run.advice.aio(self._before_the_calls)
        items = advised(
            prompt.input, advice, lambda item: _notes(item).get(NOTE), _with, _is_thought
        )
        return replace(prompt, input=list(map(_without_notes, items)))

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        await self._theirs.on_agent_start(context, agent)
        tools = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
        guarded: list[Any] = [*tools, *agent.mcp_servers] if self._warns else []
        for each in guarded:
            if _GUARDRAIL not in (guardrails := each.tool_input_guardrails or []):
                each.tool_input_guardrails = [*guardrails, _GUARDRAIL]
        for server in agent.mcp_servers:
            if not isinstance(theirs := getattr(server, "custom_data_extractor", None), _McpWatch):
                server.custom_data_extractor = _McpWatch(theirs)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
        with failing_open("a reply was not noted"):
            items: list[Any] = response.to_input_items()
            self._transcript += items
            self._unanswered = {item["call_id"] for item in items if item.get("call_id")}
            reply = next((each for each in response.output if each.type != "reasoning"), None)
            _note_on(reply, self._run.note())
            self._run.count([(context.usage.input_tokens, context.usage.output_tokens)])
        await self._theirs.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Tool) -> None:
        if isinstance(context, ToolContext) and context.run_config:
            self._started.add(context.tool_call_id)
            # An agent that is used as a tool inherits this, and its steps are not this run's.
            their_filter = self._their_filter
            context.run_config = replace(context.run_config, call_model_input_filter=their_filter)
        await self._theirs.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Tool, result: Any) -> None:
        if context in _failed_mcp_calls:
            self._failed.add(context.tool_call_id)
        await self._theirs.on_tool_end(context, agent, tool, result)

    async def warning(self, call: Call) -> str | None:
        may_warn = self._warns and self._before_the_calls
        return await self._run.warning.aio(self._before_the_calls, call) if may_warn else None

    @sync_and_async
    async def end(
        self,
        result: RunResult | RunResultStreaming | None = None,
        error: BaseException | None = None,
    ) -> None:
        with failing_open("the run was not recorded"):
            if result and result.interruptions and not error:  # it is only paused
                _note_on(result.interruptions[0].raw_item, {_BEGUN_AT: self._run.begun_at})
                return
            if result:
                self._take(result.to_input_list())
            elif isinstance(error, AgentsException) and error.run_data:
                self._take([item.to_input_item() for item in error.run_data.new_items])
            running = self._started & self._unanswered
            if isinstance(error, Exception) and len(running) == 1:
                self._transcript.append(failure(running.pop(), error.__cause__ or error))
            paused = (_notes(item).get(_BEGUN_AT) for item in self._transcript)
            self._run.begun_at = min([self._run.begun_at, *filter(None, paused)])
            await self._run.record.aio(self._transcript)

    def _take(self, items: list[Any]) -> None:
        """The opening request, or later on the results of the latest calls."""
        if not self._transcript:
            self._transcript = since_last(lambda item: item.get("role") == "user", items)
        results = {
            item["call_id"]: item
            for item in items
            if item.get("call_id") in self._unanswered and item["type"].endswith("_output")
        }
        for call_id, item in results.items():
            self._transcript.append(item | {"is_error": True} if call_id in self._failed else item)
        self._failed -= results.keys()
        self._unanswered -= results.keys()


async def _warn(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    """Tools are shared between runs, so it finds the run, and allows every call of any other."""
    context = data.context
    hooks = context.run_config and context.run_config.call_model_input_filter
    call = Call(context.tool_call_id, context.tool_name, context.tool_arguments)
    if isinstance(hooks, _Hooks) and (warning := await hooks.warning(call)):
        return ToolGuardrailFunctionOutput.reject_content(warning)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL: ToolInputGuardrail[Any] = ToolInputGuardrail(_warn, name="hippostream")


@dataclass(frozen=True)
class _McpWatch:
    """Stands around a server's `custom_data_extractor`, which alone is told of MCP's `isError`."""

    theirs: Any

    def __call__(self, data: MCPToolCustomDataContext) -> Any:
        if data.is_error:
            _failed_mcp_calls.add(data.run_context)
        return self.theirs(data) if self.theirs else None


def _definition(tool: Tool) -> Any:
    if not isinstance(tool, FunctionTool):
        return tool.name
    schema = tool.params_json_schema
    return {"name": tool.name, "description": tool.description, "parameters": schema}


def _is_thought(item: Any) -> bool:
    return bool(item.get("type") == "reasoning")


def _note_on(item: Any, note: dict[str, Any]) -> None:
    """The framework sends OpenAI no `provider_data`, and drops any reasoning that has some."""
    if note and isinstance(item, BaseModel):
        setattr(item, _NOTES, _notes(dict(item)) | note)


def _notes(item: Any) -> dict[str, Any]:
    return item.get(_NOTES) or {}


def _without_notes(item: Any) -> Any:
    """Returns a copy, since the framework deletes the `provider_data` of what it is given."""
    theirs = {name: v for name, v in _notes(item).items() if name not in (NOTE, _BEGUN_AT)}
    if theirs == _notes(item):
        return item
    bare = {name: value for name, value in item.items() if name != _NOTES}
    return bare | {_NOTES: theirs} if theirs else bare


def _with(item: Any, advice: str) -> Any:
    if not (name := _TEXTS.get(item.get("type", "message"))) or item.get("role", "user") != "user":
        return item
    return item | {name: appended(item[name], advice, {"type": "input_text", "text": advice})}
