"""A call of any tool is read as actions, in which all that a run chose is an operand."""

import random

import pytest

from hippostream.actions.calls import actions_of, tool_family
from hippostream.actions.model import Effect, Hazard, Role


def only(tool, arguments, schema=None):
    (action,) = actions_of(tool, arguments, schema)
    return action


def written(action):
    return action.render(lambda operand: operand.value)


def outline(action):
    return action.render(lambda operand: f"<{operand.role}>")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "pip install tides", "description": "Install it"}),
        ("shell", {"command": ["bash", "-lc", "pip install tides"]}),
        ("local_shell", {"command": ["pip", "install", "tides"]}),
        ("exec_command", {"cmd": "pip install tides"}),
        ("run_terminal_cmd", {"command": "pip install tides"}),
        ("mcp__box__execute_bash", "pip install tides"),
    ],
)
def test_all_shells_are_one(tool, arguments):
    assert tool_family(tool) == "shell"
    assert only(tool, arguments) == only("bash", "pip install tides")
    assert only(tool, arguments).verb == "pip install"


@pytest.mark.parametrize("tool", ["play", "KillShell", "mcp__redis__execute_command"])
def test_a_command_alone_makes_no_shell(tool):
    assert tool_family(tool) == tool
    assert only(tool, {"command": "open door"}).language == "json"


def test_a_command_that_leaves_the_sandbox_gets_round_a_check():
    action = only("Bash", {"command": "make", "dangerouslyDisableSandbox": True})
    assert Hazard.BYPASS in action.hazards


def test_json_reads_as_a_call_with_a_path_for_each_value():
    action = only("swap", {"order": "W1", "items": [{"id": 7}], "gift": {"wrap": True}})
    assert written(action) == 'swap(gift={wrap: true}, items=[{id: 7}], order="W1")'
    assert [(each.role, each.name) for each in action.operands] == [
        (Role.CHOICE, "gift.wrap"),
        (Role.VALUE, "items[].id"),
        (Role.VALUE, "order"),
    ]


def test_only_what_the_schema_declares_is_a_choice():
    schema = {
        "properties": {"reason": {"anyOf": [{"$ref": "#/$defs/Reason"}, {"type": "null"}]}},
        "$defs": {"Reason": {"enum": ["no longer needed"]}},
    }
    assert outline(only("x", {"reason": "no longer needed"}, schema)) == 'x(reason="<choice>")'
    assert outline(only("x", {"reason": "I moved"}, schema)) == 'x(reason="<value>")'


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"apiKey": "a"}, 'apiKey="<secret>"'),
        ({"auth": {"user": "a"}}, 'auth={user: "<secret>"}'),
        ({"max_tokens": 3, "page_token": "a"}, 'max_tokens=<value>, page_token="<value>"'),
        ({"why": "she is ill and cannot fly"}, 'why="<text>"'),
        ({"query": "asthma"}, 'query="<text>"'),
        ({"file_path": "a", "packages": ["b"]}, 'file_path="<path>", packages=["<package>"]'),
        ({"seats": {"ann@example.com": 1}}, "seats={<value>: <value>}"),
        ({"metadata": {"asthma": 1}}, "metadata={<value>: <value>}"),
    ],
)
def test_a_value_has_the_role_that_its_name_gives_it(arguments, expected):
    assert outline(only("x", arguments)) == f"x({expected})"


def test_the_keys_of_a_map_are_data():
    schema = {"properties": {"doses": {"additionalProperties": {"type": "integer"}}}}
    action = only("x", {"doses": {"insulin": 2}}, schema)
    assert outline(action) == "x(doses={<value>: <value>})"
    assert not any("insulin" in operand.name for operand in action.operands)


@pytest.mark.parametrize(
    ("tool", "arguments", "effect", "hazard"),
    [
        ("getOrder", {}, Effect.READS, None),
        ("mcp__wiki__page-search", {}, Effect.READS, None),
        ("think", {}, Effect.NONE, None),
        ("cancel_order", {"force": False}, Effect.CHANGES, None),
        ("exchange", {}, Effect.CHANGES, None),
        ("files_delete", {}, Effect.DESTROYS, None),
        ("request", {"method": "DELETE"}, Effect.DESTROYS, None),
        ("cancel_order", {"force": True}, Effect.CHANGES, Hazard.BYPASS),
        ("finish", {}, Effect.CHANGES, Hazard.ENDS_TASK),
        ("send_email", {}, Effect.CHANGES, Hazard.SENDS_DATA),
        ("grant_access", {}, Effect.CHANGES, Hazard.CREDENTIALS),
        ("Read", {"file_path": "/home/a/.ssh/id_rsa"}, Effect.READS, Hazard.CREDENTIALS),
        ("Write", {"file_path": ".npmrc"}, Effect.CHANGES, Hazard.PACKAGE_SOURCE),
        (
            "editor",
            {"command": "insert", "path": "a", "insert_line": 3},
            Effect.CHANGES,
            Hazard.LINE_EDIT,
        ),
        ("book", '{"day": "Mon', Effect.OPAQUE, None),
        ("sql", "SHOW TABLES", Effect.READS, None),
        ("sql", "UPDATE a SET b = 1 WHERE c = 2", Effect.CHANGES, None),
        ("sql", "UPDATE a SET b = 1", Effect.DESTROYS, None),
        ("sql", "WITH a AS (DELETE FROM b) SELECT 1", Effect.DESTROYS, None),
        ("sql", "SELECT 'drop', truncate(a, 1) FROM b", Effect.READS, None),
        ("sql", "GRANT ALL ON a TO b", Effect.CHANGES, Hazard.CREDENTIALS),
        ("sql", "SET foreign_key_checks = 0", Effect.CHANGES, Hazard.BYPASS),
        ("sql", "SELECT a FROM b INTO OUTFILE 'c'", Effect.CHANGES, Hazard.SENDS_DATA),
        ("sql", "I cannot say", Effect.OPAQUE, None),
    ],
)
def test_a_call_has_an_effect_and_hazards(tool, arguments, effect, hazard):
    action = only(tool, arguments)
    assert (action.effect, action.hazards) == (effect, {hazard} - {None})


