"""Cline's conversation, which may have its calls as tags and its results as the user's text."""

import re
from collections.abc import Iterator, Sequence

from hippostream.runs.formats.chat import beside_results, said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.model import Call, CallOutcome, Result
from hippostream.runs.parts import Heard, Part, Words, call_of
from hippostream.runs.values import Fields, as_text, first_of, listed, text_in
from hippostream.schemas.limits import MAX_STEPS

_CALL = re.compile(r"<([a-z]++(?>(?:_[a-z]++)+))>\s*+(?=<)(.*?)(?:</\1>|\Z)", re.DOTALL)
_PARAMETER = re.compile(r"<(\w{1,40})>(.*?)(?:</\1>|\Z)", re.DOTALL)
_HEADING = re.compile(r"\[\w{1,100}(?: .*?)?\] Result:\s*", re.DOTALL)
_CONTEXT = re.compile(
    r"<(environment_details|hook_context)\b.*?(?:</\1>|\Z)"
    r"|\A\s*(?:\[ERROR\] You did not use a tool|# (?:TODO LIST|Todo List|task_progress)\b).*",
    re.DOTALL,
)
_TYPED = re.compile(r"<(task|feedback|answer|user_message)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_WITH_FEEDBACK = re.compile(r"The user (?:has )?provided (?:the following )?feedback")
_FAILED = "The tool execution failed with the following error:"
_OUTCOMES: dict[CallOutcome, re.Pattern[str]] = {
    "refused": re.compile(r"The user denied this operation|.{0,400} blocked by the \.clineignore"),
    "not_run": re.compile(
        r"Skipping tool \[|Task was interrupted before this tool call"
        r"|Tool \[.{0,2000}?\] was (?:interrupted and )?not executed",
        re.DOTALL,
    ),
}
# With these tools the agent speaks to the user, whose reply comes as their result.
_SPEAKING = {"attempt_completion", "ask_followup_question", "plan_mode_respond", "act_mode_respond"}


def _claims(message: Fields) -> bool:
    text = text_in(message.get("content")) if message.get("role") == "user" else ""
    heading = _HEADING.match(text)
    return "</environment_details>" in text or bool(heading and "_" in heading[0].split()[0])


def _read(messages: Sequence[Fields]) -> Read:
    waiting: list[Call] = []
    for message in messages:
        role, content = message.get("role"), message.get("content")
        if role == "assistant":
            parts = list(_reply(message))
            waiting = [part for part in parts if isinstance(part, Call)][:MAX_STEPS]
            yield from map(_as_speech, parts)
        elif role in ("user", "tool"):
            yield from beside_results(list(_told(said(role, content, message), waiting)))
        else:
            yield message


def _reply(message: Fields) -> Iterator[Part]:
    for block in listed(message.get("content")):
        before, *rest = _CALL.split(text_in([block]))
        yield from said("assistant", [before if rest else block])
        for tool, body, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            given = {name: value.strip("\n") for name, value in _PARAMETER.findall(body)}
            given.pop("task_progress", None)
            yield from [call_of(tool, given), *said("assistant", after)]
    yield from said("assistant", None, message)


def _as_speech(part: Part) -> Part:
    if isinstance(part, Call) and part.tool in _SPEAKING and isinstance(part.arguments, dict):
        return Words(as_text(first_of(part.arguments, "result", "question", "response")))
    return part


def _told(parts: list[Part], waiting: list[Call]) -> Iterator[Part]:
    """Takes the calls that these parts answer out of `waiting`."""
    blocks = iter(parts)
    for part in blocks:
        if not isinstance(part, Heard | Result):
            yield part
            continue
        text = _CONTEXT.sub("", part.text).strip()
        heading = _HEADING.match(text)
        if isinstance(part, Heard) and not (waiting and (heading or _outcome(text) == "not_run")):
            typed = _typed(text)
            yield from typed or ([] if text.startswith("[TASK RESUMPTION]") else [Heard(text)])
            continue
        result = part if isinstance(part, Result) else Result("")
        text = text[heading.end() :] if heading else text
        if not text and isinstance(part, Heard):  # the heading was a block of its own
            text = _CONTEXT.sub("", getattr(next(blocks, None), "text", "")).strip()
        named = [call for call in waiting if call.id and call.id == result.call_id]
        call = next(iter(named or waiting), None)
        waiting[:] = [each for each in waiting if each is not call]
        if call and call.tool in _SPEAKING:
            yield from _typed(text)
        else:
            yield from _result(result._replace(call_id=result.call_id or (call and call.id)), text)


def _result(result: Result, text: str) -> Iterator[Part]:
    told, *feedback = _WITH_FEEDBACK.split(text, maxsplit=1)
    failed = told.startswith(_FAILED) or result.is_error
    if told.startswith(_FAILED):
        told = told.removeprefix(_FAILED).strip().removeprefix("<error>").partition("</error>")[0]
    yield result._replace(text=told, is_error=failed, outcome=_outcome(told.strip()))
    yield from _typed(text) if feedback or _outcome(told) else ()


def _outcome(text: str) -> CallOutcome | None:
    return next((outcome for outcome, sign in _OUTCOMES.items() if sign.match(text)), None)


def _typed(text: str) -> list[Part]:
    return [Heard(words.strip()) for _, words in _TYPED.findall(text)]


CLINE = Format("Cline task", _claims, _read, goes_by_replies=True)
