"""Turns a coding agent's events into runs, and advice into the reply that the agent expects."""

import json
import re
from pathlib import Path

from hippostream_agent.bodies import Fields
from hippostream_agent.gateway import Gateway
from hippostream_agent.hook.results import call_in, logged_result, result_in, unannounced_result
from hippostream_agent.hook.run import JournalledRun, runs_left_behind, runs_of_session
from hippostream_agent.hook.sending import send_kept

# A harness sends these in the user's name.
_NOTIFICATION = re.compile(r"\s*(?:<[\w-]*notification\b|<hook_prompt\b|\[SYSTEM NOTIFICATION)")
_CONTEXT = re.compile(r"^<(system-reminder|hook_context|ide_\w+)>.*?(?:</\1>|\Z)", re.S | re.M)
_CORRECTION = re.compile(r"^(?:no(?:pe)?[,.!]|don.?t\b|do not\b|wrong\b)|\binstead\b", re.I)
_LONGEST_CORRECTION = 400


def handle(event: Fields) -> Fields | None:
    gateway, name = Gateway(), event["hook_event_name"]
    run = JournalledRun.of(gateway, event["session_id"], event.get("agent_id"))
    for call_id, message in run.unanswered.items():
        if result := logged_result(event, call_id):
            run.add(message, result)
    if name in ("UserPromptSubmit", "BeforeAgent"):
        return _as_context(name, _hear(run, event))
    if name == "SessionEnd":
        for each in runs_of_session(gateway, event["session_id"]):
            each.close()
        send_kept(gateway)
        return None
    if event.get("agent_id") and not run.request:
        _follow_subagent(run, event)
    if not run.id:
        return None
    match name:
        case "SubagentStart":
            return _as_context(name, run.advice())
        case "PreToolUse" | "BeforeTool":
            warning = run.warning(call := call_in(event))
            if not warning and "turn_id" in event:  # only Codex has this field
                run.note(started={call.id: call.message})
            return _as_denial(name, warning)
        case "PostToolUse" | "PostToolUseFailure" | "AfterTool":
            run.add(call_in(event).message, result_in(event))
            return _as_context(name, run.advice())
        case "PostToolBatch":
            return _as_context(name, _take_batch(run, event["tool_calls"]))
        case "Stop" | "SubagentStop" | "AfterAgent":
            # The run stays open: another hook may block the stop, or a notification may follow.
            if reply := event.get("last_assistant_message") or event.get("prompt_response"):
                run.add({"role": "assistant", "content": reply})
            run.record()
            send_kept(gateway)
    return None


def _hear(run: JournalledRun, event: Fields) -> str | None:
    request = _CONTEXT.sub("", event["prompt"]).strip()
    if not request or _NOTIFICATION.match(request):
        return None
    # The memory learns a correction only from a run that holds both the call and the objection.
    if run.call_ids and len(request) <= _LONGEST_CORRECTION and _CORRECTION.search(request):
        run.add({"role": "user", "content": request})
        return run.advice()
    # A run that the user interrupted got no stop, and a session that was killed got no end.
    for each in (run, *runs_left_behind(run.gateway)):
        each.close()
    run.begin(event.get("cwd"))
    run.note(request=request)
    send_kept(run.gateway)
    return run.advice()


def _follow_subagent(run: JournalledRun, event: Fields) -> None:
    """Claude Code tells a subagent's request only in its transcript, which may not be there yet."""
    if not run.id and event["hook_event_name"] != "SubagentStop":
        run.begin(event.get("cwd"))
    folder = Path(str(event.get("transcript_path")).removesuffix(".jsonl")) / "subagents"
    file = Path(event.get("agent_transcript_path") or folder / f"agent-{event['agent_id']}.jsonl")
    try:
        with file.open("rb") as lines:
            first = json.loads(lines.readline())
        if run.id and first["type"] == "user":
            run.note(request=first["message"]["content"])
    except (OSError, ValueError, LookupError):
        pass


def _take_batch(run: JournalledRun, calls: list[Fields]) -> str | None:
    """Claude Code tells here what the model saw, also of calls for which it ran no other hook."""
    shown = {each["tool_use_id"]: each.get("tool_response") for each in calls}
    new = [each for each in calls if each["tool_use_id"] not in run.call_ids]
    for each in new:
        run.add(call_in(each).message, unannounced_result(each))
    run.note(shown=shown)
    return run.advice() if new else None


def _as_context(name: str, advice: str | None) -> Fields | None:
    output = {"hookEventName": name, "additionalContext": advice}
    return {"hookSpecificOutput": output} if advice else None


def _as_denial(name: str, warning: str | None) -> Fields | None:
    """It never allows a call, which would skip the user's own permission prompt."""
    if not warning:
        return None
    if name == "BeforeTool":
        return {"decision": "deny", "reason": warning}
    denial = {"permissionDecision": "deny", "permissionDecisionReason": warning}
    return {"hookSpecificOutput": {"hookEventName": name, **denial}}
