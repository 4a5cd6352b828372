import json

import pytest

from hippostream import Refusal
from hippostream.importer.containers import File
from hippostream.importer.reading import as_in_its_file
from hippostream.importer.rows import FileRow
from hippostream.memory.model.trajectory import StoredTrajectory
from tests.support.files import json_lines, read_file, read_row, reader
from tests.support.samples.runs import REBOOKING, acts, says
from tests.support.samples.traces import CONVERSATION, TRACE, batch, traced

SOLVED = {"problem": "a", "solution": "b"}


@pytest.mark.parametrize(
    ("row", "problem", "steps"),
    [
        ({"Question": "Why?", "ANSWER": "So."}, "Why?", ["So."]),
        ({"instruction": "Add.", "input": "1, 2", "output": 3}, "Add.\n\n1, 2", ["3"]),
        ({"instruction": "Add.", "input": "", "output": "Done."}, "Add.", ["Done."]),
        ({"text": "Write f.", "code": "f = 1", "test_list": ["assert f"]}, "Write f.", ["f = 1"]),
        (
            {"prompt": "def f():", "canonical_solution": "    return 1\n"},
            "def f():",
            ["    return 1"],
        ),
        ({"problem": "Why?", "steps": '["One", "Two"]'}, "Why?", ["One", "Two"]),
        ({"problem": "Why?", "steps": "['One', 'Two']"}, "Why?", ["One", "Two"]),
        ({"prompt": "Why?", "steps": [{"text": "One"}, 2]}, "Why?", ["One", "2"]),
        ({"problem": "Why?", "steps": "['One' 'Two']"}, "Why?", ["One", "Two"]),
        ({"problem": "Why?", "steps": [{"step": 1, "explanation": "So"}]}, "Why?", ["So"]),
        ({"instruction": "Add.", "output": "3", "text": "### Add. ### 3"}, "Add.", ["3"]),
        ({"question": "Is it?", "answer": True}, "Is it?", ["True"]),
        ({"prompt": says("user", "Why?"), "completion": says("ai", "So.")}, "Why?", ["So."]),
        (
            {"history": says("user", "Hi") + says("ai", "Hey."), "query": "Why?", "output": "So."},
            "Hi",
            ["Hey.", "So."],
        ),
        (
            {
                "request": {"body": {"messages": says("user", "Why?")}},
                "response": {"body": {"choices": [{"message": says("ai", "So.")[0]}]}},
            },
            "Why?",
            ["So."],
        ),
        ({"query": "Why?", "reasoning": "Think.", "response": "So."}, "Why?", ["Think.", "So."]),
        ({"prompt": "Why?", "completion": "<think>Think.</think>So."}, "Why?", ["Think.", "So."]),
        ({"messages": says("user", "Why?"), "response": "So."}, "Why?", ["So."]),
        (
            {"messages": says("user", "Why?"), "choices": [{"message": says("ai", "So.")[0]}]},
            "Why?",
            ["So."],
        ),
    ],
)
def test_a_shape_is_known_by_its_usual_names(row, problem, steps):
    source = StoredTrajectory.of(read_row(row))
    assert source.problem == problem
    assert source.steps == steps


def test_a_gsm8k_row_loses_its_calculator_marks_and_nothing_else():
    worked = "Each costs 6/2 = $<<6/2=3>>3.\nAnd 1 << 2 is less than 9 >> 0.\n#### 1,003"
    trajectory = read_row({"question": "How much?", "answer": worked})
    assert trajectory.solution == "Each costs 6/2 = $3.\nAnd 1 << 2 is less than 9 >> 0."
    assert trajectory.problem == "How much?"
    assert trajectory.answer == "1,003"


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({}, "correct"),
        ({"reward": "0,5"}, "incorrect"),
        ({"reward": 2}, "correct"),
        ({"Is Correct": "FALSE"}, "incorrect"),
        ({"label": 0}, "incorrect"),
        ({"label": -1}, "incorrect"),
        ({"labels": ["+", "-"]}, "incorrect"),
        ({"is_correct": None}, "unknown"),
        ({"steps": ["So \\boxed{5}"], "expected_answer": 0}, "incorrect"),
        ({"solution": None, "response": "The answer is (A).", "answer": "B"}, "incorrect"),
        ({"label": "algebra"}, "correct"),
        ({"steps": ["b"], "label": -1, "final_answer_correct": True}, "correct"),
        ({"steps": ["b"], "label": 1, "final_answer_correct": True}, "incorrect"),
        ({"steps": ["b", "c"], "labels": [True, False]}, "incorrect"),
        ({"solution": "The answer is 5.", "ground_truth": 4}, "incorrect"),
        ({"solution": "So \\boxed{4}", "expected_answer": 4}, "correct"),
    ],
)
def test_a_reward_a_label_or_a_correctness_field_sets_the_outcome(fields, outcome):
    assert read_row(SOLVED | fields).resolved_outcome == outcome


