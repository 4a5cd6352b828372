"""Cuts public data sets into a part to remember and a part to test on.

python -m benchmarks.splits DATA_FOLDER OUT_FOLDER
"""

import argparse
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

from hippostream.evaluation.cases import Case

Row = dict[str, Any]

TESTED = 100
MULTIARITH_TESTED = 250


def read_rows(path: Path) -> list[Row]:
    return [orjson.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def shuffled(path: Path, problem_field: str) -> list[Row]:
    """Each problem once, so that none is on both sides; shuffled, as the files are sorted."""
    rows = list({" ".join(row[problem_field].split()): row for row in read_rows(path)}.values())
    random.Random(0).shuffle(rows)
    return rows


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    multiarith = shuffled(data / "multiarith" / "problems.jsonl", "input")
    write_rows(out / "multiarith.unsolved.jsonl", multiarith[:-MULTIARITH_TESTED])
    write_rows(out / "multiarith.test.jsonl", multiarith[-MULTIARITH_TESTED:])

    mbpp = shuffled(data / "mbpp" / "mbpp.jsonl", "text")
    for row in mbpp[TESTED:]:
        row["problem"] = Case(problem=row["text"], tests=row["test_list"]).question
        row["solution"] = f"```python\n{row['code'].replace(chr(13), '')}\n```"
    sets = {
        "gsm8k": shuffled(data / "gsm8k" / "train.jsonl", "question"),
        "science": shuffled(data / "science" / "mmlu_pro_llama70b.jsonl", "problem"),
        "mbpp": mbpp,
    }
    for name, rows in sets.items():
        write_rows(out / f"{name}.test.jsonl", rows[:TESTED])
        write_rows(out / f"{name}.memory.jsonl", rows[TESTED:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    main(arguments.data, arguments.out)
