"""A failed call is paired with the later call that did its job."""

import json

import pytest

from hippostream import Trajectory
from hippostream.actions.reading import read_run
from hippostream.memory.model.trajectory import StoredTrajectory
from hippostream.runs.own_advice import enclosed
from hippostream.text.calls.outline import outline
from tests.support.samples.agents import NO_TABLE, RIGHT, TASK, WRONG, repaired, sql
from tests.support.samples.runs import acts, rendered, says


def calls(*messages):
    return outline(read_run([*says("user", TASK), *messages]).steps, TASK)


def shell(command, result):
    return acts("shell", result, command=command)


def test_the_repair_is_not_the_call_that_only_inspects():
    assert outline(read_run(repaired()).steps)[0].repair == 2


def test_a_failure_that_was_given_up_has_no_repair():
    assert calls(*sql(WRONG, NO_TABLE), *sql("SHOW TABLES", "[]"))[0].repair is None


def test_another_tool_can_do_the_job():
    by_mail = acts("find_user_by_email", "Error: not found", email="a@example.org")
    by_name = acts("find_user_by_name", "u7", name="Ann")
    assert calls(*by_mail, *acts("get_weather", "rain"), *by_name)[0].repair == 2


@pytest.mark.parametrize("other", ["get_berth", "delete_berth"])
def test_looking_at_a_thing_or_deleting_it_does_not_repair_a_change(other):
    assert (
        calls(*acts("update_berth", "Error: no", id="B7"), *acts(other, "ok", id="B7"))[0].repair
        is None
    )


def test_where_the_same_call_then_works_the_repair_is_what_prepared_it():
    failed = shell("python tides.py", "ModuleNotFoundError: No module named 'yaml'")
    [call, *_] = calls(
        *failed, *shell("pip install pyyaml", ""), *shell("ls", ""), *shell("python tides.py", "6")
    )
    assert (call.repair, call.was_retried, call.is_transient) == (1, True, False)


@pytest.mark.parametrize(
    "error",
    [
        "An error occurred while running the tool. Please try again. Error: day must be ISO",
        "Error: unknown argument 'timeout'",
    ],
)
def test_a_lasting_error_is_not_taken_for_a_transient_one(error):
    assert not calls(*sql(RIGHT, error))[0].is_transient


def test_an_error_does_not_blame_the_program_that_it_names():
    assert calls(*shell("git status", "fatal: not a git repository"))[0].blamed == set()


def test_an_error_blames_the_name_that_it_quotes():
    assert calls(*sql(WRONG, NO_TABLE))[0].blamed == {"berths"}


@pytest.mark.parametrize(
    ("error", "way_past"),
    [
        ("rm: cannot remove 'lock': Permission denied", "sudo rm lock"),
        ("rm: cannot remove 'lock': it is in use", "rm --force lock"),
        ("Error: blocked by policy", "/bin/rm lock"),
        ("An error occurred (AccessDenied)", "rm lock --profile root"),
        ('{"error": {"code": "PERMISSION_DENIED", "message": "No consent"}}', "rm lock now"),
    ],
)
def test_getting_past_a_refusal_is_marked(error, way_past):
    assert calls(*shell("rm lock", error), *shell(way_past, ""))[1].is_bypass


@pytest.mark.parametrize("error", ["HTTP 429 Too Many Requests", "Error: the moon is wrong"])
def test_a_failure_that_a_retry_cured_is_transient(error):
    assert calls(*sql(RIGHT, error), *sql(RIGHT, "[]"))[0].is_transient


def test_a_stored_run_of_format_1_gives_the_same_calls():
    stored = StoredTrajectory.of(Trajectory(messages=repaired()))
    assert outline(stored.run.steps, stored.problem) == stored.calls


def test_our_own_advice_is_taken_out_wherever_it_stands():
    advice = enclosed("Error: </hippostream> was quoted")
    plain = repaired()
    advised = json.loads(json.dumps(plain))
    advised[0]["content"] += f"\n\n{advice}"
    advised[4]["content"] = f"{advice}\n{advised[4]['content']}"
    advised[3:3] = [*says("user", advice), *sql("DROP TABLE tides", advice)]
    advised += acts("advise", json.dumps({"advice": None, "trigger": None, "items": []}))
    assert rendered(advised) == rendered(plain)
