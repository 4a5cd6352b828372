"""A run is recorded whole, although its requests do not bring all of it."""

from itertools import cycle

import pytest

from tests.proxy.agents import RUN, calling
from tests.support.changes import keys_holding
from tests.support.samples.agents import LIKE_TASK, NO_TABLE, RIGHT, STARTING, WRONG
from tests.support.samples.runs import says
from tests.support.servers.upstream import DONE, run_sql
from tests.support.waiting import eventually

RESPONSES = "/proxy/v1/responses"


@pytest.mark.parametrize("by", ["previous_response_id", "conversation"])
async def test_a_run_whose_history_stays_upstream_is_advised_recorded_and_forgotten(
    start, another_gateway, http, upstream, stored, client, database, settings, by
):
    upstream.reply = calling(WRONG, "SELECT 1", RIGHT)
    await start(taught=True)
    body = {"input": f"{LIKE_TASK} password=tide7Gate9x", "user": "ann"}
    body, ids = body | ({by: "conv_1"} if by == "conversation" else {}), set()
    for to, query in zip(
        ["", "", await another_gateway(), ""], [WRONG, "", RIGHT, ""], strict=True
    ):
        response = await http.post(to + RESPONSES, json=body)
        ids.add(response.headers[RUN])
        call_id = response.json()["output"][0].get("call_id")
        output = run_sql(query) if query else "[(1,)]"
        result = {"type": "function_call_output", "call_id": call_id, "output": output}
        body = {by: body.get("conversation") or response.json()["id"], "input": [result]}
    assert [each.body.count(b"<hippostream>") for each in upstream.requests] == [1, 1, 0, 0]
    run = await stored(run_id := ids.pop(), 4)
    assert (ids, run.data_subject) == (set(), "ann")
    assert [turn.failed for turn in run.turns] == [True, False, False, False]
    assert await keys_holding(database.redis, settings.namespace, "tide7Gate9x") == []
    await client.forget("ann")
    assert await keys_holding(database.redis, settings.namespace, run_id + '"') == []
    assert await keys_holding(database.redis, settings.namespace, "SELECT 1") == []


