"""A call is warned of in the state, or with the arguments, in which it has kept failing."""

import json

import pytest

from tests.lessons.fleet import before, fails, sh, tool, user


def parcel(number, status):
    return tool("get_parcel", {"parcel_id": f"P{number}000", "status": status}, id=f"P{number}000")


def reroute(number, result="ok"):
    return tool("reroute", result, id=f"P{number}000")


def teach_states(fleet):
    for n in (1, 2):
        recall = tool("recall_parcel", id=f"P{n}000")
        fleet.run(parcel(n, "shipped"), reroute(n, "Error: not possible now"), recall, reroute(n))
        fleet.run(parcel(n + 4, "packed"), reroute(n + 4))


async def test_a_state_is_warned_of_and_another_is_not(fleet):
    teach_states(fleet)
    assert await fleet.advice(parcel(9, "shipped"), before(reroute(9))) == (
        "About this call: "
        '`reroute` gave "Error: not possible now" while `status` was "shipped", in 2 runs. '
        'What worked: `recall_parcel(id="<from get_parcel: parcel_id>")`, then `reroute` (2).'
    )
    assert await fleet.advice(parcel(9, "packed"), before(reroute(9))) == ""
    assert await fleet.advice(parcel(8, "shipped"), parcel(9, "packed"), before(reroute(9))) == ""


async def test_a_run_that_has_applied_the_fix_is_not_warned(fleet):
    teach_states(fleet)
    recalled = tool("recall_parcel", id="P9000")
    assert await fleet.advice(parcel(9, "shipped"), recalled, before(reroute(9))) == ""


async def test_the_start_names_it_whatever_the_task_and_keeps_to_the_tools_on_offer(fleet):
    teach_states(fleet)
    fleet.run(tool("say_hello"), times=30)
    assert '`status` was "shipped"' in await fleet.advice(tools=["reroute", "recall_parcel"])
    assert await fleet.advice(tools=["say_hello"]) == ""


async def test_an_argument_that_must_not_be_there(fleet):
    bad = tool("add_page", "Error: body failed validation", title="T", icon="star")
    fleet.run(bad, tool("add_page", title="T"), times=2)
    assert "`add_page` with `icon` gave" in await fleet.advice(before(bad))
    assert await fleet.advice(before(tool("add_page", title="U"))) == ""


async def test_a_list_that_was_given_as_a_string(fleet):
    bad = tool("tag", "Error: wrong type of labels", labels='["a"]')
    fleet.run(bad, tool("tag", labels=["a"]), times=2)
    assert 'What worked: `tag(labels=["<value>"])`' in await fleet.advice(before(bad))
    assert await fleet.advice(before(tool("tag", labels=["b"]))) == ""


async def test_a_call_that_fails_before_another_though_many_runs_know_that(fleet):
    early = tool("list_bills", "Error: no session is open")
    fleet.run(early, tool("open_session"), tool("list_bills"), times=2)
    fleet.run(tool("open_session"), tool("list_bills"), times=5)
    assert "What worked: `open_session()`" in await fleet.advice(before(early))
    assert await fleet.advice(tool("open_session"), before(early)) == ""


async def test_wrong_ids_are_no_fault_of_the_tool(fleet):
    fleet.run(
        tool("get_bill", "Error: no such bill", id="B1111"), tool("get_bill", id="B2222"), times=3
    )
    assert await fleet.advice(before(tool("get_bill", id="B3333"))) == ""


async def test_a_warning_lapses_once_the_call_works(fleet):
    absent = fails("tox", "bash: tox: command not found")
    fleet.run(absent, sh("bin/check"), times=9)
    assert "`bin/check`" in await fleet.advice(before(absent))
    fleet.run(sh("tox", "passed"))
    assert await fleet.advice(before(absent)) == ""


async def test_a_name_that_failed_is_warned_of_with_the_tables_of_like_tasks(fleet):
    def query(text, result="[]"):
        return tool("run_sql", result, query=text)

    wrong = query("SELECT depth FROM berths", "Error: no such table: berths")
    right = query("SELECT m.draught FROM moorings m JOIN quays q ON q.id = m.quay")
    for task in ("How deep is the deepest berth?", "How deep is each berth?"):
        fleet.run(wrong, right, task=task)
    fleet.run(query("SELECT title FROM books"), task="How many books are there?")
    assert await fleet.advice(before(wrong), task="How deep is this berth?") == (
        "Queries with `berths` failed in 2 runs. "
        "In 2 runs of like tasks, queries worked on `moorings(draught, quay)`, `quays(id)`."
    )
    assert await fleet.advice(before(right), task="How deep is this berth?") == ""


async def test_a_forbidden_table_is_warned_of_whatever_the_task(fleet):
    denied = "ERROR: permission denied for table salaries"
    forbidden = tool("run_sql", denied, query="SELECT band FROM salaries")
    fleet.run(forbidden, tool("run_sql", "[]", query="SELECT band FROM pay_bands"), times=2)
    assert "What worked: `pay_bands` in its place" in await fleet.advice(before(forbidden))


async def test_a_long_call_still_shows_what_was_changed(fleet):
    text = {"type": "paragraph", "paragraph": {"rich_text": [{"text": {"content": "Hi"}}]}}
    error = {"object": "error", "status": 400, "message": "body.children[0] should be an object"}
    bad = tool(
        "append_blocks", error, block_id="9f1c22", after="77aa01", children=[json.dumps(text)]
    )
    fleet.run(
        bad, tool("append_blocks", block_id="9f1c22", after="77aa01", children=[text]), times=2
    )
    assert "with `children[]` not as a string" in await fleet.advice(before(bad))


async def test_a_rare_error_is_not_named_to_an_agent_that_may_lack_its_tool(fleet):
    teach_states(fleet)
    fleet.run(tool("say_hello"), times=30)
    assert await fleet.advice(task="Sum these figures.") == ""


async def test_what_worked_in_one_state_is_not_named_for_another(fleet):
    teach_states(fleet)
    for n in (3, 4):
        fleet.run(parcel(n, "lost"), reroute(n, "Error: not possible now"))
    assert (await fleet.advice(parcel(9, "lost"), before(reroute(9)))).endswith(
        '"lost", in 2 runs.'
    )


async def test_a_read_is_not_warned_of_once_its_fix_has_been_applied(fleet):
    failed = fails("terraform plan", "│ Error: the backend is not set up")
    fleet.run(failed, sh("terraform init"), sh("terraform plan"), times=2)
    assert '"Error: the backend is not set up"' in await fleet.advice(before(failed))
    assert await fleet.advice(sh("terraform init"), before(failed)) == ""


REFUSED = "The user doesn't want to proceed with this tool use."


@pytest.mark.parametrize(
    ("steps", "is_corrected"),
    [
        ([sh("go test ./...", f"{REFUSED} To tell you how, the user said:\nuse make")], True),
        ([sh("go test ./...", REFUSED), user("No, go test is slow. Use make.")], True),
        ([sh("go test ./..."), user("Use make in place of go test.")], True),
        ([sh("go test ./..."), user("After go test we should also run make.")], False),
    ],
)
async def test_a_user_corrects_a_call_in_refusing_it_or_afterwards(fleet, steps, is_corrected):
    fleet.run(*steps, sh("make test ./..."), times=2)
    assert ("Users corrected `go test`" in await fleet.advice(before(steps[0]))) is is_corrected
