import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.responses import ResponseInputItem, ResponseOutputItem

from hippostream import Refusal, Trajectory
from hippostream.actions.compaction import with_results_cut
from hippostream.actions.reading import read_run
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.runs.formats import awaits_results
from hippostream.runs.own_advice import enclosed
from hippostream.runs.rendering import RenderedRun
from hippostream.runs.writing import messages_of
from hippostream.schemas import encode
from hippostream.schemas.limits import MAX_EVENT_BYTES
from tests.support.samples.logs import ASK, STORY, TRANSCRIPTS, claude_line, story, text
from tests.support.samples.runs import acts, call, rendered, says

ASKED = says("user", ASK)


def source(messages):
    return StoredTrajectory.of(Trajectory(messages=messages))


def steps(*messages):
    return rendered([*ASKED, *messages]).steps


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_every_transcript_tells_the_same_story(name):
    messages = TRANSCRIPTS[name]()
    assert story(source(messages)) == STORY
    assert not read_run(messages).unplaced
    assert source(messages_of(read_run(messages))).steps == source(messages).steps


def item_types(union):
    models = union.__origin__.__args__
    kinds = (model.model_fields["type"].annotation for model in models)
    literals = (getattr(kind.__args__[0], "__args__", kind.__args__) for kind in kinds)
    return {literal[0] for literal in literals} - {"message"}


@pytest.mark.parametrize(
    "kind", sorted(item_types(ResponseInputItem) | item_types(ResponseOutputItem))
)
def test_each_item_that_openais_library_knows_is_placed(kind):
    asked = {"role": "assistant", "tool_calls": [call("first", {}, "c")]}
    turns = read_run([*ASKED, asked, {"type": kind, "call_id": "c", "id": "c"}])
    makes_a_call = kind.endswith("_call") or kind in ("program", "mcp_approval_request")
    assert not turns.unplaced
    assert len(turns.steps) == 1 + makes_a_call


MCP = {"type": "mcp_call", "id": "m", "name": "look", "arguments": '{"gate": 2}'}
ASKS = MCP | {"type": "mcp_approval_request", "id": "a"}
ANSWER = {"type": "mcp_approval_response", "approval_request_id": "a"}
LOOK = 'Action: look({"gate":2})'


@pytest.mark.parametrize(
    ("items", "step"),
    [
        ([MCP | {"output": "open"}], f"{LOOK}\nResult: open"),
        ([MCP | {"error": {"type": "http_error", "message": "Gone"}}], f"{LOOK}\nFailed: Gone"),
        (
            [
                ASKS,
                ANSWER | {"approve": True},
                MCP | {"approval_request_id": "a", "output": "open"},
            ],
            f"{LOOK}\nResult: open",
        ),
        ([ASKS, ANSWER | {"approve": False, "reason": "No."}], f"{LOOK}\nFailed: No."),
        (
            [{"type": "code_interpreter_call", "code": "1+1", "outputs": [{"logs": "2"}]}],
            'Action: code_interpreter_call({"code":"1+1"})\nResult: 2',
        ),
        (
            [{"type": "file_search_call", "queries": ["gate"], "results": [{"text": "open"}]}],
            'Action: file_search_call(["gate"])\nResult: open',
        ),
        (
            [{"type": "image_generation_call", "revised_prompt": "A gate", "result": "iVBOR"}],
            "Action: image_generation_call(A gate)\nResult: [image]",
        ),
        (
            [
                {"type": "computer_call", "call_id": "c", "action": {"type": "wait"}},
                {
                    "type": "computer_call_output",
                    "call_id": "c",
                    "output": {"type": "computer_screenshot", "image_url": "data:,iVBOR"},
                },
            ],
            'Action: computer_call({"type":"wait"})\nResult: [image]',
        ),
        (
            [
                {"type": "apply_patch_call", "call_id": "c", "operation": {"path": "a"}},
                {
                    "type": "apply_patch_call_output",
                    "call_id": "c",
                    "status": "failed",
                    "output": "?",
                },
            ],
            'Action: apply_patch_call({"path":"a"})\nFailed: ?',
        ),
        ([{"role": "assistant", "content": [MCP | {"output": "open"}]}], f"{LOOK}\nResult: open"),
        ([{"type": "reasoning", "content": [], "summary": text("Hm.", "summary_text")}], "Hm."),
    ],
)
def test_an_item_of_the_responses_api_keeps_its_call_and_its_result(items, step):
    assert steps(*items) == [step]


