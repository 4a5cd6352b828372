"""Lists, answers and search; keys and outages; and every page at two widths."""

import re
import socket
from urllib.parse import quote, urlsplit

from playwright.async_api import expect

from hippostream import Document, Problem, Trajectory, WrittenLesson
from hippostream.stack.ports import free_ports
from tests.faults.proxy import Proxy
from tests.support.memory import APPLES, CIRCLE, LIKE_APPLES, arrival
from tests.support.samples.agents import FAILING, LESSON_RUNS, STARTING, repaired, run
from tests.support.samples.documents import DIRECTOR, FILM, QUESTION
from tests.support.samples.runs import acts, says

TAGS = '<img src=x onerror="document.title=1"><i>slanted</i>'
MARKUP = f"{TAGS} ![a](/stolen) [b](/stolen) $\\text{{<i>x</i>}}$ {'wide' * 40}"
# So that the reader leaves the first page before it is whole.
WITHOUT_THE_FIRST_FRAME = """
const frame = requestAnimationFrame;
window.requestAnimationFrame = () => { window.requestAnimationFrame = frame };
"""


async def in_a_new_tab(link):
    async with link.page.context.expect_page() as opening:
        await link.click(button="middle")
    tab = await opening.value
    await tab.bring_to_front()
    return tab


async def test_every_page_fits_both_widths_and_keeps_stored_text_as_text(
    page, workers, client, kafka, llm
):
    await workers.everything()
    hostile = [
        *says("user", MARKUP),
        *acts("<i>tool</i>", f"Error: {MARKUP}", MARKUP, **{TAGS: MARKUP}),
        *says("assistant", MARKUP),
    ]
    about = {"data_subject": MARKUP, "metadata": {TAGS: MARKUP}}
    await client.remember(Trajectory(id=f"first{TAGS}", messages=repaired(), **about))
    await client.remember(LESSON_RUNS[1])
    await client.advise(STARTING, run_id=TAGS)
    await client.advise(FAILING, run_id=f"unstored{TAGS}")
    await client.remember(Trajectory(id=TAGS, messages=hostile, **about))
    await client.remember(Document(**FILM | {"text": f"{FILM['text']} {MARKUP}"}))
    await client.remember(Document(**DIRECTOR))
    llm.reply_in_turn(MARKUP)
    await client.ask(Problem(id="q", problem=f"{QUESTION} {TAGS}", memory="facts"))
    kafka.send("documents", {"id": TAGS, "title": MARKUP})
    await kafka.records("dead-letters", 1)

    rule = WrittenLesson(id="<i>rule</i>", text=MARKUP, scope=TAGS, when={"tool": TAGS})
    await client.write_lesson(rule)

    for address in [
        "",
        f"lessons/{quote(rule.id, safe='')}",
        "export",
        "overview",
        "runs",
        f"runs/unstored{quote(TAGS, safe='')}",
        "sources",
        f"sources/{quote(TAGS, safe='')}",
        "sources/film",
        "answers",
        "answers/q",
        f"search?text={quote(TAGS)}",
        "dead-letters",
        "failures",
        "try",
    ]:
        await page.goto(f"/#/{address}")
        await page.reload()
        if address == "try":
            await page.get_by_label("The run so far").fill(STARTING[0]["content"])
            await page.keyboard.press("Control+Enter")
        # A failure is shown masked, so all that is left of its markup is in the tool's name.
        await expect(page.locator("main")).to_contain_text(
            "tool" if address == "failures" else TAGS
        )
        await page.wait_for_load_state("networkidle")
        assert await page.locator("main :is(img, i, [href*=stolen]:not([href^='#']))").count() == 0
        for width in (1280, 340):
            await page.set_viewport_size({"width": width, "height": 700})
            await expect(page.locator("html")).to_have_js_property("clientWidth", width)
            assert await page.evaluate("document.documentElement.scrollWidth") <= width, address

    for link in await page.locator("nav a").all():
        assert (await link.bounding_box())["height"] >= 44
    await page.set_viewport_size({"width": 1280, "height": 700})
    await page.goto("/#/answers/q")
    await expect(page.get_by_role("img", name="Mirela Dovance, then this passage")).to_be_visible()
    assert (await page.locator(".passage .prose").first.bounding_box())["width"] > 600


