"""The fault run of coding agents, short. benchmarks/operations/faults.py has the long one."""

from types import SimpleNamespace

import pytest

from hippostream.runs.rendering import StepRecord
from tests.faults.long_runs.agents import Exchange, Held
from tests.faults.long_runs.checker import Outcome, violations
from tests.faults.long_runs.jobs import Conversation, Job, Step, make_jobs
from tests.faults.long_runs.storm import FAULTS, run_jobs

CALL = StepRecord(tool="bash", arguments={"command": "make"}, result="Built.")
END = StepRecord(words="Done.")


@pytest.mark.timeout(1200)
@pytest.mark.real_timings
async def test_every_fault_in_turn_leaves_runs_advice_and_lessons_as_they_were(
    settings, delete_topics
):
    jobs = make_jobs(seed=1, count=12, calls=24, longest_thought_s=1)
    stormy = settings.model_copy(update={"proxy_deadline_s": 60})
    calm = stormy.model_copy(update={"namespace": f"{settings.namespace}-calm"})
    try:
        disturbed, undisturbed = await run_jobs(stormy, jobs, FAULTS), await run_jobs(calm, jobs)
    finally:
        delete_topics(calm.namespace)
    assert disturbed.retries
    assert disturbed.pieces_of_advice
    assert disturbed.lessons
    assert violations(undisturbed, undisturbed) == {}
    assert violations(disturbed, undisturbed) == {}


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
