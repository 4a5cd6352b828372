"""The playbook's pages, on which lessons are written, reviewed and exported."""

from playwright.async_api import expect

from hippostream import Trajectory
from tests.support.samples.agents import (
    CALLING,
    FAILING,
    LIKE_TASK,
    RIGHT,
    STARTING,
    TASK,
    WRONG,
    repaired,
    sql,
    teach,
)

RULE = 'Ask first. <img src=x onerror="document.title=1"> [So](/stolen) says {width}.'


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).first.click()


async def expect_to_fit(page):
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert await page.locator("main :is(img, [href*=stolen])").count() == 0


async def test_a_rule_is_written_given_exported_and_muted_and_survives_a_rebuild(
    page, workers, client
):
    workers.stream()
    await workers.gateway()
    await teach(client)

    async def told():
        return (await client.advise(CALLING)).advice or ""

    for width in (1280, 340):
        rule = RULE.format(width=width)
        await page.set_viewport_size({"width": width, "height": 700})
        await page.goto("/")
        await page.get_by_role("link", name="Write a rule").click()
        await page.get_by_label("What the agent is told").fill(rule)
        await page.get_by_label("Give it").select_option("before a call")
        await press(page, "Preview")
        await expect(page.get_by_text("Name a tool, or give a text")).to_be_visible()
        await page.get_by_label("The call has").fill("from piers")
        await press(page, "Preview")
        await expect(page.get_by_text("in none of the latest 2 runs")).to_be_visible()
        await page.get_by_label("The call has").fill(" from berths ")
        await expect(page.get_by_role("button", name="Save the rule")).to_have_count(0)
        await press(page, "Preview")
        await expect(page.locator(".step")).to_contain_text([WRONG, WRONG])
        await expect_to_fit(page)
        assert rule not in await told()

        await press(page, "Save the rule")
        await expect(page.get_by_role("heading", level=1)).to_have_text(rule)
        await expect_to_fit(page)
        assert rule in await told()

        await page.get_by_role("link", name="Playbook").click()
        await page.get_by_role("link", name="Export", exact=True).click()
        async with page.expect_download() as downloading:
            await page.get_by_role("link", name="Download").click()
        assert f"`from berths`: {rule}\n" in (await (await downloading.value).path()).read_text()
        await expect_to_fit(page)

        await client.rebuild()
        assert rule in await told()
        await page.go_back()
        row = page.locator(".lesson", has_text=rule)
        await row.get_by_role("button", name="Mute").press("Enter")
        await expect(row.get_by_role("button", name="Unmute")).to_be_focused()
        await expect_to_fit(page)
        assert rule not in await told()

    # The first rule was muted before the second rebuild.
    await page.get_by_label("State").select_option("muted")
    await expect(page.locator(".lesson")).to_have_count(2)
    await page.get_by_role("link", name="Export", exact=True).click()
    await expect(page.locator("pre")).to_contain_text("moorings")
    await expect(page.locator("pre")).not_to_contain_text("Ask first")


async def test_a_learned_lesson_is_approved_traced_and_edited(page, workers, client):
    workers.stream()
    await workers.gateway(review_lessons=True)
    await teach(client)
    await page.goto("/")
    await page.locator(".lesson a", has_text="moorings").click()
    await expect(page.get_by_role("link", name=TASK)).to_be_visible()
    await expect(page.locator(".step").first).to_contain_text(WRONG)
    await expect(page.get_by_role("status")).to_contain_text("waits for a person's approval")
    await press(page, "Approve")
    await expect(page.get_by_role("status")).to_contain_text("It is active")

    await page.get_by_role("link", name="Edit").click()
    await page.get_by_label("What the agent is told").fill("Count the `moorings`.")
    await press(page, "Save")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Count the moorings.")
    await client.advise(FAILING, run_id="pupil")
    await client.remember(Trajectory(id="pupil", messages=[*FAILING, *sql(RIGHT, "[(12,)]")]))
    told = {page.url.rpartition("/")[2]: 0}
    await client.remember(Trajectory(messages=repaired(), group="control", told=told))

    await page.goto("/#/runs/pupil")
    await page.locator(".advice").get_by_role("link", name="Count the moorings.").click()
    pupils = page.locator("section", has_text="what they did next")
    await expect(pupils.get_by_role("link")).to_have_text(LIKE_TASK)
    await expect(pupils.locator(".step")).to_contain_text(RIGHT)
    await expect(page.locator(".side", has_text="Control group")).to_contain_text("1 of 1 run")

    # The tables of like tasks are chosen for each run, so the playbook does not list them.
    tables = (await client.advise(STARTING, run_id="next")).items[-1]
    await page.goto("/#/runs/next")
    await page.locator(".advice .line a").last.click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("not in the playbook")
    await press(page, "Mute")
    await expect(page.get_by_role("button", name="Unmute")).to_be_visible()
    assert tables.id not in [each.id for each in (await client.advise(STARTING)).items]
