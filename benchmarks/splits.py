"""Prepares public data sets: a part to remember, a part to test on, and variants of documents.

python -m benchmarks.splits DATA_FOLDER OUT_FOLDER
"""

import argparse
import random
import re
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path
from typing import Any

import orjson

from hippostream.evaluation.cases import Case
from hippostream.reasoning.arithmetic import evaluate

Row = dict[str, Any]

TESTED = 100
MOST_REMEMBERED = 2000
MULTIARITH_TESTED = 250
# MultiArith has no solutions. Each hundred of its rows takes the same two operations, which a model
# read off the problems.
MULTIARITH_FORMS = ["+-", "-+", "+*", "+/", "-*", "-/"]
SHORT_PASSAGE = 350  # characters
TUNED_ON = 300  # the first questions of 2wiki


def read_rows(path: Path) -> list[Row]:
    return [orjson.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def shuffled(rows: list[Row], problem_field: str) -> list[Row]:
    """Each problem once, so that none is on both sides; shuffled, as the files are sorted."""
    rows = list({" ".join(row[problem_field].split()): row for row in rows}.values())
    random.Random(0).shuffle(rows)
    return rows


def multiarith_solution(row: Row) -> Row | None:
    """The row's two equations, with its numbers in the first order that reaches its target."""
    first, second = MULTIARITH_FORMS[row["number"] // 100]
    for a, b, c in permutations(re.findall(r"\b\d+\b", row["input"]), 3):
        middle = evaluate(f"{a} {first} {b}")
        if middle and middle > 0 and evaluate(f"{middle} {second} {c}") == row["target"]:
            steps = [f"{a} {first} {b} = {middle}", f"{middle} {second} {c} = {row['target']}"]
            return {"problem": row["input"].strip(), "steps": steps, "answer": row["target"]}
    return None


def write_document_variants(multihop: Path, out: Path) -> None:
    for name in ("2wiki", "hotpotqa", "musique"):
        passages = read_rows(multihop / name / "passages.jsonl")
        write_rows(out / f"{name}.untitled.jsonl", ({**row, "title": None} for row in passages))
    extracted = read_rows(multihop / "musique_train" / "openie_gpt35.jsonl")
    triples = {row["id"]: row["triples"] for row in extracted}
    passages = read_rows(multihop / "musique_train" / "passages.jsonl")
    with_triples = ({**row, "triples": triples[row["id"]]} for row in passages)
    write_rows(out / "musique_train.triples.jsonl", with_triples)


def write_short_multihop(source: Path, out: Path) -> None:
    """The short passages and the questions that need no others, since prompts cost most."""
    passages = [p for p in read_rows(source / "passages.jsonl") if len(p["text"]) <= SHORT_PASSAGE]
    write_rows(out / "short.passages.jsonl", passages)
    ids, questions = {p["id"] for p in passages}, read_rows(source / "questions.jsonl")
    for name, rows in (("tuning", questions[:TUNED_ON]), ("test", questions[TUNED_ON:])):
        answerable = [row for row in rows if ids.issuperset(row["supporting"])]
        write_rows(out / f"short.{name}.jsonl", answerable[:TESTED])


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    write_document_variants(data / "multihop", out)
    write_short_multihop(data / "multihop" / "2wiki", out)
    numbered = enumerate(read_rows(data / "multiarith" / "problems.jsonl"))
    multiarith = shuffled([{**row, "number": number} for number, row in numbered], "input")
    known, tested = multiarith[:-MULTIARITH_TESTED], multiarith[-MULTIARITH_TESTED:]
    write_rows(out / "multiarith.memory.jsonl", filter(None, map(multiarith_solution, known)))
    write_rows(out / "multiarith.test.jsonl", tested)

    mbpp = shuffled(read_rows(data / "mbpp" / "mbpp.jsonl"), "text")
    for row in mbpp[TESTED:]:
        row["problem"] = Case(problem=row["text"], tests=row["test_list"]).question
        row["solution"] = f"```python\n{row['code'].replace(chr(13), '')}\n```"
    sets = {
        "gsm8k": shuffled(read_rows(data / "gsm8k" / "train.jsonl"), "question"),
        "science": shuffled(read_rows(data / "science" / "mmlu_pro_llama70b.jsonl"), "problem"),
        "mbpp": mbpp,
    }
    for name, rows in sets.items():
        write_rows(out / f"{name}.test.jsonl", rows[:TESTED])
        correct = [row for row in rows[TESTED:] if row.get("outcome") != "incorrect"]
        write_rows(out / f"{name}.memory.jsonl", correct[:MOST_REMEMBERED])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    main(arguments.data, arguments.out)
