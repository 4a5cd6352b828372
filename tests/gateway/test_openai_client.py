"""The official client, with nothing changed but its base URL."""

import asyncio
import threading

import openai
import pytest

from hippostream import Feedback
from tests.support.changes import tombstone
from tests.support.memory import APPLES, LIKE_APPLES, arrival
from tests.support.samples.runs import says
from tests.support.servers.scripted_llm import Events, Fault, delta, question_of
from tests.support.waiting import eventually

REPLY = "She has 9 - 2 = 7.\n\n- So **seven** stay."


@pytest.fixture
async def api(workers, settings, writer, llm):
    await writer.apply([arrival(APPLES)])
    llm.reply_in_turn(f"<think>Subtract.</think>{REPLY}")
    await workers.everything()
    url = f"http://{settings.gateway}/v1"
    async with openai.AsyncOpenAI(
        base_url=url, api_key="unused", max_retries=0, timeout=120
    ) as api:
        yield api


async def test_a_whole_conversation_gets_memory_and_takes_feedback(api, llm, client, kafka):
    earlier = [*says("system", "Be brief."), *says("user", "Hello."), *says("assistant", "Hi.")]
    completion = await api.chat.completions.create(
        model="gpt-4o", messages=[*earlier, *says("user", LIKE_APPLES)], temperature=0.7, n=1
    )
    [choice], [request] = completion.choices, llm.requests
    assert choice.message.content == REPLY
    assert choice.finish_reason == "stop"
    assert completion.model == "scripted"
    assert completion.usage.prompt_tokens == 11
    assert completion.hippostream["steps"][0]["recalled"][0]["source_id"] == "apples"
    assert "gpt-4o" in completion.hippostream["warnings"][0]
    contents = [message["content"] for message in request["messages"]]
    assert contents[:2] + contents[3:] == [
        "Be brief.",
        APPLES["problem"],
        "Hello.",
        "Hi.",
        LIKE_APPLES,
    ]
    assert request["temperature"] == 0.7

    verdict = Feedback(problem_id=completion.id, correct=True)
    assert (await client.feedback(verdict)).status == "applied"
    assert kafka.size("trajectories") == 0  # its last message may make no sense alone
    again = [*says("user", LIKE_APPLES), choice.message, *says("user", "Sure?")]
    assert await api.chat.completions.create(model="hippostream", messages=again)
    assert [model.id async for model in api.models.list()] == ["hippostream"]


async def test_a_stream_has_the_same_text_its_usage_and_its_provenance(api):
    async with api.chat.completions.stream(
        model="hippostream",
        messages=says("user", [{"type": "text", "text": LIKE_APPLES}]),
        stream_options={"include_usage": True},
    ) as stream:
        chunks = [event.chunk async for event in stream if event.type == "chunk"]
        completion = await stream.get_final_completion()
    assert completion.choices[0].message.content == REPLY
    assert completion.usage.total_tokens > 11
    assert chunks[-2].hippostream["steps"][0]["trigger"] == "start"


async def test_a_unicode_line_separator_does_not_break_a_stream(api, llm):
    llm.reply_in_turn("One\u2028two.")
    stream = await api.chat.completions.create(
        model="hippostream", messages=says("user", "?"), stream=True
    )
    pieces = [chunk.choices[0].delta.content or "" async for chunk in stream]
    assert "".join(pieces) == "One\u2028two."


async def test_what_cannot_be_honoured_is_refused_by_name(api, llm):
    asked = {"model": "hippostream", "messages": says("user", "?")}
    image = [{"type": "image_url", "image_url": {"url": "data:,"}}]
    for changes, name in [
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"n": 2}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"user": "x" * 513}, "user"),
        ({"messages": says("user", image)}, "messages.0.content.0.type"),
        ({"messages": says("tool", "x")}, "messages.0.role"),
        ({"messages": says("assistant", "x")}, "messages"),
    ]:
        with pytest.raises(openai.BadRequestError) as refusal:
            await api.chat.completions.create(**asked | changes)
        assert refusal.value.param == name
    assert llm.requests == []
    harmless = {"tool_choice": "auto", "top_logprobs": 0, "stream_options": {"include_usage": None}}
    named = [{"role": "user", "content": "Why?", "name": "critic"}]
    await api.chat.completions.create(**asked | harmless | {"messages": named})
    assert llm.requests[0]["messages"][-1]["content"] == "critic: Why?"

    cut_off = await api.chat.completions.create(**asked, max_completion_tokens=2)
    assert cut_off.choices[0].finish_reason == "length"
    llm.reply_in_turn(Fault(400, "seed is not supported"))
    with pytest.raises(openai.BadRequestError, match="seed"):
        await api.chat.completions.create(**asked, seed=1)


