"""What is kept of a run between its requests is bounded, and holds nobody else up."""

import threading

import pytest

from hippostream.actions import reading
from hippostream.advice.following import Follower, Followers
from hippostream.lessons import history
from tests.support.samples.runs import acts, says

TEXT = "x = 1\n" * 40_000


@pytest.mark.parametrize(
    ("messages", "tools"),
    [
        (says("user", TEXT), []),
        (acts("write_file", "Written.", content=TEXT), []),
        (says("user", "Hello."), [{"name": "look", "description": TEXT}]),
    ],
    ids=["words", "arguments", "tools"],
)
async def test_the_oldest_runs_give_way_whatever_makes_them_large(monkeypatch, messages, tools):
    monkeypatch.setattr("hippostream.advice.following._MOST_BYTES", 6 * len(TEXT))
    followers, kept = Followers(), {}
    for run_id in "abcdefg":
        with followers.of("hers", run_id) as kept[run_id]:
            await kept[run_id].read(messages, tools, None)
    for run_id in "ga":
        with followers.of("hers", run_id) as follower:
            assert (follower is kept[run_id]) is (run_id == "g")


@pytest.mark.parametrize(
    ("change", "is_read_again"),
    [({}, False), ({"content": "[cleared]"}, True)],
    ids=["grown", "rewritten"],
)
async def test_only_a_few_steps_are_read_on_the_event_loop(monkeypatch, change, is_read_again):
    follower, threads, actions_of = Follower(), set(), reading.actions_of

    async def follow(messages):
        await follower.history(await follower.read(messages, [], None), "", None)

    def noting(*arguments):
        threads.add(threading.current_thread())
        return actions_of(*arguments)

    messages = [*says("user", "Look."), *acts("look", "seen") * 100]
    await follow(messages)
    for module in (reading, history):
        monkeypatch.setattr(module, "actions_of", noting)
    messages[2] = messages[2] | change
    await follow([*messages, *acts("look", "more")])
    assert {each is threading.main_thread() for each in threads} == {not is_read_again}
