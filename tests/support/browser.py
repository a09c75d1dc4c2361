"""A real browser: the system's Chromium, else Playwright's own."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def page():
    """An error in the page's scripts fails the test."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=found) as browser:
        opened, errors = browser.new_page(viewport={"width": 1400, "height": 900}), []
        opened.set_default_timeout(60_000)
        opened.on("pageerror", errors.append)
        yield opened
        assert errors == []
