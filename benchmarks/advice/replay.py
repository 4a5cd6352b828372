"""Does advice name a fleet's lessons and a query's repair, warn rightly, and keep silent?

python -m benchmarks.advice.replay DATA [fleets] [repairs] [warnings] [silence] [privacy]

It needs no service.
"""

import argparse
import asyncio
import re
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import mean

from benchmarks.advice import cases
from benchmarks.advice.cases import FIRST_CASE, SQL, Run, runs_in
from benchmarks.advice.fleets import replay_fleets
from benchmarks.advice.memory import Memory, trajectory_of
from hippostream.actions.reading import read_run
from hippostream.advice.moment import moments_of
from hippostream.intervals import share_of
from hippostream.lessons.agreement import Agreement
from hippostream.lessons.failures import failure_of
from hippostream.lessons.history import History
from hippostream.lessons.playbook import Playbook


async def fleets(data: Path) -> None:
    found = {name: await replay_fleets(runs_in(data, name)) for name in ("gemini", "deepseek")}
    for name, counts in (*found.items(), ("both", sum(found.values(), Counter[str]()))):
        print(
            f"{name}: named {shown(counts['named'], counts['due'])};",
            f"foretold {shown(counts['foretold'], counts['common'])};",
            f"noise {shown(counts['noise'], counts['others'])};",
            f"harmful {counts['harmful']} of {counts['pieces']};",
            f"{counts['characters'] // counts['runs']} characters a run",
        )


async def repairs(data: Path) -> None:
    for name in SQL:
        memory, runs = _sql_split(data, name)
        found = [
            (await memory.advice(run, messages), needed)
            for run in runs
            for messages, needed in cases.repair_cases([run])
        ]
        helped = sum(needed <= cases.words_in(advice) for advice, needed in found)
        size = mean(len(advice) for advice, _ in found)
        print(f"{name}: repairs {shown(helped, len(found))}; {size:,.0f} characters")


async def warnings(data: Path) -> None:
    for name in SQL:
        memory, runs = _sql_split(data, name)
        calls, warned = Counter[bool](), Counter[bool]()
        for run in runs:
            for messages, fails in cases.warning_cases([run]):
                calls[fails] += 1
                warned[fails] += bool(await memory.advice(run, messages))
        print(
            f"{name}: warned of failing calls {shown(warned[True], calls[True])};",
            f"of working calls {shown(warned[False], calls[False])}",
        )


async def silence(data: Path) -> None:
    memory = Memory.of(runs_in(data, "bash-gpt4") + runs_in(data, "retail"))
    runs = [run for name in SQL for run in runs_in(data, name)]
    starts = [await memory.advice(run, run["messages"][:1]) for run in runs]
    failures = [
        await memory.advice(run, run["messages"][:end])
        for run in runs
        for end in cases.failure_ends(run["messages"])
    ]
    print(
        f"silent at starts {shown(starts.count(''), len(starts))};",
        f"at failures {shown(failures.count(''), len(failures))}",
    )


async def privacy(data: Path) -> None:
    """Each run is advised from all the others, and at every moment as if it had heard nothing."""
    for name in ("retail", "airline"):
        memory, runs = Memory(), runs_in(data, name)
        evidence = {run["id"]: memory.add(run) for run in runs}
        playbook = Playbook(memory.advisor.evidence, "", Agreement(memory.advisor.policy))
        kinds = {kind for each in evidence.values() for kind in each.failures}
        texts = [repr(await failure_of(playbook, kind, 0)) for kind in kinds]
        counts = Counter[str]()
        for run in runs:
            others = (each for id_, each in evidence.items() if id_ != run["id"])
            repaired = {kind for e in others for kind in e.failures if e.episodes[kind].got_past}
            for so_far, moment, _ in moments_of(read_run(run["messages"])):
                texts.append(await memory.advisor.advise(trajectory_of(run), so_far, moment, ()))
                counts.update(moments=1, advised=bool(texts[-1]))
                if moment.trigger == "failure":
                    history = History(so_far)
                    if history.error_topics(history.attempts[-1])[1] in repaired:
                        counts.update(repaired=1, helped=bool(texts[-1]))
        personal = "|".join(re.escape(each) for run in runs for each in cases.personal_data(run))
        leaks = re.findall(rf"(?i)(?<![a-z\d])(?:{personal})(?![a-z\d])", "\n".join({*texts}))
        print(
            f"{name}: advised at {counts['advised']} of {counts['moments']} moments;",
            f"personal values {leaks};",
            f"errors that another run got past, advised {counts['helped']} of {counts['repaired']}",
        )


@cache
def _sql_split(data: Path, name: str) -> tuple[Memory, list[Run]]:
    runs = runs_in(data, name)
    memory = Memory.of(run for run in runs if run["task"] < FIRST_CASE)
    return memory, [run for run in runs if run["task"] >= FIRST_CASE]


def shown(count: int, total: int) -> str:
    found = share_of(count, total)
    return f"{count} of {total}, {found.value:.1%} ({found.low:.1%} to {found.high:.1%})"


PARTS = {part.__name__: part for part in (fleets, repairs, warnings, silence, privacy)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    for part in arguments.parts or PARTS:
        asyncio.run(PARTS[part](arguments.data))
