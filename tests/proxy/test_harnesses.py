"""What a harness adds is not the task, and what it asks for itself is not a run."""

import json

import pytest

from hippostream.proxy.apis import APIS
from hippostream.proxy.request import ModelRequest
from hippostream.runs.scopes import scope_in
from hippostream.runs.values import text_in
from tests.proxy.agents import RUN
from tests.support.samples.agents import LIKE_TASK, STARTING
from tests.support.samples.runs import says
from tests.support.servers.upstream import DONE

NOTES = "<system-reminder>\nMind the gulls.\n</system-reminder>"
TOOLS = [{"name": "run_sql"}]
TITLE = "Write a short title for this conversation."


def request_of(messages=STARTING, headers=None, **fields):
    body = json.dumps({"messages": messages, **fields}).encode()
    return ModelRequest(APIS["messages"], body, headers or {})


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in texts]}


@pytest.mark.parametrize(
    ("texts", "typed"),
    [
        ([NOTES, "Tidy up."], "Tidy up."),
        ([f"{NOTES}\nTidy up.\n{NOTES}"], "Tidy up."),
        (["# AGENTS.md instructions for /w\n\nMind the gulls.", "Tidy up."], "Tidy up."),
        (["<environment_context>\n<cwd>/w</cwd>\n</environment_context>"], None),
        (["<task-notification>It is done.</task-notification>"], None),
        (["<command-name>/fix</command-name><command-args>7</command-args>"], "/fix 7"),
        (["<command-name>/clear</command-name>", "<local-command-stdout>"], None),
        (["<user_query>Tidy up.</user_query>"], "<user_query>Tidy up.</user_query>"),
        (["What is a <system-reminder> for?"], "What is a <system-reminder> for?"),
    ],
)  # fmt: skip
def test_only_what_was_typed_is_recorded(texts, typed):
    [message] = request_of([user(*texts)]).read()
    assert (message.entry and text_in(message.entry.said["content"])) == typed
    assert ("gulls" in message.context) == ("gulls" in str(texts))


@pytest.mark.parametrize(
    ("fields", "is_aside"),
    [
        ({"max_tokens": 1, "tools": TOOLS}, True),
        ({"system": TITLE}, True),
        ({"system": "You are a title generator."}, True),
        ({"messages": [*STARTING, *says("assistant", DONE), user(TITLE)]}, True),
        ({"messages": [user(NOTES, "Warmup")], "tools": TOOLS}, True),
        ({"headers": {"x-codex-turn-metadata": '{"request_kind":"compaction"}'}}, True),
        ({"headers": {"x-claude-code-session-id": "7"}}, True),
        ({"system": TITLE, "tools": TOOLS}, False),
        ({"system": "You sell books. Give the title and the price of each."}, False),
        ({"max_tokens": 2}, False),
    ],
)
def test_a_probe_a_title_and_a_summary_are_asides(fields, is_aside):
    request = request_of(**fields)
    assert request.is_aside([*request.read()]) is is_aside


@pytest.mark.parametrize(
    ("named", "person"),
    [
        ('{"device_id":"d1","account_uuid":"a1","session_id":"s1"}', "a1"),
        ('{"device_id":"d1","account_uuid":"","session_id":"s1"}', "d1"),
        ("user_d1_account_a-1_session_s-1", "user_d1_account_a-1"),
        ("user_d1_account__session_s-1", "user_d1_account_"),
        ("ann_session_musician", "ann_session_musician"),
    ],
)
def test_a_data_subject_names_no_session(named, person):
    assert request_of(metadata={"user_id": named}).data_subject == person


@pytest.mark.parametrize(
    ("context", "remote", "scope"),
    [
        (" - Primary working directory: /srv/Harbour\n", None, "harbour"),
        (" - Primary working directory: /srv/harbour/.claude/worktrees/a", None, "harbour"),
        ("<env>\nWorking directory: C:\\Users\\ann\\harbour\n</env>", None, "harbour"),
        (" - Primary working directory: /Users/ann", None, ""),
        ("<cwd>/srv/clone/docs</cwd>", "https://ann:s3cret@git.example/a/harbour.git/", "harbour"),
        ("<cwd>/srv/clone/docs</cwd>", "", "clone"),
        ("Your working directory: /tmp/run-7", None, ""),
    ],
)
def test_the_scope_is_the_repositorys_bare_name(context, remote, scope):
    workspaces = {"/srv/clone": {"associated_remote_urls": {"origin": remote}}}
    assert scope_in(context, remote is not None and {"workspaces": workspaces}) == scope


async def test_an_aside_has_the_runs_advice_put_back_and_leaves_no_trace(
    start, another_gateway, http, upstream, workers, kafka
):
    async def post(messages, to="", path="", **fields):
        body = {"messages": messages, "tools": TOOLS, **fields}
        return await http.post(f"{to}/proxy/v1/messages{path}", json=body)

    upstream.reply = lambda _: DONE
    await start(taught=True)
    other = await another_gateway()
    first = await post([user(NOTES, LIKE_TASK)])
    history = [user(NOTES, LIKE_TASK), *says("assistant", DONE)]
    await post([*history, user("CRITICAL: Respond with TEXT ONLY. Sum this up.")], other)
    await post([*history, user("And Hull?")], other, "/count_tokens")
    last = await post([*history, user("And Hull?")], other)
    assert last.headers[RUN] == first.headers[RUN]
    assert len({str(each.json["messages"][0]) for each in upstream.requests}) == 1
    assert b"<hippostream>" in upstream.requests[0].body

    await post(STARTING, max_tokens=1)
    await post(STARTING, system=TITLE, tools=[])
    await post([user("<task-notification>It is done.</task-notification>")])
    assert not any(b"<hippostream>" in each.body for each in upstream.requests[-3:])
    await workers.stop()
    events = await kafka.events("trajectories", 4)
    assert {each["id"] for each in events} == {"a", "b", first.headers[RUN]}
    assert "gulls" not in str(events)
