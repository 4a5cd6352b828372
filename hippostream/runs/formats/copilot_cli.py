"""The events of a GitHub Copilot CLI session."""

from collections.abc import Callable, Sequence

from hippostream.runs.formats.chat import calls_of, said
from hippostream.runs.formats.format import Format, LogLine, Read
from hippostream.runs.model import Result
from hippostream.runs.parts import Heard, Unplaced, Words, call_of, result_of
from hippostream.runs.values import Fields, as_object, as_text, objects, parsed, type_of

_READ = {"user.message", "assistant.message", "system.message", "abort"}
_READ |= {"tool.execution_start", "tool.execution_complete", "tool.user_requested"}
_PROGRESS = ("tool.execution_progress", "tool.execution_partial_result", "tool.shell_output")


def _data(event: Fields) -> Fields:
    return as_object(event.get("data"))


def _claims(event: Fields) -> bool:
    kind = type_of(event)
    return "." in kind and (kind in _READ or kind == "session.start") and bool(_data(event))


def _subagent(event: Fields) -> str:
    return as_text(_data(event).get("parentToolCallId") or event.get("agentId"))


def _is_of_a_tool(event: Fields) -> bool:
    return type_of(event).startswith("tool.") and type_of(event) not in _PROGRESS


def _read(events: Sequence[Fields]) -> Read:
    has_main_chain = not all(map(_subagent, events))
    waiting: dict[str, None] = {}
    by_the_user: set[str] = set()
    prompt = as_text(events[0].get("prompt"))
    yield Heard(prompt)
    for event in events:
        data, call_id = _data(event), as_text(_data(event).get("toolCallId"))
        match type_of(event):
            case kind if has_main_chain and _subagent(event):
                yield from [Unplaced("a subagent's message")] if kind in _READ else []
            case "system.message":
                yield from said("system", data.get("content"))
            case "user.message":
                if _is_typed(data) and data.get("content") != prompt:
                    yield from said("user", data.get("content"))
            case "assistant.message":
                requests = objects(data.get("toolRequests"))
                waiting |= {as_text(request.get("toolCallId")): None for request in requests}
                yield Words(as_text(data.get("reasoningText")))
                yield from [*said("assistant", data.get("content")), *calls_of(requests)]
            case "tool.user_requested":
                by_the_user.add(call_id)
            case _ if call_id in by_the_user:
                continue
            case "tool.execution_start":
                if call_id not in waiting:
                    waiting[call_id] = None
                    yield call_of(data.get("toolName"), data.get("arguments"), call_id)
            case "tool.execution_complete":
                waiting.pop(call_id, None)
                yield _result(data)
            case "abort":
                yield from (result_of("Aborted.", each, outcome="not_run") for each in waiting)
                waiting.clear()
            case kind if _is_of_a_tool(event):
                yield Unplaced(kind)
            case _ if "role" in event:
                yield event


def _is_typed(message: Fields) -> bool:
    is_injected = as_text(message.get("source")).startswith(("skill", "system"))
    return not is_injected and not message.get("isAutopilotContinuation")


def _result(data: Fields) -> Result:
    error, result = as_object(data.get("error")), data.get("result")
    return result_of(
        error.get("message") or data.get("error") or as_object(result).get("content", result),
        data.get("toolCallId"),
        data.get("success") is False or None,  # a command that exits with 1 is a success here
        as_object(data.get("shellExecution")).get("exitCode"),
        "refused" if error.get("code") in ("denied", "rejected") else None,
    )


def _sessions() -> Callable[[Fields], LogLine | None]:
    """A subagent's events are a run of their own. Its request is in the call that started it."""
    session = ""
    prompts: dict[str, object] = {}
    started_by: dict[str, str] = {}

    def sort(event: Fields) -> LogLine | None:
        nonlocal session
        if "type" not in event:
            return None
        data, agent = _data(event), _subagent(event)
        if type_of(event) == "session.start":
            session = as_text(data.get("sessionId"))
        elif type_of(event) == "subagent.started" and agent:
            started_by[agent] = as_text(data.get("toolCallId"))
        for call in [*objects(data.get("toolRequests")), data]:
            if prompt := as_object(parsed(call.get("arguments"))).get("prompt"):
                prompts[as_text(call.get("toolCallId"))] = prompt
        agent = started_by.get(agent) or agent
        run_id = "/".join(filter(None, ("copilot-cli", session, agent))) if session else None
        is_kept = type_of(event) in _READ or _is_of_a_tool(event)
        kept = event | {"prompt": prompts.pop(agent, None)} if is_kept else None
        return LogLine((session, agent), run_id, kept)

    return sort


COPILOT_CLI = Format("Copilot CLI session", _claims, _read, sessions=_sessions)
