import json
import re
from contextlib import asynccontextmanager, suppress
from itertools import count
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hippostream import HippostreamError, Settings
from hippostream.cli.app import parse
from hippostream.evaluation.closed_loop.agent import scripted_play
from hippostream.evaluation.closed_loop.repository import Repository
from hippostream.evaluation.closed_loop.shop import Shop
from hippostream.evaluation.closed_loop.world import ToolError
from hippostream.kafka.topics import ensure_topics
from hippostream.stack.ports import free_ports
from tests.support.servers.scripted_llm import Fault
from tests.support.servers.upstream import ToolCall
from tests.support.workers import Workers

# Each test starts its workers anew, and an agent that is stopped leaves its run to a timer.
pytestmark = pytest.mark.timings(run_silence=0.1)


def way_through(task):
    """Returns the call that anybody tries first, the word that gives the fix away, and the fix."""

    def order(tool, **arguments):
        return ToolCall(tool, {"order_id": re.search(r"[A-Z]\d{3}", task)[0], **arguments})

    def shell(command):
        return ToolCall("shell", {"command": command})

    last_word = task.rstrip(".`").split()[-1]
    if "cancel" in task:
        wrong, right = (order("cancel_order", reason=each) for each in ("asked", "NOT_WANTED"))
        return wrong, "NOT_WANTED", [right]
    if "send" in task:
        call = order("change_city", city=last_word)
        return call, "unpack_order", [order("unpack_order"), call]
    if "Refund" in task:
        return order("refund_order"), "open_case", [order("open_case"), order("refund_order")]
    if "Build" in task:
        call = shell(f"make build {last_word}")
        return call, "make proto", [shell("make proto"), call]
    if "Commit" in task:
        return shell("git commit -m 'Mend it'"), "commit -s", [shell("git commit -s -m 'Mend it'")]
    call = f"pytest {task.split()[4]}"
    return shell(call), "APP_ENV=test", [shell(f"APP_ENV=test {call}")]


def attentive_model(request):
    """It stumbles and then finds the fix, unless its first message has given the fix away."""
    task, _, shown = request.prompt[1]["content"].partition("\n")
    guess, word, fix = way_through(task)
    results = [each["content"] for each in request.prompt if each["role"] == "tool"]
    plan = fix if word in shown else [guess, *fix]
    has_guessed_right = word not in shown and results and results[0].startswith("{")
    is_done = has_guessed_right or len(results) == len(plan)
    return ToolCall("finish", {}) if is_done else plan[len(results)]


@pytest.fixture
def play(settings, upstream, delete_topics, monkeypatch, tmp_path, capfd):
    """Runs the command, with a new namespace of the shared servers in place of its own stack."""
    uses = count()

    def in_a_new_namespace(settings, home):
        return settings.model_copy(update={"namespace": f"{settings.namespace}-{next(uses)}"})

    @asynccontextmanager
    async def stack(settings, commands):
        await ensure_topics(settings)
        (workers := Workers(settings)).stream()
        try:
            await workers.gateway()
            yield SimpleNamespace(while_healthy=lambda work: work)
        finally:
            await workers.stop()
            delete_topics(settings.namespace)

    monkeypatch.setattr("hippostream.stack.local.on_free_ports", in_a_new_namespace)
    monkeypatch.setattr("hippostream.stack.local.local_stack", stack)

    async def play(*flags):
        words = ["eval", "--worlds", "--out", str(tmp_path), "--json", *flags]
        # The settings of a deployment's own proxy must not apply.
        changes = {"llm_url": upstream.url, "upstream_url": settings.llm_url, "control_share": 1}
        assert await parse(words).run(settings.model_copy(update=changes)) == 0
        return json.loads(capfd.readouterr().out)["worlds"]

    upstream.reply = attentive_model
    return play


def results_in(folder, arm):
    results = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    return [result for result in results if result["arm"] == arm]


async def test_a_fleet_learns_from_its_own_runs_and_goes_on_after_an_outage(
    play, upstream, tmp_path
):
    def failing_model(request):
        is_late = request.prompt[1]["content"].startswith(Shop(0, 7).task)
        return Fault(401, "no credit") if is_late else attentive_model(request)

    upstream.reply = failing_model
    with pytest.raises(HippostreamError, match=r"The LLM at .* failed .*no credit"):
        await play("--limit", "12")
    before = (tmp_path / "results.jsonl").read_text()
    upstream.reply = attentive_model
    worlds = await play("--limit", "12")

    after = (tmp_path / "results.jsonl").read_text()
    assert before
    assert after.startswith(before)
    assert after.count("\n") == 2 * 3 * 12
    for arms in worlds.values():
        assert [arm["means"]["solved"] for arm in arms.values()] == [1, 1, 1]
        assert arms["lessons"]["differences"]["off"]["failed_calls"]["high"] < 0
        assert arms["nearest"]["differences"]["off"]["failed_calls"]["value"] < 0
    assert not any(result["shown"] for result in results_in(tmp_path, "off"))
    for result in results_in(tmp_path, "lessons"):
        assert result["number"] >= 2 or not result["shown"]
        assert result["number"] < 9 or not result["play"]["failed_calls"]
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(HippostreamError, match="seed 0, and now it is 1"):
        await play("--seed", "1")


