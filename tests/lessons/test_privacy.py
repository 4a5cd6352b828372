"""A value is shown only if it belongs to the tools, and different people's runs had it."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lessons.fleet import Fleet, fails, sh, tool, user

SOCKET = "ERROR 2002 (HY000): Can't connect through socket"
WORDS = "asthma gout okoro lindqvist mercer 84500 zürich divorce".split()


def connecting(password="hunter2x"):
    return (
        fails(f'mysql -uroot -p{password} -e "select 1"', SOCKET),
        sh(f'mysql -uroot -p{password} --protocol=tcp -e "select 1"', "1"),
    )


async def test_a_secret_is_never_freed_however_many_runs_share_it(fleet):
    fleet.run(*connecting(), times=5)
    assert '`mysql -uroot -p<secret> --protocol=tcp -e "<text>"`' in await fleet.advice()


async def test_paths_in_the_repository_and_a_shells_syntax_are_no_placeholders(fleet):
    fleet.run(sh("cd /work && flake8 /work/django/ >/dev/null 2>&1 && echo ok"), times=2)
    assert "`flake8 django/ >/dev/null`" in (await fleet.advice()).replace("> ", ">")


@pytest.mark.parametrize(
    ("first", "second", "asker", "is_told"),
    [
        ({"subject": "ann"}, {"subject": "bob"}, {"subject": "cy"}, True),
        ({"subject": "ann"}, {"subject": "ann"}, {"subject": "ann"}, True),
        ({"subject": "ann"}, {"subject": "ann"}, {"subject": "cy"}, False),
        ({"subject": "ann", "task": "Go."}, {"subject": "ann"}, {"task": "Go."}, False),
        ({"subject": "ann", "task": "Go."}, {"subject": "bob", "task": "Go."}, {}, True),
        ({"task": "Go."}, {"task": "Go."}, {}, False),
        ({"task": "I am ann@example.org."}, {"task": "Again ann@example.org here."}, {}, False),
    ],
)
async def test_one_persons_runs_teach_that_person_alone(fleet, first, second, asker, is_told):
    fleet.run(*connecting(), **first)
    fleet.run(*connecting(), **second)
    assert bool(await fleet.advice(connecting()[0], **asker)) is is_told


async def test_runs_that_share_a_customers_id_are_one_person(fleet):
    fleet.run(tool("get_member", customer_id="C-88121"), *connecting(), times=2)
    assert await fleet.advice(connecting()[0]) == ""


async def test_a_value_from_the_system_prompt_is_shown_only_to_a_run_that_has_it(fleet):
    steps = fails("make push", "Error: no target is set"), sh("make push TARGET=corvid")
    fleet.run(*steps, times=3, system="Always deploy to corvid.")
    assert "corvid" not in await fleet.all_advice(steps[0])
    assert "TARGET=corvid" in await fleet.advice(steps[0], system="Always deploy to corvid.")


async def test_a_value_that_the_schema_declares_is_shown_and_another_is_not(fleet):
    schema = {"properties": {"lane": {"enum": ["slow", "swift"]}, "depot": {"type": "string"}}}
    bad = tool("book", "Error: that is not available", lane="slow", depot="corvid")
    tools = [{"name": "book", "input_schema": schema}]
    fleet.run(bad, tool("book", lane="swift", depot="corvid"), times=2, tools=tools)
    asked = tool("book", "Error: that is not available", lane="slow", depot="wren")
    assert '`book(depot="<value>", lane="swift")`' in await fleet.advice(asked, tools=tools)


def planted(said, recorded, literal, document):
    """A run with somebody's values in every place, each of which has come from that person."""
    return (
        user(f"It is about {said}."),
        tool("get_file", {"file_id": "F12345", "note": recorded}, id="F12345"),
        tool(
            "run_sql",
            "Error: no such table: visit",
            query=f"SELECT a FROM visit WHERE b = '{literal}'",
        ),
        tool("run_sql", "[]", query=f"SELECT a FROM visits WHERE b = '{literal}' -- {said}"),
        fails(f"report {said} notes/{recorded}.md", f"Error: no index for {said} or {literal}"),
        sh(f"make index TOPIC={recorded} && cp /srv/{document}.txt {document}.pdf"),
        sh(f"report {said} notes/{recorded}.md --all"),
        tool("file_claim", f"Error: '{recorded}' is not covered", topic=recorded, who=said),
        tool("file_appeal", topic=recorded, who=said, extra={said: 1}),
    )


@settings(max_examples=25)
@given(
    st.lists(st.tuples(*[st.sampled_from(WORDS[:4])] * 4), min_size=2, max_size=4), st.booleans()
)
def test_no_persons_value_reaches_a_third_even_if_two_people_share_it(people, are_named):
    fleet = Fleet()
    for number, values in enumerate([*people, people[0]]):
        fleet.run(*planted(*values), subject=f"person-{number}" if are_named else None)
    _, *steps = planted(*WORDS[4:])
    advice = asyncio.run(fleet.all_advice(*steps, subject="third"))
    assert "visits" in advice
    assert [word for word in WORDS[:4] if word in advice] == []


async def test_a_value_that_an_error_asks_for_is_shown(fleet):
    bad = tool("export", "Error: layout must be one of 'wide', 'narrow'", layout="tall")
    fleet.run(bad, tool("export", layout="narrow"), times=2)
    assert '`export(layout="narrow")`' in await fleet.advice(bad)


@pytest.mark.parametrize(
    "source",
    [
        sh("cat intake.txt", "Seen today: okoro"),
        sh("psql -c 'select a from b'", "okoro"),
        sh("bin/whois", '{"last_name": "okoro"}'),
        sh("gh issue list --assignee okoro"),
        tool("look_up", "It is okoro"),
        tool("look_up", {"condition_type": "okoro"}),
        tool("look_up", "Error: that is not for patient Okoro"),
        user("It is okoro."),
    ],
)
async def test_a_value_is_not_freed_from_wherever_two_people_had_it(fleet, source):
    def steps(value):
        yield from (fails(f"bin/report {value}", "Error: no layout"), sh(f"bin/report {value} -w"))
        yield from (tool("claim", "Error: no reason is given"), tool("claim", reason=value))

    for subject in ("ann", "bob"):
        fleet.run(source, *steps("okoro"), subject=subject)
    advice = await fleet.all_advice(*steps("wren"), subject="cy")
    assert "claim(reason=" in advice
    assert "okoro" not in advice.lower()
