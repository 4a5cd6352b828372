"""Compares what the agents did with what the model saw and the memory holds."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from tests.faults.load import MARKS
from tests.faults.long_runs.jobs import TENANTS


@dataclass
class Outcome:
    held: list = field(default_factory=list)
    runs: dict = field(default_factory=dict)
    """By tenant and request, the stored runs."""
    lessons: set = field(default_factory=set)
    statuses: list = field(default_factory=list)
    retries: int = 0

    @property
    def pieces_of_advice(self):
        return sum(len({id_ for e in each.exchanges for id_ in e.advice}) for each in self.held)


async def outcome_of(client, held, balancer):
    runs, lessons = defaultdict(list), set()
    for tenant in TENANTS:
        async for source in _paged(client.sources, "sources", tenant):
            run = await client.source(source.id, tenant=tenant)
            runs[tenant, run.problem].append(run)
        async for each in _paged(client.lessons, "lessons", tenant):
            lessons.add((tenant, each.scope, each.id, each.text, each.state, each.runs))
    return Outcome(held, dict(runs), lessons, balancer.statuses, balancer.retries)


async def _paged(read, name, tenant, cursor=None):
    while True:
        page = await read(tenant=tenant, cursor=cursor)
        for each in getattr(page, name):
            yield each
        if not (cursor := page.next):
            return


def violations(outcome, undisturbed):
    """By guarantee, the cases that break it."""
    found = defaultdict(list)
    for held in outcome.held:
        job, request = held.job, held.conversation.request
        runs = outcome.runs.get((job.tenant, request), [])
        for guarantee, case in (*_misrecorded(held, runs), *_misadvised(held)):
            found[guarantee].append((job.name, job.api, request, case))
    asked = {(each.job.tenant, each.conversation.request) for each in outcome.held}
    found["stored, but never asked"] = sorted(outcome.runs.keys() - asked)
    found["not served"] = outcome.statuses
    found["lessons differ"] = sorted(outcome.lessons ^ undisturbed.lessons)
    return {guarantee: cases for guarantee, cases in found.items() if cases}


def _misrecorded(held, runs):
    conversation = held.conversation
    stubs = [run for run in runs if _is_a_stub(run, held)][: held.exchanges[0].retries]
    runs = [run for run in runs if run not in stubs]
    run_ids = {each.run_id for each in held.exchanges if each.run_id}
    if len(run_ids) != 1 or any(run.id.partition("/")[0] not in run_ids for run in runs):
        yield "changed its id", (sorted(run_ids), [run.id for run in runs])
    if len(runs) != 1:
        yield "not stored once", {run.id: len(run.turns) for run in runs}
    done = [(step.tool, step.arguments, step.result) for step in conversation.steps]
    done += filter(None, [conversation.last_words])
    if run := max(runs, key=lambda run: len(run.turns), default=None):
        stored = [(t.tool, t.arguments, t.result) if t.tool else t.words for t in run.turns]
        differing = [n for n, (was, is_) in enumerate(zip_longest(done, stored)) if was != is_]
        if differing:
            yield "not stored whole", f"steps {differing[:5]} of {len(done)}, in {len(stored)}"


def _is_a_stub(run, held):
    """Without a name, a first request that is sent again cannot be told from a second run's."""
    is_unused = run.id not in {each.run_id for each in held.exchanges}
    return not held.job.name and is_unused and [turn.result for turn in run.turns] == [None]


def _misadvised(held):
    """A message keeps what the model first saw in it, for as long as the agent keeps it."""
    for number, (before, now) in enumerate(pairwise(held.exchanges), 1):
        for id_ in (before.advice.keys() | now.advice.keys()) & {*before.held} & {*now.held}:
            was, is_ = before.advice.get(id_), now.advice.get(id_)
            if was != is_:
                yield "advice changed" if is_ else "advice gone", f"at request {number}"
    others = [mark for tenant, mark in MARKS.items() if tenant != held.job.tenant]
    for text in {text for each in held.exchanges for text in each.advice.values()}:
        if any(mark in text for mark in others):
            yield "crossed tenants", text
