"""The logs of Harbor, Gemini CLI, Copilot CLI, OpenClaw, Cline, Vercel's SDK and tau2-bench."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hippostream.actions.reading import read_run, run_of
from hippostream.importer.containers import File
from hippostream.importer.reading import Read
from hippostream.importer.rows import FileRow
from tests.support.files import json_lines, read_row, reader
from tests.support.samples.logs import ASK, FAULT, FOUND, REPLY, text
from tests.support.samples.runs import acts, says

# Each log has a call that fails, one that the user refuses, and one that works.
GATES = {"a": {"gate": "9"}, "b": {"gate": "5"}, "c": {"gate": "2"}}
TOLD = {"a": FAULT, "b": "Leave it.", "c": FOUND}


def each_call(write):
    return [record for id_ in GATES for record in write(id_)]


def atif(request=ASK, **fields):
    def step(id_):
        call = {"tool_call_id": id_, "function_name": "look_up", "arguments": GATES[id_]}
        told = "The user denied this call." if id_ == "b" else TOLD[id_]
        result = {"source_call_id": id_, "content": told, "extra": {"is_error": id_ != "c"}}
        yield {"source": "agent", "tool_calls": [call], "observation": {"results": [result]}}

    steps = [
        {"source": "user", "message": text(request)},
        {"source": "agent", "message": "An earlier reply.", "is_copied_context": True},
        *each_call(step),
        {"source": "agent", "message": REPLY},
    ]
    tools = [{"type": "function", "function": {"name": "moor"}}]
    return fields | {
        "schema_version": "ATIF-v1.7",
        "session_id": "s",
        "agent": {"name": "keeper", "tool_definitions": tools},
        "steps": [each | {"step_id": n} for n, each in enumerate(steps, 1)],
    }


def gemini_call(id_):
    status = {"a": "error", "b": "cancelled", "c": "success"}[id_]
    told = "[Operation Cancelled] Reason: User denied execution." if id_ == "b" else TOLD[id_]
    response = {"output" if id_ == "c" else "error": told}
    parts = [{"functionResponse": {"id": id_, "name": "look_up", "response": response}}]
    call = {"id": id_, "name": "look_up", "args": GATES[id_]}
    message = {"id": id_, "type": "gemini", "content": [{"functionCall": call}]}
    yield message
    yield message | {"toolCalls": [call | {"status": status, "result": parts}]}
    yield {"id": f"{id_}2", "type": "user", "content": parts}


GEMINI_HEADER = {"sessionId": "s", "projectHash": "0", "startTime": "2026-01-05T09:00:00Z"}
GEMINI_CLI = [
    GEMINI_HEADER,
    {"id": "0", "type": "user", "content": [{"text": "<session_context>x</session_context>"}]},
    {"id": "1", "type": "user", "content": "/model"},
    {"id": "2", "type": "info", "content": "The model is set."},
    {"id": "3", "type": "user", "content": "Something else."},
    {"$rewindTo": "3"},
    {"id": "4", "type": "user", "content": [{"text": ASK}]},
    {"$set": {"lastUpdated": "2026-01-05T09:01:00Z"}},
    *each_call(gemini_call),
    {"id": "5", "type": "gemini", "content": REPLY},
]


def event(kind, **data):
    return {"type": kind, "data": data, "id": "e"}


def copilot_call(id_):
    call = {"toolCallId": id_, "arguments": GATES[id_]}
    error = {"message": TOLD[id_], "code": "denied" if id_ == "b" else "failure"}
    end = {"result": {"content": FOUND}} if id_ == "c" else {"error": error}
    yield event("assistant.message", content="", toolRequests=[call | {"name": "look_up"}])
    yield event("tool.execution_start", toolName="look_up", **call)
    yield event("tool.execution_progress", toolCallId=id_)
    yield event("tool.execution_complete", toolCallId=id_, success=id_ == "c", **end)


COPILOT_CLI = [
    event("session.start", sessionId="s"),
    event("session.info", message="Signed in."),
    event("user.message", content=ASK, transformedContent=f"<now>9</now> {ASK}"),
    event("user.message", content="How to work a lock.", source="skill-locks"),
    event("tool.user_requested", toolCallId="u", toolName="shell"),
    event("tool.execution_complete", toolCallId="u", success=True),
    *each_call(copilot_call),
    event("assistant.message", content=REPLY),
]


def entry(id_, parent, role, content, **fields):
    message = {"role": role, "content": content, **fields}
    return {"type": "message", "id": id_, "parentId": parent, "message": message}


def openclaw_call(id_):
    call = {"type": "toolCall", "id": id_, "name": "look_up", "arguments": GATES[id_]}
    told = text("Blocked by the user." if id_ == "b" else TOLD[id_])
    yield entry(id_, {"a": "2", "b": "a2", "c": "b2"}[id_], "assistant", [call])
    yield entry(f"{id_}2", id_, "toolResult", told, toolCallId=id_, isError=id_ != "c")


ENVELOPE = 'Sender (untrusted metadata):\n```json\n{"id": 7}\n```\n\n[Mon 2026-01-05 09:00 UTC] '
OPENCLAW = [
    {"type": "session", "version": 3, "id": "s", "cwd": "/canal"},
    entry("1", None, "user", text(ENVELOPE + ASK)),
    {"type": "model_change", "id": "2", "parentId": "1"},
    entry("x", "2", "assistant", text("An abandoned reply.")),
    *each_call(openclaw_call),
    entry("3", "c2", "assistant", text(REPLY)),
    entry("4", "3", "assistant", text(REPLY), model="delivery-mirror"),
]

DETAILS = text("<environment_details>\n# Current Mode\nACT MODE\n</environment_details>")
CLINE_TOLD = TOLD | {
    "a": f"The tool execution failed with the following error:\n<error>\n{FAULT}\n</error>",
    "b": "The user denied this operation.",
}


def cline(form):
    def call(id_):
        heading, told = "[look_up for 'x'] Result:", CLINE_TOLD[id_]
        block = {"type": "tool_use", "id": id_, "name": "look_up", "input": GATES[id_]}
        tags = f"<look_up>\n<gate>{GATES[id_]['gate']}</gate>\n</look_up>"
        result = {
            "tags": text(heading) + text(told),
            "text": text(f"{heading}\n{told}"),
            "blocks": [
                {"type": "tool_result", "tool_use_id": id_, "content": f"{heading}\n{told}"}
            ],
        }[form]
        return says("assistant", tags if form == "tags" else [block]) + says(
            "user", result + DETAILS
        )

    return [
        *says("user", text(f"<task>\n{ASK}\n</task>") + DETAILS),
        *each_call(call),
        *says(
            "assistant", f"<attempt_completion>\n<result>{REPLY}</result>\n</attempt_completion>"
        ),
    ]


def vercel_call(id_):
    output = {
        "a": {"type": "error-text", "value": FAULT},
        "b": {"type": "execution-denied"},
        "c": {"type": "content", "value": [*text(FOUND), {"type": "media", "data": "AAAA"}]},
    }[id_]
    named = {"toolCallId": id_, "toolName": "look_up"}
    asks = {"type": "tool-approval-request", "approvalId": "p", "toolCallId": id_}
    yield from says("assistant", [named | {"type": "tool-call", "input": GATES[id_]}, asks])
    yield from says("tool", [named | {"type": "tool-result", "output": output}])


def vercel_part(id_):
    end = {
        "a": {"state": "output-error", "errorText": FAULT},
        "b": {"state": "output-denied", "type": "dynamic-tool", "toolName": "look_up"},
        "c": {"state": "output-available", "output": FOUND},
    }[id_]
    yield {"type": "step-start"}
    yield {"type": "tool-look_up", "toolCallId": id_, "input": GATES[id_]} | end


VERCEL = [*says("user", ASK), *each_call(vercel_call), *says("assistant", REPLY)]
VERCEL_UI = [
    {"id": "1", "role": "user", "parts": text(ASK)},
    {"id": "2", "role": "assistant", "parts": [*each_call(vercel_part), *text(REPLY)]},
]


def simulation(reward):
    def call(id_, who="assistant"):
        made = {"id": id_, "name": "look_up", "arguments": GATES[id_], "requestor": who}
        told = "The user denied this call." if id_ == "b" else TOLD[id_]
        yield {"role": who, "content": None, "tool_calls": [made]}
        yield {"role": "tool", "id": id_, "content": told, "error": id_ != "c", "requestor": who}

    messages = [*says("assistant", "Hi!"), *says("user", ASK), *call("a", "user"), *each_call(call)]
    messages += [*says("assistant", REPLY), *says("user", "###STOP###")]
    return {"id": f"sim{reward}", "reward_info": {"reward": reward}, "messages": messages}


LOGS = {
    "ATIF": [atif()],
    "Gemini CLI": GEMINI_CLI,
    "Gemini CLI, whole": [
        GEMINI_HEADER | {"messages": [*{m["id"]: m for m in GEMINI_CLI[6:] if "id" in m}.values()]}
    ],
    "Copilot CLI": COPILOT_CLI,
    "OpenClaw": OPENCLAW,
    "OpenClaw's messages": [each["message"] for each in OPENCLAW[1:2] + OPENCLAW[4:]],
    **{f"Cline, {form}": cline(form) for form in ("tags", "text", "blocks")},
    "Vercel": VERCEL,
    "Vercel UI": VERCEL_UI,
    "tau2": [{"simulations": [simulation(1.0)]}],
}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    path, reads = tmp_path_factory.mktemp("logs") / "log.json", reader().read

    def read(records, write=json_lines):
        path.write_text(write(records))
        return list(reads(File(path)))

    return read


@pytest.mark.parametrize("write", [json_lines, json.dumps])
@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_its_calls_with_their_outcomes(imported, name, write):
    [read] = imported(LOGS[name], json_lines if name == "tau2" else write)
    run = run_of(read.source)
    *calls, reply = run.steps
    assert [(step.call.tool, step.call.arguments, step.is_parallel) for step in calls] == [
        ("look_up", arguments, False) for arguments in GATES.values()
    ]
    assert [step.outcome for step in calls] == ["failed", "refused", "worked"]
    assert (calls[0].result.text, calls[2].result.text) == (FAULT, FOUND)
    assert (run.said, calls[0].words, reply.words) == ([ASK], [], [REPLY])
    assert not read.calls.unplaced


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(inner) if isinstance(inner, dict | list) else ()


@settings(max_examples=300)
@given(st.sampled_from(list(LOGS)), st.data())
def test_a_field_of_the_wrong_type_is_no_crash(imported, name, data):
    log = json.loads(json.dumps(LOGS[name]))
    found = list(places(log))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = data.draw(st.sampled_from([None, 7, "x", [], [7], {}, {"a": []}, [{}]]))
    for read in imported(log):
        assert isinstance(read, Read) or str(read[1])


def test_a_subagent_within_a_trajectory_is_a_run_of_its_own(imported):
    log = atif(subagent_trajectories=[atif("Find the key.", trajectory_id="t")])
    log["steps"] += [s | {"extra": {"is_sidechain": True}} for s in atif("Ring.")["steps"]]
    runs = [run_of(read.source) for read in imported([log])]
    assert [(run.request, len(run.steps)) for run in runs] == [
        (request, 4) for request in (ASK, "Ring.", "Find the key.")
    ]
    assert "moor" in runs[0].tools


def test_a_copilot_subagent_has_its_prompt_as_its_request_and_an_abort_ends_a_call(imported):
    task = {"toolCallId": "t", "name": "task", "arguments": {"prompt": "Find the key."}}
    inner = [event("subagent.started", toolCallId="t"), *copilot_call("c")]
    log = [*COPILOT_CLI[:3], event("assistant.message", toolRequests=[task])]
    log += [*(each | {"agentId": "g"} for each in inner), event("abort", reason="user")]
    runs = {read.source.id: run_of(read.source) for read in imported(log)}
    assert {id_: (run.request, [s.outcome for s in run.steps]) for id_, run in runs.items()} == {
        "copilot-cli/s": (ASK, ["not_run"]),
        "copilot-cli/s/t": ("Find the key.", ["worked"]),
    }


def test_what_a_user_tells_cline_beside_a_result_is_heard():
    def told(tool, words):
        feedback = f"The user provided the following feedback:\n<feedback>\n{words}\n</feedback>"
        return text(f"[{tool}] Result:\n{feedback}")

    log = cline("tags")
    log[4]["content"][2:2] = text("The user provided feedback:\n<feedback>Try gate 2.</feedback>")
    run = read_run([*log, *says("user", told("attempt_completion", "Now shut it."))])
    assert (run.said, run.unplaced) == ([ASK, "Try gate 2.", "Now shut it."], {})


def test_a_simulation_is_judged_by_its_reward(imported):
    reads = imported([{"simulations": [simulation(reward) for reward in (0.0, 0.5, 1.0)]}])
    assert [read.source.outcome for read in reads] == ["incorrect", "incorrect", "correct"]


def test_a_call_whose_result_came_in_an_unknown_form_is_counted(imported):
    [call, _] = acts("look_up", "")
    [read] = imported([*says("user", ASK), call, *says("user", f"=> {FAULT}"), call])
    assert (read.calls.without_result, read.calls.unplaced) == (2, {"a call with no result": 1})


def test_what_codex_says_before_the_user_does_is_no_part_of_a_run(imported):
    def lines(*messages):
        context = says("user", "<environment_context>x</environment_context>")
        items = [*context, *says("assistant", "Hello! " * 100), *messages]
        return [{"type": "response_item", "payload": item} for item in items]

    [read] = imported(lines(*says("user", ASK), *says("assistant", REPLY)))
    assert (run_of(read.source).request, len(run_of(read.source).steps)) == (ASK, 1)
    assert imported(lines()) == imported(lines(*says("user", ASK))) == []


@pytest.mark.parametrize(
    "field",
    [
        {"system": "Use key 7."},
        {"system": text("Use key 7.")},
        {"systemInstruction": {"parts": [{"text": "Use key 7."}]}},
    ],
)
def test_a_rows_system_prompt_reaches_its_run_and_not_its_id(field):
    row = {"messages": [*says("user", ASK), *says("assistant", REPLY)]}
    read = reader().read_row(FileRow(1, row | field))
    assert run_of(read.source).instructions == "Use key 7."
    assert (read.source.source_id, read.has_own_id) == (read_row(row).source_id, False)
