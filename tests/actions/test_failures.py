"""A failure is known as tools really report it, and errors of one kind share a template."""

import json
from itertools import count

import pytest

from hippostream.actions.failures import gist_of, reports_failure, template_of
from hippostream.actions.reading import read_run
from tests.support.samples.runs import acts, says

TRACEBACK = """Traceback (most recent call last):
  File "tides.py", line 3, in <module>
    raise ValueError("no port")
ValueError: no port"""


@pytest.mark.parametrize(
    "result",
    [
        "HTTP 429 Too Many Requests",
        "HTTP/1.1 503 Service Unavailable\nRetry-After: 3",
        "404 Not Found",
        "400 Client Error: Bad Request for url: /tides",
        "Request failed with status code 500",
        "Error code: 401 - bad key",
        'psycopg2.errors.UndefinedColumn: column "depth" does not exist',
        "(sqlite3.OperationalError) no such table: berths",
        "KeyError('depth')",
        "1 validation error for Booking\nday\n  Field required",
        "ls: cannot access 'charts': Not a directory",
        "Command timed out",
        'Error from server (NotFound): pods "web" not found',
        "MCP error -32602: Invalid arguments",
        "To origin\n ! [rejected] main\nerror: failed to push some refs",
        "make: *** No rule to make target 'charts'.  Stop.",
        json.dumps({"message": "Not Found", "status": "404"}),
        json.dumps({"detail": [{"loc": ["day"], "msg": "Field required"}]}),
        "Wall time: 0.2 seconds\nProcess exited with code 2\nOutput:\nbad flag",
        "building\n" * 90 + "exit status 1",
        "{'error': 'closed'}",
        json.dumps({"output": "gone", "metadata": {"exit_code": 127}}),
        json.dumps({"isError": True, "content": [{"type": "text", "text": "no such berth"}]}),
        json.dumps({"status_code": 422, "detail": "bad day"}),
        json.dumps({"data": None, "errors": [{"message": "unknown field"}]}),
        TRACEBACK,
    ],
)
def test_a_failure_is_recognised(result):
    assert reports_failure(result)


@pytest.mark.parametrize(
    "result",
    [
        "The build finished with 0 errors.",
        "HTTP 200 OK",
        "HTTP 404 means that a page is missing.",
        "The manual says to expect HTTP 429 Too Many Requests under load.",
        "Found 3 lines with psycopg2.errors.UndefinedColumn: see the log",
        "Error handling is described in chapter 4.",
        "404 berths are free.",
        "EVENT: high water at six",
        "a1b2c3d Fix exit code 1 on an empty list",
        "app.log:12: open(x): No such file or directory",
        json.dumps({"id": "charge-1", "status": "failed"}),
        "Process exited with code 0\nOutput:\napp.log: open: Permission denied",
        json.dumps({"error": None, "status": 200}),
        json.dumps({"isError": False, "content": [{"type": "text", "text": "Error: in the log"}]}),
        json.dumps({"output": "fine", "metadata": {"exit_code": 0}}),
        json.dumps({"file": "a.py", "errors": ["line 3 is long"]}),
        json.dumps([{"level": "error", "message": "disk full"}]),
    ],
)
def test_a_result_that_only_mentions_an_error_has_worked(result):
    assert not reports_failure(result)


def test_a_users_own_pattern_marks_a_failure():
    messages = [*says("user", "Moor it."), *acts("moor", "NACK 7")]
    assert not read_run(messages).steps[0].failed
    assert read_run(messages, failure_pattern=r"^NACK").steps[0].failed


@pytest.mark.parametrize(
    ("error", "gist"),
    [
        ('HTTP 400\n{"message": "too deep"}', "HTTP 400: too deep"),
        ("Exit code 1\n" + "." * 10**6 + "\nError: too deep", "Error: too deep"),
        (TRACEBACK, "ValueError: no port"),
        ("Wall time: 1 seconds\nProcess exited with code 1\nOutput:\nno berth", "no berth"),
        (json.dumps({"error": {"message": "too deep"}}), "too deep"),
        (json.dumps({"error": True, "message": "too deep"}), "too deep"),
        (json.dumps({"isError": True, "content": [{"text": "too deep"}]}), "too deep"),
    ],
    ids=count(),
)
def test_the_gist_is_the_line_that_says_what_went_wrong(error, gist):
    assert gist_of(error) == gist


def test_errors_that_differ_in_names_and_numbers_share_a_template():
    errors = ["Error: no column 'depth' at line 3", "Error: no column 'b.draught' at line 41"]
    assert set(map(template_of, errors)) == {"Error: no column … at line …"}


def test_errors_with_another_status_do_not():
    assert template_of("HTTP 404") != template_of("HTTP 429")


def test_a_terminals_colours_change_nothing():
    coloured = "\x1b[1m\x1b[31merror\x1b[0m: could not compile"
    assert reports_failure(coloured)
    assert gist_of(coloured) == "error: could not compile"
