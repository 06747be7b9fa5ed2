"""The published page in a real browser. It needs the `browser` extra, and Chromium on the path."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fastbtl

MARKUP = '</script><img src="x"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        # Chromium's sandbox cannot run as root, as in a container.
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def visit(browser, tmp_path):
    troubles = []

    def open_page(html, **options):
        (path := tmp_path / "board.html").write_text(html, "utf-8")
        page = browser.new_page(**options)
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert troubles == []


def board(**options):
    a, b = ["Zoë", "Ann", "Zoë", "Zoë"], ["Ann", MARKUP, MARKUP, "Ann"]
    return fastbtl.fit(a, b, [8, 7, 9, 1], [2, 3, 1, 2], method="mle", **options).to_html(intervals=True)


def names(page):
    return page.locator("table.board:visible tbody td:nth-child(2)").all_text_contents()


def test_sorting_by_mouse_and_keyboard(visit):
    page = visit(board())
    assert names(page) == ["Zoë", "Ann", MARKUP]
    page.get_by_role("button", name="item").click()
    assert names(page) == [MARKUP, "Ann", "Zoë"]
    page.get_by_role("button", name="score").press("Enter")
    assert names(page) == ["Zoë", "Ann", MARKUP]
    page.keyboard.press("Enter")
    assert names(page) == [MARKUP, "Ann", "Zoë"]


def test_search_ignores_case_and_accents(visit):
    page = visit(board())
    page.get_by_role("searchbox").fill("ZOE")
    assert names(page) == ["Zoë"]


@pytest.mark.parametrize("scripts", [True, False])
def test_markup_in_a_label_stays_text(visit, scripts):
    page = visit(board(), java_script_enabled=scripts)
    assert names(page)[2] == MARKUP
    assert page.locator("img, b").count() == 0


def test_tabs_follow_the_arrow_keys(visit):
    page = visit(board(group=["clay", "clay", "clay", "grass"], group_sd=3))
    page.get_by_role("tab", name="Overall").press("End")
    assert page.get_by_role("tab", selected=True).text_content() == "grass"
    assert names(page)[0] == "Ann"


def test_a_long_board_fits_a_phone_and_is_searched_whole(visit):
    items = np.arange(30_000)
    result = fastbtl.fit(items[:-1], items[1:], np.full(29_999, 11), np.full(29_999, 10))
    page = visit(result.to_html(), viewport={"width": 360, "height": 700})
    assert len(names(page)) <= 1000
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("searchbox").fill("29999")
    assert names(page) == ["29999"]
