"""A run that is read bit by bit is read as it would be whole."""

from hypothesis import given, settings
from hypothesis import strategies as st

from hippostream.runs.growing import GrowingRun
from hippostream.runs.own_advice import enclosed
from hippostream.runs.turns import Turns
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


def seen(turns):
    moves = [vars(move) for move in turns.moves]
    latest = [turns.moves.index(move) for move in turns.latest_calls]
    return moves, latest, turns.heard, turns.advice, turns.unplaced, turns.ends_with_a_result


@settings(deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0, 0, 1, 3]),
            st.lists(st.sampled_from(PLAIN * 3 + ENTANGLED), max_size=4),
            st.sampled_from([None, None, None, "noted"]),
        )
    )
)
def test_however_it_grows_or_is_rewritten_it_is_read_as_a_whole_one(requests):
    run, messages = GrowingRun(), []
    for dropped, added, pattern in requests:
        messages = messages[: len(messages) - dropped] + added
        if any(message in ENTANGLED for message in messages):
            assert run.turns(messages, pattern) is None
        else:
            assert seen(run.turns(messages, pattern)) == seen(Turns(messages, pattern))


def test_moving_the_mark_for_a_prompt_cache_does_not_begin_it_anew():
    marked = [{"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral"}}]
    run = GrowingRun()
    first = run.turns(says("user", marked), None)
    assert run.turns([*says("user", "Hello."), *acts("look", "seen")], None) is first
    assert first.moves[0].heard == ["Hello."]