async def test_an_answer_leads_to_its_source_and_is_marked_when_that_is_retracted(
    page, workers, client, llm
):
    await workers.everything()
    await client.remember(Trajectory(**APPLES))
    llm.reply_in_turn(
        "She has 9 - 2 = 8 apples.\nSo there.", "She has 9 - 2 = 7.\nThe answer is 7."
    )
    await page.goto("/#/answers")
    await page.get_by_label("Memory").select_option("off")
    await expect(page.get_by_label("Memory")).to_have_accessible_description(
        "Recalls nothing. The model answers alone."
    )
    await page.get_by_label("Memory").select_option("auto")
    await page.get_by_label("Problem").fill(LIKE_APPLES)
    await page.get_by_label("Question or id has").fill("pears")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("No answer fits.")).to_be_visible()
    await expect(page.get_by_label("Question or id has")).to_be_focused()
    await page.get_by_label("Problem").press("Control+Enter")
    step = page.locator(".timeline > li").first
    await expect(step.locator("del")).to_have_text("She has 9 - 2 = 8 apples.")
    await expect(step).to_contain_text("wrong arithmetic")

    await page.get_by_role("button", name="Wrong").press("Enter")
    await expect(page.get_by_text("Marked as wrong. It counts against the")).to_be_visible()
    await step.get_by_role("link", name="apples").first.click()
    await expect(page.locator(".matched")).to_contain_text("0 right, 1 wrong")
    await expect(page.locator("aside").get_by_role("link")).to_have_text(LIKE_APPLES)
    page.once("dialog", lambda dialog: dialog.accept())
    await page.get_by_role("button", name="Retract").click()
    await expect(page.get_by_text("This source is retracted.")).to_be_visible()
    assert await client.source("apples") is None

    await page.get_by_role("link", name="Answers").click()
    await expect(page.locator(".rows li")).to_contain_text("A source that it cited was retracted")
    await page.locator(".rows a").focus()
    llm.reply_in_turn("The answer is 1.")
    await client.ask(
        Problem(id="long", problem=f"{'Think. ' * 40}How many\nquinces?", memory="off")
    )
    await expect(page.locator(".rows li")).to_have_count(2)
    await page.keyboard.press("Enter")  # the list's refresh has left the focus where it was
    await expect(page.get_by_role("status")).to_contain_text("so the answer is deleted")
    await page.go_back()
    await page.get_by_label("Question or id has").fill(" many Quinces ")
    await page.keyboard.press("Enter")
    await expect(page.locator(".rows li")).to_have_text([re.compile("^Think")])
    await page.get_by_label("Verdict").select_option("right")
    await expect(page.get_by_text("No answer fits.")).to_be_visible()
    await page.get_by_label("Open one by its id").fill(" long ")
    await page.keyboard.press("Enter")
    await expect(page.locator(".answer b")).to_have_text("1")


async def test_sources_are_paged_filtered_and_searched_and_back_returns_to_the_place(
    page, workers, writer
):
    runs = [run(f"run-{n}", time=n + 1, metadata={"desk": f"d{n % 8}"}) for n in range(32)]
    await writer.apply(runs)
    await workers.gateway()
    rows = page.locator(".rows > li")
    await page.add_init_script(WITHOUT_THE_FIRST_FRAME)
    await page.goto("/#/sources")
    await expect(rows).to_have_count(30)
    await rows.last.scroll_into_view_if_needed()
    place = await page.evaluate("scrollY")
    await rows.last.get_by_role("link").click()
    await expect(page.locator(".conversation")).to_be_visible()
    await page.go_back()
    await expect(rows.last).to_be_in_viewport()
    assert await page.evaluate("scrollY") == place

    await page.get_by_role("link", name="Older").click()
    await expect(rows).to_have_count(2)
    await page.get_by_label("Metadata").fill("desk=d3")
    await page.keyboard.press("Enter")
    await expect(rows).to_have_count(4)
    await page.go_back()
    await expect(rows).to_have_count(2)
    await expect(page.get_by_label("Metadata")).to_be_empty()

    await page.goto("/#/search?text=the+area+of+a+circle&kind=both")
    await expect(page.locator(".item").first).to_contain_text("berths")
    await expect(page.locator(".item header").first).to_contain_text("probably unrelated")
    await expect(page.locator(".item time").first).to_be_visible()
    await writer.apply([arrival(CIRCLE)])
    await page.get_by_role("button", name="Search").click()
    await expect(page.locator(".item math").first).to_contain_text("π")


