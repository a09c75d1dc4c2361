"""A real browser: the system's Chromium, else Playwright's own."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, which other tests would meet."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """An error in the page's scripts fails the test."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        opened, errors = context.new_page(), []
        opened.set_default_timeout(60_000)
        opened.on("pageerror", errors.append)
        yield opened
        assert errors == []
