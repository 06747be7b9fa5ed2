"""The page at every width, in the dark, with no script and on paper."""

import io
import re
import unicodedata

import pytest
from pypdf import PdfReader

from fastbtl import fit
from tests import boards
from tests.boards import HEBREW, NAMES
from tests.browser.conftest import names

# The boxes of all the text in sight, which show a cut or an overlap that the cells' own boxes would hide.
TEXT_BOXES = """selector => [...document.querySelectorAll(selector)]
    .filter(each => each.checkVisibility())
    .map(each => {
        const range = document.createRange();
        range.selectNodeContents(each);
        return {text: each.textContent, ...range.getBoundingClientRect().toJSON()};
    })
    .filter(box => box.width > 0)"""
CENTRES_OF_DOTS = """bars => bars.map(bar => {
    const dot = getComputedStyle(bar, "::after");
    return bar.getBoundingClientRect().left + parseFloat(dot.left) + parseFloat(dot.width) / 2;
})"""


def printed(page, paper="A4"):
    """Give the text on paper, with no ligatures."""
    pdf = page.pdf(format=paper, margin=dict.fromkeys(["top", "right", "bottom", "left"], "15mm"))
    text = " ".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(pdf)).pages)
    return " ".join(unicodedata.normalize("NFKC", text).split())


@pytest.mark.parametrize("scripts", [True, False])
def test_nothing_is_cut_or_scrolls_sideways_at_any_width(visit, scripts):
    page = visit(boards.with_every_column(), "#history=C%2B%2B", java_script_enabled=scripts)
    for width in [320, 375, *range(400, 1500, 50)]:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        boxes = page.evaluate(TEXT_BOXES, "td, th, p, span")
        assert [box["text"] for box in boxes if box["left"] < 0 or box["right"] > width] == [], width


def test_on_a_phone_the_essentials_share_a_line(visit):
    page = visit(boards.with_every_column(), width=375)
    rank, name, rating, interval = page.evaluate(TEXT_BOXES, ".board tbody tr:first-child > *")[:4]
    assert (rank["text"], name["text"]) == ("1", NAMES[0])
    assert rank["right"] < name["left"] < name["right"] < rating["left"] < rating["right"] < interval["left"]
    assert rank["top"] == interval["top"]
    assert interval["height"] == rank["height"]


def test_on_a_wide_screen_a_row_is_one_line(visit):
    page = visit(boards.with_every_column())
    cells = page.evaluate(TEXT_BOXES, ".board tbody tr:first-child > td:not(.plot)")
    assert len(cells) == 11
    assert len({cell["top"] for cell in cells}) == 1


@pytest.mark.parametrize("width", [375, 1280])
@pytest.mark.parametrize(("scripts", "address"), [(False, ""), (True, ""), (True, "#search=gpt")])
def test_the_axis_spans_the_rows_in_view_and_measures_their_bars(visit, width, scripts, address):
    page = visit(boards.named().to_html(elo=True), address, width, java_script_enabled=scripts)
    first, *_, last = page.evaluate(TEXT_BOXES, ".axis span")
    left, right = ((mark["left"] + mark["right"]) / 2 for mark in (first, last))
    elo_per_pixel = (float(last["text"]) - float(first["text"])) / (right - left)
    dots = page.locator(".bar").evaluate_all(CENTRES_OF_DOTS)
    read_off = [float(first["text"]) + (x - left) * elo_per_pixel for x in dots]
    assert read_off == pytest.approx(list(map(float, page.locator("td.rating").all_text_contents())), abs=3)
    ends = [float(end) for text in page.locator("td.interval").all_text_contents() for end in text.split(" to ")]
    span = page.locator(".axis").bounding_box()["width"] * elo_per_pixel
    assert span == pytest.approx(max(ends) - min(ends), rel=0.02)


def test_a_right_to_left_label_leaves_its_neighbours_in_place(visit):
    page = visit(fit([HEBREW], ["other"], [7], [3]).to_html(anchor=HEBREW))
    left_of = """([selector, text]) => {
        const node = [...document.querySelectorAll(selector)].flatMap(each => [...each.childNodes])
            .find(each => each.textContent.includes(text));
        const leaf = node.firstChild ?? node, range = document.createRange(), at = leaf.data.indexOf(text);
        range.setStart(leaf, at);
        range.setEnd(leaf, at + text.length);
        return range.getBoundingClientRect().left;
    }"""
    for selector, before in ((".grid [scope=row]", "1."), ("p", "to put")):
        # The label's own last figure belongs at its left end, and what comes before the label is left of that.
        places = [page.evaluate(left_of, [selector, text]) for text in (before, " 2", "מכבי")]
        assert places == sorted(places)


def test_the_page_is_dark_on_a_dark_screen_and_light_on_paper(visit):
    page = visit(boards.named().to_html(), color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(20, 23, 27)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_with_no_script_every_category_is_there_and_no_control(visit):
    page = visit(boards.with_every_column(), java_script_enabled=False)
    assert page.locator(".category:visible h2").all_text_contents() == [
        "Overall",
        "Écosse",
        "week 2",
        "week 10",
        "zone",
    ]
    assert len(names(page)) == 5 * len(NAMES)
    assert page.locator("input:visible, select:visible, button:visible").count() == 0


@pytest.mark.parametrize("paper", ["A4", "Letter", "A5"])
def test_every_cell_prints_under_the_title_and_the_category(visit, paper):
    page = visit(boards.with_every_column(), "#category=week+2")
    text = printed(page, paper)
    assert text.startswith("The league")
    assert "week 2" in text
    assert "week 10" not in text
    assert "Search" not in text
    rows = page.locator(".board:visible tbody tr").filter(has_not_text=HEBREW)  # pypdf garbles a line of mixed scripts
    assert rows.count() == len(NAMES) - 1
    for row in rows.all():
        cells = row.locator("td:not(.plot, .rank)").all_text_contents()
        heading = "(?: [a-z]+)* ?"  # which stands before a cell where the rows are folded
        assert re.search(heading.join(map(re.escape, cells)), text), cells


def test_a_long_board_prints_what_is_shown_and_says_so(visit):
    page = visit(boards.long_with_islands(600))
    assert "Showing the first 200 of 600." in printed(page)
    page.get_by_role("button", name="Show all").click()
    text = printed(page)
    assert "600 599" in text
    assert "Showing" not in text
    assert text.count("interval rank range games") > 10  # the headings are on every sheet
    page.get_by_label("Search").fill("599")
    assert "finds 1 of 600" in printed(page)


def test_the_script_draws_the_axes_that_the_page_came_with(visit):
    marks = []
    for scripts in (False, True):
        page = visit(boards.with_every_column(), java_script_enabled=scripts)
        labels = page.locator(".category:first-of-type .axis span").all()
        marks.append(
            {each.text_content(): float(re.sub(r"[^\d.]", "", each.get_attribute("style"))) for each in labels}
        )
    assert len(marks[0]) >= 2
    assert marks[1] == pytest.approx(marks[0], abs=0.1)  # percent of the axis
