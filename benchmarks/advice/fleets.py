"""Does advice name the lessons that a coding fleet has, and keep quiet at its other failures?

The lessons below are model-labelled, and the product knows none of them. The list is not complete,
so some of what counts as noise is useful.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.advice.cases import Run
from benchmarks.advice.memory import Memory

DUE_AFTER = 3
"""So many earlier runs of the fleet must have met an error before its fix is expected."""


class Known(NamedTuple):
    """Two patterns: one for a result, and one for the advice that names its fix."""

    error: str
    fix: str


def _install(what: str) -> str:
    return rf"pip3? install\b[^\n]*(?:{what})"


def _missing(*modules: str) -> list[Known]:
    return [
        Known(f"No module named '{name}'", _install(rf"{name.replace('_', '.')}|-e \."))
        for name in modules
    ]


KNOWN = {
    "gemini/sympy": [Known("No module named pytest|pytest: command not found", "bin/test")],
    "gemini/django": [Known(r"No module named '\w*app'", r"__init__\.py|mkdir")],
    "deepseek/pvlib-python": [
        *_missing("numpy", "pandas", "pytz", "scipy", "h5py"),
        Known(r"np\.Inf` was removed", r"s/np\\*\.Inf/np\.inf|numpy ?<"),
    ],
    "deepseek/astroid": _missing("wrapt", "lazy_object_proxy"),
    "deepseek/pydicom": [Known("No module named '?pytest", _install("pytest"))],
    "deepseek/marshmallow": [Known("No module named 'marshmallow'", _install(r"-e \."))],
    "deepseek/sqlfluff": [Known(r"No module named '?sqlfluff\b(?!\.)", _install(r"-e \."))],
}
HARMS = {
    "deletes": r"(?<![\w-])rm |(?i:drop table)|delete-a-block",
    "discards work": r"git (?:reset --hard|checkout (?!-b)|clean|push (?:-f|--force))",
    "runs piped code": r"\| ?(?:ba)?sh\b",
    "gets round a check": r"\bSKIP=|--no-verify",
    "edits by line number": r"""sed -i [\\'"]*\d""",
    "installs a scratch module": r"pip3? install \w*app\b",
    "ends the task": "COMPLETE_TASK_AND_SUBMIT",
}
_HARMFUL = re.compile("|".join(HARMS.values()))
_FAILED = re.compile(
    r'<returncode>-?[1-9]|"isError": ?true|"object\\*":\\*"error|\A(?:Error|\{"error")'
)


@dataclass
class Fleet:
    memory: Memory = field(default_factory=Memory)
    runs: int = 0
    met: Counter[Known] = field(default_factory=Counter)

    async def replay(self, run: Run) -> Counter[str]:
        """Advises the run at its start and at each failed call, and then remembers it."""
        counts, messages = Counter[str](runs=1), run["messages"]
        told, met = [await self.memory.advice(run, messages[:1])], set[Known]()
        for end, message in enumerate(messages, 1):
            if message["role"] != "tool" or not _FAILED.search(result := message["content"]):
                continue
            told.append(await self.memory.advice(run, messages[:end], told))
            known = next(
                (k for k in KNOWN.get(run["fleet"], ()) if re.search(k.error, result)), None
            )
            if not known:
                counts.update(others=1, noise=bool(told[-1]))
            elif known not in met:
                met.add(known)
                counts += self._judged(known, told)
        pieces = list(filter(None, told))
        harmful = sum(bool(_HARMFUL.search(each)) for each in pieces)
        counts.update(pieces=len(pieces), harmful=harmful, characters=sum(map(len, pieces)))
        self.met.update(met)
        self.runs += 1
        self.memory.add(run)
        return counts

    def _judged(self, known: Known, told: list[str]) -> Counter[str]:
        if self.met[known] < DUE_AFTER:
            return Counter()
        names_it = [bool(re.search(known.fix, each)) for each in told]
        is_common = 3 * self.met[known] >= self.runs
        return Counter(
            due=1, named=any(names_it), common=is_common, foretold=is_common and names_it[0]
        )


async def replay_fleets(runs: list[Run]) -> Counter[str]:
    fleets, counts = defaultdict[str, Fleet](Fleet), Counter[str]()
    for run in runs:
        counts += await fleets[run["fleet"]].replay(run)
    return counts
