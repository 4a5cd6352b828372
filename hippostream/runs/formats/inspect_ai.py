"""Inspect AI's messages, which keep a tool's error beside its result, and its scored samples."""

from collections.abc import Collection, Sequence

from hippostream.runs.formats.chat import calls_of, said
from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Words, call_of, result_of
from hippostream.runs.roles import role_of
from hippostream.runs.values import (
    Fields,
    as_object,
    first_of,
    has,
    listed,
    objects,
    structured,
    text_in,
    type_of,
)
from hippostream.schemas import Outcome

# Inspect's grades are correct, incorrect, partial and no answer.
_GRADES = dict.fromkeys(("c", "correct", "yes", "true"), 1)
_GRADES |= dict.fromkeys(("i", "incorrect", "p", "n", "no", "false"), 0)


def _claims(message: Fields) -> bool:
    if isinstance(message.get("function"), str) or isinstance(message.get("error"), dict):
        return role_of(message) == "tool"
    return message.get("source") in ("generate", "input") and role_of(message) == "assistant"


def _read(messages: Sequence[Fields]) -> Read:
    for message in messages:
        content = message.get("content")
        if role_of(message) == "tool" and (error := as_object(message.get("error"))):
            text = text_in([first_of(error, "message", "type"), *listed(content)])
            result = result_of(text, message.get("tool_call_id"), is_error=True)
            yield result._replace(outcome="refused") if type_of(error) == "approval" else result
        elif role_of(message) == "assistant" and isinstance(content, list):
            yield from (part for block in content for part in _block(block))
            yield from calls_of(message.get("tool_calls"))
        else:
            yield message


def _block(block: object) -> Read:
    fields = as_object(block)
    if type_of(fields) == "reasoning":  # a redacted one holds ciphertext
        readable = ("summary",) if fields.get("redacted") else ("reasoning", "summary")
        yield Words(text_in(first_of(fields, *readable)))
    elif type_of(fields) == "tool_use" and "result" in fields:  # the provider has run it
        call_id, error = fields.get("id"), fields.get("error")
        yield call_of(fields.get("name"), fields.get("arguments"), call_id)
        yield result_of(error or fields["result"], call_id, bool(error) or None)
    elif type_of(fields) != "data":
        yield from said("assistant", [block])


def _holds_run(names: Collection[str]) -> bool:
    is_a_sample = has(names, ("messages",), ("epoch", "eval"), ("input",))
    return is_a_sample and has(names, ("target", "scores", "output", "eval"))


def _unpack(row: Fields) -> Fields:
    for repeated in ("input", "output", "choices", "target", "events", "attachments"):
        row.pop(repeated, None)
    scores = as_object(structured(row.pop("scores", None))).values()
    values = [row["outcome"]] if "outcome" in row else [as_object(s).get("value") for s in scores]
    row["outcome"] = _outcome(values)
    # Every epoch, and every run of the task, has a sample of this id. Its uuid is its own.
    about = {"sample_id": row.pop("id", None), "epoch": row.pop("epoch", None)}
    about |= as_object(row.pop("eval", None))
    row["metadata"] = as_object(structured(row.get("metadata"))) | about
    return {"messages": objects(structured(row.pop("messages")))}


def _outcome(scores: list[object]) -> Outcome:
    """A score may be a list or a table. A number above 1 is on a scale that is not stated."""
    tables = (score.values() if isinstance(score, dict) else listed(score) for score in scores)
    marks = [_mark(str(value).strip().lower()) for table in tables for value in table]
    if any(mark is not None and mark < 1 for mark in marks):
        return "incorrect"
    return "correct" if 1 in marks else "unknown"


def _mark(value: str) -> float | None:
    try:
        return _GRADES[value] if value in _GRADES else float(value)
    except ValueError:
        return None


INSPECT_AI = Format("Inspect AI sample", _claims, _read, holds_run=_holds_run, unpack=_unpack)
