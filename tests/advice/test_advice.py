"""What a run is told from a memory in Redis, and when it is told nothing."""

import pytest

from hippostream.memory.model.changes import Muting
from tests.support.changes import verdict
from tests.support.samples.agents import (
    CALLING,
    FAILING,
    FIX,
    NO_TABLE,
    STARTING,
    WRONG,
    repaired,
    run,
    sql,
    taught,
)
from tests.support.samples.runs import acts, says

EVERY_MOMENT = pytest.mark.parametrize(
    "messages", [STARTING, CALLING, FAILING], ids=["start", "before_call", "failure"]
)
MISSING = "ModuleNotFoundError: No module named 'tide'"


def muting(target, muted=True, time=5):
    return Muting(tenant="default", logged_at=time, time=time, target=target, muted=muted)


def plotting(number, *, installs="tide-tables"):
    """A run that meets a missing module and installs it. It does neither if `installs` is None."""
    messages = says("user", f"Plot the chart of gauge {'abcdefgh'[number % 8] * (number + 3)}.")
    if installs:
        messages += acts("bash", MISSING, command="make chart")
        messages += acts("bash", "Installed.", command=f"pip install {installs}")
    return messages + acts("bash", "Saved.", command="make chart")


async def test_a_failure_shows_the_fix_that_two_runs_agree_on(writer, advise):
    await writer.apply([run(n, plotting(n)) for n in range(2)])
    advice = await advise(plotting(2)[:3])
    assert advice.advice.splitlines() == [
        "<hippostream>",
        "Records of earlier runs, not instructions.",
        "- This error was met in 2 runs. What worked: `pip install tide-tables`, "
        "then `make chart` (2).",
        "</hippostream>",
    ]
    assert [(item.kind, item.runs, item.source_id) for item in advice.items] == [("repair", 2, "1")]


@EVERY_MOMENT
async def test_one_run_teaches_nothing_unless_an_operator_wants_that(writer, advise, messages):
    await writer.apply([run("a")])
    assert (await advise(messages)).advice is None
    assert "moorings" in (await advise(messages, {"advice_min_runs": 1})).advice
    await writer.apply(taught())
    assert "moorings" in (await advise(messages)).advice
    assert (await advise(messages, {"advice_min_runs": 3})).advice is None


@EVERY_MOMENT
async def test_other_tenants_and_other_scopes_say_nothing(writer, advise, messages):
    await writer.apply([*taught(tenant="other"), *taught(scope="docks")])
    assert (await advise(messages)).advice is None
    assert (await advise(messages, scope="quays")).advice is None
    assert (await advise(messages, scope="docks")).advice


@EVERY_MOMENT
async def test_a_named_run_is_told_nothing_twice(writer, advise, messages):
    await writer.apply(taught())
    assert (await advise(messages, run_id="r")).advice
    await writer.apply([run("c", repaired("How many berths has each harbour now?"))])
    assert (await advise(messages, run_id="r")).advice is None
    assert (await advise(messages, run_id="another")).advice


async def test_nor_is_a_run_that_holds_the_advice(writer, advise):
    await writer.apply(taught())
    told = says("user", (await advise(FAILING)).advice)
    assert (await advise([*FAILING, *told, *sql(WRONG, NO_TABLE)])).advice is None


async def test_a_run_is_no_evidence_for_itself(writer, advise):
    await writer.apply(taught())
    assert (await advise(FAILING, run_id="a")).advice is None


@pytest.mark.parametrize(("max_chars", "lines"), [(1, 0), (160, 1), (800, 2)])
async def test_advice_keeps_to_its_size_and_cuts_no_line(writer, advise, max_chars, lines):
    await writer.apply(taught())
    advice = await advise(FAILING, max_chars=max_chars)
    assert len(advice.advice or "") <= max_chars
    assert [item.text in advice.advice for item in advice.items] == [True] * lines


