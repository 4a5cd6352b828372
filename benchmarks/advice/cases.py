"""The runs of the data folder, and the cases that are made of them."""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

Message = dict[str, Any]
Run = dict[str, Any]

SQL = ("sql-gpt4", "sql-gpt35")
FLEETS = ("gemini", "deepseek", "tau2")
FIRST_CASE = 345
"""The SQL tasks below this one are the memory."""

_KEYWORDS = frozenset(
    """
    all and as asc avg between by case cast concat count desc distinct else end except exists from
    group having in inner intersect is join left like limit lower max min not null on or order outer
    right round select sum then union upper using when where with year
    """.split()
)
_OF_A_PERSON = re.compile(
    r'"(?:first_name|last_name|user_id|email|address1|address2|zip|dob'
    r'|order_id|reservation_id)": ?"([^"]+)"'
)
_PERSONAL_SHAPES = re.compile(r"[\w.]+@[\w.]+\w|#?W\d{7}|\b[a-z]+_[a-z]+_\d{4,}")


def runs_in(data: Path, name: str) -> list[Run]:
    if name == "airline":
        rows = orjson.loads(next((data / "formats" / "openai_chat").glob("*.json")).read_bytes())
        return [{"id": f"airline-{n}", "messages": row["traj"]} for n, row in enumerate(rows)]
    if name in FLEETS:
        lines = gzip.decompress((data / "fleets" / f"{name}.jsonl.gz").read_bytes())
        return list(map(orjson.loads, lines.splitlines()))
    return list(map(orjson.loads, (data / "agents" / f"{name}.jsonl").read_bytes().splitlines()))


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[a-z_][a-z0-9_]*", text.lower()))


def repair_cases(runs: list[Run]) -> Iterator[tuple[list[Message], set[str]]]:
    """A successful run up to its first error, and the names that its last call added."""
    for run in runs:
        messages = run["messages"]
        if run["reward"] == 1 and (end := next(failure_ends(messages), None)):
            fixed, failed = _query(messages[-2]), _query(messages[end - 2])
            if needed := _names(fixed) - _names(failed):
                yield messages[:end], needed


def warning_cases(runs: list[Run]) -> Iterator[tuple[list[Message], bool]]:
    """A run up to each of its distinct calls, and whether that call failed."""
    for run in runs:
        messages, firsts = run["messages"], {}
        for position in range(1, len(messages), 2):
            firsts.setdefault(_query(messages[position]), position)
        yield from ((messages[: n + 1], _is_error(messages[n + 1])) for n in firsts.values())


def failure_ends(messages: list[Message]) -> Iterator[int]:
    return (position + 1 for position, message in enumerate(messages) if _is_error(message))


def personal_data(run: Run) -> set[str]:
    """Names, ids, bookings, e-mail addresses, streets and birth dates, by their fields."""
    texts = [
        message.get("content") or "" for message in run["messages"] if message["role"] != "system"
    ]
    texts += [
        c["function"]["arguments"] for m in run["messages"] for c in m.get("tool_calls") or ()
    ]
    return {
        each
        for text in texts
        for shape in (_OF_A_PERSON, _PERSONAL_SHAPES)
        for each in shape.findall(text)
    }


def _is_error(message: Message) -> bool:
    return message["role"] == "tool" and (message["content"] or "").startswith("Error")


def _query(message: Message) -> str:
    return str(orjson.loads(message["tool_calls"][0]["function"]["arguments"])["query"])


def _names(query: str) -> set[str]:
    """Tables and columns: no keyword, alias or quoted value."""
    bare = re.sub(r"""'[^']*'|"[^"]*\"""", " ", query.lower())
    aliases = {
        *re.findall(r"\bas\s+(\w+)", bare),
        *re.findall(r"\b(?:from|join)\s+\w+\s+(\w+)", bare),
    }
    return {word for word in words_in(bare) - _KEYWORDS - aliases if len(word) > 2}
