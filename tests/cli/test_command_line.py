"""How the words of a command line are read. No service is needed."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer import TyperException
from typer.main import get_command

from hippostream.cli.app import app, parse
from hippostream.stack.ports import free_ports
from tests.release.help_pages import commands, flags_of


@pytest.fixture(autouse=True)
def no_services(monkeypatch):
    kafka, redis = free_ports(2)
    monkeypatch.setenv("HIPPOSTREAM_KAFKA", f"127.0.0.1:{kafka}")
    monkeypatch.setenv("HIPPOSTREAM_REDIS", f"redis://127.0.0.1:{redis}")


def read(line):
    call = parse(shlex.split(line))
    call.settings = call.read_settings()
    return call


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("ask x", "tenant", "default"),
        ("ask x", "memory", "auto"),
        ("ask x", "timeout", 600),
        ("recall x", "limit", 5),
        ("dead-letters", "limit", 100),
        ("export file", "tenant", None),
        ("rebuild --from file", "export", Path("file")),
        ("ask x '--tenant=a b'", "tenant", "a b"),
        ("ask --json -- '-x + 1 = 0'", "text", "-x + 1 = 0"),
        ("ask -- --json", "text", "--json"),
        ("ask x --expected-answer -5", "expected_answer", "-5"),
        ("ask x --expected-answer=-x", "expected_answer", "-x"),
        ("import - file", "files", [Path("-"), Path("file")]),
        ("import x --map id=a --map text=b", "maps", ["id=a", "text=b"]),
        ("feedback p --used a --used b --correct", "used", ["a", "b"]),
        ("feedback --used=a p --correct", "problem_id", "p"),
    ],
)
def test_a_value_is_read_as_it_was_meant(line, name, value):
    assert read(line).params[name] == value


@pytest.mark.parametrize(
    "line",
    [
        "--namespace mine stats",
        "stats --namespace mine",
        "--namespace other stats --namespace=mine",
    ],
)
def test_a_setting_stands_before_or_after_the_command_and_overrules_its_variable(line, monkeypatch):
    monkeypatch.setenv("HIPPOSTREAM_NAMESPACE", "variable")
    assert read(line).settings.namespace == "mine"


@pytest.mark.parametrize(
    ("line", "tokens"),
    [("ask x", None), ("ask x --max-tokens 512", 512), ("--max-tokens 7 ask x", 7)],
)
def test_only_the_flag_gives_a_problem_its_own_max_tokens(line, tokens, monkeypatch):
    monkeypatch.setenv("HIPPOSTREAM_MAX_TOKENS", "9")
    assert read(line).max_tokens == tokens


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Missing command"),
        ("stat", "No such command"),
        ("--names mine stats", "No such option: --names"),
        ("--json stats", "No such option: --json"),
        ("gateway --json", "No such option: --json"),
        ("ask -x", "No such option: -x"),
        ("ask x --ten a", "--tenant"),
        ("retract x --tenant --json", "--tenant needs a value"),
        ("feedback p --correct --used", "requires an argument"),
        ("feedback p --used a b --correct", "unexpected extra argument"),
        ("ask ' '", "is blank"),
        ("ask \udcff", "UTF-8"),
        ("stats --tenant \udcff", "UTF-8"),
        ("stats --tenant ''", "at least 1"),
        ("ask x --memory some", "not one of"),
        ("recall x --limit 0", "--limit"),
        ("create-key", "--scope"),
        ("recall", "a text or --run"),
        ("recall x --run file", "a text or --run"),
        ("feedback --correct", "id or --source-id"),
        ("feedback p --source-id s --correct", "id or --source-id"),
        ("feedback p", "--correct or --incorrect"),
        ("feedback p --correct --incorrect", "--correct or --incorrect"),
        ("import x --map colour=hue", "FIELD=YOURS"),
        ("eval x --arms off,best", "must be some of"),
    ],
)
async def test_misuse_is_refused_with_its_cause(line, cause):
    async def run():
        call = read(line)
        await call.run(call.settings)

    with pytest.raises(TyperException) as refusal:
        await run()
    assert cause in refusal.value.format_message()


@pytest.mark.parametrize(
    ("line", "status", "complaints"),
    [("topics", 0, 0), ("-h", 0, 0), ("topics --shards 0", 1, 1), ("create-key", 2, 1)],
)
def test_main_returns_the_status_and_complains_in_one_line(line, status, complaints):
    script = f"from hippostream.cli import main; print(main({json.dumps(line.split())}))"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == str(status)
    assert len(result.stderr.splitlines()) == complaints


def test_the_help_lists_every_command_once():
    assert sorted(commands()) == sorted(get_command(app).commands)


def test_the_help_of_learn_leaves_out_the_settings_of_services():
    assert {"--write", "--failure-pattern"} < flags_of("learn")
    assert flags_of("learn").isdisjoint({"--kafka", "--redis", "--llm-url"})
