"""Reads the runs of storage formats 1 and 2, which held each step only as its text.

This is the only code that parses a step's text. What it reads is rendered as that text again.
"""

from hippostream.runs.prose import written_call
from hippostream.runs.rendering import call_text
from hippostream.runs.values import Fields, listed, objects, shallow

_OF_FORMAT_3 = ("words", "arguments", "written", "result")


def with_steps_as_data(trajectory: Fields) -> Fields:
    """Returns a stored trajectory of any format with its `turns` as format 3 has them."""
    steps, turns = trajectory.get("steps"), objects(trajectory.get("turns"))
    if not turns or not steps or any(name in turn for turn in turns for name in _OF_FORMAT_3):
        return trajectory
    records = [_record(str(text), turn) for text, turn in zip(listed(steps), turns, strict=True)]
    # An empty result left no mark in the text. Format 2 has a masked call for each result.
    silent = [record for record in records if record.get("tool") and "result" not in record]
    answered = [record for record in silent if record is not records[-1]]
    if calls := listed(trajectory.get("calls")):
        answered = silent[: max(len(calls) - sum("result" in record for record in records), 0)]
    for record in answered:
        record["result"] = ""
    return trajectory | {"turns": records}


def _record(text: str, turn: Fields) -> Fields:
    if not (tool := turn.get("tool")):
        return turn | {"words": text}
    record = turn | ({"result": ""} if turn.get("failed") else {})
    if length := turn.get("result_length"):
        record["result"], text = text[-length:], text[: -length - len("\nResult: ")]
    opening = f"\nAction: {tool}" if f"\nAction: {tool}" in f"\n{text}" else "\nAction: "
    words, _, rest = f"\n{text}".rpartition(opening)
    written = opening.removeprefix("\nAction: ") + rest
    call = written_call(written, tool)._replace(written=None)
    record |= {"words": words[1:], "arguments": shallow(call.arguments)}
    return record if call_text(call) == written else record | {"written": written}
