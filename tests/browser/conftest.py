"""The published page in a real browser. These tests need the `browser` extra, and Chromium on the path."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

WITHOUT_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as driver:
        # Chromium's sandbox cannot run as root, as in a container.
        yield driver.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0, args=WITHOUT_NETWORK
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page, and fail the test if its script raises an error or it asks for any other file."""
    troubles, pages = [], []

    def open_page(html, address="", width=1280, **options):
        (path := tmp_path / "board.html").write_text(html, "utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, **options)
        pages.append(page)
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or troubles.append(request.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert troubles == []


def names(page, within=""):
    """List the names in the rows that a reader can see."""
    return page.locator(f"{within} .board .label").evaluate_all(
        "labels => labels.filter(label => label.checkVisibility()).map(label => label.textContent)"
    )
