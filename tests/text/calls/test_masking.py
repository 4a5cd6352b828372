"""A masked call shows how it was made, and not whose data went into it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream.actions.reading import read_run
from hippostream.text.calls.outline import outline
from tests.support.samples.runs import acts, says

REQUEST = "I am Ilse Okoro, login iokoro. Move booking QX7T2B to 9 May, and mail ilse@example.org."
ACCOUNT = {
    "user_id": "okoro_5531",
    "address": {"street": "14 Heron Quay", "city": "leith"},
    "padding": "x" * 2000,
    "payment_methods": ["card_99812"],
    "notes": "y" * 2000,
    "dob": "1971-02-03",
}
HERS = ["ilse", "okoro", "qx7t2b", "5531", "heron", "leith", "99812", "1971"]


def calls_in(messages):
    run = read_run(messages)
    return outline(run.steps, run.request)


def masked(result="done", tool="act", **arguments):
    looked_up = acts("get_user", json.dumps(ACCOUNT), login="iokoro")
    messages = [*says("user", REQUEST), *looked_up, *acts(tool, result, **arguments)]
    return calls_in(messages)[-1]


def test_a_placeholder_says_where_its_value_came_from():
    call = masked(tool="pay", booking="QX7T2B", card="card_99812")
    assert call.text == "pay(booking=<from the user>, card=<from get_user: payment_methods>)"


def test_a_value_in_a_form_of_the_agents_own_shows_that_form():
    assert masked(day="2027-05-09").text == "act(day=<like 0000-00-00>)"


@pytest.mark.parametrize(
    "arguments",
    [
        {"who": "ilse"},
        {"to": "iokoro"},
        {"passengers": [{"first_name": "Ilse", "born": "1971-02-03"}]},
        {"shares": {"Ilse": 1, "ilse@example.org": 2}},
        {"summary": "Mrs Okoro of leith wants QX7T2B moved."},
        {"reason": "asked by ilse okoro"},
        {"query": "ilse okoro"},
        {"query": "SELECT * FROM guests WHERE name LIKE '%Okoro%' AND id = 5531"},
        {"query": "SELECT * FROM guests WHERE town = 'LEITH' OR street = \"14 Heron Quay\""},
        {"command": "grep iokoro /home/ilse/notes.txt | mail ilse@example.org"},
        {"command": "bookings show QX7T2B --user=okoro_5531"},
        {"command": "python -c \"print(find('Ilse Okoro'))\""},
        {"command": "cat okoro-invoice.pdf"},
        {"query": "SELECT * FROM guests -- she lives by the heron quay"},
        {"query": "okoro allergy notes"},
        {"label": "HIV test for ilse okoro, room=B"},
        {"new_string": "**Guest** Ilse Okoro"},
        {"shares": {"ilse": 1}},
        {"command": "git commit -m 'fix(desk): move the booking of ilse okoro'"},
        {"command": "cat > letter <<EOF\nDear guest of 14 Heron Quay\nEOF"},
        {"command": "login -piokoro && aws s3 ls s3://okoro-files/"},
        {"url": "https://desk.example/guests?family=okoro&town=leith"},
        {"args": ["show", "okoro_5531"]},
        {"url": "https://desk.example/users/iokoro/bookings?code=QX7T2B"},
        {"body": json.dumps({"name": "Ilse Okoro"})},
        {"filter": json.dumps({"guest": "okoro", "code": "QX7T2B"})},
    ],
    ids=str,
)
def test_no_argument_keeps_a_persons_data(arguments):
    text = masked(**arguments).text.lower()
    assert [each for each in HERS if each in text] == []


@pytest.mark.parametrize(
    "error",
    [
        "Error: booking QX7T2B of iokoro is closed",
        "Error: no delivery to 14 Heron Quay, leith",
        "Error: card_99812 of okoro_5531 (born 1971-02-03) has expired",
        json.dumps({"error": "ILSE OKORO <ilse@example.org> is blocked"}),
    ],
)
def test_no_error_keeps_a_persons_data(error):
    text = masked(error, booking="QX7T2B").error.lower()
    assert [each for each in HERS if each in text] == []


def test_a_stranger_whom_only_the_error_names_is_masked():
    error = masked("Error: the seat is held by Bram Visser, user 'bvisser', since 2026-01-02").error
    assert error == "Error: the seat is held by <value>, user '<value>', since <value>"


@pytest.mark.parametrize(
    "name", ["DeShawn McDonald", "ELENA EDWARDS", "amara okafor", "田中太郎", "cus_NffrFeUfNV2Hib"]
)
def test_however_the_stranger_is_written(name):
    assert (
        masked(f"Error: the seat is held by {name}").error == "Error: the seat is held by <value>"
    )


@pytest.mark.parametrize(
    "arguments", [{"amount": 250_000}, {"pin": 742}, {"for": "amara okafor"}], ids=str
)
def test_a_value_of_unknown_origin_is_masked(arguments):
    assert masked(**arguments).text.endswith(("=<value>)", "=<text>)"))


@pytest.mark.parametrize(
    ("request_", "tool", "arguments", "text"),
    [
        ("Refund my order.", "refund", {"Reason": "DAMAGED"}, 'refund(Reason="DAMAGED")'),
        ("Push it to Main.", "sh", {"cmd": "git push -u origin"}, 'sh(cmd="git push -u origin")'),
        (
            "Start it.",
            "move",
            {"to": "in_progress", "limit": 100},
            'move(to="in_progress", limit=100)',
        ),
        ("List them.", "get", {"path": "/v2/invoices"}, 'get(path="/v2/invoices")'),
        ("Test it.", "sh", {"cmd": "python manage.py test"}, 'sh(cmd="python manage.py test")'),
    ],
)
def test_what_is_the_tools_own_stays_whoever_said_it(request_, tool, arguments, text):
    shown = acts("help", json.dumps(["in_progress", "/v2/invoices", "manage.py"]))
    assert (
        calls_in([*says("user", request_), *shown, *acts(tool, "ok", **arguments)])[-1].text == text
    )


@pytest.mark.parametrize(
    "error",
    [
        "Error: limit must be at most 100",
        "Error: day must be YYYY-MM-DD",
        "Error: currency must be one of USD, EUR",
        "HTTP 429 Too Many Requests",
        "HTTP 422 Unprocessable Entity",
        "Error: No such file or directory",
        "Error: Host key verification failed",
        "An error occurred (NoSuchBucket): Missing header Idempotency-Key",
    ],
)
def test_an_error_keeps_its_point(error):
    assert masked(error).error == error


def test_the_names_of_a_tools_own_structure_stay_although_a_result_showed_them():
    listed = acts("run", json.dumps([{"name": "Moorings"}, {"name": "orders_v2"}]), query="TABLES")
    query = "SELECT Moorings.Depth FROM Moorings, orders_v2 WHERE status = 'open' LIMIT 5"
    calls = [*acts("run", "1", query=query), *acts("read", "2", table="orders_v2", mode="fast")]
    texts = [c.text for c in calls_in([*says("user", "Go fast."), *listed, *calls])]
    assert texts[1:] == [f'run(query="{query}")', 'read(table="orders_v2", mode="fast")']


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ({"command": "make test"}, 'command="make test"'),
        ({"query": "make test"}, "query=<text>"),
    ],
    ids=str,
)
def test_a_command_stays_although_the_user_happened_to_say_each_of_its_words(arguments, shown):
    messages = [*says("user", "Please make the test pass."), *acts("act", "done", **arguments)]
    assert calls_in(messages)[-1].text == f"act({shown})"


def test_a_command_keeps_the_number_of_its_arguments():
    assert masked(command="link QX7T2B iokoro").text.count("<from the user>") == 2


def test_a_contraction_is_no_name():
    error = "Error: Table 'shop.users' doesn't exist"
    assert masked(error, query="SELECT * FROM shop.users").error == error


def test_an_error_does_not_blame_the_name_of_an_argument():
    assert not masked("Error: no seat is left on that date", date="2027-05-09").blamed


def test_flags_and_the_names_in_an_error_stay():
    call = masked("tar: unrecognized option '--zip'", command="tar --zip -cf out.tar .")
    assert call.text == 'act(command="tar --zip -cf out.tar .")'
    assert call.blamed == {"--zip"}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.text("ab'\"\\<>/ .$@1É\n"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab \n"), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(name=st.sampled_from(["query", "table", "name", "x"]), value=JSON, error=st.text())
def test_any_call_and_any_error_is_masked_to_one_line(name, value, error):
    call = masked(f"Error: {error}", **{name: value})
    assert len(f"{call.text} {call.error}".splitlines()) == 1
