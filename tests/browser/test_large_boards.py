"""Thirty thousand rows, and two hundred categories. `benchmarks/test_page.py` times such pages."""

from tests import boards
from tests.browser.conftest import names


def test_a_long_board_draws_its_first_rows_and_is_searched_and_sorted_whole(visit):
    page = visit(boards.long_with_islands(), width=375)
    assert page.evaluate("document.querySelectorAll('tr').length") < 250
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_label("Search").fill("29999")
    assert names(page) == ["29999"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="score").first.dblclick()
    assert names(page)[:2] == ["29999", "29998"]
    page.get_by_role("button", name="Show more").click()
    assert page.get_by_role("status").first.text_content() == "Showing the first 1,200 of 30,000."
    assert page.locator("tr:focus .label").text_content() == "29799"  # the first of the new rows


def test_components_stay_apart_when_sorted_and_searched(visit):
    page = visit(boards.long_with_islands(600))
    apart = page.locator(".apart")
    apart.get_by_role("button", name="score").dblclick()
    assert names(page, ".apart") == ["601", "600", "603", "602"]
    page.get_by_label("Search").fill("603")
    assert names(page) == ["603"]
    assert apart.locator(".component th").all_text_contents() == ["Component 2: 2 items"]


def test_with_no_script_the_rest_of_a_long_board_unfolds(visit):
    page = visit(boards.long_with_islands(600), java_script_enabled=False)
    assert len(names(page)) == 200 + 4
    page.locator(".listing summary").click()
    assert names(page) == list(map(str, range(604)))


def test_each_of_many_categories_lists_only_its_own_players(visit):
    html = boards.many_categories()
    assert len(html.encode()) < 5e6
    page = visit(html)
    page.get_by_label("Category").select_option("cup 117")
    assert len(names(page)) == 12
    assert "318 items with no games in this category are hidden." in page.locator(".category:visible").inner_text()
