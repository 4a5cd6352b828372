"""The fault run of coding agents, short. benchmarks/operations/faults.py has the long one."""

from types import SimpleNamespace

import pytest

from hippostream.runs.rendering import StepRecord
from tests.faults.long_runs.agents import Exchange, Held
from tests.faults.long_runs.checker import Outcome, violations
from tests.faults.long_runs.jobs import Conversation, Job, Step

CALL = StepRecord(tool="bash", arguments={"command": "make"}, result="Built.")
END = StepRecord(words="Done.")


def outcome(runs=((CALL, END),), advice=("Try make.",) * 2, ids=("run",) * 2, lessons=()):
    conversation = Conversation("Build.", [Step(CALL.tool, CALL.arguments, CALL.result)], END.words)
    pairs = zip(ids, advice, strict=True)
    exchanges = [Exchange(id_, [""], {"": text} if text else {}) for id_, text in pairs]
    held = Held(Job("default", "dock", "ann"), conversation, exchanges)
    stored = [SimpleNamespace(id="run", turns=turns) for turns in runs]
    return Outcome([held], {("default", "Build."): stored}, set(lessons))


@pytest.mark.parametrize(
    ("broken", "guarantee"),
    [
        ({"runs": []}, "not stored once"),
        ({"runs": [(CALL,), (CALL, END)]}, "not stored once"),
        ({"runs": [(CALL,)]}, "not stored whole"),
        ({"runs": [(CALL, CALL, END)]}, "not stored whole"),
        ({"runs": [(CALL.model_copy(update={"result": None}), END)]}, "not stored whole"),
        ({"ids": ("run", "other")}, "changed its id"),
        ({"advice": ("Try make.", None)}, "advice gone"),
        ({"advice": (None, "Try make.")}, "advice changed"),
        ({"advice": ("Ask Velbrun.",) * 2}, "crossed tenants"),
        ({"lessons": ["Try make."]}, "lessons differ"),
    ],
)
def test_the_checker_names_what_is_broken(broken, guarantee):
    assert list(violations(outcome(**broken), outcome())) == [guarantee]
