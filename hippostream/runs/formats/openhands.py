"""OpenHands' events, of version 0 and of its SDK, and the rows that its benchmarks write."""

from collections.abc import Callable, Collection, Sequence

from hippostream.runs.formats.chat import said
from hippostream.runs.formats.format import Format, LogLine, Read
from hippostream.runs.parts import Instructions, Words, call_of, result_of, unknown
from hippostream.runs.values import (
    Fields,
    as_object,
    first_of,
    has,
    listed,
    objects,
    structured,
    text_in,
)

_SOURCES = ("user", "agent", "environment")
_EVENTS = ("history", "trajectory", "events")
_BOOKKEEPING = """
    null recall think initialize start change_agent_state agent_state_changed condensation
    condensation_request condense loop_recovery loop_detection
    """.split()
_NOT_ARGUMENTS = """
    thought security_risk confirmation_state is_confirmed impl_source include_extra keep_prompt
    """.split()


def _claims(event: Fields) -> bool:
    if event.get("source") not in _SOURCES:
        return False
    if "kind" in event:
        kind = str(event["kind"])
        is_a_class = kind.endswith(("Event", "Observation")) or kind.startswith("Condensation")
        return is_a_class and "timestamp" in event and "role" not in event
    return event.keys() >= {"action", "args"} or event.keys() >= {"observation", "content"}


def _read(events: Sequence[Fields]) -> Read:
    # A user may run commands of their own in the agent's terminal.
    actions = (event for event in events if "action" in event and "id" in event)
    by_others = {str(action["id"]) for action in actions if action.get("source") != "agent"}
    for event in events:
        if not _claims(event):
            is_an_event = "source" in event and "role" not in event
            yield from unknown(str(event.get("kind"))) if is_an_event else [event]
        elif "kind" in event:
            yield from _of_the_sdk(event)
        elif "action" in event:
            yield from _action(event)
        elif event["observation"] not in _BOOKKEEPING and str(event.get("cause")) not in by_others:
            kind, extras = event["observation"], as_object(event.get("extras"))
            failed = kind in ("error", "user_rejected") or bool(extras.get("error")) or None
            result = result_of(event["content"], event.get("cause"), failed, _exit_code(extras))
            yield result._replace(outcome="refused") if kind == "user_rejected" else result


def _action(event: Fields) -> Read:
    action, given = event["action"], as_object(event["args"])
    if action == "message":
        yield from said("user" if event["source"] == "user" else "assistant", given.get("content"))
    elif action == "system":
        yield Instructions(text_in(given.get("content")), given.get("tools"))
    elif event["source"] == "agent":
        yield Words(text_in(given.get("thought")))
        if action == "finish":
            outputs = as_object(given.get("outputs"))
            yield from said("assistant", given.get("final_thought") or outputs.get("content"))
        elif action not in _BOOKKEEPING:
            arguments = {name: v for name, v in given.items() if v and name not in _NOT_ARGUMENTS}
            call = _as_the_model_wrote_it(event) or {"name": action, "arguments": arguments}
            yield call_of(call.get("name"), call.get("arguments"), event.get("id"))


def _as_the_model_wrote_it(event: Fields) -> Fields | None:
    about = as_object(event.get("tool_call_metadata"))
    for choice in objects(as_object(about.get("model_response")).get("choices")):
        for call in objects(as_object(choice.get("message")).get("tool_calls")):
            if call.get("id") == about.get("tool_call_id"):
                return as_object(call.get("function"))
    return None


def _exit_code(fields: Fields) -> object:
    """It is -1 while a command is still running."""
    code = first_of(as_object(fields.get("metadata")) | fields, "exit_code")
    return None if code in (-1, "-1") else code


def _of_the_sdk(event: Fields) -> Read:
    call_id, tool = event.get("tool_call_id"), event.get("tool_name")
    match event["kind"]:
        case "MessageEvent" if event["source"] != "environment":
            yield as_object(event.get("llm_message"))
        case "ActionEvent":
            action, call = as_object(event.get("action")), as_object(event.get("tool_call"))
            yield Words(text_in(event.get("reasoning_content")))
            yield Words(text_in(event.get("thought")))
            if tool == "finish":
                yield from said("assistant", action.get("message"))
            else:
                function = as_object(call.get("function") or call)
                yield call_of(tool, function.get("arguments"), call_id)
        case "ObservationEvent":
            seen = as_object(event.get("observation"))
            failed = bool(seen.get("is_error") or seen.get("error")) or None
            content = first_of(seen, "content", "output", "error")
            if tool != "finish":
                yield result_of(content or "", call_id, failed, _exit_code(seen))
        case "AgentErrorEvent":
            yield result_of(event.get("error"), call_id, is_error=True)
        case "UserRejectObservation":
            yield result_of(event.get("rejection_reason"), call_id, True, outcome="refused")
        case "SystemPromptEvent":
            yield Instructions(text_in(event.get("system_prompt")))
        case kind:
            yield from unknown(str(kind))


def _holds_run(names: Collection[str]) -> bool:
    return has(names, _EVENTS[:2]) or has(names, _EVENTS, ("instance_id", "conversation_id"))


def _unpack(row: Fields) -> Fields | None:
    name = next(name for name in _EVENTS if name in row)
    # The first versions kept each action and its observation as a pair.
    events = [event for each in listed(structured(row[name])) for event in objects(listed(each))]
    if not any(map(_claims, events[:3])):
        return None
    del row[name]
    result = as_object(row.pop("test_result", None))
    report = as_object(row.pop("report", None) or result.get("report")) or result
    if isinstance(resolved := first_of(report, "resolved", "success"), bool | int):
        row.setdefault("resolved", bool(resolved))
    if has(as_object(row.get("metadata")), ("llm_config", "llm")):
        del row["metadata"]  # the benchmark's own settings, the same for every row
    return {"messages": events, "problem": row.pop("instruction", None)}


def _sessions() -> Callable[[Fields], LogLine | None]:
    return lambda event: LogLine(None, None, event) if "source" in event else None


OPENHANDS = Format(
    "OpenHands run",
    _claims,
    _read,
    holds_run=_holds_run,
    unpack=_unpack,
    sessions=_sessions,
    folder="events",
)