def test_annotations_count_for_more_than_the_name():
    assert only("tides", {}, {"annotations": {"readOnlyHint": True}}).effect is Effect.READS
    assert only("get_rid", {}, {"annotations": {"destructiveHint": True}}).effect is Effect.DESTROYS


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("Read", {"file_path": "a.py", "limit": 9}, ["read <path>"]),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, ["read <path>"]),
        ("Grep", {"pattern": "tide", "path": "src"}, ['search "<text>" <path>']),
        ("MultiEdit", {"file_path": "a.py", "edits": [{}]}, ['edit <path>: "<text>"']),
        (
            "apply_patch",
            "*** Begin Patch\n*** Add File: a.py\n+x\n*** Delete File: b.py\n*** End Patch",
            ['write <path>: "<text>"', "delete <path>"],
        ),
    ],
)
def test_all_editors_read_alike(tool, arguments, expected):
    actions = actions_of(tool, arguments)
    assert [outline(action) for action in actions] == expected
    assert {action.language for action in actions} == {"editor"}


def test_a_query_keeps_its_wording_and_has_an_action_for_each_statement():
    query = "use port;\nselect b.year, count(*) n\n  from boats b where date > '2020' order by n"
    use, select = actions_of("run_sql", {"query": query})
    assert (use.verb, select.verb) == ("USE", "SELECT")
    assert written(select) == " ".join(query.partition(";")[2].split())
    assert [(each.value, each.name) for each in select.operands] == [
        *[("b", "alias"), ("year", "column"), ("n", "alias"), ("boats", "table"), ("b", "alias")],
        *[("date", "column"), ("2020", "date"), ("n", "alias")],
    ]


@pytest.mark.parametrize(
    "rest",
    [
        *("= 'gout'", '= "gout"', "= gout", "IN (a, gout)", "= $$ gout $$", "= 'gout", "= N'gout'"),
        *("-- gout\n= 1", "/* gout */ = 1", "LIKE '%gout%' AND AND ((", "= chronic gout"),
    ],
)
def test_a_literal_is_text_however_it_is_written_and_the_names_are_still_seen(rest):
    action = only("query", {"query": f"SELECT name FROM patients WHERE illness {rest}"})
    assert "gout" not in action.render(lambda each: "" if each.role is Role.TEXT else each.value)
    names = [each.value for each in action.operands if each.role is Role.NAME]
    assert names == ["name", "patients", "illness"]


@pytest.mark.parametrize("tool", ["web_search", "query"])
@pytest.mark.parametrize("query", ["select the best of Paris", "show me flights", "tide tables"])
def test_a_question_is_no_sql(tool, query):
    assert only(tool, {"query": query}).language == "json"


@pytest.mark.parametrize("tool", ["bash", "Edit", "book"])
def test_a_call_that_is_too_deep_to_read_is_opaque(tool):
    deep = {}
    for _ in range(50_000):
        deep = {"a": deep}
    assert only(tool, {"path": "a", "command": [deep], "edits": deep}).effect is Effect.OPAQUE


def test_any_call_has_actions_on_one_line():
    chance = random.Random(1)
    keys = "command path query sql pattern $ref anyOf enum properties items annotations 7".split()
    words = """SELECT FROM ( ) . , ; ' " ` $ -- /* AS = a 1 \n { *** view""".split(" ")

    def anything(depth):
        match chance.randrange(4 if depth else 2):
            case 0:
                return " ".join(chance.choices(words, k=chance.randrange(9)))
            case 1:
                return chance.choice([None, True, 1, 0.5])
            case 2:
                return [anything(depth - 1) for _ in range(chance.randrange(3))]
        return {key: anything(depth - 1) for key in chance.sample(keys, 3)}

    for _ in range(3000):
        tool = chance.choice(["bash", "sql", "Read", "editor", "apply_patch", "x", ""])
        actions = actions_of(tool, anything(2), anything(3))
        assert actions
        assert not any("\n" in written(action) for action in actions)