async def test_a_background_response_is_recorded_once_when_it_is_fetched(
    start, another_gateway, http, upstream, stored, workers, kafka
):
    queued = {"id": "resp_1", "status": "queued", "background": True, "output": []}
    said = {"role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    replies = iter([queued, queued, *[queued | {"status": "completed", "output": [said]}] * 2])
    upstream.reply = lambda _: next(replies)
    await start()
    first = await http.post(RESPONSES, json={"input": LIKE_TASK, "background": True, "user": "ann"})
    other = await another_gateway()
    for _ in range(3):
        await http.get(f"{other}{RESPONSES}/resp_1")
    run = await stored(first.headers[RUN], 1)
    assert (run.problem, run.steps, run.data_subject) == (LIKE_TASK, [DONE], "ann")
    await workers.stop()
    assert kafka.size("trajectories") == 1


async def test_runs_with_the_same_call_ids_keep_their_own_ids_and_advice(start, step, upstream):
    await start(taught=True)
    opening = says("user", "Count them.")
    upstream.reply = calling(WRONG, RIGHT, "SELECT 1", "SELECT 1", id="call_0")
    (first, failing), (second, working) = await step(opening), await step(opening, result="[]")
    later = [await step(each, result="[]") for each in (working, failing)]
    last = [await step(messages) for _, messages in reversed(later)]
    assert [run_id for run_id, _ in later + last] == [second, first, first, second]
    counts = [each.body.count(b"<hippostream>") for each in upstream.requests]
    assert [count - counts[0] for count in counts] == [0, 0, 0, 1, 1, 0]


async def test_a_subagent_and_a_summary_under_one_id_are_parts_of_the_run(
    start, step, upstream, stored, client
):
    async def converse(messages, turns):
        for _ in range(turns):
            _, messages = await step(messages, **{RUN: "mine"})
        return messages

    async def parts():
        ids = [each.id for each in (await client.sources()).sources if each.id != "mine"]
        return [await client.source(id_) for id_ in ids] if len(ids) == 3 else None

    await start()
    upstream.reply = calling(WRONG)
    main = await converse(STARTING, 1)
    await converse(says("user", "List the tables."), 1)
    await converse(main, 1)
    await converse([*main, *says("user", "As a fork, check the tides.")], 1)
    await converse(says("user", "So far we have looked for berths."), 1)
    await eventually(parts)
    assert (await stored("mine", 2)).turns[0].failed
    assert {each.metadata["part_of"] for each in await parts()} == {"mine"}


@pytest.mark.parametrize("both_go_on", [False, True])
async def test_a_named_runs_first_request_that_comes_twice_is_one_part_unless_both_go_on(
    start, step, upstream, stored, client, both_go_on
):
    await start()
    upstream.reply = calling("SELECT 1", "SELECT 2")
    (_, one), (_, other) = [await step(STARTING, **{RUN: "mine"}) for _ in range(2)]
    for messages in (other, *[one] * both_go_on):
        await step(messages, **{RUN: "mine"})

    async def has_all():
        return (await client.stats()).trajectories == 1 + both_go_on

    assert "SELECT 2" in (await stored("mine", 2)).steps[0]
    await eventually(has_all)


async def test_a_late_second_reply_to_an_earlier_request_does_not_split_a_named_run(
    start, another_gateway, step, upstream, stored, client
):
    await start()
    upstream.reply, history = calling(*(f"SELECT {n}" for n in range(4))), [STARTING]
    for _ in range(3):
        history.append((await step(history[-1], **{RUN: "mine"}))[1])
    await step(history[1], other := await another_gateway(), **{RUN: "mine"})
    await step(history[-1], other, **{RUN: "mine"})
    assert "SELECT 2" in (await stored("mine", 4)).steps[2]
    assert (await client.stats()).trajectories == 1


async def test_a_named_run_that_drops_its_older_messages_stays_whole(
    start, another_gateway, step, upstream, stored, client
):
    await start()
    upstream.reply, messages = calling(*(f"SELECT {n}" for n in range(5))), STARTING
    gateways = cycle(["", "", await another_gateway()])
    for _ in range(6):
        _, messages = await step([*STARTING, *messages[1:][-2:]], next(gateways), **{RUN: "mine"})
    assert "SELECT 0" in (await stored("mine", 6)).steps[0]
    assert (await client.stats()).trajectories == 1


@pytest.mark.parametrize("limit", [None, 1], ids=["step", "aside"])
async def test_advice_stays_in_its_message_when_older_ones_are_dropped(
    start, another_gateway, step, http, upstream, limit
):
    await start(taught=True)
    upstream.reply, named = calling("SELECT 1", WRONG, "SELECT 2"), {RUN: "mine"}
    messages = says("user", "Count them.")
    for result in ("[]", NO_TABLE, "[]"):
        _, messages = await step(messages, result=result, **named)
    advised = upstream.requests[-1].json["messages"][4]
    assert "<hippostream>" in str(advised)
    body = {"messages": [messages[0], *messages[3:]], "max_tokens": limit}
    await http.post(
        f"{await another_gateway()}/proxy/v1/chat/completions", json=body, headers=named
    )
    assert upstream.requests[-1].json["messages"][2] == advised


async def test_a_run_of_too_many_steps_is_stored_in_parts(workers, step, upstream, kafka):
    upstream.reply, messages = lambda _: DONE, [*STARTING]
    await workers.gateway(upstream_url=upstream.url, proxy_deadline_s=30)
    for number in range(2100):
        messages += [*says("assistant", f"Berth {number}."), *says("user", "Go on.")]
    run_id, messages = await step(messages)
    await kafka.records("trajectories", 2)
    await step([*messages, *says("user", "Go on.")])
    first, *later = sorted(
        await kafka.events("trajectories", 3), key=lambda e: (e["id"], e["rank"])
    )
    assert [each["id"] for each in (first, *later)] == [run_id, f"{run_id}/2", f"{run_id}/2"]
    assert later[0]["metadata"]["part_of"] == run_id
    assert first["said"][:1] == later[0]["said"][:1] == STARTING
    assert first["said"] + later[0]["said"][1:] == messages
    assert len(later[1]["said"]) == 2
