"""The simulations of tau2-bench, each with its reward. The simulated user may call tools too."""

import re
from collections.abc import Collection, Sequence

from hippostream.runs.formats.format import Format, Read
from hippostream.runs.parts import Heard, Instructions
from hippostream.runs.values import Fields, as_object, has, objects, structured, text_in

_LAST_WORD = re.compile(r"###(?:STOP|TRANSFER|OUT-OF-SCOPE)###")


def _claims(message: Fields) -> bool:
    return "role" in message and ("requestor" in message or "tool_messages" in message)


def _read(records: Sequence[Fields]) -> Read:
    for record in records:
        for message in objects(record.get("tool_messages")) or [record]:
            if message.get("role") == "user":  # the agent sees neither their calls nor the results
                yield Heard(_LAST_WORD.sub("", text_in(message.get("content"))))
            elif message.get("requestor") != "user":
                yield message


def _holds_run(names: Collection[str]) -> bool:
    return has(names, ("messages",), ("reward_info",))


def _unpack(row: Fields) -> Fields | None:
    reward = as_object(structured(row["reward_info"])).get("reward")
    if not isinstance(reward, int | float):
        return None
    del row["reward_info"]
    row.setdefault("reward", round(reward, 6))  # the benchmark's own tolerance
    messages = _read(objects(structured(row.pop("messages"))))
    return {"messages": [Instructions(text_in(row.pop("policy", None))), *messages]}


TAU2 = Format("tau2-bench simulation", _claims, _read, holds_run=_holds_run, unpack=_unpack)