@pytest.mark.parametrize(
    "fields",
    [{"correct": "mostly"}, {"response": "c", "correct": False}, {"steps": ["b"], "label": 1}],
)
def test_an_outcome_is_not_guessed(fields):
    with pytest.raises(Refusal, match="--map"):
        read_row(SOLVED | fields)


def test_the_outcome_option_is_for_rows_without_one_and_keeps_their_ids():
    chat = {"messages": REBOOKING}
    plain, marked = read_row(chat), read_row(chat, outcome="correct")
    assert plain.resolved_outcome == "unknown"
    assert marked.resolved_outcome == "correct"
    assert plain.source_id == marked.source_id
    assert read_row(chat | {"reward": 0}, outcome="correct").resolved_outcome == "incorrect"


def test_a_mapping_reaches_any_field():
    row = {"Frage": "a", "tries": [{"text": "b"}], "solution": "other", "correct": "mostly"}
    mapping = {"problem": "frage", "solution": "tries.0.text", "correct": ""}
    assert read_row(row, mapping=mapping) == read_row(SOLVED)
    with pytest.raises(Refusal, match="problem=frage finds nothing"):
        read_row(SOLVED, mapping=mapping)


def test_a_data_subject_and_metadata_come_from_nested_fields_and_stay_for_the_shape():
    row = {"messages": REBOOKING, "reward": 0, "info": {"task": {"userId": "ann"}, "a.b": 0}}
    mapping = {
        "data_subject": "info.task.user_id",
        "metadata.Score": "reward",
        "metadata.flat": "info.a.b",
        "metadata.shop": "info.shop",
    }
    read = reader(mapping=mapping).read_row(FileRow(1, row))
    assert read.source.data_subject == "ann"
    assert read.source.metadata == {"Score": 0, "flat": 0}
    assert read.source.outcome == "incorrect"
    assert read.unused == []
    assert read.misses == ["--map metadata.shop=info.shop"]


def test_a_chat_of_one_message_a_row_takes_its_data_subject_from_any_of_them(tmp_path):
    rows = [*says("user", "Why?"), {"role": "ai", "content": "So.", "Customer": 7}]
    (tmp_path / "chat").write_text(json_lines(rows))
    [chat] = read_file(tmp_path / "chat", mapping={"data_subject": "customer"})
    assert chat.data_subject == "7"


def test_row_numbers_of_two_files_do_not_collide_and_a_correction_replaces():
    first, other = (read_row({**SOLVED, "problem": text, "id": 1}).id for text in "ab")
    assert first != other
    assert read_row({**SOLVED, "id": "1", "solution": "Corrected."}).id == first
    assert read_row({**SOLVED, "id": 1}, keep_ids=True).id == as_in_its_file(first) == "1"
    assert read_row({**SOLVED, "id": "case-1"}).id == "case-1"
    chats = ({"id": 1, "messages": [*says("user", "Hi"), *says("ai", text)]} for text in "ab")
    assert len({read_row(chat).id for chat in chats}) == 2


def test_a_row_keeps_its_own_tenant():
    assert read_row(SOLVED, tenant="acme").tenant == "acme"
    assert read_row({**SOLVED, "tenant": "own"}, tenant="acme").tenant == "own"


def test_a_row_with_text_is_a_document_unless_it_is_a_broken_trajectory():
    document = read_row({"id": "123456789012", "title": "T", "text": "Facts.", "code": "A7"})
    assert document.id == "123456789012"
    assert document.title == "T"
    assert document.text == "Facts."
    with pytest.raises(Refusal, match="problem is required"):
        read_row({"text": "Write a function.", "solution": "pass"})


def test_secrets_are_masked_before_a_row_is_published():
    assert read_row({"text": "It is sk-" + "a1" * 15}).text == "It is [masked API key]"


