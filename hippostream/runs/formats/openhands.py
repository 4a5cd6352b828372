"""OpenHands' events: the actions and observations of version 0, and the events of its SDK."""

from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import (
    Dialect,
    called,
    returned,
    said,
    thought,
    unknown,
)
from hippostream.runs.traces.fields import Fields
from hippostream.runs.values import as_object, first_of, objects

_SOURCES = ("user", "agent", "environment")
_BOOKKEEPING = """
    system null recall think initialize start change_agent_state agent_state_changed condensation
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


def _translate(events: Sequence[Fields]) -> Iterator[Fields]:
    # A user may run commands of their own in the agent's terminal.
    by_others = [
        e["id"] for e in events if e.get("source") != "agent" and "action" in e and "id" in e
    ]
    not_the_agents = set(map(str, by_others))
    for event in events:
        if not _claims(event):
            is_an_event = "source" in event and "role" not in event
            yield from unknown(str(event.get("kind"))) if is_an_event else [event]
        elif "kind" in event:
            yield from _of_the_sdk(event)
        elif "action" in event:
            yield from _action(event)
        elif (
            event["observation"] not in _BOOKKEEPING
            and str(event.get("cause")) not in not_the_agents
        ):
            yield returned(event["content"], event.get("cause"), _has_failed(event))


def _action(event: Fields) -> Iterator[Fields]:
    action, given = event["action"], as_object(event["args"])
    if action == "message":
        yield said("user" if event["source"] == "user" else "assistant", given.get("content"))
    elif event["source"] == "agent":
        yield thought(given.get("thought"))
        if action == "finish":
            outputs = as_object(given.get("outputs"))
            yield said("assistant", given.get("final_thought") or outputs.get("content"))
        elif action not in _BOOKKEEPING:
            arguments = {name: v for name, v in given.items() if v and name not in _NOT_ARGUMENTS}
            call = _as_the_model_wrote_it(event) or {"name": action, "arguments": arguments}
            yield called(call.get("name"), call.get("arguments"), event.get("id"))


def _as_the_model_wrote_it(event: Fields) -> Fields | None:
    about = as_object(event.get("tool_call_metadata"))
    for choice in objects(as_object(about.get("model_response")).get("choices")):
        for call in objects(as_object(choice.get("message")).get("tool_calls")):
            if call.get("id") == about.get("tool_call_id"):
                return as_object(call.get("function"))
    return None


def _has_failed(event: Fields) -> bool | None:
    extras = as_object(event.get("extras"))
    if event["observation"] in ("error", "user_rejected") or extras.get("error"):
        return True
    return _by_exit_code(extras)


def _by_exit_code(fields: Fields) -> bool | None:
    """It is -1 while a command is still running."""
    code = first_of(as_object(fields.get("metadata")) | fields, "exit_code")
    return None if code in (None, -1, "-1") else code not in (0, "0")


def _of_the_sdk(event: Fields) -> Iterator[Fields]:
    call_id, tool = event.get("tool_call_id"), event.get("tool_name")
    match event["kind"]:
        case "MessageEvent" if event["source"] != "environment":
            yield as_object(event.get("llm_message"))
        case "ActionEvent":
            action, call = as_object(event.get("action")), as_object(event.get("tool_call"))
            yield thought(event.get("reasoning_content"))
            yield thought(event.get("thought"))
            if tool == "finish":
                yield said("assistant", action.get("message"))
            else:
                yield called(
                    tool, as_object(call.get("function") or call).get("arguments"), call_id
                )
        case "ObservationEvent":
            seen = as_object(event.get("observation"))
            failed = bool(seen.get("is_error") or seen.get("error")) or _by_exit_code(seen)
            content = first_of(seen, "content", "output", "error")
            yield from [] if tool == "finish" else [returned(content or "", call_id, failed)]
        case "AgentErrorEvent" | "UserRejectObservation":
            yield returned(first_of(event, "error", "rejection_reason"), call_id, is_error=True)
        case kind:
            yield from unknown(str(kind))


OPENHANDS = Dialect("OpenHands run", _claims, _translate)
