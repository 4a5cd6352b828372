"""One run, as each agent, provider and tracing tool writes it down: a call fails, and is mended."""

import json

ASK, REPLY = "Is the lock's gate open?", "It is open."
# No reader could tell from this text alone that the call failed, unless it begins with "Error".
FAULT, FOUND = "gate 9 is not on this canal", "gate 2 stands open"
CALLS = [("c1", {"gate": 9}, FAULT, True), ("c2", {"gate": 2}, FOUND, False)]
TRACE = "0123456789abcdef0123456789abcdef"


def each_call(write):
    return [record for call in CALLS for record in write(*call)]


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


def worded(result, failed):
    return f"Error: {result}" if failed else result


def claude_line(kind, content, **fields):
    message = {"role": kind, "content": content}
    return {"type": kind, "sessionId": "s", "isSidechain": False, "message": message, **fields}


CLAUDE_CODE = [
    {"type": "summary", "summary": "Gates", "leafUuid": "u"},
    {"type": "permission-mode", "permissionMode": "default", "sessionId": "s"},
    {"type": "queue-operation", "operation": "enqueue", "sessionId": "s", "content": ASK},
    claude_line("user", "A note that the program adds.", isMeta=True),
    claude_line("user", "<command-name>/model</command-name>\n<command-args></command-args>"),
    claude_line("user", "<local-command-stdout>Set.</local-command-stdout>"),
    claude_line("user", text("<ide_opened_file>a.py</ide_opened_file>") + text(ASK), cwd="/canal"),
    *each_call(
        lambda id_, given, result, failed: [
            claude_line(
                "assistant", [{"type": "tool_use", "id": id_, "name": "Look", "input": given}]
            ),
            {"type": "progress", "sessionId": "s", "data": {"type": "hook_progress"}},
            claude_line(
                "user",
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": id_,
                        "content": f"{result}\n<system-reminder>Take care.</system-reminder>",
                        "is_error": failed,
                    }
                ],
            ),
        ]
    ),
    {"type": "attachment", "sessionId": "s", "attachment": {"todos": [{"content": "Look."}]}},
    claude_line("assistant", text("API Error: overloaded"), isApiErrorMessage=True),
    claude_line("assistant", text(REPLY)),
    {"type": "system", "subtype": "informational", "content": "A hook ran.", "sessionId": "s"},
]

RESPONSES = [
    {"type": "message", "role": "user", "content": text(ASK, "input_text")},
    {"type": "mcp_list_tools", "id": "l", "server_label": "canal", "tools": []},
    {"type": "reasoning", "id": "r", "summary": [], "content": None, "encrypted_content": "gAAA"},
    *each_call(
        lambda id_, given, result, failed: [
            {"type": "shell_call", "call_id": id_, "action": {"commands": [f"look {given}"]}},
            {
                "type": "shell_call_output",
                "call_id": id_,
                "output": [
                    {
                        "stdout": result,
                        "stderr": "",
                        "outcome": {"type": "exit", "exit_code": +failed},
                    }
                ],
            },
        ]
    ),
    {"type": "message", "role": "assistant", "content": text(REPLY, "output_text")},
]

_SURROUNDINGS = text("<environment_context>\n<cwd>/</cwd>\n</environment_context>", "input_text")
_SURROUNDINGS += text("# AGENTS.md instructions for /\n\nBe brief.", "input_text")
_CODEX_ITEMS = [
    {"type": "message", "role": "user", "content": _SURROUNDINGS},
    {"type": "ghost_snapshot", "ghost_commit": {}},
    *RESPONSES,
]
CODEX = [
    {"type": "session_meta", "payload": {"id": "s"}},
    {"type": "turn_context", "payload": {"model": "m"}},
    {"type": "event_msg", "payload": {"type": "user_message", "message": ASK}},
    *({"type": "response_item", "payload": item} for item in _CODEX_ITEMS),
    {"type": "a_later_kind", "payload": {}},
]
FIRST_CODEX = [{"id": "s", "timestamp": "", "instructions": None}, {"record_type": "state"}]
FIRST_CODEX += _CODEX_ITEMS


