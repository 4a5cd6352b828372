"""A run that is damaged or oversized in one tool's result is the same run, however it comes."""

import json

import pytest

from hippostream import Trajectory
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.schemas.limits import MAX_EVENT_BYTES
from hippostream.schemas.unicode import load_json
from tests.support.samples.logs import CLAUDE_CODE, STORY, story
from tests.support.samples.runs import acts, says


def run_with(half):
    long = "start " + "x" * MAX_EVENT_BYTES + " end"
    return [*says("user", "Read both."), *acts("read", f"a\0b {half}"), *acts("read", long)]


async def test_every_way_in_mends_half_an_emoji_and_cuts_a_long_result(
    workers, kafka, client, http
):
    workers.stream()
    await workers.gateway()
    messages = run_with("\ud83d")
    kafka.send("trajectories", json.dumps({"id": "kafka", "messages": messages}).encode())
    await kafka.events("receipts", 1)
    await client.remember(Trajectory(id="client", messages=messages))
    body = json.dumps(
        [{"id": "http", "messages": messages}, {"id": "log", "messages": CLAUDE_CODE}]
    )
    await http.post("/v1/trajectories?wait=true", content=body)

    steps = StoredTrajectory.of(Trajectory(messages=run_with("\ufffd"))).steps
    for way in ("kafka", "client", "http"):
        assert (await client.source(way)).steps == steps
    assert story(await client.source("log")) == STORY
    advised = await http.post("/v1/advise", content=json.dumps({"messages": messages[:3]}))
    assert advised.status_code == 200


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (rb'"\ud83d"', "\ufffd"),
        (rb'"\uDD9B\ud83e\udd9b\ud83e"', "\ufffd🦛\ufffd"),
        (rb'"\\ud83d\\\ud83d"', "\\ud83d\\\ufffd"),
        (b'"a\0b"', "a\ufffdb"),
    ],
)
def test_only_the_character_at_fault_is_replaced(written, read):
    assert load_json(written) == read
