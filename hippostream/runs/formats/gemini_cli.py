"""A Gemini CLI session: one object with its messages, or a header and then a line for each."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from hippostream.runs.formats.format import Format, LogLine, Read
from hippostream.runs.formats.gemini import read_part
from hippostream.runs.model import Call, Result
from hippostream.runs.parts import Heard, Part, Words, call_of, result_of, unknown
from hippostream.runs.roles import Role
from hippostream.runs.values import Fields, as_object, as_text, first_of, listed, objects, type_of

_CONTEXT = re.compile(r"<(session_context|hook_context|state_snapshot)>.*?(?:</\1>|\Z)", re.DOTALL)
_ATTACHED = "--- Content from referenced files ---"
_COMMAND = re.compile(r"/[\w:-]+(?:\s|\Z)")
_DENIED = re.compile(r"User (?:denied|did not allow)")


def _is_header(record: Fields) -> bool:
    return "projectHash" in record and "sessionId" in record


def _claims(record: Fields) -> bool:
    return _is_header(record) or (record.get("type") == "gemini" and "content" in record)


def _messages(records: Sequence[Fields]) -> list[Fields]:
    """A message is written again whenever it changes. The user may also take some back."""
    latest: dict[object, Fields] = {}
    for record in records:
        if "$rewindTo" in record:
            while as_text(record["$rewindTo"]) in latest:
                latest.popitem()
        elif _is_header(record) or "$set" in record:
            # A later copy of the whole history may have been compressed, so it replaces nothing.
            for message in objects(as_object(record.get("$set", record)).get("messages")):
                latest.setdefault(as_text(message.get("id")) or object(), message)
        else:
            latest[as_text(record.get("id")) or object()] = record
    return list(latest.values())


def _read(records: Sequence[Fields]) -> Read:
    messages = _messages(records)
    # The content of a message may repeat the calls and results, but without their status.
    ids = {as_text(call.get("id")) for each in messages for call in objects(each.get("toolCalls"))}
    for message, following in pairwise([*messages, {}]):
        if type_of(message) == "gemini":
            for thought in objects(message.get("thoughts")):
                yield Words(as_text(first_of(thought, "description", "subject")))
            yield from _content(message.get("content"), "assistant", ids)
            calls = objects(message.get("toolCalls"))
            yield from (call_of(c.get("name"), c.get("args"), c.get("id")) for c in calls)
            yield from filter(None, map(_result, calls))
        elif type_of(message) == "user":
            yield from _from_the_user(message, ids, is_answered=type_of(following) == "gemini")
        else:
            yield from [message] if "role" in message else unknown(type_of(message))


def _content(content: object, role: Role, known_ids: set[str]) -> Iterator[Part]:
    for part in (each for given in listed(content) for each in read_part(given, role)):
        call_id = part.id if isinstance(part, Call) else isinstance(part, Result) and part.call_id
        if call_id not in known_ids:
            yield part


def _from_the_user(message: Fields, known_ids: set[str], *, is_answered: bool) -> Iterator[Part]:
    for part in _content(first_of(message, "displayContent", "content"), "user", known_ids):
        if not isinstance(part, Heard):
            yield part
            continue
        text, has_files, _ = _CONTEXT.sub("", part.text).partition(_ATTACHED)
        if is_answered or not _COMMAND.match(text):
            yield Heard(text)
        if has_files:
            return


def _result(call: Fields) -> Result | None:
    status, told = call.get("status"), call.get("result")
    responses = objects([part.get("functionResponse") for part in objects(listed(told))])
    own = [each for each in responses if each.get("id") == call.get("id")] or responses
    if own:
        response = as_object(own[0].get("response"))
        told = first_of(response, "error", "output") or response
    if told is None and status not in ("success", "error", "cancelled"):
        return None
    result = result_of(told or call.get("resultDisplay"), call.get("id"), status == "error" or None)
    if status == "cancelled":
        return result._replace(outcome="refused" if _DENIED.search(result.text) else "not_run")
    return result


def _sessions() -> Callable[[Fields], LogLine | None]:
    run_id = None

    def sort(line: Fields) -> LogLine | None:
        nonlocal run_id
        if _is_header(line):  # a subagent's file, or a later one, may have the same session's id
            names = "gemini-cli", line["sessionId"], line.get("startTime")
            run_id = "/".join(map(as_text, filter(None, names)))
        is_a_record = _is_header(line) or not line.keys().isdisjoint(("type", "$set", "$rewindTo"))
        return LogLine(run_id, run_id, line) if run_id and is_a_record else None

    return sort


GEMINI_CLI = Format("Gemini CLI session", _claims, _read, sessions=_sessions)