def _openhands(number, id_, given, result, failed):
    call = {"id": id_, "function": {"name": "look", "arguments": json.dumps(given)}}
    about = {
        "tool_call_id": id_,
        "model_response": {"choices": [{"message": {"tool_calls": [call]}}]},
    }
    extras = {"metadata": {"exit_code": +failed}}
    return [
        {"id": number, "source": "agent", "action": "run", "args": {}, "tool_call_metadata": about},
        {"id": number + 1, "source": "agent", "observation": "run", "cause": number}
        | {"content": result, "extras": extras, "success": not failed},
    ]


OPENHANDS = [
    {"id": 0, "source": "agent", "action": "system", "args": {"content": "Be careful."}},
    {"id": 1, "source": "user", "action": "message", "args": {"content": ASK}},
    {"id": 2, "source": "user", "action": "recall", "args": {"query": ASK}},
    {"id": 3, "source": "environment", "observation": "recall", "cause": 2, "content": "Added."},
    *_openhands(8, *CALLS[0]),
    *_openhands(10, *CALLS[1]),
    {"id": 12, "source": "agent", "action": "finish", "args": {"final_thought": REPLY}},
]


def _event(kind, source="agent", **fields):
    return {"kind": kind, "timestamp": "2026-03-01T00:00:00", "source": source, **fields}


OPENHANDS_SDK = [
    _event("SystemPromptEvent", system_prompt={"text": "Be careful."}),
    _event("MessageEvent", "user", llm_message={"role": "user", "content": text(ASK)}),
    _event("ConversationStateUpdateEvent", "environment", key="status", value="running"),
    *each_call(
        lambda id_, given, result, failed: [
            _event(
                "ActionEvent", tool_name="look", tool_call_id=id_, tool_call={"arguments": given}
            ),
            _event(
                "ObservationEvent",
                "environment",
                tool_call_id=id_,
                observation={"content": text(result), "is_error": failed},
            ),
        ]
    ),
    _event("ActionEvent", tool_name="finish", action={"message": REPLY}),
    _event("ObservationEvent", "environment", tool_name="finish", observation={}),
]


def _autogen(id_, given, result, failed):
    calls = [{"id": id_, "name": "look", "arguments": json.dumps(given)}]
    results = [{"call_id": id_, "content": result, "is_error": failed}]
    return [
        {"type": "ToolCallRequestEvent", "source": "keeper", "content": calls},
        {"type": "ToolCallExecutionEvent", "source": "keeper", "content": results},
        {"type": "ToolCallSummaryMessage", "source": "keeper", "content": result}
        | {"tool_calls": calls, "results": results},
    ]


AUTOGEN = [
    {"type": "TextMessage", "source": "user", "content": ASK},
    *each_call(_autogen),
    {"type": "TextMessage", "source": "keeper", "content": REPLY},
]
AUTOGEN_CHAT = [
    {"role": "assistant", "name": "proxy", "content": ASK},
    *each_call(
        lambda _, given, result, failed: [
            {"role": "user", "name": "keeper", "content": f"```python\nlook({given})\n```"},
            {
                "role": "assistant",
                "name": "proxy",
                "content": f"exitcode: {+failed} (execution ended)\nCode output: {result}",
            },
        ]
    ),
    {"role": "user", "name": "keeper", "content": REPLY},
]


def _chatgpt(role, content_type="text", recipient="all", **content):
    content |= {"content_type": content_type}
    return {"author": {"role": role}, "recipient": recipient, "content": content}


