"""The memory reads each framework's messages as the framework itself writes them down."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from pydantic_ai import Agent, BinaryContent, CachePoint, ModelRetry
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from tests.support.samples.runs import rendered


async def test_pydantic_ais_messages_are_read_with_their_failures():
    replies = [
        [ThinkingPart("I should look."), ToolCallPart("weather", '{"city": "Olso"}')],
        [ToolCallPart("weather", {"city": 7})],
        [ToolCallPart("weather", {"city": "Oslo"})],
        [TextPart("It is 4 degrees.")],
    ]

    def weather(city: str) -> dict:
        if city != "Oslo":
            raise ModelRetry("Which city is that?")
        return {"degrees": 4}

    model = FunctionModel(lambda *_: ModelResponse(replies.pop(0)))
    agent = Agent(model, system_prompt="Be brief.", tools=[weather], retries=2)
    picture = BinaryContent(b"...", media_type="image/png")
    result = await agent.run(["How warm is it here?", picture, CachePoint()])

    run = rendered(json.loads(result.all_messages_json()))
    assert run.problem == "How warm is it here?\n\n[binary]"
    assert [turn.failed for turn in run.turns] == [True, True, False, False]
    assert [run.steps[0], *run.steps[2:]] == [
        'I should look.\nAction: weather({"city":"Olso"})\nFailed: Which city is that?',
        'Action: weather({"city":"Oslo"})\nResult: {"degrees":4}',
        "It is 4 degrees.",
    ]


def test_a_retry_prompt_of_an_older_pydantic_ai_is_a_failure():
    parts = [
        ("request", {"part_kind": "user-prompt", "content": "How warm is it?"}),
        ("response", {"part_kind": "tool-call", "tool_name": "weather", "args": {}}),
        ("request", {"part_kind": "retry-prompt", "tool_name": "weather", "content": "Where?"}),
    ]
    run = rendered([{"kind": kind, "parts": [part]} for kind, part in parts])
    assert run.steps == ["Action: weather({})\nFailed: Where?"]


def test_a_call_that_langchain_holds_twice_is_one_step():
    call = {"id": "t", "name": "weather"}
    block = {"type": "tool_use", "input": {}, "partial_json": '{"city": "Oslo"}', **call}
    reply = AIMessage([block], tool_calls=[{"args": {"city": "Oslo"}, **call}])
    messages = [HumanMessage("How warm is Oslo?"), reply, ToolMessage("4 C", tool_call_id="t")]
    run = rendered(messages_to_dict(messages))
    assert run.steps == ['Action: weather({"city":"Oslo"})\nResult: 4 C']