async def test_a_tenant_stays_apart_in_every_link_and_its_people_can_be_forgotten(
    page, workers, writer, client, kafka
):
    workers.stream()
    await workers.gateway()
    await writer.apply([run(name, tenant="acme", data_subject=name) for name in ("ada", "bo")])
    kafka.send("documents", {"tenant": "acme", "id": "refused"})
    await kafka.records("dead-letters", 1)
    await page.goto("/#/dead-letters")
    await expect(page.get_by_text("No event has been refused lately.")).to_be_visible()
    await page.get_by_label("Tenant").fill("acme ")
    await page.keyboard.press("Enter")
    await expect(page.locator(".rows li")).to_contain_text("refused")

    tab = await in_a_new_tab(page.get_by_role("link", name="Sources"))
    await expect(tab.locator(".rows li")).to_have_count(2)
    await tab.get_by_label("Data subject").fill(" ada ")
    await tab.keyboard.press("Enter")
    tab.once("dialog", lambda dialog: dialog.accept())
    await tab.get_by_role("button", name="Forget this person").click()
    await expect(tab.get_by_text("ada is forgotten.")).to_be_visible()
    assert [each.id for each in (await client.sources(tenant="acme")).sources] == ["bo"]


async def test_a_key_for_reading_is_told_what_it_may_not_do_or_see(
    page, workers, writer, memory, kafka
):
    workers.stream()
    await workers.gateway()
    secret, _ = await memory.api_keys.create("acme's", "read")
    await page.goto("/")
    for key, shown in [
        ("wrong", "That key is not valid."),
        (f"Bearer {secret} ", r"hippostream import FILE --tenant='acme'\''s'"),
    ]:
        await page.get_by_label("API key").fill(key)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(shown)).to_be_visible()

    await writer.apply([run("hers", tenant="acme's")])
    for address, button in [("sources/hers", "Retract"), ("answers", "Ask")]:
        await page.goto(f"/#/{address}")
        await expect(page.get_by_role("button", name=button)).to_be_disabled()
        await expect(page.get_by_text("This key is for reading only.")).to_be_visible()

    await page.goto("/#/write")
    await page.get_by_label("What the agent is told").fill("Be brief.")
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_role("button", name="Save the rule")).to_be_disabled()
    await expect(page.get_by_text("use a key that has the scope admin")).to_be_visible()

    kafka.send("documents", b"somebody's secret")
    await kafka.records("dead-letters", 1)
    await page.get_by_role("link", name="Dead letters").click()
    await expect(page.locator(".rows li")).to_contain_text("1 record on")
    await expect(page.locator("main")).not_to_contain_text("secret")

    tab = await in_a_new_tab(page.get_by_role("link", name="Sources"))
    await expect(tab.locator(".rows li")).to_contain_text("hers")
    await tab.goto("/#/sources?tenant=another")
    await expect(tab.get_by_text("That key is not for the tenant another.")).to_be_visible()
    await tab.get_by_role("link", name="Open the key's own tenant").click()
    await tab.get_by_role("button", name="Forget key").click()
    await expect(page.get_by_label("API key")).to_be_visible()


async def test_the_console_says_whether_redis_or_the_gateway_is_away(hasty_page, workers, settings):
    redis, [port] = urlsplit(settings.redis).port, free_ports(1)
    banner = hasty_page.locator("#outage")
    async with Proxy(port, redis) as relay:
        await workers.gateway(redis=f"redis://127.0.0.1:{port}")
        await hasty_page.goto("/#/failures")
        await expect(hasty_page.get_by_text("No stored run")).to_be_visible()
        with socket.create_server(("127.0.0.1", 0)) as hung:
            relay.target = hung.getsockname()[1]
            relay.cut()
            await expect(banner).to_contain_text("Redis is not answering")
        relay.target = redis
        await expect(banner).to_be_empty()
        await workers.stop()
    await expect(banner).to_contain_text("The gateway cannot be reached.")
