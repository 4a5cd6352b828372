"""Gemini's contents and responses, and the events of Google's ADK, which hold such a content."""

from collections.abc import Sequence

from hippostream.runs.formats.chat import beside_results, said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Part, call_of, result_of
from hippostream.runs.roles import Role, role_name, role_of
from hippostream.runs.values import Fields, as_object, first_of, listed, objects, plain_name

_ABOUT_A_PART = ("thought", "thought_signature", "media_resolution", "_metadata")
_RETOLD = [{"text": "For context:"}]  # how ADK shows one agent what another has done


def _claims(record: Fields) -> bool:
    if "parts" in record:
        return any("type" not in as_object(part) for part in listed(record["parts"]))
    is_an_event = "author" in record and ("invocationId" in record or "invocation_id" in record)
    return is_an_event or bool(_candidate(record)) or "parts" in as_object(record.get("content"))


def _candidate(record: Fields) -> Fields:
    """Of several candidates, only the first is read."""
    first = as_object(next(iter(objects(record.get("candidates"))), None))
    is_one = "parts" in as_object(first.get("content")) or "finishReason" in first
    return first if is_one or "finish_reason" in first else {}


def _read(records: Sequence[Fields]) -> Read:
    for record in records:
        candidate = _candidate(record)
        content = record if "parts" in record else as_object((candidate or record).get("content"))
        name = role_name(content) or role_name(record) or ("model" if candidate else "user")
        parts = listed(content.get("parts"))
        if not _claims(record) or not (role := role_of({"role": name})):
            yield record
        elif parts[:1] != _RETOLD and not record.get("partial"):
            yield from beside_results([each for part in parts for each in read_part(part, role)])


def read_part(part: object, role: Role) -> list[Part]:
    """The REST API writes names in camel case. The SDK writes them plain, the empty ones too."""
    if not isinstance(part, dict) or "type" in part:
        return said(role, [part])
    fields = {n: v for n, v in _plain(part).items() if not n.endswith(_ABOUT_A_PART)}
    if media := _plain(first_of(fields, "inline_data", "file_data")):
        kind = str(media.get("mime_type")).partition("/")[0]
        return said(role, f"[{kind if kind in ('image', 'audio', 'video') else 'file'}]")
    if code := _plain(fields.get("executable_code")):
        return [call_of("code_execution", {"code": code.get("code")})]
    if run := _plain(fields.get("code_execution_result")):
        failed = not str(run.get("outcome", "OK")).endswith("OK")
        return [result_of(run.get("output"), is_error=failed)]
    if call := _plain(fields.get("tool_call")):
        return [call_of(first_of(call, "tool_name", "tool_type"), call.get("args"), call.get("id"))]
    if response := _plain(fields.get("tool_response")):
        return [result_of(response.get("response"), response.get("id"))]
    return said(role, [fields]) if any(fields.values()) else []


def _plain(value: object) -> Fields:
    return {plain_name(name): v for name, v in as_object(value).items() if v is not None}


GEMINI = Format("Gemini chat", _claims, _read)
