"""The real Claude Code and Codex, with nothing set but the base URL."""

import pytest

from tests.support.real_agents import ClaudeCode, Codex, repository
from tests.support.waiting import eventually

ADVICE = b"Records of earlier runs"


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
async def test_a_later_run_is_told_the_fix_and_one_elsewhere_nothing(
    kind, start, url, upstream, client, stored, kafka, tmp_path
):
    def model(request):
        """It guesses the command, unless its prompt shows the right one or its guess has failed."""
        if b"9 passed" in request.body:
            return "They pass."
        knows = b"make test" in request.body or b"No rule" in request.body
        return kind.shell("make test" if knows else "make check")

    async def has_a_new_run():
        return {each.id for each in (await client.sources()).sources} - runs.keys()

    upstream.reply, runs = model, {}
    await start()
    for person, task, name in [
        ("ann", "Run the tests.", "harbour"),
        ("bo", "Is the build green?", "harbour"),
        ("cy", "See whether all still works.", "harbour"),
        ("di", "Check this project.", "lighthouse"),
    ]:
        clone = name if kind is ClaudeCode else f"clone-of-{person}"  # only Codex names its remote
        remote = f"https://{person}:s3cret@git.example/ports/{name}.git"
        folder = repository(tmp_path / person / "work" / clone, remote)
        for notes in ("AGENTS.md", "CLAUDE.md"):
            (folder / notes).write_text("Mind the gulls.")
        upstream.requests = []
        await kind(tmp_path / person, f"{url}/v1").ask(task, folder)
        assert {ADVICE in seen.body for seen in upstream.requests} == {person == "cy"}
        await eventually(has_a_new_run)
        [run_id] = await has_a_new_run()
        run = runs[run_id] = await stored(run_id, 2 if person == "cy" else 3)
        assert (run.problem, run.scope) == (task, name)
        assert run.turns[0].failed is (person != "cy")
    assert len({run.data_subject for run in runs.values()} - {None}) == 4
    logged = str(await kafka.events("trajectories", 4))
    assert [each for each in ("gulls", "s3cret", "hippostream>") if each in logged] == []