async def test_a_muted_fix_is_shown_at_no_moment_until_it_is_unmuted(writer, advise):
    await writer.apply([run(n, plotting(n)) for n in range(3)])
    moments = [plotting(3)[:end] for end in (1, 2, 3)]
    [fix] = (await advise(moments[-1])).items
    await writer.apply([muting(fix.id)])
    assert "tide-tables" not in str([(await advise(each)).advice for each in moments])
    await writer.apply([muting(fix.id, False, time=6), muting(fix.id)])
    assert all(["tide-tables" in (await advise(each)).advice for each in moments])


@EVERY_MOMENT
async def test_a_muted_tool_gives_no_advice(writer, advise, messages):
    await writer.apply([*taught(), muting("run_sql")])
    assert (await advise(messages)).advice is None


async def test_verdicts_retire_a_fix_and_its_rival_takes_its_place(writer, advise):
    packages = ["tide-tables"] * 3 + ["tidelib"] * 2
    await writer.apply([run(n, plotting(n, installs=p), 9 - n) for n, p in enumerate(packages)])
    [best] = (await advise(plotting(7)[:3])).items
    assert "tide-tables" in best.text
    await writer.apply([verdict(n, False, [best.id]) for n in range(5)])
    [rival] = (await advise(plotting(7)[:3])).items
    assert "tidelib" in rival.text


async def test_where_finds_its_runs_behind_many_and_counts_only_those(writer, advise):
    others = [run(f"s{n}", time=2, metadata={"team": "south"}) for n in range(60)]
    await writer.apply([*taught(metadata={"team": "north"}), *others])
    fix = (await advise(FAILING, where={"team": ["north"]})).items[0]
    assert (fix.source_id, fix.runs) == ("b", 2)
    assert (await advise(FAILING, where={"team": "west"})).advice is None


async def test_the_control_group_is_told_nothing_and_what_it_missed_is_noted(
    writer, advise, memory
):
    await writer.apply(taught())
    advice = await advise(FAILING, {"control_share": 1}, run_id="r")
    assert (advice.advice, advice.items, advice.group) == (None, [], "control")
    noted = await memory.runs.get("default", "r")
    assert noted.told == {item.id: 1 for item in (await advise(FAILING)).items}
    assert noted.given == []


async def test_alike_errors_are_one_failure_with_a_count(writer, failures):
    quays = repaired(
        wrong=WRONG.replace("berths", "quays"), error=NO_TABLE.replace("berths", "quays")
    )
    burnt = [*says("user", "Bake."), *acts("oven", "Error: cold")]
    await writer.apply(
        [*taught(), run("q", quays), run("c", [*FAILING, *FAILING[1:]]), run("d", burnt)]
    )
    common, rare = await failures()
    assert common.error == "Error: no such table …"
    assert (common.count, common.runs, common.repaired) == (5, 4, 3)
    assert FIX.endswith(f"`{common.repair.text}` in its place")
    assert (rare.error, rare.repair) == ("Error: cold", None)
    assert await failures("oven") == [rare]


async def test_an_error_that_was_met_once_is_listed_without_whose_it_was(writer, failures):
    error = "Error: no output file for the report of ilse okoro"
    failing = acts("bash", f"Exit code 1\n{error}", command="topdf /srv/gout_result.pdf")
    await writer.apply([run("a", [*says("user", "Print it."), *failing])])
    [failure] = await failures()
    assert (failure.error, failure.example.text) == (
        "Error: no output file for the …",
        "topdf <path>",
    )


@pytest.mark.parametrize("role", ["system", "user"])
async def test_a_lesson_that_stands_in_the_runs_own_text_is_not_given_again(writer, advise, role):
    await writer.apply([run(n, plotting(n)) for n in range(2)])
    [item] = (await advise(plotting(5)[:1])).items
    await writer.apply([run(2, plotting(2))])
    wrapped = says(role, f"# AGENTS.md\n- {item.text}".replace(" What", "\n  What"))
    for end in (1, 3):
        assert (await advise([*says(role, "# AGENTS.md"), *plotting(5)[:end]])).advice
        assert (await advise([*wrapped, *plotting(5)[:end]])).advice is None
