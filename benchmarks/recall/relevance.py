"""Does one threshold leave out what is unrelated, and keep what a question needs?"""

import random
from pathlib import Path

from benchmarks.recall.sets import MULTIHOP, fill, questions_of, sources_of
from benchmarks.splits import read_rows
from hippostream import Client
from hippostream.memory.recall.relevance import RELATED

ASKED_OF_EACH = 30
MOST_SOLVED = 1500
# For each memory, the sets whose questions have nothing to do with it.
UNRELATED = {
    **dict.fromkeys(MULTIHOP, ("gsm8k", "math", "mbpp", "sql", "bash", "retail")),
    "gsm8k": (*MULTIHOP, "mbpp", "sql", "bash", "retail"),
    "mbpp": (*MULTIHOP, "gsm8k", "retail", "airline"),
    "retail": (*MULTIHOP, "gsm8k", "math", "mbpp", "bash"),
    "sql": (*MULTIHOP, "gsm8k", "math", "bash", "retail"),
}


async def measure(client: Client, data: Path) -> None:
    for name, others in UNRELATED.items():
        await fill(
            client, name, sources_of(data, name)[: None if name in MULTIHOP else MOST_SOLVED]
        )
        silent = {other: await _silent(client, name, questions_of(data, other)) for other in others}
        total = f"{sum(silent.values())} of {ASKED_OF_EACH * len(silent)}"
        print(f"{name}: nothing for {total} unrelated questions {silent}", flush=True)
        if name in MULTIHOP:
            await _kept(client, data, name)


async def _silent(client: Client, tenant: str, questions: list[str]) -> int:
    asked = random.Random(1).sample(questions, ASKED_OF_EACH)
    return sum([not await client.recall(q, tenant=tenant, min_relevance=RELATED) for q in asked])


async def _kept(client: Client, data: Path, name: str) -> None:
    relevances = [
        item.relevance or 0
        for row in read_rows(data / "multihop" / name / "questions.jsonl")
        for item in await client.recall(row["question"], tenant=name)
        if item.source_id in row["supporting"]
    ]
    kept = sum(relevance >= RELATED for relevance in relevances)
    print(f"{name}: keeps {kept} of the {len(relevances)} supporting passages found", flush=True)
