"""The console, in real Chromium."""

import os

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.programs import program

expect.set_options(timeout=120_000)

NEVER_TIMING_OUT = "AbortSignal.timeout = () => new AbortController().signal;"


@pytest.fixture
async def hasty_page(settings):
    """No test may leave an error in the page, or make it try to load from another host."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, env=dict(os.environ))
        context = await browser.new_context(base_url=f"http://{settings.gateway}")
        page = await context.new_page()
        faults, requested = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: requested.append(request.url))
        page.set_default_timeout(120_000)
        yield page
        await browser.close()
    own = tuple(f"http://{settings.gateway}/{start}" for start in ("v1/", "console/"))
    assert faults == []
    assert {url for url in requested if not url.startswith(own)} == {f"http://{settings.gateway}/"}


@pytest.fixture
async def page(hasty_page):
    """It takes no slow answer for an outage, whose banner would move all that is on the page."""
    await hasty_page.add_init_script(NEVER_TIMING_OUT)
    return hasty_page