def test_only_a_call_that_the_provider_has_not_run_awaits_a_result():
    assert not awaits_results([MCP | {"output": "open"}])
    assert awaits_results([MCP | {"output": "open"}, ASKS])


def test_geminis_code_is_a_call_and_its_media_are_only_named():
    image = {"inline_data": {"mime_type": "image/png", "data": "iVBOR"}, "text": None}
    ran = [
        {"executableCode": {"language": "PYTHON", "code": "1/0"}},
        {"codeExecutionResult": {"outcome": "OUTCOME_FAILED", "output": "by zero"}},
    ]
    run = rendered(
        [{"role": "user", "parts": [image]}, {"candidates": [{"content": {"parts": ran}}]}]
    )
    assert run.problem == "[image]"
    assert run.steps == ['Action: code_execution({"code":"1/0"})\nFailed: by zero']


def test_a_slash_command_that_the_model_answers_is_the_request():
    typed = "<command-name>/review</command-name>\n<command-args>gate.py</command-args>"
    lines = [claude_line("user", typed), claude_line("user", "Its prompt.", isMeta=True)]
    assert rendered([*lines, claude_line("assistant", "Fine.")]).problem == "/review gate.py"


def test_a_session_that_begins_with_its_summary_has_that_as_its_request():
    summary, reply = (
        claude_line("user", "So far.", isCompactSummary=True),
        claude_line("assistant", "On."),
    )
    run = rendered([summary, reply, summary, reply])
    assert (run.problem, [turn.heard for turn in run.turns if turn.heard]) == ("So far.", [])


def test_what_a_user_typed_to_codex_is_kept_though_it_looks_like_context():
    typed = "<my_task>Open it.</my_task>"
    items = [{"type": "response_item", "payload": each} for each in says("user", typed)]
    assert (
        rendered(
            [*items, {"type": "event_msg", "payload": {"type": "user_message", "message": typed}}]
        ).problem
        == typed
    )


def test_mini_swe_agents_submission_is_the_result_of_its_last_command():
    submits = {"role": "assistant", "content": "Done.", "extra": {"actions": [{"command": "end"}]}}
    leaves = {"role": "exit", "content": "a diff", "extra": {"exit_status": "Submitted"}}
    assert steps(submits, leaves) == ['Done.\nAction: bash({"command":"end"})\nResult: a diff']


def test_a_result_that_comes_after_a_later_call_finds_its_own():
    made = {n: {"role": "assistant", "tool_calls": [call(n, {}, n)]} for n in "abc"}
    told = {n: {"role": "tool", "tool_call_id": n, "content": n} for n in "abc"}
    found = steps(made["a"], made["b"], told["a"], made["c"], told["b"], told["c"])
    assert found == [f"Action: {n}({{}})\nResult: {n}" for n in "abc"]


@pytest.mark.parametrize(
    ("messages", "name"),
    [
        (says("tool", "open"), "a result with no call"),
        ([{"role": "assistant", "tool_calls": [{"arguments": "{}"}]}], "a call with no name"),
        (says("assistant", [{"type": "toolRun", "state": "result"}]), "toolRun"),
        ([{"role": "assistant", "content": "", "toolRequests": [{}]}], "toolRequests"),
        (says("assistant", "<look_up>\n<gate>2</gate>\n</look_up>"), "a call in a reply's text"),
        *(
            ([*acts("look", "")[:1], {"role": "tool"} | fields], f"a result's field {name}")
            for name, fields in {
                "success": {"content": "no gate", "success": False},
                "state": {"content": "no gate", "state": "FAILED"},
                "errorText": {"errorText": "no gate"},
                "type": {"content": {"type": "failure", "value": "no gate"}},
                "returnValue": {"returnValue": "open"},
            }.items()
        ),
        (says("assistant", '<invoke name="look">'), "a call in a reply's text"),
        (says("user", "<tool_result>open</tool_result>"), "a result in a user's message"),
        ([{"type": "compaction"}, {"type": "a_later_item"}], "a_later_item"),
    ],
)
def test_what_looks_like_a_call_or_a_result_is_counted_if_it_has_no_place(messages, name):
    assert read_run([*ASKED, *says("assistant", "Let me see."), *messages]).unplaced == {name: 1}


