"""Checks the splitter on public solutions, and times it on texts that are made to be slow.

python -m benchmarks.importing.splitting DATA_FOLDER
"""

import argparse
import ast
import re
import time
import warnings
from collections import Counter
from pathlib import Path

from hippostream import Settings, Trajectory
from hippostream.importer.containers import File
from hippostream.importer.reading import Read, SourceReader
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.privacy.redaction import Redactor

SETS = (
    "gsm8k/train.jsonl",
    "math/train.jsonl",
    "science/mmlu_pro_llama70b.jsonl",
    "processbench/gsm8k.json",
    "processbench/math.json",
    "mbpp/mbpp.jsonl",
)
PAIRS = ((r"\[", r"\]"), (r"\(", r"\)"), (r"\begin{", r"\end{"), ("[asy]", "[/asy]"))
HARD = ("$", "$ ", "$1 ", "{", "}", r"\a{", "1", "1. ", "(", "def f(\n", "<think>", "Action:\n")


def is_open(text: str, *, dollars: bool) -> bool:
    """By counting, which shares nothing with the splitter."""
    text = text.replace("\\\\", "").replace(r"\$", "")
    is_odd = text.count("```") % 2 or (dollars and text.count("$") % 2)
    return bool(is_odd) or any(text.count(opener) != text.count(closer) for opener, closer in PAIRS)


def parses(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except SyntaxError:
        return False
    return True


def check(trajectory: Trajectory, name: str) -> Counter[str]:
    """Steps that a file gives are joined, so that the splitter is what is checked."""
    solution = trajectory.solution or "\n\n".join(trajectory.given_steps)
    steps = StoredTrajectory.of(Trajectory(problem="?", solution=solution)).steps
    beginnings = ["\n".join(steps[:end]) for end in range(1, len(steps))]
    if name.startswith("mbpp"):
        is_broken = parses(solution) and not all(map(parses, beginnings))
    else:
        dollars = name.startswith("math")  # elsewhere a $ may be money
        is_broken = not is_open(solution, dollars=dollars) and any(
            is_open(beginning, dollars=dollars) for beginning in beginnings
        )
    return Counter(
        {
            "solutions": 1,
            "with an empty step": not all(map(str.strip, steps)),
            "cut inside math or code": is_broken,
            "with text lost": re.sub(r"\s", "", "".join(steps)) != re.sub(r"\s", "", solution),
            "long": len(solution) > 400,
            "long and split": len(solution) > 400 and len(steps) > 1,
        }
    )


def seconds(text: str) -> float:
    started = time.process_time()
    StoredTrajectory.of(Trajectory(problem="?", solution=f"x {text}"))
    return time.process_time() - started


def main(data: Path) -> None:
    reader = SourceReader("default", Redactor(Settings(redact="none")))
    for name in SETS:
        counts: Counter[str] = Counter()
        for read in reader.read(File(data / name)):
            assert isinstance(read, Read), read
            assert isinstance(read.source, Trajectory)
            counts.update(check(read.source, name))
        listed = ", ".join(f"{what} {count:d}" for what, count in counts.items())
        print(f"{name}: {listed} ({counts['long and split'] / counts['long']:.1%})")
    for unit in HARD:
        small, large = (seconds(unit * (size // len(unit))) for size in (250_000, 1_000_000))
        print(f"a megabyte of {unit!r}: {large:.2f} s, {large / small:.1f} times a quarter of it")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
