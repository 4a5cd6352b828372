import asyncio
import json
import time

import agents
import pydantic_ai
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from mcp.types import CallToolResult, TextContent, Tool

from hippostream.actions.reading import read_run
from hippostream.runs.own_advice import OPENING, enclosed
from hippostream_agent import Hippostream, labelled
from tests.sdk.conftest import PATIENCE
from tests.sdk.frameworks import (
    FRAMEWORKS,
    INSTRUCTIONS,
    WAYS,
    LangChain,
    OpenAIAgents,
    PydanticAI,
    failures,
    noting,
    prompts,
)
from tests.support.samples.agents import (
    LIKE_TASK,
    NO_TABLE,
    OTHER_TASK,
    RIGHT,
    TASK,
    WRONG,
)
from tests.support.samples.runs import says
from tests.support.servers.http_stub import http_stub
from tests.support.servers.scripted_llm import Fault
from tests.support.servers.strict import in_order, only_growing
from tests.support.servers.upstream import DONE, ToolCall

every_framework = pytest.mark.parametrize("framework", FRAMEWORKS)
every_way = pytest.mark.parametrize("way", WAYS)


def script(*replies):
    """A text is the query of a call, and a list is of calls made at once."""
    left = [*replies]

    def reply(_):
        if not isinstance(each := left.pop(0) if left else None, str | list):
            return each or DONE
        return [
            ToolCall("run_sql", {"query": q}) for q in ([each] if isinstance(each, str) else each)
        ]

    return reply


@every_framework
@every_way
async def test_a_third_run_is_advised_of_the_repair_that_two_made(framework, way, tenant, upstream):
    queries = []
    with labelled() as run_ids:
        for count, task in enumerate([TASK, OTHER_TASK, LIKE_TASK], 1):
            agent = framework(upstream.url, tenant.memory, tool=noting(queries))
            reply, _ = await agent.ask(task, way)
            assert await tenant.holds(count) == count
    assert reply == DONE
    assert queries == [WRONG, RIGHT, WRONG, RIGHT, RIGHT]
    runs = [await tenant.run(run_id) for run_id in run_ids]
    assert [failures(run) for run in runs] == [[True, False], [True, False], [False]]
    assert (runs[-1]["problem"], runs[-1]["steps"][-1]) == (LIKE_TASK, DONE)
    assert "earlier runs" not in json.dumps(runs)

    *_, advised, later = prompts(upstream)
    assert OPENING in str(advised[-1])
    assert later[: len(advised)] == advised


@pytest.fixture
def talkative():
    """A gateway that has advice at every moment, and the requests that it got."""
    reply = {"advice": enclosed("Mind the tide."), "trigger": "start", "items": [], "group": None}
    with http_stub(json.dumps(reply | {"ids": ["run"]}).encode()) as (url, requests):
        yield Hippostream(url, deadline=PATIENCE), requests


@every_framework
async def test_the_gateway_gets_the_scope_the_system_prompt_and_whole_tools(
    framework, talkative, upstream
):
    memory, requests = talkative
    upstream.reply = script()
    agent = framework(upstream.url, memory, scope="ports")
    await agent.ask(TASK)
    with labelled(scope="docks"):
        await agent.ask(TASK)
    bodies = [json.loads(body) for _, body in requests]
    assert [body["scope"] for body in bodies] == ["ports", "ports", "docks", "docks"]
    for body in bodies:
        run = read_run(body["messages"], tools=body["tools"])
        assert (run.instructions, run.request) == (INSTRUCTIONS, TASK)
        assert run.tools["run_sql"]["properties"]["query"]["type"] == "string"


@every_framework
@every_way
async def test_a_record_has_the_tokens_of_its_own_run(framework, way, talkative, upstream):
    memory, requests = talkative
    agent, upstream.reply = framework(upstream.url, memory, warn=False), script(None, RIGHT)
    _, history = await agent.ask(TASK, way)
    await agent.ask(LIKE_TASK, way, history)
    assert json.loads(requests[-1][1])["usage"] == {"prompt_tokens": 18, "completion_tokens": 6}


