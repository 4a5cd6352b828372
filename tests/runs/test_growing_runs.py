"""A run that is read bit by bit is read as it would be whole."""

from dataclasses import astuple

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


def seen(run):
    latest = [run.steps.index(step) for step in run.latest_calls]
    return vars(run) | {"steps": list(map(astuple, run.steps)), "latest_calls": latest}


@settings(deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0, 0, 1, 3]),
            st.lists(st.sampled_from(PLAIN * 3 + ENTANGLED), max_size=4),
        )
    )
)
def test_however_it_grows_or_is_rewritten_it_is_read_as_a_whole_one(requests):
    reader, messages = run_reader(), []
    for dropped, added in requests:
        messages = messages[: len(messages) - dropped] + added
        run = reader.follow(messages) if dropped else reader.take(added)
        assert seen(run) == seen(read_run(messages))


def test_moving_the_mark_for_a_prompt_cache_does_not_begin_it_anew():
    marked = [{"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral"}}]
    reader = run_reader()
    first = reader.follow(says("user", marked))
    assert reader.follow([*says("user", "Hello."), *acts("look", "seen")]) is first
    assert first.request == "Hello."
