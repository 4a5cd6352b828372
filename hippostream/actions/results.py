"""Takes a result out of its wrapping: JSON, a harness's frame, and a terminal's colours."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from hippostream.runs.values import as_text, first_of, parsed

_LONGEST_LINE, _MOST_LINES = 600, 200

_MARKUP = re.compile(
    r"\x1b\[[\d;]*[mK]|</?(?:output(?:_head|_tail)?|exception|error|stdout|stderr)>"
    r"|An error occurred while running the tool\. Please try again\. "  # the OpenAI Agents SDK's
)
_EXIT_CODE = re.compile(
    r"<returncode>(-?\d{1,10})</returncode>"
    r"|\W?(?:Error: )?(?:(?:the )?(?:command|process|program)\b.{0,200}?)?\bexit(?:ed)?(?: with)?"
    r"(?: non-zero)?(?: exit)?[ _](?:code|status)[:=]? ?(-?\d{1,10})\b(?! [a-z])[.\]>):]*",
    re.IGNORECASE,
)
_FRAME = re.compile(
    r"(?:wall time|chunk id|original token count|total output lines|duration|content-type"
    r"|signal|background pids|process group pgid|directory|command):"
    r"|(?:output|stderr|stdout|error):? ?(?:\((?:none|empty)\))?$|[-=_.*~^ \[\]]*$",
    re.IGNORECASE,
)
_EXIT_FIELDS = ("exit_code", "exitCode", "returncode", "return_code")
_ERROR_FIELDS = ("error", "Error", "errorMessage", "errorMessages", "errorCode", "errorType")
_MESSAGE_FIELDS = """
    error Error errors errorMessage errorMessages message Message msg detail stderr output stdout
    content text
    """.split()


class ToolOutput(NamedTuple):
    """What a result says, once its wrapping is off."""

    lines: tuple[str, ...]
    """No line is blank. Of a long output, only the first and the last lines are kept."""
    exit_code: int | None = None
    is_error: bool | None = None
    """What its fields say, if it is JSON."""


@lru_cache(64)
def output_of(text: str) -> ToolOutput:
    data = parsed(text)
    if isinstance(data, str):
        return _unframed(text)
    if isinstance(data, list):
        first = data[0] if len(data) == 1 and isinstance(data[0], dict) else {}
        data = first if "errorCode" in first or first.get("type") == "text" else {}
    if (enclosed := _enclosed(data)) is not None and not _report_failure(data):
        inner = output_of(enclosed)
        return inner._replace(is_error=inner.is_error or data.get("isError"))
    about = data | data["metadata"] if isinstance(data.get("metadata"), dict) else data
    codes = [str(about[name]) for name in _EXIT_FIELDS if name in about and not _is_a_record(data)]
    code = next((int(each) for each in codes if re.fullmatch(r"-?\d{1,10}", each)), None)
    if code is not None or "stderr" in data:
        streams = (data.get(name) for name in ("output", "stdout", "stderr", "error", "message"))
        printed = "\n".join(_message(each) for each in streams if each)
        is_error = None if code is not None or not data.get("stdout") else False
        return ToolOutput(_unframed(printed).lines, code, _report_failure(data) or is_error)

    return ToolOutput(_unframed(_message(data)).lines, None, _report_failure(data))


def message_in(line: str) -> str:
    """The message of a line that is JSON, or else the line."""
    return _message(parsed(line))


def _unframed(text: str) -> ToolOutput:
    lines = text.splitlines()
    lines = lines[:_MOST_LINES] + lines[_MOST_LINES:][-_MOST_LINES:]
    lines = _MARKUP.sub("", "\n".join(line[:_LONGEST_LINE] for line in lines)).split("\n")
    lines = list(map(str.rstrip, lines))
    code = None
    # A harness states the code above the output or below it. Anywhere else it is only quoted.
    above = next((n for n, line in enumerate(lines) if not _FRAME.match(line)), 0)
    below = next((n for n in reversed(range(len(lines))) if not _FRAME.match(lines[n])), 0)
    for n in (above, below)[: len(lines)]:
        if stated := _EXIT_CODE.match(lines[n]):
            code, lines[n] = int(stated[1] or stated[2]), lines[n][stated.end() :].strip()
            break
    return ToolOutput(tuple(line for line in lines if not _FRAME.match(line)), code)


def _enclosed(fields: dict[str, Any]) -> str | None:
    """The text in an envelope that says nothing of its own, as MCP's does."""
    match fields:
        case {"content": [{"text": str(text)}]} | {"type": "text", "text": str(text)}:
            return text
        case {"output": str(text)} | {"result": str(text)} if len(fields) == 1:
            return text
    return None


def _is_a_record(fields: dict[str, Any]) -> bool:
    """A record that was fetched may have failed itself, as a payment or a job may."""
    has_an_id = any(key in ("id", "name", "job") or key.endswith("_id") for key in fields)
    return has_an_id and fields.keys().isdisjoint(("message", "output", "stdout", "stderr"))


def _report_failure(fields: dict[str, Any]) -> bool:
    data = fields.get("data")
    has_data = "message" not in fields and any(data.values() if isinstance(data, dict) else [data])
    status = str(fields.get("status")).lower()
    return (
        any(_is_set(fields.get(name)) for name in (*_ERROR_FIELDS, "isError", "is_error"))
        or any(fields.get(name) is False for name in ("success", "ok"))
        or _http_status(fields) is not None
        or (fields.get("object") == "error" and "message" in fields)
        or (status in ("error", "failed", "failure") and not _is_a_record(fields))
        # As GraphQL, FastAPI, GitHub and FHIR report them.
        or (
            bool(fields.get("errors"))
            and not has_data
            and fields.keys() <= {"errors", "data", "message", "extensions"}
        )
        or fields.keys() in ({"detail"}, {"message", "documentation_url"})
        or (fields.get("resourceType") == "OperationOutcome" and '"error"' in as_text(fields))
    )


def _is_set(error: object) -> bool:
    """Whether a field holds an error. A fraction there is only a margin of error."""
    is_blank = not error or (isinstance(error, str) and error.lower() in ("none", "null", "false"))
    return not is_blank and not isinstance(error, float)


def _http_status(fields: dict[str, Any]) -> str | None:
    names = ["status_code", "statusCode", "status"] + ["code"] * ("message" in fields)
    status = str(first_of(fields, *names))
    return status if re.fullmatch(r"[45]\d\d", status) else None


def _message(value: Any, depth: int = 0) -> str:
    if depth > 8:
        return ""
    if isinstance(value, list) and value:
        return _message(value[0], depth + 1)
    if isinstance(value, dict):
        given = (value.get(name) for name in _MESSAGE_FIELDS)
        if inner := next((each for each in given if each and each is not True), None):
            status, code = _http_status(value), first_of(value, "code", "errorCode")
            lead = f"HTTP {status} " * bool(status)
            if isinstance(code, str) and code.isidentifier() and code != inner:
                lead += f"{code}: "
            return lead + _message(inner, depth + 1)
    # A server may wrap its answer in JSON once more.
    if isinstance(value, str) and isinstance(inner := parsed(value), dict):
        return _message(inner, depth + 1)
    return as_text(value)
