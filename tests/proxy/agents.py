"""The loop of a tool-using agent, on each provider's real client. Each returns its run's ids."""

import json

import anthropic
import openai
from prometheus_client import REGISTRY

from tests.support.servers.upstream import DONE, ToolCall, run_sql

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
RUN = "x-hippostream-run"
CLIENT = {"api_key": "sk-theirs", "max_retries": 0, "timeout": 120}


def counted(name, **labels):
    return REGISTRY.get_sample_value(f"hippostream_proxy_{name}_total", labels) or 0


def calling(*queries, **options):
    replies = iter([ToolCall("run_sql", {"query": query}, **options) for query in queries])
    return lambda _: next(replies, DONE)


async def on_completions(url, task, stream, **options):
    messages, ids = (
        [{"role": "system", "content": "Be exact."}, {"role": "user", "content": task}],
        [],
    )
    tools = [{"type": "function", "function": {"name": "run_sql", "parameters": SCHEMA}}]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", **CLIENT) as client:
        while True:
            asked = {"model": "m", "messages": messages, "tools": tools, **options}
            if stream:
                async with client.chat.completions.stream(**asked) as events:
                    completion, headers = (
                        await events.get_final_completion(),
                        events._response.headers,
                    )
            else:
                raw = await client.chat.completions.with_raw_response.create(**asked)
                completion, headers = raw.parse(), raw.headers
            ids.append(headers[RUN])
            message = completion.choices[0].message
            if not message.tool_calls:
                return ids
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = run_sql(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def on_responses(url, task, stream, **options):
    items, ids = task, []
    tools = [{"type": "function", "name": "run_sql", "parameters": SCHEMA}]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", **CLIENT) as client:
        while True:
            asked = {"model": "m", "input": items, "tools": tools, "stream": stream, **options}
            raw = await client.responses.with_raw_response.create(**asked)
            response = (
                [event async for event in raw.parse()][-1].response if stream else raw.parse()
            )
            ids.append(raw.headers[RUN])
            if not (calls := [item for item in response.output if item.type == "function_call"]):
                return ids
            items = [{"role": "user", "content": task}] if items is task else items
            items += [item.model_dump(exclude_none=True) for item in response.output]
            for call in calls:
                result = run_sql(**json.loads(call.arguments))
                items.append(
                    {"type": "function_call_output", "call_id": call.call_id, "output": result}
                )


async def on_messages(url, task, stream, **options):
    messages, ids = [{"role": "user", "content": task}], []
    tools = [{"name": "run_sql", "input_schema": SCHEMA}]
    async with anthropic.AsyncAnthropic(base_url=url, **CLIENT) as client:
        while True:
            asked = {
                "model": "m",
                "max_tokens": 99,
                "messages": messages,
                "tools": tools,
                **options,
            }
            if stream:
                async with client.messages.stream(**asked) as events:
                    message, headers = await events.get_final_message(), events.response.headers
            else:
                raw = await client.messages.with_raw_response.create(**asked)
                message, headers = await raw.parse(), raw.headers
            ids.append(headers[RUN])
            if not (calls := [block for block in message.content if block.type == "tool_use"]):
                return ids
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": run_sql(**call.input)}
                for call in calls
            ]
            messages += [
                {"role": "assistant", "content": message.content},
                {"role": "user", "content": results},
            ]


AGENTS = [on_completions, on_responses, on_messages]
