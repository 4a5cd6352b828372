"""The real coding agents, with the hook as `hippostream-hook install` sets it up."""

import pytest

from tests.sdk.frameworks import failures
from tests.sdk.hooks import RIGHT, WRONG, Hook
from tests.support.real_agents import ClaudeCode, Codex, GeminiCli, repository
from tests.support.servers.upstream import ToolCall

ADVICE = b"Records of earlier runs"


async def ask(kind, person, task, folder, tenant, upstream):
    home, environment = folder.parent / person, tenant.environment
    Hook(home).run("install", kind.name)
    (home / ".gitconfig").write_text(f"[user]\nemail = {person}@example.com\n")
    # This is Codex's way for a script to do what a person does under /hooks.
    options = ["--dangerously-bypass-hook-trust"] if kind is Codex else []
    upstream.requests = []
    await kind(home, upstream.url, environment=environment).ask(task, folder, *options)


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, GeminiCli])
async def test_a_later_run_is_told_the_fix_and_one_elsewhere_nothing(
    kind, tenant, upstream, tmp_path
):
    def model(request):
        """It guesses the command, unless its prompt shows the right one or its guess has failed."""
        if b"9 passed" in request.body:
            return "They pass."
        return kind.shell(
            RIGHT if RIGHT.encode() in request.body or b"No rule" in request.body else WRONG
        )

    upstream.reply = model
    runs = {
        "ann": ("Run the tests.", "https://ann:s3cret@git.example/ports/harbour.git"),
        "bo": ("Is the build green?", "git@git.example:ports/harbour.git"),
        "cy": ("See whether all still works.", "https://git.example/ports/harbour"),
        "di": ("Check this project.", "https://git.example/ports/lighthouse.git"),
    }
    for count, (person, (task, remote)) in enumerate(runs.items(), 1):
        folder = repository(tmp_path / f"clone-{count}", remote)
        (folder / "AGENTS.md").write_text("Be brief.")
        (folder / "CLAUDE.md").write_text("Be brief.")
        await ask(kind, person, task, folder, tenant, upstream)
        assert {ADVICE in seen.body for seen in upstream.requests if seen.body} == {person == "cy"}
        stored = {run["problem"]: run for run in await tenant.runs(count)}
        assert failures(stored[task]) == ([False] if person == "cy" else [True, False])
    assert len({run["data_subject"] for run in stored.values()}) == 4

    replies = [kind.shell(WRONG), kind.shell(WRONG), "It does not build."]
    upstream.reply = lambda _: replies.pop(0)
    await ask(kind, "ed", "Use the old target.", tmp_path / "clone-1", tenant, upstream)
    *_, warned, run_anyway = (seen.body for seen in upstream.requests)
    assert b"This call was not run" in warned
    assert run_anyway.count(b"No rule") > warned.count(b"No rule")
    stored = {run["problem"]: run for run in await tenant.runs(5)}
    assert failures(stored["Use the old target."]) == [True]


async def test_a_patch_that_codex_could_not_apply_is_recorded(tenant, upstream, tmp_path):
    patch = "*** Begin Patch\n*** Update File: absent\n@@\n-a\n+b\n*** End Patch"
    replies = [Codex.shell(f"apply_patch <<'EOF'\n{patch}\nEOF"), Codex.shell(RIGHT), "Done."]
    upstream.reply = lambda _: replies.pop(0)
    await ask(Codex, "ann", "Tidy up.", repository(tmp_path / "harbour"), tenant, upstream)
    [run] = await tenant.runs(1)
    assert failures(run) == [True, False]


async def test_claude_codes_reads_stopped_calls_and_subagents_are_recorded(
    tenant, upstream, tmp_path
):
    folder, task, subtask = repository(tmp_path / "harbour"), "Tidy up.", "Run the tests."
    edit = {"file_path": str(folder / "absent"), "old_string": "a", "new_string": "b"}
    handed = {"description": "Test", "prompt": subtask, "subagent_type": "general-purpose"}
    read = ToolCall("Read", {"file_path": str(folder / "Makefile")})
    own = [read, [ToolCall("Edit", edit), ClaudeCode.shell("touch x")], ToolCall("Agent", handed)]
    subagents = [ClaudeCode.shell(WRONG), ClaudeCode.shell(RIGHT)]

    def model(request):
        left = own if task.encode() in request.body else subagents
        return left.pop(0) if left else "Done."

    upstream.reply = model
    await ask(ClaudeCode, "ann", task, folder, tenant, upstream)
    stored = {run["problem"]: run for run in await tenant.runs(2)}
    assert failures(stored[subtask]) == [True, False]
    assert failures(stored[task]) == [False, True, True, False]
    assert "@echo 9 passed" in stored[task]["steps"][0]
