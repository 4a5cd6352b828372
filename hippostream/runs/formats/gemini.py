"""Gemini's contents and responses, and the events of Google's ADK, which hold such a content."""

from collections.abc import Iterator, Sequence

from hippostream.runs.formats.dialect import Dialect
from hippostream.runs.roles import role_name
from hippostream.runs.traces.fields import Fields, plain_name
from hippostream.runs.values import as_object, first_of, listed, objects

_ABOUT_A_PART = ("thought", "thought_signature", "media_resolution")
_EXECUTOR = "code_execution"
_RETOLD = [{"text": "For context:"}]  # how ADK shows one agent what another has done


def _claims(record: Fields) -> bool:
    if "parts" in record:
        return any("type" not in as_object(part) for part in listed(record["parts"]))
    is_an_event = "author" in record and ("invocationId" in record or "invocation_id" in record)
    return is_an_event or bool(_candidate(record)) or "parts" in as_object(record.get("content"))


def _candidate(record: Fields) -> Fields:
    """Of several, the first."""
    first = as_object(next(iter(objects(record.get("candidates"))), None))
    is_one = "parts" in as_object(first.get("content")) or "finishReason" in first
    return first if is_one or "finish_reason" in first else {}


def _translate(records: Sequence[Fields]) -> Iterator[Fields]:
    for record in records:
        if not _claims(record):
            yield record
            continue
        candidate = _candidate(record)
        content = record if "parts" in record else as_object((candidate or record).get("content"))
        role = role_name(content) or role_name(record) or ("model" if candidate else "user")
        parts = listed(content.get("parts"))
        if parts[:1] != _RETOLD and not record.get("partial"):
            yield content | {"role": role, "parts": None, "content": list(map(_block, parts))}


def _block(part: object) -> object:
    """The REST API writes names in camel case. The SDK writes them plain, the empty ones too."""
    if not isinstance(part, dict) or "type" in part:
        return part
    fields = {
        name: value
        for name, value in _plain(part).items()
        if name not in _ABOUT_A_PART and not name.endswith("_metadata")
    }
    if media := _plain(first_of(fields, "inline_data", "file_data")):
        kind = str(media.get("mime_type")).partition("/")[0]
        return {"type": kind if kind in ("image", "audio", "video") else "file"}
    if code := _plain(fields.get("executable_code")):
        return {"type": "tool_use", "name": _EXECUTOR, "input": {"code": code.get("code")}}
    if run := _plain(fields.get("code_execution_result")):
        failed = not str(run.get("outcome", "OK")).endswith("OK")
        return {"type": "tool_result", "content": run.get("output"), "is_error": failed}
    if call := _plain(fields.get("tool_call")):
        return call | {"type": "tool_use", "name": first_of(call, "tool_name", "tool_type")}
    if response := _plain(fields.get("tool_response")):
        return response | {"type": "tool_result"}
    return fields if any(fields.values()) else ""


def _plain(value: object) -> Fields:
    return {plain_name(name): v for name, v in as_object(value).items() if v is not None}


GEMINI = Dialect("Gemini chat", _claims, _translate)
