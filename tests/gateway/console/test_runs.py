"""The pages for those who run agents."""

import json

from playwright.async_api import expect

from hippostream import Trajectory
from tests.support.changes import verdict
from tests.support.samples.agents import (
    FAILING,
    LIKE_TASK,
    OTHER_TASK,
    RIGHT,
    TASK,
    WRONG,
    repaired,
    run,
    sql,
    taught,
)
from tests.support.samples.runs import acts, says


async def test_the_overview_leads_to_a_run_that_reads_like_a_conversation(page, workers, client):
    workers.stream()
    await workers.gateway()
    await client.remember(Trajectory(id="teacher", messages=repaired()))
    await client.remember(Trajectory(id="another", messages=repaired(OTHER_TASK)))
    await client.advise(FAILING, run_id="pupil")
    messages = [*FAILING, *sql(RIGHT, "[('Hull', 12)]"), *says("assistant", "Hull has **12**.")]
    messages += says("user", "That is one too few.")
    await client.remember(Trajectory(id="pupil", messages=messages))

    await page.goto("/#/overview")
    await expect(page.locator(".failure")).to_contain_text("repaired in 3 of 3 runs")
    await expect(page.locator(".failure dd")).to_have_text([WRONG, "moorings"])
    await expect(page.locator(".failure mark")).to_have_count(0)
    await page.get_by_role("link", name=LIKE_TASK).click()
    await expect(page.get_by_role("heading", level=1)).to_have_text(LIKE_TASK)
    await expect(page.locator(".speaker")).to_have_text(
        ["User", "Agent", "Memory", "Agent", "Agent", "User"]
    )
    await expect(page.locator(".user").last).to_contain_text("That is one too few.")
    await expect(page.locator(".final")).to_contain_text("Final answer")
    await expect(page.locator(".final strong")).to_have_text("12")
    await page.locator(".flagged").get_by_role("button", name="repaired in step 2").click()
    await expect(page.locator("li:focus")).to_contain_text(RIGHT)

    await page.get_by_role("button", name="Right").click()
    await expect(page.get_by_text("It counts for the advice")).to_be_visible()
    await expect(page.locator("hgroup .badge.good")).to_have_text("correct")
    await page.locator(".advice").get_by_role("link", name="teacher").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text(TASK)
    await expect(page.locator(".matched")).to_contain_text([WRONG, RIGHT])
    await expect(page.locator(".matched")).to_have_count(2)
    await expect(page.locator(".matched").first).to_be_in_viewport()
    await expect(page.locator("aside").get_by_role("link", name=LIKE_TASK)).to_be_visible()

    await client.retract("teacher")
    await page.set_viewport_size({"width": 360, "height": 500})
    await page.goto("/#/runs/pupil")
    await expect(page.locator(".advice")).to_contain_text("advice for this moment is deleted")
    await expect(page.get_by_role("button", name="Wrong")).to_be_in_viewport()


async def test_a_failure_marks_what_its_fix_changed_and_leads_to_that_call(page, workers, writer):
    failing = acts("bash", "Error: the chart server is away", command="make chart")
    calls = [*failing, *acts("bash", "Saved.", command="make chart --offline")]
    await writer.apply([run(task, [*says("user", task), *calls]) for task in ("Plot.", "Draw.")])
    await workers.gateway()
    await page.goto("/#/failures")
    await expect(page.locator(".failure mark")).to_have_text(["offline"])
    await page.locator(".failure dd.good a").click()
    await expect(page.locator(".matched").last).to_contain_text("--offline")
    await page.go_back()
    await page.get_by_role("link", name="its lesson").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("--offline")


async def test_a_pasted_run_is_advised_and_leaves_no_trace(page, workers, writer, memory):
    await writer.apply(taught())
    await workers.gateway(control_share=0.999)
    await page.goto("/#/try")
    for pasted, shown in [
        ("[{", "Not valid JSON"),
        (json.dumps({"run_id": "real", "messages": FAILING}), "Advice after a failed call"),
        ("\n".join(map(json.dumps, repaired())), "not a moment for advice"),
        (LIKE_TASK, "Advice at the start"),
        (f"```json\n{json.dumps({'conversations': FAILING})}\n```", "read as a run with 1 step"),
        ("[URGENT] cancel my order", "read as a user's request"),
        ('[{"role": "wizard"}]', "the role 'wizard' is unknown"),
    ]:
        await page.get_by_label("The run so far").fill(pasted)
        await page.get_by_role("button", name="Show the advice").click()
        await expect(page.locator("main")).to_contain_text(shown)
        if shown.startswith("Advice"):
            await expect(page.locator(".why li").first).to_be_visible()
    assert await memory.runs.get("default", "real") is None


async def test_the_overview_shows_the_gain_and_says_if_it_is_harm(page, workers, writer):
    aided = [verdict(f"a{n}", False, ["x"], group="memory") for n in range(9)]
    await writer.apply(aided + [verdict(n, True, [], group="control") for n in range(9)])
    smooth = [*says("user", TASK), *sql(RIGHT, "[('Hull', 12)]")]
    for group, messages, tokens in [("memory", smooth, 900), ("control", repaired(), 2400)]:
        usage = {"prompt_tokens": tokens, "completion_tokens": 100}
        await writer.apply(
            [run(f"{group}{n}", messages, group=group, usage=usage) for n in range(3)]
        )
    await workers.gateway()
    await page.goto("/#/overview")
    await expect(page.locator("main").get_by_role("alert")).to_contain_text("Memory hurts")
    await expect(page.locator(".comparison b")).to_have_text(
        ["−2.0 a run", "−1,500 a run", "−1.00 a run", "−100.0 points"]
    )