def test_a_run_with_its_results_cut_has_the_same_id_steps_and_calls():
    both = {"role": "assistant", "tool_calls": [call("a", {"text": "é" * 50_000}), call("b", {})]}
    failure = json.dumps({"output": "x " * MAX_EVENT_BYTES, "exit_code": 1})
    told = [*says("tool", failure), *says("tool", "fine")]
    waiting = {"role": "assistant", "tool_calls": [call("c", "print(1)")]}
    whole = Trajectory(messages=[*ASKED, both, *told, *acts("a", "done", text="é"), waiting])
    cut = with_results_cut(whole)
    assert len(encode(cut)) < MAX_EVENT_BYTES
    assert StoredTrajectory.of(cut).steps == StoredTrajectory.of(whole).steps
    assert cut.source_id == whole.source_id
    assert [(m.failed, m.is_parallel, m.result is None) for m in read_run(cut.messages).steps] == [
        (True, False, False),
        (False, True, False),
        (False, False, False),
        (False, False, True),
    ]


def test_a_users_own_words_are_not_cut_to_fit():
    with pytest.raises(Refusal, match="limit is 1,000,000"):
        with_results_cut(
            Trajectory(messages=[*says("user", "x" * MAX_EVENT_BYTES), *acts("a", "")])
        )


ODD = st.sampled_from(
    [None, "", "x", 0, -1, 1.5, True, [], [[]], [None], ["x"], [{}], {}, {"x": {}}]
)


def holders(value):
    if isinstance(value, dict | list) and value:
        yield value
        for each in value.values() if isinstance(value, dict) else value:
            yield from holders(each)


def spoiled(value, data):
    value = copy.deepcopy(value)
    for _ in range(2):
        holder = data.draw(st.sampled_from(list(holders(value))))
        names = list(holder) if isinstance(holder, dict) else range(len(holder))
        holder[data.draw(st.sampled_from(names))] = copy.deepcopy(data.draw(ODD))
    return value


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(list(TRANSCRIPTS)), st.data())
def test_a_spoiled_transcript_gives_steps_or_a_refusal(name, data):
    try:
        read = source(spoiled(TRANSCRIPTS[name](), data))
    except Refusal:
        return
    assert all(map(str.strip, read.steps))


def test_a_run_that_is_written_as_messages_keeps_all_that_was_read():
    asks = [ASKS, ANSWER | {"approve": False, "reason": "No."}]
    react = [*says("assistant", "Action: Search[gate]"), *says("user", enclosed("It is shut."))]
    messages = [*says("system", "Be brief."), *ASKED, *asks, *react, *says("user", "Open.")]
    run = read_run(messages, tools=[{"name": "look", "parameters": {"type": "object"}}, "wait"])
    again = read_run(messages_of(run))
    assert [step.outcome for step in again.steps] == ["refused", "worked"]
    assert RenderedRun.of(again) == RenderedRun.of(run)
    assert (again.instructions, again.advice) == ("Be brief.", ["\nIt is shut.\n"])
    assert again.tools == {"look": {"type": "object"}, "wait": {}}


@pytest.mark.parametrize("name", ["OpenHands", "Responses"])
def test_an_exit_code_that_a_format_states_is_kept(name):
    results = [step.result for step in read_run(TRANSCRIPTS[name]()).steps if step.result]
    assert [(result.exit_code, result.is_error) for result in results] == [(1, None), (0, None)]
