"""A run is stored as data, and one that an earlier format stored as text is read into data."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hippostream import Trajectory
from hippostream.actions.reading import read_run
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.runs.rendering import LONGEST_CALL, call_text
from hippostream.runs.values import bounded
from tests.support.samples.history import FORMAT_1
from tests.support.samples.runs import ERROR, REBOOKING, REQUEST, acts, call, says


def stored(messages):
    return StoredTrajectory.of(Trajectory(messages=messages))


def reopened(source):
    return StoredTrajectory(id=source.id, **json.loads(json.dumps(source.record())))


def as_format_2(source):
    fields = source.model_dump(mode="json")
    kept = ("heard", "tool", "failed", "result_length", "omitted")
    turns = [{name: turn[name] for name in kept} for turn in fields["turns"]]
    calls = [{"tool": turn.tool} for turn in source.turns if turn.result is not None]
    return fields | {"turns": turns, "calls": calls}


def data_of(run):
    calls = [step.call and (step.call.tool, step.call.arguments) for step in run.steps]
    steps = [(s.heard, s.words, s.result and s.result.text, s.outcome) for s in run.steps]
    return run.request, calls, steps, run.heard


def test_a_stored_run_gives_the_run_that_was_read_and_holds_no_rendered_text():
    messages = [*REBOOKING, *acts("wait", ""), *says("user", "No, by e-mail.")]
    source = stored(messages)
    assert "Action:" not in json.dumps(source.record())
    assert reopened(source) == source
    assert data_of(reopened(source).run) == data_of(read_run(messages))


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": 'é"\n' * 3000, "more": "x" * LONGEST_CALL},
        {"lines": [f"line {n}" for n in range(5000)]},
        "print(1)\n" * 5000,
        json.loads("[" * 240 + "]" * 240),
    ],
    ids=["values", "list", "text", "deep"],
)
def test_a_long_call_is_stored_short_and_rendered_as_the_whole_one(arguments):
    messages = [*says("user", REQUEST), {"role": "ai", "tool_calls": [call("run", arguments)]}]
    source = stored(messages)
    whole = call_text(read_run(messages).steps[0].call)
    assert reopened(source).steps == [f"Action: {bounded(whole, LONGEST_CALL)}"]
    assert len(json.dumps(source.turns[0].arguments)) < 6 * LONGEST_CALL
    assert StoredTrajectory.model_validate_json(source.model_dump_json()) == source


def test_a_run_of_format_2_is_read_into_the_same_data():
    waiting = {"role": "assistant", "tool_calls": [call("confirm", {})]}
    source = stored([*REBOOKING, *acts("wait", ""), waiting])
    assert data_of(StoredTrajectory(**as_format_2(source)).run) == data_of(source.run)


def test_an_old_step_keeps_its_text_and_its_id_although_its_outcome_is_judged_anew():
    text = f"Action: move()\nResult: {ERROR}"
    turn = {"tool": "move", "result_length": len(ERROR)}
    old = StoredTrajectory(id="a", problem=REQUEST, steps=[text], turns=[turn], outcome="unknown")
    assert (reopened(old).steps, reopened(old).step_ids) == ([text], old.step_ids)
    assert (old.turns[0].failed, reopened(old).run.steps[0].outcome) == (False, "failed")


TRICKY = st.lists(
    st.sampled_from(["\nAction: ", "\nResult: ", "run", "(", ")", "{}", "[1, 2]", "x" * 2100, " "]),
    max_size=4,
).map("".join)


@settings(deadline=None)
@given(st.lists(st.tuples(TRICKY, TRICKY, TRICKY, st.booleans()), min_size=1, max_size=3))
def test_whatever_an_old_step_holds_it_is_rendered_as_it_was(steps):
    messages = says("user", REQUEST)
    for words, arguments, result, failed in steps:
        made = {"name": "run", "arguments": arguments}
        messages += [{"role": "assistant", "reasoning": words, "tool_calls": [made]}]
        messages += [{"role": "tool", "content": result, "is_error": failed}]
    source = stored(messages)
    old = StoredTrajectory(**as_format_2(source))
    assert [turn.text for turn in old.turns] == source.steps
    assert reopened(old).step_ids == source.step_ids


@pytest.mark.parametrize("sample", [FORMAT_1 / "runs", FORMAT_1.with_name("2")], ids=["1", "2"])
def test_the_runs_that_a_release_exported_have_their_calls_as_data(sample):
    changes = map(json.loads, (sample / "export.jsonl").read_bytes().splitlines())
    sources = [c["source"] for c in changes if c.get("source", {}).get("turns")]
    assert sources
    for fields in sources:
        source = reopened(StoredTrajectory(**fields))
        assert (source.steps, "steps" in source.record()) == (fields["steps"], False)
        assert all("query" in step.call.arguments for step in source.run.steps if step.call)
