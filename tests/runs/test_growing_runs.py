"""A run that is read bit by bit is read as it would be whole."""

from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hippostream.actions.reading import read_run, run_reader
from hippostream.runs.own_advice import enclosed
from tests.support.samples.runs import ERROR, REBOOKING, acts, says

PLAIN = [
    *REBOOKING,
    *acts("move_booking", enclosed("It failed before.")),
    *says("assistant", "Thought: I should look.\nAction: look[B7]"),
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": ERROR}]},
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
    {"type": "function_call", "call_id": "c2", "name": "look", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c2", "output": "noted"},
    {"type": "mcp_call", "name": "pay", "approval_request_id": "a", "output": "paid"},
    {"type": "item_reference", "id": "x"},
]
# Each changes how another message is read.
ENTANGLED = [
    {"role": "assistant", "content": "Only an example.", "weight": 0},
    {"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "{}"},
    *says("user", "<returncode>1</returncode>"),
]

# In these formats, a message is read by what has come since the last reply.
FENCED = [
    *says("user", "Please solve this issue: it leaks.\nYou can execute bash commands"),
    *says("assistant", "```bash\nmake\n```"),
    *says("user", "<returncode>2</returncode>"),
    *says("user", "Go on."),
]
TAGGED = [
    *says("user", "<task>Mend it.</task><environment_details>A</environment_details>"),
    *says("assistant", "<read_file><path>a.py</path></read_file>"),
    *says("user", "[read_file for 'a.py'] Result: pass"),
]


def seen(run):
    latest = [run.steps.index(step) for step in run.latest_calls]
    return vars(run) | {"steps": list(map(astuple, run.steps)), "latest_calls": latest}


def requests_of(messages):
    added = st.lists(st.sampled_from(messages), max_size=4)
    return st.lists(st.tuples(st.sampled_from([0, 0, 0, 1, 3]), added))


@settings(deadline=None, max_examples=300)
@given(
    st.sampled_from(
        [PLAIN * 3 + ENTANGLED, PLAIN + FENCED * 6, PLAIN + TAGGED * 6, FENCED + TAGGED]
    ).flatmap(requests_of)
)
def test_however_it_grows_or_is_rewritten_it_is_read_as_a_whole_one(requests):
    reader, messages = run_reader(), []
    for dropped, added in requests:
        messages = messages[: len(messages) - dropped] + added
        run = reader.follow(messages) if dropped or len(added) % 2 else reader.take(added)
        assert seen(run) == seen(read_run(messages))


def test_moving_the_mark_for_a_prompt_cache_does_not_begin_it_anew():
    marked = [{"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral"}}]
    reader = run_reader()
    first = reader.follow(says("user", marked))
    assert reader.follow([*says("user", "Hello."), *acts("look", "seen")]) is first
    assert first.request == "Hello."


@pytest.mark.parametrize("messages", [FENCED[:3], TAGGED, [*FENCED[:1], *acts("look", "seen")]])
def test_a_step_is_read_once_in_a_format_that_goes_by_replies(messages):
    reader, (request, *step) = run_reader(), messages
    [first] = reader.follow([request, *step]).steps
    assert reader.follow([request, *step * 3]).steps[0] is first


def test_a_rewritten_result_does_not_begin_it_anew():
    reader, messages, firsts = run_reader(), says("user", "Look."), []
    for number in range(30):
        reader.follow([*messages, *acts("look", "cut")])
        messages += acts("look", f"whole {number}")
        firsts.append(reader.follow(messages).steps[0])
    assert len(set(firsts[2:])) == 1
    assert seen(reader.run) == seen(read_run(messages))