def held_back(release, *ending):
    yield delta(content="One is first. Two is next")
    release.wait(120)
    yield from ending


async def first_text(stream):
    async for chunk in stream:
        if text := chunk.choices[0].delta.content:
            return text
    return None


async def streamed(api, text="?"):
    return await api.chat.completions.create(
        model="hippostream", messages=says("user", text), stream=True
    )


async def rest_of(stream):
    return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])


async def test_a_step_is_streamed_while_the_next_is_still_being_written(api, llm):
    release = threading.Event()
    llm.reply_in_turn(Events(held_back(release, delta("stop", content="."))))
    stream = await streamed(api)
    assert await first_text(stream) == "One is first."
    release.set()
    assert await rest_of(stream) == " Two is next."


async def test_a_streamed_reply_whose_example_is_retracted_is_made_again(api, llm, writer):
    release = threading.Event()
    llm.reply_in_turn(Events(held_back(release, delta("stop", content="."))), "Seven stay.")
    stream = await streamed(api, LIKE_APPLES)
    assert await first_text(stream) == "One is first."
    await writer.apply([tombstone("apples")])
    release.set()
    chunks = [chunk async for chunk in stream]
    assert chunks[-2].choices[0].delta.content == "\n\nSeven stay."
    assert "begun again" in chunks[-1].hippostream["warnings"][-1]


async def test_a_step_that_is_redone_is_never_streamed(api, llm):
    llm.reply_in_turn("Take two. So 9 - 2 = 8. That is all.", "So 9 - 2 = 7.")
    assert (await rest_of(await streamed(api))).split() == "Take two. So 9 - 2 = 7.".split()


async def test_after_an_outage_a_stream_goes_on_from_the_steps_that_it_has_sent(api, llm):
    release = threading.Event()
    llm.reply_in_turn(Events(held_back(release)), "Then comes two.")
    stream = await streamed(api)
    await first_text(stream)
    release.set()
    assert (await rest_of(stream)).strip() == "Then comes two."


async def test_a_failure_after_the_first_step_ends_the_stream_with_an_error(api, llm):
    release = threading.Event()
    llm.reply_in_turn(Events(held_back(release, delta("content_filter"))))
    stream = await streamed(api)
    await first_text(stream)
    release.set()
    with pytest.raises(openai.APIError, match="content_filter"):
        await rest_of(stream)


async def test_the_work_ends_when_a_reader_hangs_up(api, llm, client):
    release = threading.Event()
    llm.reply_in_turn(Events(held_back(release)))
    async with client.following() as next_answer:
        stream = await streamed(api)
        await first_text(stream)
        await stream.close()
        assert (await next_answer()).error.code == "abandoned"
    release.set()


async def test_of_what_waits_when_its_caller_goes_only_problems_are_worked_on(
    workers, http, kafka, llm, client, database, settings
):
    await workers.gateway()
    chat = http.post("/v1/chat/completions", json={"messages": says("user", "A chat.")})
    problem = http.post("/v1/problems", json={"problem": "A problem."})
    requests = [asyncio.create_task(each) for each in (chat, problem)]
    await eventually(lambda: kafka.size("problems") == 2)
    for request in requests:
        request.cancel()
    await eventually(lambda: database.redis.keys(f"{settings.namespace}:abandoned:*"))
    async with client.following() as next_answer:
        workers.query()
        statuses = {(await next_answer()).status for _ in requests}
    assert statuses == {"answered", "failed"}
    assert [question_of(request) for request in llm.requests] == ["A problem."]


async def test_the_refusal_of_tools_points_to_the_proxy(api):
    tools = [{"type": "function", "function": {"name": "f"}}]
    with pytest.raises(openai.BadRequestError, match="/proxy/v1"):
        await api.chat.completions.create(model="m", messages=says("user", "?"), tools=tools)
