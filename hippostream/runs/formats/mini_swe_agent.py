"""mini-swe-agent's messages: a command in a fence, and its output in the user's name."""

import re
from collections.abc import Sequence

from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Heard, Words, call_of, result_of
from hippostream.runs.values import Fields, as_object, objects, text_in

_COMMAND = re.compile(
    r"```(?:mswea_bash_command|bash)[ \t]*\n(.*?)(?:\n```|\Z)"
    r"|<(?:mswea_bash_command|bash_code)>(.*?)(?:</(?:mswea_bash_command|bash_code)>|\Z)",
    re.DOTALL,
)
_AROUND_THE_TASK = (
    ("Please solve this issue:", "\nYou can execute bash commands"),
    ("<pr_description>\nConsider the following PR description:", "</pr_description>"),
)
_FORMAT_ERRORS = ("Please always provide EXACTLY ONE action", "Format error:", "Tool call error:")
_TIMEOUT = "The last command <command>"


def _claims(message: Fields) -> bool:
    role, extra = message.get("role"), as_object(message.get("extra"))
    if role == "exit" or "actions" in extra or "returncode" in extra:
        return True
    text = text_in(message.get("content")) if role in ("user", "assistant") else ""
    if role == "assistant":
        return "```mswea_bash_command\n" in text or "</mswea_bash_command>" in text
    return text.startswith("<returncode>") or _task_in(text) is not None


def _read(messages: Sequence[Fields]) -> Read:
    is_waiting = False
    for message in messages:
        role, extra = message.get("role"), as_object(message.get("extra"))
        text, was_waiting = text_in(message.get("content")), is_waiting
        is_waiting = bool(extra.get("actions"))
        if role == "assistant" and not message.get("tool_calls"):
            commands = _commands(text, extra)
            yield from _calls(text, commands) if commands else [message]
            is_waiting = bool(commands)
        elif role == "exit":  # the command that submits has no other result
            is_submitted = was_waiting and extra.get("exit_status") == "Submitted"
            yield from [result_of(text, is_error=False)] if is_submitted else []
        elif role != "user":
            yield message
        elif extra.get("interrupt_type") == "FormatError" or text.startswith(_FORMAT_ERRORS):
            continue
        elif was_waiting:
            yield result_of(text, None, text.startswith(_TIMEOUT) or None, extra.get("returncode"))
        else:
            yield Heard(task) if (task := _task_in(text)) else message


def _commands(text: str, extra: Fields) -> list[object]:
    """A reply with several fences is not run."""
    if "actions" in extra:
        return [action.get("command") for action in objects(extra["actions"])]
    found = _COMMAND.findall(text)
    return ["".join(found[0]).strip()] if len(found) == 1 else []


def _calls(text: str, commands: list[object]) -> Read:
    yield Words(_COMMAND.sub("", text).strip().removeprefix("THOUGHT:").strip())
    yield from (call_of("bash", {"command": command}) for command in commands)


def _task_in(prompt: str) -> str | None:
    """Returns the task without the instructions, which are the same for every task."""
    for opening, closing in _AROUND_THE_TASK:
        if prompt.startswith(opening) and closing in prompt:
            return prompt[len(opening) : prompt.rindex(closing)].strip()
    return None


MINI_SWE_AGENT = Format("mini-swe-agent run", _claims, _read, goes_by_replies=True)
