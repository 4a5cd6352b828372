"""Does a tool's result get the outcome that a reader gives it?

python -m benchmarks.advice.outcomes DATA

outcomes.csv holds the positions that `sample` draws, each with a model-labelled outcome.
"""

import argparse
import csv
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.advice.cases import FLEETS, runs_in
from hippostream.actions.calls import actions_of
from hippostream.actions.outcomes import outcome_of
from hippostream.runs.values import parsed

# Nine results in ten have plainly worked, so the others are drawn far more often.
STRATA = {"states a failure": 70, "error words, piped": 45, "error words": 35, "plain": 50}
SEED = 26


class Case(NamedTuple):
    position: str
    """The file, the run's line and the message's place in the run, both counted from 0."""
    tool: str
    arguments: str
    result: str

    @property
    def stratum(self) -> str:
        if re.match(r"<returncode>-?[1-9]|Error", self.result):
            return "states a failure"
        if re.search(r"(?i)error|fail|traceback|not found|no such|timed out", self.result):
            return "error words, piped" if " | " in self.arguments else "error words"
        return "plain"


def cases_in(data: Path) -> Iterator[Case]:
    """The results of the runs on odd lines. The recognisers were tuned on the even ones."""
    for name in sorted(FLEETS):
        for line, run in list(enumerate(runs_in(data, name)))[1::2]:
            calls = {}
            for n, message in enumerate(run["messages"]):
                calls |= {each["id"]: each["function"] for each in message.get("tool_calls") or ()}
                if message["role"] == "tool" and (call := calls.get(message["tool_call_id"])):
                    position = f"{name}:{line}:{n}"
                    yield Case(position, call["name"], call["arguments"], message["content"] or "")


def sample(cases: Iterable[Case]) -> list[Case]:
    strata = defaultdict(list)
    for case in cases:
        strata[case.stratum].append(case)
    chance = random.Random(SEED)
    return [case for name, size in STRATA.items() for case in chance.sample(strata[name], size)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    cases = list(cases_in(parser.parse_args().data))
    with Path(__file__).with_suffix(".csv").open() as file:
        labels = {row["position"]: row["outcome"] for row in csv.DictReader(file)}
    right: Counter[str] = Counter()
    for case in sample(cases):
        outcome = outcome_of(actions_of(case.tool, parsed(case.arguments)), case.result)
        right[case.stratum] += outcome == labels[case.position]
        if outcome != labels[case.position]:
            print(f"{case.position} is labelled {labels[case.position]}, and read as {outcome}")
    sizes = Counter(case.stratum for case in cases)
    for name, drawn in STRATA.items():
        print(f"{name}: {right[name]} of {drawn}, drawn from {sizes[name]}")
    print(f"all: {right.total()} of {len(labels)}; labels: {dict(Counter(labels.values()))}")


if __name__ == "__main__":
    main()
