"""A result's outcome is known as tools really report it."""

import json
import re

import pytest

from hippostream.actions import recognisers
from hippostream.actions.calls import actions_of
from hippostream.actions.outcomes import outcome_of

TRACEBACK = """Traceback (most recent call last):
  File "tides.py", line 3, in <module>
    raise ValueError("no port")
ValueError: no port"""


def outcome(result, command=None, **said):
    actions = actions_of("bash", {"command": command}) if command else actions_of("moor", {})
    return outcome_of(actions, result, **said)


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
        json.dumps({"content": [{"text": '{"object": "error", "message": "no page"}'}]}),
        TRACEBACK,
    ],
)
def test_a_failure_is_recognised(result):
    assert outcome(result) in ("failed", "refused")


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
    assert outcome(result) == "worked"


def test_a_users_own_pattern_marks_a_failure():
    assert outcome("NACK 7") == "worked"
    assert outcome("NACK 7", failure_pattern="^NACK", is_error=False) == "failed"


def test_flags_and_exit_codes_are_believed_first():
    assert outcome("Error: in the log", is_error=False) == "worked"
    assert outcome("built\nexit status 1", "cat a.log", is_error=False) == "worked"
    assert outcome('{"error": "closed"}', "cat a.json", exit_code=0) == "worked"
    assert outcome("fine", is_error=True) == "failed"
    assert (
        outcome(TRACEBACK, "mkdir -p out && python shows_a_caught_one.py", exit_code=0) == "worked"
    )
    assert outcome("fine", "python tides.py", exit_code=3) == "failed"


def test_a_terminals_colours_change_nothing():
    assert outcome("\x1b[1m\x1b[31merror\x1b[0m: could not compile") == "failed"


TABLES = [
    table for table in vars(recognisers).values() if isinstance(table, recognisers.Recogniser)
]


def test_each_recogniser_knows_its_sample():
    rows = [row for table in TABLES for row in table.patterns.items()]
    assert len(rows) > 40
    assert [sample for sample, pattern in rows if not re.match(pattern, sample, re.I)] == []


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (recognisers.NOT_RUN, "not_run"),
        (recognisers.SAID_NO, "refused"),
        (recognisers.REFUSAL, "refused"),
        (recognisers.TOOL_FAILED, "failed"),
        (recognisers.ERROR_OPENING, "failed"),
        (recognisers.COMPLAINT, "failed"),
        (recognisers.VERDICT, "failed"),
    ],
)
def test_each_sample_has_the_outcome_of_its_table(table, expected):
    flag = True if table is recognisers.REFUSAL else None
    outcomes = {sample: outcome(sample, "make", is_error=flag) for sample in table.patterns}
    assert outcomes == dict.fromkeys(table.patterns, expected)


@pytest.mark.parametrize("said", [{"exit_code": 0}, {"is_error": False}, {}])
def test_a_failure_behind_a_pipe_is_one_and_a_file_that_quotes_it_is_not(said):
    for sample in recognisers.VERDICT.patterns:
        result = f"working\n{sample}"
        assert outcome(result, "cd app && make check 2>&1 | tail -5", **said) == "failed", sample
        assert outcome(result, "cat build.log | tail -5", **said) == "worked", sample


@pytest.mark.parametrize(
    ("command", "result", "expected"),
    [
        ("grep -r tide .", "Exit code 1\n", "worked"),
        ("cd app && pip list | grep tide", "Exit code 1", "worked"),
        ("find . -name '*.py' | xargs grep tide", "Exit code 123", "worked"),
        ("diff a b", "Exit code 1\n< error: a\n> error: b", "worked"),
        ("test -f a && echo there", "Exit code 1", "worked"),
        ("which tide", "Exit code 1", "worked"),
        ("grep tide a", "Exit code 2\ngrep: a: No such file or directory", "failed"),
        ("cd a && grep tide b", "Exit code 1\nbash: cd: a: No such file or directory", "failed"),
        ("python a.py && grep tide b", f"Exit code 1\n{TRACEBACK}", "failed"),
        ("cat a | head", "Exit code 0\ncat: a: No such file or directory", "failed"),
        ("cat a.log", TRACEBACK, "worked"),
        ("git status && cat a.log", f"Exit code 0\n{TRACEBACK}", "worked"),
        ("make > a.log; tail a.log", f"Exit code 0\n{TRACEBACK}", "failed"),
        ("python a.py && git diff", "Exit code 1\nno luck", "failed"),
        ("python a.py && grep tide b", "Exit code 1\nCould not patch b", "failed"),
        ("git diff --quiet", "Exit code 1", "worked"),
        ("make", json.dumps({"output": "Command: make\nExit Code: 2\nSignal: (none)"}), "failed"),
        ("cat a.log", "ERROR: disk full\nERROR: disk full", "worked"),
        ("git log", "fatal: not a git repository", "failed"),
        ("pytest | tail", "Exit code 0\n=== 3 passed, 2 warnings in 0.1s ===", "worked"),
        ("gcc a.c 2>&1 | tail", "a.c:3:5: warning: unused variable 'error'", "worked"),
        ("pip install x", json.dumps({"stdout": "", "stderr": "WARNING: an old pip"}), "worked"),
        ("ls x", json.dumps({"stdout": "", "stderr": "ls: cannot access 'x'"}), "failed"),
        (
            "git push",
            "Exit code 1\n! (pre-receive hook declined)\nerror: failed to push",
            "refused",
        ),
        ("ship", '{"error": {"code": "PERMISSION_DENIED", "message": "No consent"}}', "refused"),
        ("npm start", "Exit code 130", "not_run"),
        ("cat /root/a", "Exit code 1\ncat: /root/a: Permission denied", "refused"),
        ("pytest", "Exit code 1\nE   AssertionError: HTTP 403 Forbidden is not 200", "failed"),
        ("python a.py", "Exit code 1\nKeyError: 'forbidden'", "failed"),
    ],
)
def test_a_command_is_judged_by_what_it_does(command, result, expected):
    assert outcome(result, command) == expected


def test_a_file_that_an_editor_shows_may_quote_any_error():
    read = actions_of("Read", {"file_path": "a.log"})
    assert outcome_of(read, TRACEBACK) == "worked"
    assert outcome_of(read, "Error: a.log is not there") == "failed"
