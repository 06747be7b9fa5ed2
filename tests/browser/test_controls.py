"""Sorting, searching, choosing a category and opening a history."""

import re

import numpy as np
import pytest

from fastbtl import fit
from tests import boards
from tests.boards import HEBREW, LONG_NAME, MARKUP, NAMES
from tests.browser.conftest import names


def test_sorting_by_mouse_and_keyboard(visit):
    page = visit(boards.named().to_html())
    assert names(page) == NAMES
    page.get_by_role("button", name="name").click()
    assert names(page)[:5] == [MARKUP, LONG_NAME, "C++", "GPT-3.5 (0314)", "GPT-4 (0613)"]
    page.get_by_role("button", name="score").press("Enter")
    assert names(page) == NAMES
    page.keyboard.press("Enter")
    assert names(page) == NAMES[::-1]


def test_sorting_reads_thousands_dates_and_marks(visit):
    days = ["2023-12-31", "2024-02-01", "2024-10-01"]
    earlier = fit(["C", "B"], ["B", "A"], [9, 9], [1, 1])
    result = fit(["A", "B", "C"], ["B", "C", "N"], [900, 200, 20], [300, 100, 10], date=days)
    page = visit(result.to_html(versus=earlier))
    for heading, order in {"games": "BACN", "last played": "CNBA", "move": "ABCN"}.items():
        page.get_by_role("button", name=heading).click()
        assert names(page) == list(order)
    page.get_by_role("button", name="move").click()
    assert names(page) == list("CBAN")  # the newcomer has moved no places, and stays last


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("ZOE", ["Zoë O'Neill"]),
        ("oneill, zoë ", ["Zoë O'Neill"]),
        ("O\N{RIGHT SINGLE QUOTATION MARK}Neill", ["Zoë O'Neill"]),
        ("weiss lukasz", ["Łukasz Weiß"]),
        ("gpt4", ["GPT-4 (0613)"]),
        ("gpt 4", ["GPT-4 (0613)"]),
        ("gpt35", ["GPT-3.5 (0314)"]),
        ("אביב מכבי", [HEBREW]),
        ("c++", ["C++"]),
        ("<", [MARKUP]),
        ("gpt-3", ["GPT-3.5 (0314)"]),
        ("4t", []),
        ("nobody", []),
        ("  ", NAMES),
    ],
)
def test_search_is_forgiving(visit, search, found):
    page = visit(boards.named().to_html())
    page.get_by_label("Search").fill(search)
    assert names(page) == found
    assert (f"finds {len(found)} of 8" in page.get_by_role("status").text_content()) == bool(search.strip())


def test_the_rows_are_true_to_the_box_after_back_and_a_reload(visit, tmp_path):
    page = visit(boards.named().to_html())
    page.get_by_label("Search").fill("gpt")
    (tmp_path / "other.html").write_text("another page")
    page.goto((tmp_path / "other.html").as_uri())
    for step in (page.go_back, page.reload):
        step()
        assert (page.get_by_label("Search").input_value(), names(page)) == ("gpt", NAMES[2:4])


def test_a_category_is_kept_in_the_address(visit):
    page = visit(boards.with_every_column())
    chooser = page.get_by_label("Category")
    assert chooser.locator("option").all_text_contents() == ["Overall", "Écosse", "week 2", "week 10", "zone"]
    chooser.select_option("week 10")
    chooser.select_option("Écosse")

    def shown():
        return chooser.input_value(), page.locator(".category:visible h2").text_content(), page.title()

    page.reload()
    assert shown() == ("Écosse", "Écosse", "The league: Écosse")
    page.go_back()
    page.wait_for_selector("h2:text-is('week 10'):visible")
    assert shown() == ("week 10", "week 10", "The league: week 10")


def test_an_address_that_names_nothing_on_the_page_gives_the_overall_board(visit):
    page = visit(boards.with_every_column(), "#category=gone&history=nobody&search=%")
    page.get_by_label("Search").fill("")
    assert (page.locator(".category:visible h2").text_content(), len(names(page))) == ("Overall", 8)


@pytest.mark.parametrize("scripts", [True, False])
def test_markup_in_a_label_stays_text(visit, scripts):
    labels = np.array([*(f"item {number}" for number in range(250)), MARKUP])
    days = np.full(250, "2024-01-01")
    result = fit(labels[:-1], labels[1:], [6] * 250, [4] * 250, date=days, drift=0.1, group=[MARKUP] * 250, group_sd=1)
    page = visit(result.to_html(title=MARKUP), java_script_enabled=scripts)
    page.locator(".all:visible" if scripts else ".listing summary").first.click()
    assert MARKUP in names(page)
    assert page.locator("img, b").count() == 0


def test_any_history_opens_with_a_band_that_ends_at_the_interval(visit):
    page = visit(boards.with_every_column())
    row = page.locator(".board tbody tr:visible").filter(has_text="C++")
    row.get_by_role("button").press("Enter")
    page.reload()
    history = page.locator(".history")
    assert f"last {row.locator('.rating').text_content()} on " in history.text_content()

    start, end = map(float, re.findall(r"-?[\d.]+", history.locator(".chart").get_attribute("style"))[:2])
    corners = np.reshape(re.findall(r"-?[\d.]+(?:e-?\d+)?", history.locator(".band").get_attribute("d")), (-1, 2))
    across, down = corners.astype(float).T
    last_band = np.sort(end - (end - start) * down[across == across.max()] / 100)
    interval = [float(text) for text in row.locator(".interval").text_content().split(" to ")]
    assert last_band == pytest.approx(interval, abs=0.021)  # each is rounded to 0.01

    row.get_by_role("button").press("Enter")
    assert history.count() == 0
    assert page.evaluate("document.activeElement.textContent") == "C++"


def test_a_link_opens_a_history_far_down_the_board(visit):
    items = np.arange(251)
    result = fit(items[:-1], items[1:], [6] * 250, [4] * 250, date=["2024-01-01"] * 250, drift=0.1)
    page = visit(result.to_html(), f"#history={result.items[result.rank == 240][0]}")
    assert page.locator("tr:has(+ .history) .rank").text_content() == "240"
