"""Tells whether a call worked, failed, was refused or was not run."""

import re
from collections.abc import Sequence

from hippostream.actions import recognisers
from hippostream.actions.errors import error_line, says
from hippostream.actions.model import Action, Effect
from hippostream.actions.results import output_of
from hippostream.runs.model import CallOutcome

_OPENING_LINES = 5
_INTERRUPTED, _PIPE_CLOSED, _NO_FROM_XARGS = 130, 141, 123

# Status 1 is how these answer "no".
_ASKS = re.compile(
    r"(?:git )?(?:[efz]?grep|diff)|rg|ag|ack|cmp|test|\[\[?|which|whereis|type|command|pgrep|lsof"
    r"|git (?:check-ignore|merge-base)"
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
    output = output_of(text)
    lines, code = output.lines, output.exit_code if exit_code is None else exit_code
    flag = output.is_error if is_error is None else is_error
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
    return "refused" if says(recognisers.REFUSAL, error_line(lines)) else "failed"


def _has_failed(
    actions: Sequence[Action], lines: Sequence[str], code: int | None, flag: bool | None
) -> bool:
    commands = [each for each in actions if each.language == "shell"]
    if code:
        is_an_answer = code == _PIPE_CLOSED or (code in (1, _NO_FROM_XARGS) and _asks(commands))
        return not is_an_answer or _shows_failure(commands, lines)
    if flag:
        return True
    if code == 0 or flag is False:
        # A shell gives the status of its last command, so `pytest | tail` ends with 0.
        running = [n for n, each in enumerate(commands) if each.effect is Effect.RUNS]
        shows = _complains if running == [len(commands) - 1] else _shows_failure
        return len(commands) > 1 and shows(commands[:-1], lines)
    if not lines:
        return False
    if recognisers.TOOL_FAILED.match(lines[0]):
        return True
    if commands:
        opens_with_error = recognisers.ERROR_OPENING.match(lines[0]) and not _only_quote(commands)
        return bool(opens_with_error) or _shows_failure(commands, lines)
    if actions and all(map(_reads_a_file, actions)):
        return len(lines) <= 2 and bool(recognisers.ERROR_OPENING.match(lines[0]))
    runs = any(each.effect is Effect.RUNS for each in actions)
    return bool(
        recognisers.ERROR_OPENING.match(lines[0])
        or recognisers.COMPLAINT.match(lines[0])
        or any(map(recognisers.VERDICT.match, lines if runs else lines[:_OPENING_LINES]))
    )


def _asks(commands: Sequence[Action]) -> bool:
    """Whether the last command that does anything is a search, a comparison or a test."""
    for command in reversed(commands):
        if _ASKS.fullmatch(command.verb):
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
    """Whether one of them, or the shell, complains in its own name. A file may quote any error."""
    programs = {command.verb.partition(" ")[0] for command in commands} | {"bash", "sh", "zsh"}
    if "git" in programs and lines and lines[0].startswith(("fatal: ", "error: ")):
        return True
    return any(
        line.removeprefix("Error: ").partition(": ")[0].rpartition("/")[2] in programs
        and recognisers.COMPLAINT.match(line.removeprefix("Error: "))
        for line in (*lines[:_OPENING_LINES], *lines[-1:])
    )


def _only_quote(commands: Sequence[Action]) -> bool:
    return all(each.effect is Effect.NONE or _QUOTES.fullmatch(each.verb) for each in commands)


def _reads_a_file(action: Action) -> bool:
    return action.language == "editor" and action.effect is Effect.READS