@every_framework
@every_way
async def test_a_strict_provider_takes_every_request_of_an_advised_conversation(
    framework, way, talkative, upstream
):
    replies = script([WRONG, RIGHT], RIGHT, None, None, WRONG)
    upstream.reply, history = in_order(only_growing(replies)), ()
    for task in (TASK, TASK, LIKE_TASK):  # a new adapter for each, as in another process
        agent = framework(upstream.url, talkative[0], warn=False)
        reply, history = await agent.ask(task, way, framework.stored(history))
        assert reply == DONE
    assert [seen.body.count(OPENING.encode()) for seen in upstream.requests] == [1, 2, 3, 4, 5, 6]
    assert all(OPENING in str(prompt[-1]) for prompt in prompts(upstream))
    assert f"{TASK}\\n" not in str(history)


async def test_advice_stays_where_pydantic_ai_merges_a_prompt_with_a_result(talkative, upstream):
    upstream.reply = only_growing(lambda _: ToolCall("final_result", {"response": 12}))
    agent, history = PydanticAI(upstream.url, talkative[0]).agent, []
    for _ in range(3):
        async with agent.run_stream(TASK, output_type=int, message_history=history) as result:
            await result.get_output()
            history = PydanticAI.stored(result.all_messages())
    assert upstream.requests[-1].body.count(OPENING.encode()) == 3


async def test_advice_stays_in_the_history_of_an_openai_session(talkative, upstream):
    upstream.reply = only_growing(script(WRONG, None, RIGHT))
    options = {"session": agents.SQLiteSession("s"), "run_config": {"tracing_disabled": True}}
    for task in (TASK, LIKE_TASK):
        harbours = OpenAIAgents(upstream.url, talkative[0], warn=False)
        await harbours.runner.run(harbours.agent, task, **options)
    options["session"].close()
    assert upstream.requests[-1].body.count(OPENING.encode()) == 4


async def test_an_error_of_an_mcp_tool_is_a_failure_and_the_servers_extractor_still_runs(
    tenant, upstream
):
    class Server(agents.mcp.MCPServer):
        name = "harbours"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_):
            return [Tool(name="run_sql", input_schema={"type": "object"})]

        async def call_tool(self, tool_name, arguments, meta=None):
            content = [TextContent(type="text", text="Ask the harbour master.")]
            return CallToolResult(content=content, is_error=arguments["query"] == WRONG)

    harbours = OpenAIAgents(upstream.url, tenant.memory)
    server = Server(custom_data_extractor=lambda data: {"from": data.server_name})
    agent = harbours.agent.clone(tools=[], mcp_servers=[server])
    upstream.reply = script([WRONG, RIGHT])
    with labelled() as run_ids:
        result = await harbours.runner.run(agent, TASK, run_config={"tracing_disabled": True})
    assert failures(await tenant.run(*run_ids)) == [True, False]
    assert result.new_items[2].custom_data == {"from": "harbours"}


@every_framework
async def test_the_agent_finishes_without_its_gateway(framework, broken_gateway, upstream, caplog):
    reply, _ = await framework(upstream.url, Hippostream(broken_gateway, deadline=0.05)).ask(TASK)
    assert reply == DONE
    assert "the run was not recorded: the gateway" in caplog.text


@every_framework
@every_way
async def test_a_warning_stands_in_for_one_call_and_the_same_call_then_runs(
    framework, way, tenant, upstream
):
    await tenant.learn()
    queries, upstream.reply = [], script(["SHOW TABLES", WRONG], WRONG)
    with labelled() as run_ids:
        await framework(upstream.url, tenant.memory, tool=noting(queries)).ask(LIKE_TASK, way)
    assert queries == ["SHOW TABLES", WRONG]
    assert json.dumps(prompts(upstream)[1]).count("This call was not run") == 1
    run = await tenant.run(*run_ids)
    assert [step.splitlines()[-1] for step in run["steps"]] == [*[f"Failed: {NO_TABLE}"] * 2, DONE]


@every_framework
async def test_a_failure_is_advised_on_and_a_call_that_works_is_not(framework, tenant, upstream):
    await tenant.learn()
    upstream.reply = script(WRONG, RIGHT)
    await framework(upstream.url, tenant.memory, warn=False).ask("Count the quays.")
    _, failed, worked = (str(prompt[-1]) for prompt in prompts(upstream))
    assert "moorings" in failed
    assert OPENING not in worked


@every_framework
async def test_runs_of_one_agent_at_one_time_stay_apart(framework, tenant, upstream):
    await tenant.learn()
    agent = framework(upstream.url, tenant.memory)

    async def ask(person):
        with labelled(data_subject=person, metadata={"desk": person}) as run_ids:
            await agent.ask(LIKE_TASK)
        return await tenant.run(*run_ids)

    runs = await asyncio.gather(*map(ask, "abcd"))
    assert [(run["data_subject"], run["metadata"], len(run["steps"])) for run in runs] == [
        (person, {"desk": person}, 2) for person in "abcd"
    ]
    assert {json.dumps(prompt).count(OPENING) for prompt in prompts(upstream)} == {1}


