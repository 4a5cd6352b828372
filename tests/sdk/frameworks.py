"""The same agent in three frameworks: with its adapter if it is given a memory, or else bare.

Each is asked in one of the `WAYS`, and gives back its reply and the caller's own history.
`stored` gives a history as it would come back from a database.
"""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial

import agents
import openai
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.messages import messages_from_dict, messages_to_dict
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from hippostream_agent.langchain import AdviceMiddleware
from hippostream_agent.openai_agents import AdvisedRunner
from hippostream_agent.pydantic_ai import AdviceCapability
from tests.support.servers.upstream import run_sql

WAYS = ("sync", "async", "streamed")
INSTRUCTIONS = "Answer for the harbour master."


def client(url, headers):
    return openai.AsyncOpenAI(
        base_url=url, api_key="k", default_headers=headers, max_retries=0, timeout=120
    )


_THREAD = ThreadPoolExecutor(1)


async def in_one_thread(function, *arguments, **options):
    """A framework's sync call keeps a loop for each thread, and its client is bound to one."""
    call = partial(copy_context().run, function, *arguments, **options)
    return await asyncio.wrap_future(_THREAD.submit(call))


class LangChain:
    @staticmethod
    def stored(history):
        return messages_from_dict(json.loads(json.dumps(messages_to_dict(history))))

    def __init__(
        self, url, memory=None, *, tool=run_sql, headers=None, warn=True, scope=None, **options
    ):
        model = ChatOpenAI(
            model="scripted", base_url=url, api_key="k", default_headers=headers, max_retries=0
        )
        middleware = [AdviceMiddleware(memory, scope=scope, warn=warn)] if memory else []
        middleware += options.pop("middleware", [])
        self.agent = create_agent(
            model, [tool], system_prompt=INSTRUCTIONS, middleware=middleware, **options
        )

    async def ask(self, task, way="async", history=(), most_replies=None):
        state = {"messages": [*history, {"role": "user", "content": task}]}
        config = {"recursion_limit": 2 * most_replies + 1} if most_replies else {}
        if way == "sync":
            state = await in_one_thread(self.agent.invoke, state, config)
        elif way == "async":
            state = await self.agent.ainvoke(state, config)
        else:
            events = self.agent.astream(state, config, stream_mode=["messages", "values"])
            state = [value async for mode, value in events if mode == "values"][-1]
        return state["messages"][-1].text, state["messages"]


class OpenAIAgents:
    @staticmethod
    def stored(history):
        return json.loads(json.dumps(history))

    def __init__(self, url, memory=None, *, tool=run_sql, headers=None, warn=True, scope=None):
        self.agent = agents.Agent(
            name="harbours",
            instructions=INSTRUCTIONS,
            model=agents.OpenAIResponsesModel("scripted", client(url, headers)),
            tools=[agents.function_tool(tool, failure_error_function=None)],
        )
        self.runner = AdvisedRunner(memory, scope=scope, warn=warn) if memory else agents.Runner

    async def ask(self, task, way="async", history=(), most_replies=10):
        given = self.agent, [*history, {"role": "user", "content": task}]
        options = {"run_config": {"tracing_disabled": True}, "max_turns": most_replies}
        if way == "sync":
            result = await in_one_thread(self.runner.run_sync, *given, **options)
        elif way == "async":
            result = await self.runner.run(*given, **options)
        else:
            result = self.runner.run_streamed(*given, **options)
            async for _ in result.stream_events():
                pass
        return result.final_output, result.to_input_list()


class PydanticAI:
    @staticmethod
    def stored(history):
        adapter = pydantic_ai.ModelMessagesTypeAdapter
        return adapter.validate_json(adapter.dump_json(list(history)))

    def __init__(self, url, memory=None, *, tool=run_sql, headers=None, warn=True, scope=None):
        provider = OpenAIProvider(openai_client=client(url, headers))
        self.agent = pydantic_ai.Agent(
            OpenAIResponsesModel("scripted", provider=provider),
            instructions=INSTRUCTIONS,
            tools=[tool],
            capabilities=[AdviceCapability(memory, scope=scope, warn=warn)] if memory else [],
        )

    async def ask(self, task, way="async", history=(), most_replies=10):
        limits = pydantic_ai.UsageLimits(request_limit=most_replies)
        options = {"message_history": history, "usage_limits": limits}
        if way == "streamed":
            async with self.agent.run_stream(task, **options) as result:
                return await result.get_output(), result.all_messages()
        if way == "sync":
            result = await in_one_thread(self.agent.run_sync, task, **options)
        else:
            result = await self.agent.run(task, **options)
        return result.output, result.all_messages()


FRAMEWORKS = (LangChain, OpenAIAgents, PydanticAI)


def noting(queries):
    """The tool, which adds each query that it runs to the list."""

    def noted(query: str) -> str:
        """Run a query."""
        queries.append(query)
        return run_sql(query)

    noted.__name__ = "run_sql"
    return noted


def prompts(upstream):
    return [seen.prompt for seen in upstream.requests]


def failures(run):
    return [turn["failed"] for turn in run["turns"] if turn["tool"]]