CHATGPT = [
    _chatgpt("system", parts=[""]),
    _chatgpt("tool", parts=["The files are loaded."]),
    _chatgpt("user", "user_editable_context", user_profile="I sail."),
    _chatgpt("user", parts=[ASK]),
    *each_call(
        lambda _, given, result, failed: [
            _chatgpt("assistant", "code", "python", text=f"look({given})"),
            _chatgpt("tool", "system_error" if failed else "execution_output", text=result),
        ]
    ),
    _chatgpt("assistant", "reasoning_recap", content="Thought for 2s"),
    _chatgpt("assistant", parts=[f"{REPLY}\ue200cite\ue202turn0\ue201"]),
]


def chatgpt_conversation():
    nodes = {"0": {"message": None, "parent": None}}
    nodes |= {str(n): {"message": m, "parent": str(n - 1)} for n, m in enumerate(CHATGPT, 1)}
    nodes["retried"] = {"message": _chatgpt("assistant", parts=["Who knows."]), "parent": "4"}
    return {"title": "Gates", "id": "chat-1", "mapping": nodes, "current_node": str(len(CHATGPT))}


MINI_SWE_AGENT = [
    {"role": "system", "content": "One command a turn."},
    {
        "role": "user",
        "content": f"Please solve this issue: {ASK}\n\nYou can execute bash commands.",
    },
    *each_call(
        lambda _, given, result, failed: [
            {
                "role": "assistant",
                "content": "THOUGHT: Look.\n\n```bash\nlook --gate={gate}\n```".format(**given),
            },
            {"role": "user", "content": text(f"<returncode>{+failed}</returncode>\n{result}")},
        ]
    ),
    {"role": "assistant", "content": REPLY},
    {"role": "exit", "content": "LimitsExceeded", "extra": {"exit_status": "LimitsExceeded"}},
]

INSPECT = [
    {"role": "user", "content": ASK, "source": "input"},
    *each_call(
        lambda id_, given, result, failed: [
            {
                "role": "assistant",
                "source": "generate",
                "content": [{"type": "reasoning", "reasoning": "gAAA", "redacted": True}],
                "tool_calls": [{"id": id_, "function": "look", "arguments": given}],
            },
            {"role": "tool", "tool_call_id": id_, "function": "look"}
            | ({"content": "", "error": {"message": result}} if failed else {"content": result}),
        ]
    ),
    {"role": "assistant", "source": "generate", "content": REPLY},
]


def inspect_sample(score="C", epoch=1):
    output = {"choices": [{"message": INSPECT[-1]}]}
    judged = {"scores": {"match": {"value": score}}, "uuid": f"sample-{epoch}"}
    return {"id": 1, "epoch": epoch, "input": ASK, "target": "open", "messages": INSPECT} | (
        {"output": output, "events": [{"event": "info"}]} | judged
    )


INSPECT_HEADER = {"version": 2, "status": "success", "eval": {"task": "canal", "model": "m"}}

GEMINI = [
    {"parts": [{"text": ASK}]},
    *each_call(
        lambda _, given, result, failed: [
            {
                "role": "model",
                "parts": [
                    {"functionCall": {"name": "look", "args": given}, "thoughtSignature": "gAAA"}
                ],
            },
            {
                "role": "user",
                "parts": [
                    {
                        "functionResponse": {
                            "name": "look",
                            "response": {"error" if failed else "output": result},
                        }
                    }
                ],
            },
        ]
    ),
    {"role": "model", "parts": [{"text": REPLY}, {"text": "", "thoughtSignature": "gAAA"}]},
]

OPENAI = [
    {"role": "user", "content": ASK},
    *each_call(
        lambda id_, given, result, failed: [
            {
                "role": "assistant",
                "tool_calls": [{"id": id_, "function": {"name": "look", "arguments": given}}],
            },
            {"role": "tool", "tool_call_id": id_, "content": worded(result, failed)},
        ]
    ),
    {"role": "assistant", "content": REPLY},
]