@every_framework
async def test_each_turn_of_a_conversation_is_a_run(framework, tenant, upstream):
    agent = framework(upstream.url, tenant.memory)
    _, history = await agent.ask(TASK)
    upstream.reply = script(RIGHT)
    with labelled() as run_ids:
        await agent.ask(LIKE_TASK, history=history)
    run = await tenant.run(*run_ids)
    assert (run["problem"], failures(run)) == (LIKE_TASK, [False])


@every_framework
@every_way
@pytest.mark.parametrize("cause", ["model", "tool", "limit"])
async def test_a_run_that_raises_is_recorded(framework, way, cause, tenant, upstream):
    def run_sql(query: str) -> str:
        """Run a query."""
        if cause == "tool":
            raise LookupError("no such table 'berths'")
        return NO_TABLE

    upstream.reply = script(WRONG, Fault(400, "too long"))
    agent = framework(upstream.url, tenant.memory, tool=run_sql)
    expected = {"model": "too long", "tool": "no such table", "limit": "(?i)limit|max turns"}
    with labelled() as run_ids, pytest.raises(Exception, match=expected[cause]):
        await agent.ask(TASK, way, most_replies=1 if cause == "limit" else 10)
    [step] = (await tenant.run(*run_ids))["steps"]
    assert step.endswith(f"Failed: {'Lookup' * (cause == 'tool')}{NO_TABLE}")


@every_framework
async def test_a_run_that_is_cancelled_is_recorded(framework, tenant, upstream):
    is_called = asyncio.Event()

    async def run_sql(query: str) -> str:
        """Run a query."""
        if query == RIGHT:
            is_called.set()
            await asyncio.Event().wait()
        return NO_TABLE

    with labelled() as run_ids:
        run = asyncio.create_task(framework(upstream.url, tenant.memory, tool=run_sql).ask(TASK))
    await is_called.wait()
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert failures(await tenant.run(*run_ids)) == [True, False]


async def test_a_langchain_run_that_is_paused_resumes_elsewhere_as_the_same_run(tenant, upstream):
    approval = HumanInTheLoopMiddleware({"run_sql": True})
    saver, config = InMemorySaver(), {"configurable": {"thread_id": "t"}}
    first, second = (
        LangChain(upstream.url, tenant.memory, middleware=[approval], checkpointer=saver).agent
        for _ in range(2)
    )
    upstream.reply = script(RIGHT)
    with labelled(data_subject="ann") as run_ids:
        await first.ainvoke({"messages": says("user", TASK)}, config)
    state = await second.ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    assert list(state) == ["messages"]
    run = await tenant.run(*run_ids)
    assert (run["data_subject"], len(run["steps"])) == ("ann", 2)


async def test_an_openai_run_that_is_paused_is_recorded_once_it_ends(tenant, upstream):
    harbours = OpenAIAgents(upstream.url, tenant.memory)
    harbours.agent.tools[0].needs_approval = True
    upstream.reply, untraced = script(RIGHT), {"tracing_disabled": True}
    paused = await harbours.runner.run(harbours.agent, TASK, run_config=untraced)
    state = paused.to_state()
    state.approve(*paused.interruptions)
    with labelled() as run_ids:
        await harbours.runner.run(harbours.agent, state, run_config=untraced)
    assert failures(await tenant.run(*run_ids)) == [False]
    assert await tenant.holds(1) == 1


async def test_a_resumed_run_is_dated_from_before_its_pause(talkative, upstream):
    """So it stays out of the memory if its person was forgotten meanwhile."""
    memory, requests = talkative
    upstream.reply, untraced = script(RIGHT, RIGHT), {"tracing_disabled": True}
    harbours = OpenAIAgents(upstream.url, memory, warn=False)
    harbours.agent.tools[0].needs_approval = True
    paused = await harbours.runner.run(harbours.agent, TASK, run_config=untraced)
    state = await agents.RunState.from_string(harbours.agent, paused.to_state().to_string())
    state.approve(*state.get_interruptions())
    tool = pydantic_ai.Tool(noting([]), requires_approval=True)
    agent = PydanticAI(upstream.url, memory, tool=tool).agent
    paused = await agent.run(TASK, output_type=[str, pydantic_ai.DeferredToolRequests])
    approvals = paused.output.build_results(approve_all=True)

    resumed_at = time.time() * 1000
    await harbours.runner.run(harbours.agent, state, run_config=untraced)
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=approvals)
    records = [body for _, sent in requests if "id" in (body := json.loads(sent))]
    assert [record["begun_at"] < resumed_at for record in records] == [True, True]
    assert all(b"hippostream_" not in seen.body for seen in upstream.requests)


