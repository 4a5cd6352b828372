"""Reads the call and the result in an event, as each coding agent tells them."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hippostream_agent.bodies import Fields
from hippostream_agent.calls import Call

_SHELLS = ("Bash", "run_shell_command")
_END_OF_A_ROLLOUT = 2_000_000
_GEMINIS_WRAPPING = re.compile(r"\A<untrusted_context\b[^>]*>\n|\n</untrusted_context>\Z")
_GEMINIS_FOOTER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)")


def call_in(event: Fields) -> Call:
    arguments = event["tool_input"]
    if event["tool_name"] in _SHELLS:  # its description is worded anew for the same command
        arguments = {name: value for name, value in arguments.items() if name != "description"}
    return Call(event.get("tool_use_id"), event["tool_name"], arguments)


def result_in(event: Fields) -> Fields:
    response: Any = event.get("tool_response")
    match event["hook_event_name"], response:
        case "PostToolUseFailure", _ if event.get("is_interrupt"):
            return _result(event, event.get("error"), call_outcome="not_run")
        case "PostToolUseFailure", _:
            return _result(event, event["error"], is_error=True)
        case "AfterTool", dict():
            return _gemini_result(event, response)
        case _, {"file": {"content": content}}:
            return _result(event, content, is_error=False)
        case _, {"content": list(blocks)}:
            return _result(event, blocks, is_error=response.get("isError"))
        case _, {"stdout": _} if event["tool_name"] in _SHELLS:
            return _result(event, response, is_error=False)
        case _, str() if event["tool_name"] in _SHELLS:
            return _result(event, response, exit_code=_exit_code(event))
    return _result(event, response)


def unannounced_result(call: Fields) -> Fields:
    """Claude Code announces no result of a call that was invalid, or that was not permitted."""
    content = call.get("tool_response")
    outcome = None if "<tool_use_error>" in str(content) else "refused"
    return _result(call, content, is_error=True, call_outcome=outcome)


def _result(event: Fields, content: Any, **flags: Any) -> Fields:
    known = {name: value for name, value in flags.items() if value is not None}
    return {"role": "tool", "tool_call_id": event.get("tool_use_id"), "content": content, **known}


def _gemini_result(event: Fields, response: Fields) -> Fields:
    error = response.get("error") or {}
    content = response.get("llmContent") or error.get("message")
    if isinstance(content, str):
        content = _GEMINIS_WRAPPING.sub("", content)
        if event["tool_name"] in _SHELLS and content.startswith("Output: ") and not error:
            lines, footer = content.removeprefix("Output: ").split("\n"), {}
            while lines and (stated := _GEMINIS_FOOTER.fullmatch(lines[-1])):
                footer[stated[1]] = stated[2]
                lines.pop()
            code = footer.get("Exit Code", None if "Signal" in footer else 0)
            return _result(event, "\n".join(lines), exit_code=code)
    return _result(event, content, is_error=bool(error) or None)


def logged_result(event: Fields, call_id: str) -> Fields | None:
    """Codex tells a hook nothing of a patch that did not apply, or of a call that was refused."""
    output = _logged(event, "call_id", call_id).get("output")
    is_over = output is not None and "Process running with session ID" not in str(output)[:200]
    return _result({"tool_use_id": call_id}, output) if is_over else None


def _exit_code(event: Fields) -> Any:
    """Codex gives a hook only a command's output."""
    return _logged(event, "id", event.get("tool_use_id")).get("item", {}).get("exit_code")


def _logged(event: Fields, name: str, value: str | None) -> Fields:
    """Returns the latest entry in Codex's log of the session that has this field."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        with Path(event["transcript_path"]).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _END_OF_A_ROLLOUT))
            log = file.read()
        found = log.rindex(f'"{name}":{json.dumps(value)}'.encode())
        line = log[log.rfind(b"\n", 0, found) + 1 : log.index(b"\n", found)]
        return dict(json.loads(line)["payload"])
    return {}
