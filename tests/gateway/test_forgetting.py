"""What was under way when its person was forgotten does not bring them back, by any way in."""

import asyncio
import threading
import time

import pytest

from tests.proxy.agents import RUN
from tests.support.samples.runs import says
from tests.support.samples.traces import CONVERSATION, ROOT, TRACE, batch, span, traced
from tests.support.servers.upstream import DONE, ToolCall
from tests.support.waiting import eventually

OPENING = says("user", "Which berth is the Marigold's?")


@pytest.fixture
async def running(workers, upstream):
    """Starts a stream worker and a gateway."""
    upstream.reply = lambda _: DONE
    workers.stream()
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)


@pytest.fixture
def ask(http):
    async def ask(messages, to="", run_id=None):
        """The run's id, and the messages of its next request."""
        response = await http.post(
            f"{to}/proxy/v1/chat/completions",
            json={"messages": messages, "user": "ann"},
            headers={RUN: run_id} if run_id else {},
        )
        reply = response.json()["choices"][0]["message"]
        results = [
            {"role": "tool", "tool_call_id": call["id"], "content": "Berth 9."}
            for call in reply.get("tool_calls", ())
        ]
        return response.headers[RUN], [*messages, reply, *(results or says("user", "Go on."))]

    return ask


@pytest.fixture
def stored(client, kafka):
    async def stored():
        """The ids of the sources, once all that was published is in the memory."""
        await kafka.records("receipts", sum(map(kafka.size, ("trajectories", "retractions"))))
        return [source.id for source in (await client.sources()).sources]

    return stored


@pytest.mark.parametrize("run_id", [None, "ann's run"])
async def test_a_run_that_is_under_way_stays_out_however_it_goes_on(
    running, another_gateway, ask, upstream, client, workers, kafka, holding, run_id
):
    other = await another_gateway()
    upstream.reply = lambda _: ToolCall("find_berth", {"boat": "Marigold"})
    first, messages = await ask(OPENING, run_id=run_id)
    _, messages = await ask(messages, run_id=run_id)
    await kafka.records("receipts", 2)
    assert await holding("Marigold")
    await client.forget("ann")
    assert await holding(first) == await holding("Marigold") == []

    upstream.reply = lambda _: DONE
    later = [
        await ask(messages, run_id=run_id),
        await ask(messages, other, run_id),
        await ask([*messages[:3], *says("user", "Or rather the Tern's?")], other),  # a branch
        await ask(messages[1:], other),  # the agent has dropped its oldest message
        await ask(messages, other, "another id"),
    ]
    for later_id, _ in later:
        assert await holding(later_id) == []
    anew, _ = await ask(OPENING)
    await eventually(lambda: client.source(anew))
    await workers.stop()
    logged = [each["id"] for each in await kafka.events("trajectories", 3)]
    assert (sorted(logged), kafka.size("trajectories")) == (sorted([first, first, anew]), 3)


async def test_a_reply_in_hand_is_passed_on_and_a_like_run_afterwards_is_stored(
    running, ask, upstream, client, holding, stored
):
    forgotten = threading.Event()
    upstream.reply = lambda _: forgotten.wait(60) and DONE
    asking = asyncio.create_task(ask(OPENING))
    await eventually(lambda: upstream.requests)
    await client.forget("ann")
    forgotten.set()
    first, _ = await asking
    assert await holding(first) == []

    anew, messages = await ask(OPENING)
    assert (await ask(messages))[0] == anew

    async def is_whole():
        return (source := await client.source(anew)) and len(source.steps) == 2

    await eventually(is_whole)
    assert await stored() == [anew]


async def test_a_run_that_asked_for_advice_before_stays_out_also_after_a_rebuild(
    running, http, client, holding, stored
):
    async def advise(run_id, **fields):
        await http.post("/v1/advise", json={"messages": OPENING, "run_id": run_id, **fields})

    await advise("ann's first", data_subject="ann")
    await advise("ann's second")
    await client.forget("ann")
    await advise("ann's first", data_subject="ann")
    await advise("anew", data_subject="ann")
    runs = [
        {"id": run_id, "data_subject": "ann", "messages": [*OPENING, *says("assistant", DONE)]}
        for run_id in ("ann's first", "ann's second", "anew")
    ]
    receipts = (await http.post("/v1/trajectories?wait=true", json=runs)).json()["receipts"]
    assert [each["status"] for each in receipts] == ["retracted", "retracted", "indexed"]
    assert await holding("first") == await holding("second") == []
    await client.rebuild()
    assert await stored() == ["anew"]


@pytest.mark.parametrize("sent_before", [0, 1, 3])
@pytest.mark.parametrize("is_named_first", [True, False])
async def test_a_trace_stays_out_whichever_of_its_spans_come_late(
    running, http, client, holding, stored, sent_before, is_named_first
):
    def begun_now(trace):
        times = {"startTimeUnixNano": str(time.time_ns()), "endTimeUnixNano": str(time.time_ns())}
        around = [span(ROOT, {"user.id": "ann"}, parent=None, trace=trace) | times]
        inside = traced(CONVERSATION, trace=trace)
        return around + inside if is_named_first else inside + around

    async def send(spans):
        for each in spans:
            assert (await http.post("/v1/traces", json=batch([each]))).status_code == 200

    async def is_gone():
        return await holding(TRACE) == []

    spans = begun_now(TRACE)
    await send(spans[:sent_before])
    await client.forget("ann")
    await send(spans[sent_before:])
    await eventually(is_gone)
    await send(begun_now(anew := "7" * 32))
    await eventually(lambda: client.source(anew))
    assert await stored() == [anew]