FUNCTION_TAGS = [
    {"role": "user", "content": ASK},
    *each_call(
        lambda _, given, result, failed: [
            {
                "role": "assistant",
                "content": f"<function=look>\n<parameter=at>{given}</parameter>\n</function>",
            },
            {"role": "user", "content": f"EXECUTION RESULT of [look]:\n{worded(result, failed)}"},
        ]
    ),
    {"role": "assistant", "content": REPLY},
]


def langchain_messages():
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    calls = each_call(
        lambda id_, given, result, failed: [
            AIMessage("", tool_calls=[{"id": id_, "name": "look", "args": given}]),
            ToolMessage(result, tool_call_id=id_, status="error" if failed else "success"),
        ]
    )
    return [HumanMessage(ASK), *calls, AIMessage(REPLY)]


def langchain(how="dumpd"):
    from langchain_core.load import dumpd
    from langchain_core.messages import message_to_dict

    write = {"dumpd": dumpd, "to_dict": message_to_dict, "dump": lambda m: m.model_dump()}[how]
    return list(map(write, langchain_messages()))


def pydantic_ai():
    from pydantic_ai import messages as m

    def call(id_, given, result, failed):
        told = m.ToolReturnPart("look", result, id_, outcome="retried" if failed else "success")
        return [
            m.ModelResponse([m.ToolCallPart("look", given, id_)], run_id=id_),
            m.ModelRequest([told], run_id=id_),
        ]

    asked, replied = m.ModelRequest([m.UserPromptPart(ASK)]), m.ModelResponse([m.TextPart(REPLY)])
    return m.ModelMessagesTypeAdapter.dump_python([asked, *each_call(call), replied], mode="json")


def _turns(messages):
    """Each call of the LLM: its second, what it was given, and its reply."""
    return [(n, messages[:n], messages[n]) for n in range(1, len(messages), 2)]


def langsmith():
    def run(second, kind, inputs, outputs):
        times = dict.fromkeys(("start_time", "end_time"), f"2026-03-01T00:00:0{second}")
        ids = {"id": f"run-{second}", "trace_id": "run-0", "parent_run_id": second and "run-0"}
        return (
            ids | times | {"name": "look", "run_type": kind, "inputs": inputs, "outputs": outputs}
        )

    messages = langchain()
    root = run(0, "chain", {"messages": [["user", ASK]]}, {"messages": langchain("dump")})
    llms = [
        run(n, "llm", {"messages": [given]}, {"generations": [[{"text": "", "message": reply}]]})
        for n, given, reply in _turns(messages)
    ]
    tools = [run(n, "tool", {"input": "{}"}, {"output": messages[n]}) for n in (2, 4)]
    return [root, *llms, *tools]


def langfuse():
    on_offer = {"role": "tool", "content": {"type": "function", "function": {"name": "look"}}}
    observations = [
        {
            "id": f"o{n}",
            "traceId": TRACE,
            "type": "GENERATION",
            "startTime": f"2026-03-01T00:00:0{n}Z",
        }
        | {"input": json.dumps([*given, on_offer]), "output": reply}
        for n, given, reply in reversed(_turns(OPENAI))
    ]
    trace = {"id": TRACE, "userId": "ann", "input": json.dumps(json.dumps({"question": ASK}))}
    return {"trace": trace, "observations": observations}


def adk():
    """Each span's second, name and attributes."""

    def of_adk(**values):
        return {f"gcp.vertex.agent.{name}": json.dumps(value) for name, value in values.items()}

    llms = [
        (n, "call_llm", of_adk(llm_request={"contents": given}, llm_response={"content": reply}))
        for n, given, reply in _turns(GEMINI)
    ]
    tools = [
        (n, "execute_tool look", of_adk(llm_request={}, tool_call_args=call[1], tool_response={}))
        for n, call in zip((2, 4), CALLS, strict=True)
    ]
    return llms + tools


def adk_spans():
    return [
        {"trace_id": int(TRACE, 16), "span_id": n, "start_time": n, "end_time": n}
        | {"name": name, "attributes": attributes}
        for n, name, attributes in adk()
    ]


