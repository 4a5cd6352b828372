import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream import Refusal, Trajectory
from hippostream.actions.reading import read_run
from hippostream.memory.model.recipes import Excerpts
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.runs.rendering import LONGEST_RESULT
from hippostream.runs.writing import messages_of
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES, arrival
from tests.support.samples.runs import ERROR, REBOOKING, REQUEST, acts, call, rendered, says

ASK, THOUGHT, REPLY = "How warm is Oslo?", "I should look.", "It is 4 degrees."
ARGUMENTS = {"city": "Oslo"}
WRITTEN = json.dumps({"name": "weather", "arguments": ARGUMENTS})
FORMS = {
    "openai": [*says("user", ASK), *acts("weather", "4 C", THOUGHT, **ARGUMENTS)],
    "reasoning field": [
        *says("user", [{"type": "text", "text": ASK}]),
        {"role": "assistant", "reasoning_content": THOUGHT, "function_call": json.loads(WRITTEN)},
        {"role": "function", "name": "weather", "content": "4 C"},
    ],
    "responses": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c", "output": "4 C"},
    ],
    "anthropic": [
        *says("user", ASK),
        *says(
            "assistant",
            [
                {"type": "thinking", "thinking": THOUGHT, "signature": "x"},
                {"type": "redacted_thinking", "data": "x"},
                {"type": "tool_use", "id": "t", "name": "weather", "input": ARGUMENTS},
            ],
        ),
        *says("user", [{"type": "tool_result", "content": [{"type": "text", "text": "4 C"}]}]),
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"text": THOUGHT}, {"functionCall": json.loads(WRITTEN)}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": "4 C"}}]},
    ],
    "sharegpt": [
        {"from": "Human", "value": ASK},
        {"from": "gpt", "value": f"<think>{THOUGHT}"},
        {"from": "function_call", "value": WRITTEN},
        {"from": "observation", "value": "4 C"},
    ],
    "tags": [
        *says("user", ASK),
        *says("assistant", f"<think>\n{THOUGHT}\n</think>\n<tool_call>\n{WRITTEN}\n</tool_call>"),
        *says("user", "<tool_response>4 C</tool_response>"),
    ],
    "react": [
        *says("user", ASK),
        *says(
            "assistant", f'Thought: {THOUGHT}\nAction: weather\nAction Input: {{"city": "Oslo"}}'
        ),
        *says("environment", "4 C"),
    ],
}
STEPS = [f'{THOUGHT}\nAction: weather({{"city":"Oslo"}})\nResult: 4 C', REPLY]


def source(messages, **fields):
    return StoredTrajectory.of(Trajectory(messages=messages, **fields))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_chat_gives_the_same_steps(form):
    read = source([*FORMS[form], *says("assistant", REPLY)])
    assert read.problem == ASK
    assert read.steps == STEPS
    assert read.outcome == "unknown"


def test_a_solution_in_react_is_a_run_and_a_list_of_film_genres_is_not():
    react = (
        "Thought 1: Look.\nAction 1: Search[Oslo]\nObservation 1: A city.\nAction 2: Finish[yes]"
    )
    read = StoredTrajectory.of(Trajectory(problem=ASK, solution=react))
    assert read.steps == ["Look.\nAction: Search[Oslo]\nResult: A city.", "Action: Finish[yes]"]
    assert [turn.tool for turn in read.turns] == ["Search", "Finish"]
    assert source([*says("user", ASK), *says("assistant", "Try:\nAction: Heat")]).turns == []


def test_the_user_is_not_taken_for_a_result_nor_data_for_a_block():
    for reply in ("Thought: Done.\nAction: Finish[Paris]", "Action: call the bank"):
        chat = [*says("user", ASK), *says("ai", reply), *says("user", "Next?"), *says("ai", "So.")]
        assert source(chat).turns[-1].heard == "Next?"
    flights = [{"type": "flight", "text": "AA1", "price": 120}]
    assert "120" in source([*says("user", ASK), *acts("find", flights)]).steps[0]


