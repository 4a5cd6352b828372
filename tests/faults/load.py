"""A seeded stream of every kind of event, whose end state does not depend on timing."""

import json
import random
from collections import Counter
from dataclasses import dataclass

from hippostream import Trajectory
from hippostream.memory.model.trajectory import StoredTrajectory

MARKS = {"default": "Quorix", "a{b}:c": "Velbrun", "*": "Zandrel", 'o\'k "x"': "Mirthol"}
"""Each tenant, and a word that is in all of its texts and in no other's."""
TOPICS = "trajectories", "documents", "feedback", "retractions", "problems"
START = 1_750_000_000_000
POISON = "hemlock"
"""The LLM fails on every prompt that has this word."""

_THINGS = "apples crates lamps tickets stamps bottles chairs tiles".split()
_BROKEN = (b"\xff\xfe", b'{"problem": "\\u12"}', b"[" * 99, b'{"id": 1e999}', b"{}")


@dataclass(frozen=True)
class Event:
    topic: str
    time: int
    fields: dict | bytes
    partition: int | None = None

    @property
    def is_valid(self):
        return isinstance(self.fields, dict)

    @property
    def value(self):
        return json.dumps(self.fields).encode() if self.is_valid else self.fields


def make_load(seed, count):
    chance, trajectories, events = random.Random(seed), [], []

    def trajectory(n, tenant, source_id=None):
        a, b, thing = chance.randint(9, 99), chance.randint(1, 9), chance.choice(_THINGS)
        mark = MARKS[tenant]
        fields = {
            "id": source_id or f"t{n}",
            "tenant": tenant,
            "problem": f"{mark} has {a} {thing} and sells {b}. How many are left?",
            "steps": [f"{mark} sells {b} {thing}.", f"{a} - {b} = {a - b}"],
        }
        trajectories.append(fields)
        return "trajectories", fields

    def new_version(n, _):
        earlier = chance.choice(trajectories)
        topic, fields = trajectory(n, earlier["tenant"], earlier["id"])
        return topic, fields | {"updated_at": START + n}

    def repeat(*_):
        return "trajectories", chance.choice(trajectories)

    def document(n, tenant):
        text = f"{MARKS[tenant]} keeps {chance.choice(_THINGS)} in Depot {n % 50}."
        return "documents", {"id": f"d{n}", "tenant": tenant, "title": f"Note {n}", "text": text}

    def retraction(n, tenant):
        earlier = chance.choice(trajectories)
        held = {"tenant": earlier["tenant"], "source_id": earlier["id"]}
        coming = {"tenant": tenant, "source_id": f"d{n + chance.randint(-20, 20)}"}
        return "retractions", chance.choice([held, coming])

    def ruling(*_):
        earlier = chance.choice(trajectories)
        about = {"tenant": earlier["tenant"], "source_id": earlier["id"]}
        return "feedback", about | {"correct": chance.random() < 0.5}

    def own_run(n, _):
        used = chance.choice(trajectories)
        run = {"tenant": used["tenant"], "problem_id": f"run{chance.randint(n // 2, n) // 4}"}
        steps = StoredTrajectory.of(Trajectory(**used)).step_ids
        return "feedback", run | {"used": steps, "correct": chance.random() < 0.7}

    def problem(n, tenant):
        text = f"{MARKS[tenant]} has {n} {chance.choice(_THINGS)} and sells 4. How many are left?"
        return "problems", {"id": f"p{n}", "tenant": tenant, "problem": text}

    def checked_problem(n, tenant):
        # What is recalled depends on timing, and would show in the verdict.
        topic, fields = problem(n, tenant)
        return topic, fields | {"memory": "off", "expected_answer": chance.choice([42, 7])}

    def broken(*_):
        return chance.choice(TOPICS), chance.choice(_BROKEN)

    weights = {trajectory: 35, new_version: 6, repeat: 6, document: 15, retraction: 4, ruling: 4}
    weights |= {own_run: 11, problem: 11, checked_problem: 6, broken: 2}
    for n in range(count):
        [make] = chance.choices(list(weights), list(weights.values())) if n else [trajectory]
        topic, fields = make(n, chance.choice(list(MARKS)))
        events.append(Event(topic, START + n, fields))
    return events


def make_poison(tenant, times):
    text = f"{MARKS[tenant]} drinks {POISON}. How many cups are left?"
    return [
        Event("problems", time, {"id": f"{POISON}{time}", "tenant": tenant, "problem": text})
        for time in times
    ]


def make_bulk(tenant, times):
    fields = {"tenant": tenant, "steps": [f"{MARKS[tenant]} counts them."]}
    return [
        Event("trajectories", time, fields | {"id": f"b{time}", "problem": f"What is in {time}?"})
        for time in times
    ]


def expected_marks(events):
    """How often each item of each tenant should be counted right and wrong."""
    runs = [e.fields for e in events if e.is_valid and "used" in e.fields]
    latest = {(run["tenant"], run["problem_id"]): run for run in runs}
    return Counter(
        (run["tenant"], item, run["correct"]) for run in latest.values() for item in run["used"]
    )