async def test_scripted_runs_teach_a_fleet_before_its_first_task(play, tmp_path):
    for arms in (await play("--limit", "3", "--scripted", "12")).values():
        assert arms["off"]["means"]["failed_calls"] > 0
        assert arms["lessons"]["means"]["failed_calls"] == 0
    assert all(result["shown"] for result in results_in(tmp_path, "nearest"))


async def test_malformed_calls_fail_and_a_model_that_goes_in_circles_is_stopped(play, upstream):
    functions = [
        {"name": "shell", "arguments": '{"command": "ls'},
        {"name": "get_order", "arguments": "[1]"},
        {"name": "get_order", "arguments": {"id": 7}},
        {"name": "made_up", "arguments": "{}"},
        {},
    ]
    message = {"role": "assistant", "tool_calls": [{"function": each} for each in functions]}
    upstream.reply = lambda _: {"choices": [{"message": message}], "usage": {"total_tokens": 9}}
    for arms in (await play("--limit", "3", "--arms", "lessons")).values():
        assert arms["lessons"]["means"] == {
            "solved": 0,
            "calls": 15,
            "failed_calls": 15,
            "tokens": 27,
        }
    said = [message for each in upstream.requests if each.body for message in each.prompt]
    calls = [call for message in said for call in message.get("tool_calls", ())]
    assert calls
    assert all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in calls)


async def test_a_task_ends_when_the_model_gives_up(play, upstream):
    upstream.reply = lambda _: ToolCall("finish", {})
    for arms in (await play("--limit", "3", "--arms", "off")).values():
        assert arms["off"]["means"]["solved"] == arms["off"]["means"]["calls"] == 0


async def test_a_reply_that_is_no_completion_is_named(play, upstream):
    upstream.reply = lambda _: {"choices": []}
    with pytest.raises(HippostreamError, match="sent no chat completion"):
        await play("--arms", "off")


@pytest.mark.parametrize(
    ("url", "cause"), [(None, "Pass --llm-url"), ("http://127.0.0.1:{}/v1", "Cannot reach the LLM")]
)
async def test_nothing_starts_without_a_server(url, cause, tmp_path):
    settings = Settings(llm_url=url and url.format(*free_ports(1)), llm_model="any")
    with pytest.raises(HippostreamError, match=cause):
        await parse(["eval", "--worlds", "--out", str(tmp_path / "out")]).run(settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kind", [Shop, Repository])
def test_tasks_are_seeded_and_only_their_fixes_solve_them(kind):
    tasks = [[kind(seed, number).task for number in range(30)] for seed in (1, 1, 2)]
    assert tasks[0] == tasks[1] != tasks[2]
    for number in range(30):
        guess, _, fix = way_through((world := kind(1, number)).task)
        try:
            world.call(guess.name, guess.arguments)
            assert world.kind == "redirect"  # its order was not packed yet
        except ToolError:
            for call in fix:
                assert not world.is_solved
                world.call(call.name, call.arguments)
        assert world.is_solved
        assert scripted_play(kind(1, number)).solved


def test_an_order_that_was_sent_elsewhere_unasked_is_not_solved():
    shops = (Shop(0, number) for number in count())
    shop = next(each for each in shops if each.kind == "cancel")
    tool, arguments = shop.script[-1]
    with suppress(ToolError):
        shop.unpack_order(arguments["order_id"])
    shop.change_city(arguments["order_id"], "Nowhere")
    assert "cancelled" in shop.call(tool, arguments)
    assert not shop.is_solved


@pytest.mark.parametrize(
    ("command", "passes"),
    [
        ("export APP_ENV=test; python3 -m pytest -q 2>&1 | tail", True),
        ("cd /repo &&\nenv APP_ENV='test' make test", True),
        ("pytest || APP_ENV=test pytest", True),
        ("APP_ENV=test pwd && pytest", False),
        ("nosuch && APP_ENV=test pytest", False),
        ("APP_ENV=test pytest tests/nosuch.py", False),
        ("APP_ENV=test pytest <path>", False),
    ],
)
def test_the_shell_reads_a_line_as_bash_would(command, passes):
    try:
        assert ("passed" in Repository(0, 0).shell(command)) == passes
    except ToolError:
        assert not passes


@given(st.lists(st.sampled_from("""git make cat cd export env A=1 ' " && ; | \\ -m""".split())))
def test_the_shell_answers_any_line(words):
    try:
        result = Repository(0, 0).shell(" ".join(words))
    except ToolError as error:
        result = str(error)
    assert result