def test_system_prompts_and_demonstrations_are_not_experience():
    shown = [
        *says("system", "Shown."),
        {"role": "user", "content": "Shown.", "is_demo": True},
        {"role": "system", "name": "example_user", "content": "Shown."},
        *says("user", "Shown."),
        {"role": "assistant", "content": "Shown.", "weight": 0},
    ]
    assert "Shown" not in source([*shown, *FORMS["openai"]]).model_dump_json()


def test_one_question_and_its_answer_is_a_solution_like_any_other():
    chat = [*says("user", APPLES["problem"]), *says("assistant", APPLES["solution"])]
    assert source(chat).step_ids == StoredTrajectory.of(Trajectory(**APPLES)).step_ids


def test_results_find_their_calls_and_are_bounded():
    both = {"role": "assistant", "tool_calls": [call("a", {}, "1"), call("b", {}, "2")]}
    results = [{"role": "tool", "tool_call_id": n, "content": n * 5000} for n in "21"]
    read = source([*says("user", ASK), both, *results])
    assert [turn.result[:1] for turn in read.turns] == ["1", "2"]
    assert {turn.result_length for turn in read.turns} == {LONGEST_RESULT}


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ("Error: no seat", True),
        ("ValueError: bad", True),
        ("out\nTraceback (most recent call last):\n...", True),
        ('{"error": {"code": 404}}', True),
        ('{"success": false}', True),
        ("bash: foo: command not found", True),
        ('{"error": null, "rows": 3}', False),
        ("requests.exceptions.HTTPError: 404", True),
        ("An error occurred while running the tool.", True),
        ("Error: 0 seats left", True),
        ("Terror is a 1979 film.", False),
        ("Fatal Attraction is a film.", False),
        ("Failed: 0, Passed: 10", False),
        ("Errors: 0", False),
        ("The file says: raise ValueError", False),
        ("exit code: 0", False),
    ],
)
def test_a_failure_is_told_by_its_result(result, failed):
    assert source([*says("user", ASK), *acts("run", result)]).turns[0].failed == failed


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (["hello"], "messages.0 must be an object"),
        ([{"role": "narrator", "content": "x"}], "'narrator'"),
        (
            [{"type": "reasoning"}, {"type": "function_call", "name": "f"}, {"role": "narrator"}],
            "messages.2: the role",
        ),
        (says("assistant", "x"), "user's request"),
        (says("user", "x"), "no step"),
        ([*says("user", "x"), {"role": "ai", "tool_calls": [call("f", {})] * 2001}], "2,000 steps"),
    ],
)
def test_messages_that_hold_no_run_are_refused_by_name(messages, cause):
    with pytest.raises(Refusal, match=cause):
        source(messages)


NAMES = "role content type text value tool_calls function name arguments parts id weight".split()
WORDS = "user assistant tool function_call text tool_use tool_result Action: <think> {}".split()
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.sampled_from([*WORDS, "", " "]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=8,
)


@given(st.lists(st.tuples(st.sampled_from(WORDS[:4]), st.sampled_from(NAMES[1:]), ANYTHING)))
def test_odd_messages_give_steps_or_a_refusal(odd):
    messages = [*says("user", ASK), *({"role": role, name: value} for role, name, value in odd)]
    try:
        read = source(messages)
    except Refusal:
        return
    assert all(map(str.strip, read.steps))
    halves = list(read.embedded(Excerpts(), range(len(read.steps))))
    assert len(halves) == len(read.buckets())
    assert all(parts and all(parts) for pair in halves for parts in pair)


def test_a_run_so_far_is_read_as_the_whole_run_will_be():
    whole = source(REBOOKING)
    states = [state for state, _ in whole.embedded(Excerpts(), range(len(whole.steps)))]
    for end, position in ((6, 2), (8, 3), (12, 5)):
        so_far = rendered(REBOOKING[:end])
        assert so_far.steps == whole.steps[:position]
        assert Excerpts().state(so_far.cue) == states[position]


