import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream import Trajectory
from hippostream.actions.compaction import within_limit
from hippostream.actions.reading import read_run
from hippostream.runs.formats.tracing.conventions import read_span
from hippostream.runs.formats.tracing.otlp import spans_in
from hippostream.runs.traces import trajectory_of
from hippostream.schemas import encode
from hippostream.schemas.limits import MAX_EVENT_BYTES
from tests.support.samples.agents import RIGHT, TASK, WRONG
from tests.support.samples.runs import rendered
from tests.support.samples.traces import (
    CONVENTIONS,
    CONVERSATION,
    ROOT,
    TRACE,
    batch,
    calling,
    genai,
    span,
    telling,
    tool,
    traced,
)

WHOLE = rendered(CONVERSATION)
FAILED = {"status": {"code": 2, "message": "The database is locked."}}
ASIDE = genai([{"role": "user", "content": "Mend it."}], {"role": "assistant", "content": "No."})


def fields_of(spans, **resource):
    return trajectory_of(TRACE, map(read_span, spans_in(batch(spans, **resource))))


def run_of(spans):
    return rendered(fields_of(spans)["messages"])


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize(
    "kept", [slice(None), slice(None, None, 2), slice(1, None), slice(-1, None)]
)
def test_each_convention_gives_the_conversation_even_with_spans_missing(convention, kept):
    assert run_of(traced(CONVERSATION, convention)[kept]) == WHOLE


@given(st.data())
def test_order_and_repeats_change_nothing(data):
    spans = [*traced(CONVERSATION), span(ROOT, {"user.id": "ann"}, parent=None, time=(1, 999))]
    spans.append(span(3, tool("c1", "Another result under the same span's id.")))
    repeats = data.draw(st.lists(st.sampled_from(spans), max_size=3))
    assert fields_of(data.draw(st.permutations(spans + repeats))) == fields_of(spans)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_result_is_found_past_spans_that_have_no_content(convention):
    spans = traced(CONVERSATION, convention)
    spans[1] = span(3, tool("c1"))
    spans.append(span(30, {"gen_ai.operation.name": "generate_content"}, time=(395, 398)))
    assert run_of(spans) == WHOLE


def test_a_reply_whose_own_span_is_lost_is_taken_from_the_next_call():
    spans = traced(CONVERSATION)
    assert run_of(spans[:2] + spans[3:]) == WHOLE


def test_a_call_of_the_llm_that_failed_and_was_made_again_counts_once():
    failed = span(30, *genai(CONVERSATION[:4], None), time=(395, 398), **FAILED)
    assert run_of([*traced(CONVERSATION), failed]) == WHOLE


def test_calls_of_one_tool_at_once_get_their_own_results_whatever_the_clocks_say():
    both = calling("c1", WRONG)
    both["tool_calls"] += calling("c2", RIGHT)["tool_calls"]
    asked = span(5, *genai(CONVERSATION[:2], both))
    run = run_of([asked, span(4, tool("c2", "two")), span(6, tool("c1", "one"))])
    assert [step.rpartition("Result: ")[2] for step in run.steps] == ["one", "two"]


def test_a_failed_span_fails_its_call_though_the_result_does_not_say_so():
    conversation = [*CONVERSATION[:3], telling("c1", "Try later."), CONVERSATION[-1]]
    first, _, last = traced(conversation)
    failed = span(3, tool("c1"), **FAILED)
    assert run_of([first, failed, last]).steps[0].endswith("Failed: Try later.")
    assert run_of([first, failed]).steps[0].endswith("Failed: The database is locked.")


@pytest.mark.parametrize("parent", [3, 77], ids=["its child", "below a span that is not kept"])
def test_an_llm_within_a_tool_is_not_the_agent(parent):
    inner = span(30, *ASIDE, parent=parent, time=(310, 320))
    assert run_of([*traced(CONVERSATION), inner]) == WHOLE


def test_an_agent_that_is_itself_a_tool_is_the_run():
    outer = span(ROOT, tool("c0", "Hull has 12.", "ask"), parent=None, time=(1, 999))
    assert run_of([*traced(CONVERSATION), outer]) == WHOLE


def test_an_agents_span_stands_in_where_no_llm_has_one():
    attributes, _ = genai(CONVERSATION[:-1], CONVERSATION[-1])
    agent = span(ROOT, attributes | {"gen_ai.operation.name": "invoke_agent"}, time=(1, 999))
    assert run_of([agent, *traced(CONVERSATION)[1::2]]) == WHOLE
    assert run_of([agent, *traced(CONVERSATION)]) == WHOLE


def test_a_chains_request_replaces_the_prompt_that_wraps_it():
    chain = {"openinference.span.kind": "CHAIN", "input.value": TASK}
    retriever = {
        "openinference.span.kind": "RETRIEVER",
        "input.value": "berths",
        "retrieval.documents.0.document.content": "Hull: 12",
    }
    prompt = {"role": "user", "content": f"Given that Hull: 12, answer this. {TASK}"}
    spans = [span(1, chain), span(2, retriever, name="search")]
    run = run_of([*spans, span(3, *genai([prompt], CONVERSATION[-1]))])
    assert run.problem == TASK
    assert run.steps == ["Action: search(berths)\nResult: Hull: 12", "Hull has 12."]


