"""The public sets, as memories and as questions."""

from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks.splits import Row, read_rows
from hippostream import Client, Document, Trajectory
from hippostream.memory.model.changes import arrival_of

MULTIHOP = ("2wiki", "hotpotqa", "musique")
AIRLINE = "formats/openai_chat/tau_bench_gpt-4o-airline.first40.json"

_BATCH = 256
_RUNS = {
    "retail": "agents/retail.jsonl",
    "sql": "agents/sql-gpt4.jsonl",
    "bash": "agents/bash-gpt4.jsonl",
}
_SOLVED = {
    "gsm8k": ("gsm8k/train.jsonl", "question", "answer"),
    "math": ("math/train.jsonl", "problem", "solution"),
    "mbpp": ("mbpp/mbpp.jsonl", "text", "code"),
}


def sources_of(data: Path, name: str) -> list[Document | Trajectory]:
    if name in MULTIHOP:
        return [Document(**row) for row in read_rows(data / "multihop" / name / "passages.jsonl")]
    if name in _SOLVED:
        file, problem, solution = _SOLVED[name]
        rows = enumerate(read_rows(data / file))
        return [Trajectory(id=n, problem=row[problem], solution=row[solution]) for n, row in rows]
    return [Trajectory(id=n, messages=messages) for n, messages in enumerate(runs_of(data, name))]


def runs_of(data: Path, name: str) -> list[list[Row]]:
    if name == "airline":
        return [row["traj"] for row in orjson.loads((data / AIRLINE).read_bytes())]
    return [row["messages"] for row in read_rows(data / _RUNS[name])]


def questions_of(data: Path, name: str) -> list[str]:
    if name in MULTIHOP:
        return [row["question"] for row in read_rows(data / "multihop" / name / "questions.jsonl")]
    if name in _SOLVED:
        return [row[_SOLVED[name][1]] for row in read_rows(data / _SOLVED[name][0])]
    return [next(m["content"] for m in run if m["role"] == "user") for run in runs_of(data, name)]


async def fill(client: Client, tenant: str, sources: Sequence[Document | Trajectory]) -> None:
    """With no Kafka between. What is there from an earlier run is not embedded again."""
    memory = await client.memory()
    arrivals = [arrival_of(source.model_copy(update={"tenant": tenant}), 1) for source in sources]
    for start in range(0, len(arrivals), _BATCH):
        await memory.apply(arrivals[start : start + _BATCH], {})
