"""The moment for advice is read from the last message."""

import pytest

from hippostream.actions.reading import read_run
from hippostream.advice.moment import moment_of
from tests.support.samples.agents import CALLING, FAILING, RIGHT, STARTING, sql
from tests.support.samples.runs import call, says

NOT_THERE = {"type": "tool_result", "tool_use_id": "c1", "content": "Error: not there"}
BOTH = [{"role": "assistant", "tool_calls": [call("a", {}, "1"), call("b", {}, "2")]}]


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


@pytest.mark.parametrize(
    ("messages", "trigger"),
    [
        ([*says("system", "Be brief."), *STARTING], "start"),
        ([*says("user", "Hi there!"), *says("assistant", "Yes?"), *STARTING], "start"),
        (CALLING, "before_call"),
        (FAILING, "failure"),
        ([*STARTING, *sql(RIGHT, "[]"), *sql(RIGHT, "[]")], "repetition"),
        ([*STARTING, *BOTH, result("1", "Error: no"), result("2", "fine")], "failure"),
        ([*STARTING, *BOTH, result("1", "fine")], "before_call"),
        (
            [*CALLING, *says("user", [NOT_THERE, {"type": "text", "text": "A reminder."}])],
            "failure",
        ),
        ([*STARTING, *sql(RIGHT, "[]")], None),
        ([*STARTING, *sql(RIGHT, "[]"), *sql(RIGHT, "[1]")], None),
        ([*FAILING, *says("assistant", "It failed.")], None),
        ([*FAILING, *says("user", "Never mind.")], "start"),
        ([*STARTING, *says("assistant", "Twelve."), *says("user", "And in Hull?")], "start"),
        (says("system", "Be brief."), None),
    ],
)
def test_the_last_message_decides(messages, trigger):
    moment = moment_of(read_run(messages))
    assert (moment and moment.trigger) == trigger
