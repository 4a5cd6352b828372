"""What most runs had to find out is said at the start."""

from tests.lessons.fleet import before, fails, sh, tool, user
from tests.support.samples.runs import says


async def test_how_the_tests_are_run_is_a_practice_and_looking_around_is_none(fleet):
    for name in ("alpha", "beta", "gamma"):
        fleet.run(
            sh("ls -la && cat README.md && git status"),
            sh(f"cat > try.py <<'EOF'\nprint('{name}')\nEOF\npython try.py"),
            sh("python3 tools/codegen.py"),
            sh(f"PROFILE=offline python3 -m unittest tests/{name}.py 2>&1 | tail"),
            sh("git add -A && rm try.py && echo done"),
        )
    assert (await fleet.advice()).splitlines() == [
        "Most runs here have run `python3 tools/codegen.py` (3).",
        "Most runs here have run `PROFILE=offline python3 -m unittest <path>` (3).",
    ]


async def test_what_any_agent_tries_first_is_no_practice(fleet):
    for name in ("alpha", "beta"):
        fleet.run(sh(f"python -m pytest tests/{name}.py -xq"), sh("go test -tags=offline"))
        fleet.run(sh(f"pytest {name}.py"), sh("go test -tags=offline"), task=f"Check {name}.py.")
    assert await fleet.advice() == "Most runs here have run `go test -tags=offline` (4)."


async def test_what_few_runs_did_is_no_practice(fleet):
    fleet.run(sh("make bench"), times=2)
    fleet.run(sh("ls"), times=5)
    assert await fleet.advice() == ""


async def test_runs_that_ended_before_their_first_result_do_not_count(fleet):
    fleet.run(sh("make bench"), times=2)
    fleet.run(before(sh("ls")), times=5)
    assert await fleet.advice() == "Most runs here have run `make bench` (2)."


async def test_a_practice_lapses_when_it_stops_working(fleet):
    fleet.run(sh("make check"), times=9)
    assert "make check" in await fleet.advice()
    fleet.run(fails("make check", "make: *** No rule to make target 'check'.  Stop."), times=2)
    assert "Most runs" not in await fleet.advice()


async def test_a_practice_holds_only_in_its_scope_and_for_every_shell(fleet):
    fleet.run(sh("make check"), times=2, scope="docks")
    assert await fleet.advice(scope="quays") == ""
    assert "make check" in await fleet.advice(scope="docks", tools=["exec_command"])


async def test_each_new_request_of_a_conversation_is_a_start(fleet):
    fleet.run(sh("make check"), times=2)
    assert "make check" in await fleet.advice(says("assistant", "Done."), user("Now the other."))


async def test_a_recurring_task_shows_its_way_and_a_failed_run_is_no_example(fleet):
    way = tool("find_member"), tool("freeze_card"), tool("order_card")
    for colour in ("red", "blue"):
        fleet.run(*way, task=f"My {colour} card was stolen, block it and send another.")
    for colour in ("grey", "pink"):
        task = f"My {colour} card was stolen, block it and send another."
        fleet.run(tool("find_member"), tool("close_account"), task=task, outcome="incorrect")
    assert await fleet.advice(task="My card was stolen, block it and send another.") == (
        "In tasks like this one, 2 runs called "
        "`find_member`, then `freeze_card`, then `order_card`."
    )
    assert await fleet.advice(task="What are your opening hours?") == ""