def jaeger():
    spans = [
        {"traceID": TRACE, "spanID": f"{n:016x}", "operationName": name, "processID": "p"}
        | {"startTime": n, "duration": 0, "references": []}
        | {"tags": [{"key": k, "type": "string", "value": v} for k, v in attributes.items()]}
        for n, name, attributes in adk()
    ]
    return {
        "data": [{"traceID": TRACE, "spans": spans, "processes": {"p": {"serviceName": "canal"}}}]
    }


TRANSCRIPTS = {
    "Claude Code": lambda: CLAUDE_CODE,
    "Codex": lambda: CODEX,
    "Codex at first": lambda: FIRST_CODEX,
    "OpenHands": lambda: OPENHANDS,
    "OpenHands SDK": lambda: OPENHANDS_SDK,
    "AutoGen": lambda: AUTOGEN,
    "ChatGPT": lambda: CHATGPT,
    "mini-swe-agent": lambda: MINI_SWE_AGENT,
    "Inspect": lambda: INSPECT,
    "Gemini": lambda: GEMINI,
    "ADK events": lambda: [{"author": "a", "invocationId": "i", "content": c} for c in GEMINI],
    "Responses": lambda: RESPONSES,
    "function tags": lambda: FUNCTION_TAGS,
    "LangChain dumpd": langchain,
    "LangChain to_dict": lambda: langchain("to_dict"),
    "LangChain model_dump": lambda: langchain("dump"),
    "pydantic-ai": pydantic_ai,
}
FILES = {
    "Inspect": lambda: INSPECT_HEADER | {"samples": [inspect_sample()]},
    "mini-swe-agent": lambda: {"info": {"exit_status": "Submitted"}, "messages": MINI_SWE_AGENT},
    "OpenHands benchmark": lambda: {"instance_id": "i", "instruction": "x", "history": OPENHANDS},
    "AutoGen team": lambda: {
        "type": "TeamState",
        "agent_states": {"keeper": {"message_buffer": []}, "manager": {"message_thread": AUTOGEN}},
    },
    "AutoGen 0.2": lambda: {"chat_id": None, "chat_history": AUTOGEN_CHAT, "cost": {"total": 0}},
    "ChatGPT": lambda: [chatgpt_conversation()],
    "Responses, string input": lambda: {"input": ASK, "output": RESPONSES[1:]},
    "Responses, logged": lambda: {
        "request": {"input": ASK},
        "response": {"object": "response", "output": RESPONSES[1:]},
    },
    "Gemini": lambda: {"contents": GEMINI[:-1], "candidates": [{"content": GEMINI[-1]}]},
    "Gemini, logged": lambda: {
        "request": {"contents": GEMINI[:-1]},
        "response": {"candidates": [{"content": {"parts": GEMINI[-1]["parts"]}}]},
    },
    "LangSmith": langsmith,
    "LangSmith, nested": lambda: langsmith()[0] | {"child_runs": langsmith()[1:]},
    "LangSmith, root": lambda: langsmith()[0],
    "LangSmith, one call": lambda: {n: langsmith()[3][n] for n in ("inputs", "outputs")},
    "Langfuse": langfuse,
    "Langfuse observations": lambda: langfuse()["observations"],
    "Langfuse API": lambda: {"data": langfuse()["observations"], "meta": {"page": 1}},
    "Jaeger": jaeger,
    "ADK": adk_spans,
}


def story(source):
    """What every reader must find of the run."""
    results = [turn.result or "" for turn in source.turns]
    told = [
        (turn.failed, FAULT in r, FOUND in r) for turn, r in zip(source.turns, results, strict=True)
    ]
    noise = [w for w in ("gAAA", "reminder", "Error: overloaded") if w in "".join(source.steps)]
    return source.problem, told, source.steps[-1], [t.heard for t in source.turns if t.heard], noise


STORY = ASK, [(True, True, False), (False, False, True), (False, False, False)], REPLY, [], []
