"""At its start, a run is told what its own task is likely to need."""

import pytest

from tests.lessons.fleet import fails, sh, tool
from tests.lessons.test_fixes import PASSES, STALE

UNSIGNED = fails("git commit -m Mend", "error: the commit has no sign-off")
NO_FORM = tool("sell_boat", "Error: a signed form is missing")
SALE = NO_FORM, tool("add_form"), tool("sell_boat")
WARNING = '`sell_boat` gave "Error: a signed form is missing" in {} runs.'
NAMES = ("Ada", "Ben", "Cy", "Di")


async def test_the_start_leaves_out_a_call_that_no_like_task_has_made(fleet):
    for name in ("Ada", "Ben"):
        fleet.run(STALE, sh("make routes"), PASSES, task=f"Check all the unit tests for {name}.")
        fleet.run(sh("make site"), task=f"Publish the handbook's pages for {name}.")
    assert "make routes" in await fleet.advice(task="Check all the unit tests for Cy.")
    assert "make routes" in await fleet.advice(task="Begin something new.")
    publish = "Publish the handbook's pages for Cy."
    assert "out of date" not in await fleet.advice(task=publish)
    assert "make routes" in await fleet.advice(STALE, task=publish)
    fleet.run(sh("make routes"), PASSES, task="Publish the handbook's pages for Di.")
    assert "out of date" in await fleet.advice(task=publish)


async def test_a_task_of_routine_calls_is_found_by_its_like_too(fleet):
    for name in NAMES[:2]:
        fleet.run(STALE, sh("make routes"), PASSES, task=f"Check all the unit tests for {name}.")
        fleet.run(UNSIGNED, sh("git commit -s -m Mend"), task=f"Commit the staged work of {name}.")
    told = await fleet.advice(task="Commit the staged work of Cy.")
    assert "git commit -s" in told
    assert "out of date" not in told


async def test_an_error_that_is_rare_in_the_scope_is_told_to_the_tasks_that_meet_it(fleet):
    for name in NAMES[:2]:
        fleet.run(UNSIGNED, sh("git commit -s -m Mend"), task=f"Commit the staged work of {name}.")
    fleet.run(sh("ls"), times=20)
    assert "git commit -s" in await fleet.advice(task="Commit the staged work of Cy.")
    assert await fleet.advice() == ""


@pytest.mark.parametrize(("runs", "is_left_out"), [(2, False), (4, True)])
async def test_it_takes_more_runs_to_leave_a_lesson_out_if_they_are_less_alike(
    fleet, runs, is_left_out
):
    fleet.run(STALE, sh("make routes"), PASSES, times=2)
    for reason in ["big spring fair", "old quay party", "next school year", "wood boat show"][
        :runs
    ]:
        fleet.run(sh("make site"), task=f"Publish the handbook for the {reason}.")
    told = await fleet.advice(task="Publish the handbook for the autumn rowing regatta.")
    assert ("out of date" not in told) is is_left_out
    assert "What worked" not in told


async def test_only_a_task_that_needs_a_change_is_shown_how_to_make_it(fleet):
    for name in NAMES[:2]:
        fleet.run(*SALE, task=f"Put my old boat up for sale, says {name}.")
        fleet.run(tool("find_berth"))
    assert "`add_form()`" in await fleet.advice(task="Put my old boat up for sale, says Cy.")
    assert await fleet.advice(task="Paint my boat.") == WARNING.format(2)
    assert "`add_form()`" in await fleet.advice(NO_FORM, task="Paint my boat.")


async def test_a_change_that_nearly_every_run_makes_is_shown_to_any_task(fleet):
    fleet.run(*SALE, times=4)
    fleet.run(tool("find_berth"))
    assert "`add_form()`" in await fleet.advice()


async def test_a_change_that_like_runs_tried_only_after_an_error_is_not_shown(fleet):
    no_paint = tool("paint_boat", "Error: the yard has run out of paint")
    for name in NAMES[:3]:
        fleet.run(no_paint, *SALE, task=f"Have my boat painted in blue, says {name}.")
    told = await fleet.advice(task="Have my boat painted in blue, says Di.")
    assert "sell_boat" not in told
    assert "add_form" not in told
    assert WARNING.format(3) in await fleet.advice()


async def test_runs_that_made_a_call_only_when_told_of_it_do_not_keep_its_lesson_coming(fleet):
    fleet.run(STALE, sh("make routes"), PASSES, times=2)
    [fix] = [each for each in await fleet.lessons() if each.kind == "fix"]
    for name in NAMES[:2]:
        task = f"Publish the handbook's pages for {name}."
        fleet.run(sh("make routes"), PASSES, sh("make site"), task=task, told={fix.id: 0})
    assert "out of date" in await fleet.advice(task="Publish the handbook's pages for Di.")
    fleet.run(sh("make site"), task="Publish the handbook's pages for Cy.")
    assert "out of date" not in await fleet.advice(task="Publish the handbook's pages for Di.")