async def test_a_pydantic_ai_run_that_is_paused_is_recorded_once_it_ends(tenant, upstream):
    tool = pydantic_ai.Tool(noting([]), requires_approval=True)
    agent = PydanticAI(upstream.url, tenant.memory, tool=tool).agent
    upstream.reply = script(RIGHT)
    paused = await agent.run(TASK, output_type=[str, pydantic_ai.DeferredToolRequests])
    approvals = paused.output.build_results(approve_all=True)
    result = await agent.run(message_history=paused.all_messages(), deferred_tool_results=approvals)
    assert failures(await tenant.run(result.run_id)) == [False]
    assert await tenant.holds(1) == 1


async def test_an_openai_stream_that_is_cancelled_stops_its_tool_and_is_recorded(tenant, upstream):
    is_stopped = asyncio.Event()

    async def run_sql(query: str) -> str:
        """Run a query."""
        result.cancel()
        try:
            return await asyncio.Future()
        finally:
            is_stopped.set()

    harbours = OpenAIAgents(upstream.url, tenant.memory, tool=run_sql)
    with labelled() as run_ids:
        untraced = {"tracing_disabled": True}
        result = harbours.runner.run_streamed(harbours.agent, TASK, run_config=untraced)
    async for _ in result.stream_events():
        pass
    await is_stopped.wait()
    assert failures(await tenant.run(*run_ids)) == [False]


async def test_the_callers_own_filter_and_hooks_still_run_around_a_handoff(tenant, upstream):
    await tenant.learn()
    heard, queries = [], []

    class Hooks(agents.RunHooks):
        async def on_handoff(self, context, from_agent, to_agent):
            heard.append(to_agent.name)

    def signed(data):
        return agents.run.ModelInputData(data.model_data.input, "Signed.")

    harbours = OpenAIAgents(upstream.url, tenant.memory, tool=noting(queries))
    desk = agents.Agent(name="desk", model=harbours.agent.model, handoffs=[harbours.agent])
    upstream.reply = script(ToolCall("transfer_to_harbours", {}), WRONG, RIGHT)
    config = agents.RunConfig(tracing_disabled=True, call_model_input_filter=signed)
    result = await harbours.runner.run(desk, LIKE_TASK, hooks=Hooks(), run_config=config)
    assert result.last_agent is harbours.agent
    assert heard == ["harbours"]
    assert {seen.json["instructions"] for seen in upstream.requests} == {"Signed."}
    assert queries == [RIGHT]


async def test_an_agent_that_is_used_as_a_tool_is_not_part_of_the_run(tenant, upstream):
    await tenant.learn()
    harbours = OpenAIAgents(upstream.url, tenant.memory)
    tool = harbours.agent.as_tool("ask_harbours", "Ask.")
    desk = agents.Agent(name="desk", model=harbours.agent.model, tools=[tool])
    upstream.reply = script(ToolCall("ask_harbours", {"input": LIKE_TASK}), WRONG)
    with labelled() as run_ids:
        await harbours.runner.run(desk, "Find out.", run_config={"tracing_disabled": True})
    run = await tenant.run(*run_ids)
    assert [turn["tool"] for turn in run["turns"]] == ["ask_harbours", None]
    assert run["steps"][0].endswith(f"Result: {DONE}")


async def test_a_run_whose_history_stays_at_openai_is_advised_and_recorded_whole(tenant, upstream):
    await tenant.learn()
    harbours = OpenAIAgents(upstream.url, tenant.memory, warn=False)
    upstream.reply = script(WRONG, RIGHT)
    options = {"auto_previous_response_id": True, "run_config": {"tracing_disabled": True}}
    with labelled() as run_ids:
        await harbours.runner.run(harbours.agent, LIKE_TASK, **options)
    assert [str(prompt).count(OPENING) for prompt in prompts(upstream)] == [1, 1, 0]
    assert failures(await tenant.run(*run_ids)) == [True, False]
