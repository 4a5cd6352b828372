"""Tells whether a call worked, failed, was refused or was not run."""

import re
from collections.abc import Sequence

from hippostream.actions import recognisers
from hippostream.actions.errors import TROUBLE, error_line, is_refusal
from hippostream.actions.model import Action, Effect, Role
from hippostream.actions.results import output_of
from hippostream.runs.model import CallOutcome

_OPENING_LINES = 5
_INTERRUPTED, _PIPE_CLOSED, _NO_FROM_XARGS = 130, 141, 123

# Status 1 is how these answer "no".
_ASKS = re.compile(
    r"(?:[efz]?grep|rg|ag|ack|diff|cmp|test|\[\[?|which|whereis|type|command|pgrep|lsof"
    r"|git (?:grep|check-ignore|merge-base|diff .*--(?:exit-code|quiet|no-index)))(?: |$)"
)
# What these print is somebody else's text.
_QUOTES = re.compile(
    r"(?:git )?(?:[efz]?grep|diff|show|log|blame)|rg|ag|ack|z?cat|head|tail|sed|nl|less|more|awk"
    r"|cut|sort|uniq|wc|find|ls|xargs|jq|journalctl|dmesg|.* logs"
)


def outcome_of(
    actions: Sequence[Action],
    text: str,
    *,
    is_error: bool | None = None,
    exit_code: int | None = None,
    failure_pattern: str | re.Pattern[str] | None = None,
) -> CallOutcome:
    """The outcome of a call with these actions, whose result is `text`.

    `is_error` and `exit_code` are what the message says beside its text, if it does. A result that
    matches the user's `failure_pattern` has not worked, whatever else it says.
    """
    lines, code, flag = output_of(text)
    if exit_code is not None or (is_error is False and _only_quote(actions)):
        code, flag = exit_code, None
    flag = flag if is_error is None else is_error
    if lines and (flag or code or (flag is None and code is None)):
        if recognisers.SAID_NO.match(lines[0]):
            return "refused"
        if recognisers.NOT_RUN.match(lines[0]):
            return "not_run"
    if not (failure_pattern and re.search(failure_pattern, text)):
        if code == _INTERRUPTED:
            return "not_run"
        if not _has_failed(actions, lines, code, flag):
            return "worked"
    return "refused" if is_refusal(lines) else "failed"


def _has_failed(
    actions: Sequence[Action], lines: Sequence[str], code: int | None, flag: bool | None
) -> bool:
    commands = [each for each in actions if each.language == "shell"]
    if code == _PIPE_CLOSED:
        return _shows_failure(commands, lines)
    if code in (1, _NO_FROM_XARGS) and _asks(commands):
        # The status may also be that of a command before the question.
        if _only_quote(commands):
            return _complains(commands, lines)
        return _shows_failure(commands, lines) or bool(TROUBLE.search(error_line(lines)))
    if code or flag:
        return True
    if code == 0 or flag is False:
        # A shell gives the status of its last command, so `pytest | tail` ends with 0.
        running = [n for n, each in enumerate(commands, 1) if each.effect is Effect.RUNS]
        if running == [len(commands)]:
            return len(commands) > 1 and _complains(commands[:-1], lines)
        return len(commands) > 1 and _shows_failure(commands, lines)
    return bool(lines) and _reads_as_failure(actions, commands, lines)


def _reads_as_failure(
    actions: Sequence[Action], commands: Sequence[Action], lines: Sequence[str]
) -> bool:
    """Judges by its words alone a result that has neither a flag nor an exit code."""
    if recognisers.TOOL_FAILED.match(lines[0]):
        return True
    opens_with_error = bool(recognisers.ERROR_OPENING.match(lines[0]))
    if _only_quote(actions):
        return _complains(commands, lines) if commands else opens_with_error and len(lines) <= 2
    if opens_with_error or commands:
        return opens_with_error or _shows_failure(commands, lines)
    runs = any(each.effect is Effect.RUNS for each in actions)
    return bool(recognisers.COMPLAINT.match(lines[0])) or any(
        map(recognisers.VERDICT.match, lines if runs else lines[:_OPENING_LINES])
    )


def _asks(commands: Sequence[Action]) -> bool:
    """Whether the last command that does anything is a search, a comparison or a test."""
    for command in reversed(commands):
        flags = (each.value for each in command.operands if each.role is Role.FLAG)
        if _ASKS.match(" ".join([command.verb, *flags])):
            return True
        if command.effect is not Effect.NONE:
            return False
    return False


def _shows_failure(commands: Sequence[Action], lines: Sequence[str]) -> bool:
    """Whether one of these commands says in the output that it failed."""
    if _only_quote(commands):
        return _complains(commands, lines)
    return any(recognisers.VERDICT.match(n) or recognisers.COMPLAINT.match(n) for n in lines)


def _complains(commands: Sequence[Action], lines: Sequence[str]) -> bool:
    """Whether one of these commands, or the shell, prints an error under its own name."""
    programs = {command.verb.partition(" ")[0] for command in commands} | {"bash", "sh", "zsh"}
    if "git" in programs and lines and lines[0].startswith(("fatal: ", "error: ")):
        return True
    ends = (line.removeprefix("Error: ") for line in (*lines[:_OPENING_LINES], *lines[-1:]))
    return any(
        line.partition(": ")[0].rpartition("/")[2] in programs and recognisers.COMPLAINT.match(line)
        for line in ends
    )


def _only_quote(actions: Sequence[Action]) -> bool:
    """Whether the output is that of files and logs, which may quote any error."""
    quoting = list(filter(_quotes, actions))
    others = {each.effect for each in actions if not _quotes(each)} - {Effect.NONE}
    names_a_file = any(operand.role is Role.PATH for each in quoting for operand in each.operands)
    return bool(quoting) and (not others or (others == {Effect.READS} and names_a_file))


def _quotes(action: Action) -> bool:
    if action.language == "editor":
        return action.effect is Effect.READS
    return action.language == "shell" and _QUOTES.fullmatch(action.verb) is not None
