"""Seeded scripts of coding agents' work: long, slow, compacting and with subagents."""

import random
from dataclasses import dataclass, field
from itertools import cycle, product

from tests.faults.load import MARKS

TENANTS = list(MARKS)[:2]
SCOPES = "harbour", "dock"
MODULES = "tide chart buoy keel mast sail helm deck hull rope".split()
"""Each is missing until it is installed. There are more than the advice at a start has room for."""

_VERBS = "Tidy Rework Extend Shorten Document Polish Rename Split Inspect Revise".split()
_THINGS = "anchor cleat davit ensign fender galley hawser jetty".split()
_APIS = "chat/completions", "messages", "responses"
_SLOW_STEPS = 2


@dataclass
class Step:
    tool: str
    arguments: dict
    result: str
    thinking_s: float = 0
    subagent: "Conversation | None" = None


@dataclass
class Conversation:
    """What the memory should store as one run, or as one part of a named run."""

    request: str
    steps: list
    last_words: str | None
    """It has none if it ends in a summary, from which the next conversation goes on."""
    window: int | None = None
    """Whenever its history has twice this many steps, the agent drops the older half."""
    resumed_at: int = 0
    """This many steps were made before any gateway saw it."""


@dataclass
class Job:
    tenant: str
    scope: str
    person: str
    name: str | None = None
    api: str = _APIS[0]
    is_streamed: bool = False
    is_sticky: bool = True
    """Whether it stays on one gateway until that fails it."""
    conversations: list = field(default_factory=list)

    @property
    def with_subagents(self):
        subagents = (step.subagent for each in self.conversations for step in each.steps)
        return [*self.conversations, *filter(None, subagents)]


def first_jobs():
    """Two people in each scope meet every error, so that the later runs are advised."""
    jobs = []
    for number, (tenant, scope, _) in enumerate(product(TENANTS, SCOPES, range(2))):
        steps = [step for module in MODULES for step in _repair(tenant, module)]
        request = f"{_VERBS[number]} the build for {MARKS[tenant]}."
        conversation = Conversation(request, steps, "It builds.")
        jobs.append(Job(tenant, scope, f"pioneer {number}", conversations=[conversation]))
    return jobs


def make_jobs(seed, count, calls, longest_thought_s):
    """Each makes about this many calls. The first twelve are of twelve different kinds."""
    chance, jobs = random.Random(seed), []
    kinds = cycle(product(_APIS, (True, False), (True, False)))
    for number, (api, is_named, is_streamed) in zip(range(count), kinds, strict=False):
        tenant, scope = chance.choice(TENANTS), chance.choice(SCOPES)
        name = f"job-{number}" if is_named else None
        job = Job(tenant, scope, f"person {number}", name, api, is_streamed, number % 3 == 0)
        task = f"{chance.choice(_VERBS)} the {chance.choice(_THINGS)} for {MARKS[tenant]}, {number}"
        steps = _work(chance, tenant, calls)
        for step in chance.sample(steps, _SLOW_STEPS):
            step.thinking_s = chance.uniform(longest_thought_s / 2, longest_thought_s)
        errand = Conversation(f"Look into it: {task}.", _work(chance, tenant, calls // 6), "Seen.")
        handing = Step("task", {"prompt": errand.request}, errand.last_words, subagent=errand)
        steps.insert(chance.randrange(1, len(steps)), handing)
        cut = chance.randrange(len(steps) // 2, len(steps) - 1)
        # Without a name, what follows a dropped history is a new run by design.
        window = calls // 8 if is_named and chance.random() < 0.5 else None
        job.conversations = [
            Conversation(f"{task}.", steps[:cut], None, window),
            Conversation(f"Much is done. Go on with it: {task}.", steps[cut:], "All is done."),
        ]
        jobs.append(job)
    return jobs


def plain_jobs(tenant, count, calls, resumed_at=0):
    """Each is one conversation, and every other one has a name."""
    chance, jobs = random.Random(calls), []
    for number in range(count):
        request = f"{_VERBS[number % len(_VERBS)]} all {calls} things, in group {number}."
        conversation = Conversation(request, _work(chance, tenant, calls), "Done.")
        conversation.resumed_at = resumed_at
        name = f"plain-{number}" if number % 2 else None
        jobs.append(Job(tenant, SCOPES[0], request, name, conversations=[conversation]))
    return jobs


def _work(chance, tenant, calls):
    pieces = [_repair(tenant, each) for each in chance.sample(MODULES, min(calls // 6 + 1, 8))]
    pieces += [[_reading(chance)] for _ in range(calls - 3 * len(pieces))]
    return [step for piece in chance.sample(pieces, len(pieces)) for step in piece]


def _repair(tenant, module):
    missing = f"Exit code 1\nModuleNotFoundError: No module named '{module}'"
    return [
        Step("bash", {"command": f"make {module}"}, missing),
        Step("bash", {"command": f"pip install {MARKS[tenant]}-{module}"}, "Installed."),
        Step("bash", {"command": f"make {module}"}, "Built."),
    ]


def _reading(chance):
    path = f"src/{chance.choice(_THINGS)}_{chance.randrange(10_000)}.py"
    lines = (f"{chance.choice(_THINGS)}_{n} = {chance.randrange(999)}" for n in range(20))
    return Step("read_file", {"path": path}, "\n".join(lines))