def test_a_run_with_huge_results_still_fits_an_event():
    messages = [*says("user", "Read it."), *acts("cat", "x" * 2_000_000, path="big")]
    assert StoredTrajectory.of(read_row({"messages": messages})).turns[0].tool == "cat"


def test_a_swe_agent_run_has_its_issue_as_the_problem():
    row = {
        "history": [
            *says("system", "You are a programmer."),
            *says("user", "Here is a demonstration of a fix."),
            *says("user", "We have this.\nISSUE:\nIt rounds down.\n\nINSTRUCTIONS:\nFix it."),
        ],
        "trajectory": [
            {"thought": "Edit.", "action": "edit 1:1\nx(", "observation": "SyntaxError: bad"},
            {"thought": "Again.", "action": "edit 1:1\nx()", "observation": "File updated."},
            {"thought": "", "action": "submit", "observation": None},
        ],
        "info": {"exit_status": "submitted"},
    }
    source = StoredTrajectory.of(read_row(row))
    assert source.problem == "It rounds down."
    assert source.outcome == "unknown"
    assert [(t.tool, t.failed) for t in source.turns] == [
        ("edit", True),
        ("edit", False),
        ("submit", False),
    ]
    assert source.repair(0) == 1


def _part(role, **part):
    return {"role": role, "parts": [part]}


_ASKED = _part("user", type="text", content="How warm is Oslo?")
_CALLED = _part("assistant", type="tool_call", id="c", name="weather", arguments={"city": "Oslo"})
_TOLD = _part("tool", type="tool_call_response", id="c", response="4 C")
_CALL = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
TRACES = {
    "genai": [
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(given),
            "gen_ai.output.messages": json.dumps([reply]),
        }
        for given, reply in (
            ([_ASKED], _CALLED),
            ([_ASKED, _CALLED, _TOLD], _part("assistant", type="text", content="Cold.")),
        )
    ],
    "openinference": [
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.content": "How warm is Oslo?",
            "llm.output_messages.0.message.role": "assistant",
            f"{_CALL}.name": "weather",
            f"{_CALL}.arguments": '{"city": "Oslo"}',
        },
        {"openinference.span.kind": "TOOL", "tool.name": "weather", "output.value": "4 C"},
        {"openinference.span.kind": "LLM", "output.value": "Cold."},
    ],
}


def as_otlp(spans):
    listed = [
        {
            "traceId": trace,
            "spanId": f"{trace}{time}",
            "startTimeUnixNano": str(time),
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        }
        for trace, time, attributes in spans
    ]
    return json_lines({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in listed)


def as_the_sdk_prints(spans):
    return "".join(
        json.dumps(
            {
                "context": {"trace_id": trace, "span_id": f"{trace}{time}"},
                "start_time": f"2026-01-01T00:00:{time:02}Z",
                "attributes": attributes,
            },
            indent=4,
        )
        for trace, time, attributes in spans
    )


@pytest.mark.parametrize("convention", TRACES)
@pytest.mark.parametrize("write", [as_otlp, as_the_sdk_prints])
def test_spans_in_any_order_are_one_run_for_each_trace(tmp_path, convention, write):
    spans = [(trace, 9 + n, each) for n, each in enumerate(TRACES[convention]) for trace in "ab"]
    (tmp_path / "spans").write_text(write(reversed(spans)))
    runs = [StoredTrajectory.of(source) for source in read_file(tmp_path / "spans")]
    steps = ['Action: weather({"city":"Oslo"})\nResult: 4 C', "Cold."]
    assert [(run.problem, run.steps) for run in runs] == [("How warm is Oslo?", steps)] * 2


def test_a_trace_that_is_split_over_files_is_one_run_under_its_own_id(tmp_path):
    spans = traced(CONVERSATION)
    files = [File(tmp_path / name) for name in ("late.json", "early.json")]
    for file, part in zip(files, (spans[3:], spans[:3]), strict=True):
        file.path.write_text(json.dumps(batch(part)))
    [(_, read)] = reader().read_all(files)
    assert read.source.id == TRACE
    assert (
        StoredTrajectory.of(read.source).steps
        == StoredTrajectory.of(read_row({"messages": CONVERSATION})).steps
    )
    assert [file.warnings for file in files] == [[], []]