def test_compact_messages_give_the_same_steps():
    assert source(messages_of(read_run(REBOOKING))).step_ids == source(REBOOKING).step_ids


SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "weather", "parameters": SCHEMA}},
        {"type": "function", "name": "weather", "parameters": SCHEMA},
        {"name": "weather", "input_schema": SCHEMA},
        {"name": "weather", "inputSchema": SCHEMA},
        {"functionDeclarations": [{"name": "weather", "parameters": SCHEMA}]},
        json.dumps([{"name": "weather", "parameters": SCHEMA}]),
    ],
)
def test_a_stored_run_keeps_its_scope_its_tools_and_the_schemas_of_those_it_called(definition):
    tools = [definition, "clock", {"name": "tides", "parameters": SCHEMA}]
    read = source(FORMS["openai"], tools=tools, scope="harbour")
    assert (read.tools, read.scope) == ({"weather": SCHEMA, "clock": {}, "tides": {}}, "harbour")
    assert source(FORMS["openai"], tools=tools).id == source(FORMS["openai"]).id != read.id


def test_a_run_begins_with_the_users_request_and_not_with_a_greeting():
    run = read_run([*says("system", "Be brief."), *says("assistant", "Hello!"), *says("user", ASK)])
    assert (run.request, run.steps, run.heard, run.instructions) == (ASK, [], [], "Be brief.")
    assert run.is_at_start


@pytest.fixture
async def rebooking(indexer):
    failed_run = [*says("user", REQUEST), *acts("cancel_booking", "cancelled", id="B7")]
    await indexer.index(
        [
            arrival({"id": "good", "messages": REBOOKING, "reward": 1}),
            arrival({"id": "bad", "messages": failed_run, "reward": 0}),
            arrival(APPLES),
            arrival(CIRCLE),
        ]
    )


async def test_an_error_recalls_its_repair_and_then_the_failure(rebooking, client):
    repair, failure = await client.recall(ERROR, limit=2)
    assert '"force":true' in repair.text
    assert failure.failed is True
    assert failure.outcome == "incorrect"
    assert failure.next == repair.text
    assert not any(i.failed for i in await client.recall(ERROR, limit=20, correct_only=True))
    assert repair in [
        item.model_copy(update={"score": repair.score})
        for item in await client.recall(messages=REBOOKING[:6], limit=2)
    ]


async def test_recall_from_a_run_so_far_leans_on_its_latest_turns(rebooking, client):
    other = [
        *says("user", "Hello, I need some help."),
        *says("assistant", "Of course. Anything else?"),
        *says("user", "Could you post me a receipt?"),
    ]
    items = await client.recall(messages=other, limit=20)
    assert items[0].tool == "mail_receipt"
    assert items[0].state.endswith("User: Send me the receipt by post.")
    assert {item.outcome for item in items} == {"correct"}
    assert (await client.recall(messages=says("user", REQUEST)))[0].tool == "find_booking"


async def test_recall_from_steps_so_far_gives_the_step_that_came_next(rebooking, client):
    [item] = await client.recall(problem=LIKE_APPLES, steps=["Sue gives Bob 2 apples."], limit=1)
    assert item.text == "He keeps 8 - 5 = 3 apples."


async def test_a_transcript_is_taken_on_the_topic_as_it_is(workers, kafka, client):
    workers.stream()
    events = {"id": "run", "messages": REBOOKING}, {"id": "odd", "messages": [7]}
    kafka.send("trajectories", *events, partition=0)
    statuses = {r["event_id"]: r["status"] for r in await kafka.events("receipts", 2)}
    assert statuses == {"run": "indexed", "odd": "rejected"}
    await client.rebuild()
    assert (await client.source("run")).steps == source(REBOOKING).steps
