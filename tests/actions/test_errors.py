"""An error is one line, and errors of one kind differ only in their slots."""

import json
import random
from itertools import count

import pytest

from hippostream.actions.errors import error_of
from hippostream.actions.model import CallError
from tests.actions.test_outcomes import TRACEBACK


@pytest.mark.parametrize(
    ("result", "kind"),
    [
        ('HTTP 400\n{"message": "too deep"}', "HTTP 400: too deep"),
        ("Exit code 1\n" + "." * 10**6 + "\nError: too deep", "Error: too deep"),
        (TRACEBACK, "ValueError: no port"),
        (
            f"{TRACEBACK}\n\nThen:\n\n{TRACEBACK.replace('no port', 'lost')}\nbye",
            "ValueError: lost",
        ),
        ("Wall time: 1 seconds\nProcess exited with code 1\nOutput:\nno berth", "no berth"),
        (json.dumps({"error": {"message": "too deep"}}), "too deep"),
        (json.dumps({"error": True, "message": "too deep"}), "too deep"),
        (json.dumps({"isError": True, "content": [{"text": "too deep"}]}), "too deep"),
        ("\x1b[1m\x1b[31merror\x1b[0m: could not compile", "error: could not compile"),
        ("WARNING: cannot use the cache\nERROR: too deep", "ERROR: too deep"),
        ("FAILED t.py::test_a - OSError: too deep\n1 failed in 0.3s", "OSError: too deep"),
        ("E   tides.Aground: too deep\nFAILED t.py::test_a - tid...", "Aground: too deep"),
        ("Chart error:\nToo deep\nmake: *** [docs] Error 2", "Chart error: Too deep"),
        ("Error invoking tool 'moor' with kwargs {'a': 1} with error:\n too deep", "too deep"),
        ("Error: the boat doesn't fit, and can't be moored at any berth of this harbour", None),
        ("Command 'sleep 99' timed out after 30 seconds", "Command timed out"),
    ],
    ids=count(),
)
def test_the_error_is_the_line_that_says_what_went_wrong(result, kind):
    assert error_of(result) == CallError(kind or result)


@pytest.mark.parametrize(
    ("result", "kind", "slots"),
    [
        ("Error: no column 'depth' at line 3", "Error: no column … at line …", "depth 3"),
        ("Error: no column 'b.beam' at line 41", "Error: no column … at line …", "b.beam 41"),
        ("/opt/bin/python: No module named pytest", "No module named …", "pytest"),
        ("ModuleNotFoundError: No module named 'pytest'", "No module named …", "pytest"),
        ("bash: line 1: jq: command not found", "…: command not found", "jq"),
        ("zsh: command not found: jq", "…: command not found", "jq"),
        ("/bin/sh: 1: jq: not found", "…: command not found", "jq"),
        ("ls: cannot access 'a': No such file or directory", "…: No such file or directory", "a"),
        ("OSError: [Errno 2] No such file or directory: 'a'", "…: No such file or directory", "a"),
        ("Error: no such table: berth", "Error: no such table: …", "berth"),
        (
            "Error: ann@example.com has no order #W12.",
            "Error: … has no order ….",
            "ann@example.com #W12",
        ),
        ("a/b.c:3:5: error: expected ‘;’", "…: error: expected …", "a/b.c:3:5 ;"),
        ("Exit code 7", "Exit code …", "7"),
    ],
)
def test_what_varies_is_a_slot(result, kind, slots):
    assert error_of(result) == CallError(kind, tuple(slots.split()))


def test_errors_with_another_status_are_of_another_kind():
    assert error_of("HTTP 404").kind != error_of("HTTP 429").kind


def test_only_what_waiting_may_cure_is_transient():
    assert error_of("HTTP 429 Too Many Requests").is_transient
    assert not error_of("KeyError: 'timeout'").is_transient
    assert not error_of("Error: order 503 was not found").is_transient


def test_a_kind_is_short_and_has_one_mark_for_each_slot():
    chance = random.Random(1)
    words = [
        *"""Error: … ' " ` { } [ ] < > , a/b 12 x.y the berth don't \\ : E""".split(),
        " ",
        "\n",
    ]
    for _ in range(2000):
        text = chance.choice(["", " "]).join(chance.choices(words, k=chance.randrange(120)))
        kind, slots, _ = error_of(text)
        assert kind.count("…") == len(slots), text
        assert len(kind) <= 160