def test_an_image_is_named_and_not_read_as_words():
    image = {"type": "blob", "modality": "image", "content": "iVBORw0KGgo="}
    attributes, _ = genai([], CONVERSATION[-1])
    attributes["gen_ai.input.messages"] = json.dumps([{"role": "user", "parts": [image]}])
    assert run_of([span(1, attributes)]).problem == "[image]"


@pytest.mark.parametrize(
    "spelled",
    [
        TRACE.upper(),
        f"0x{TRACE}",
        int(TRACE, 16),
        str(int(TRACE, 16)),
        base64.b64encode(bytes.fromhex(TRACE)).decode(),
    ],
)
def test_a_trace_has_one_id_however_it_is_spelled(spelled):
    assert [each.trace for each in spans_in(span(1, {}, trace=spelled))] == [TRACE]


@pytest.mark.parametrize("role", ["tool", "user", "assistant"])
def test_a_run_of_any_size_fits_an_event_with_all_its_calls(role):
    messages = [{"role": "user", "content": TASK}]
    for number in range(60):
        long = {role: f"{number} " * 10_000}
        messages += [
            {"role": "user", "content": long.get("user", "Go on.")},
            calling("c", RIGHT, long.get("assistant")),
            telling("c", long.get("tool", "12")),
        ]
    run = within_limit(Trajectory(messages=messages))
    assert len(encode(run)) <= MAX_EVENT_BYTES
    assert [move.call.arguments for move in read_run(run.messages).steps] == [{"query": RIGHT}] * 60


LOOK = {"type": "function", "name": "look", "parameters": {"type": "object"}}


@pytest.mark.parametrize(
    "offered",
    [
        {"gen_ai.tool.definitions": json.dumps([LOOK])},
        {"llm.tools.0.tool.json_schema": json.dumps(LOOK)},
        {"input.value": json.dumps({"tools": [LOOK]})},
    ],
)
def test_the_tools_that_a_span_defines_are_the_runs(offered):
    attributes, _ = genai([{"role": "user", "content": TASK}], CONVERSATION[-1])
    run = read_run(fields_of([span(1, attributes | offered)])["messages"])
    assert (run.request, run.tools) == (TASK, {"look": {"type": "object"}})


def test_a_call_that_the_provider_ran_is_not_repeated_from_the_next_request():
    ran = [
        {"type": "server_tool_use", "id": "s", "name": "search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": "found"},
        {"type": "text", "text": "It is twelve."},
    ]
    said = [("user", TASK), ("assistant", ran), ("user", "Sure?"), ("assistant", "Yes.")]
    messages = [{"role": role, "content": content} for role, content in said]
    spans = [
        span(
            n,
            {
                "gen_ai.input.messages": json.dumps(messages[:n]),
                "gen_ai.output.messages": json.dumps([messages[n]]),
            },
        )
        for n in (1, 3)
    ]
    assert run_of(spans) == rendered(messages)


def outcomes_of(spans):
    run = read_run(fields_of(spans)["messages"])
    calls = [(s.call.tool, s.call.arguments, s.result.text, s.outcome) for s in run.steps if s.call]
    return run.request, calls, list(run.tools)


@pytest.mark.parametrize("operation", ["ai.generateText.doGenerate", "ai.streamText.doStream"])
def test_the_spans_of_vercels_sdk_are_read(operation):
    calls = [{"toolCallId": n, "toolName": "look", "input": {"gate": n}} for n in "ab"]
    llm = {
        "ai.operationId": operation,
        "ai.prompt.messages": json.dumps([{"role": "user", "content": TASK}]),
        "ai.prompt.tools": json.dumps([{"type": "function", "name": "look", "inputSchema": {}}]),
        "ai.response.toolCalls": json.dumps(calls),
    }
    ran = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "look"}
    spans = [
        span(2, llm),
        span(3, ran | {"ai.toolCall.id": "b", "ai.toolCall.result": '"open"'}),
        span(4, ran | {"ai.toolCall.id": "a"}) | FAILED,
    ]
    told = [("a", "The database is locked.", "failed"), ("b", "open", "worked")]
    assert outcomes_of(spans) == (TASK, [("look", {"gate": n}, *r) for n, *r in told], ["look"])


@pytest.mark.parametrize(
    ("given", "output"),
    [
        ({"args": [], "kwargs": {"gate": 2}}, "open"),
        ({"input_str": "x", "inputs": {"gate": 2}, "kwargs": {}}, {"output": "open", "kwargs": {}}),
    ],
)
def test_the_tools_of_openllmetry_are_read(given, output):
    llm = {"gen_ai.prompt": TASK, "gen_ai.completion": "Let me see."}
    ran = {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "look",
        "traceloop.entity.input": json.dumps(given),
        "traceloop.entity.output": json.dumps(output),
    }
    spans = [span(2, llm | {"llm.request.functions.0.name": "look"}), span(3, ran)]
    assert outcomes_of(spans) == (TASK, [("look", {"gate": 2}, "open", "worked")], ["look"])


@pytest.mark.parametrize("name", ["langfuse.user.id", "traceloop.association.properties.user_id"])
def test_a_tracing_tools_user_is_the_data_subject(name):
    assert fields_of([*traced(CONVERSATION), span(99, {name: "ann"})])["data_subject"] == "ann"


def test_a_span_whose_event_alone_names_the_error_keeps_its_message():
    failed = span(1, {}, [("exception", {"error.type": "Timeout"})], status={"message": "No tide."})
    assert [each.error for each in spans_in(batch([failed]))] == ["No tide."]
