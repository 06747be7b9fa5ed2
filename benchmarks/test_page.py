"""How long the web pages of large real boards take to make and to open, and how large they are."""

import os
import shutil
import time

import pytest

import fastbtl

BOARDS = {
    "football by tournament": ("international_football.csv", {"group": "tournament"}),
    "tennis": ("tennis_atp.csv.gz", {}),
    "tennis with drift": ("tennis_atp.csv.gz", {"date": "tourney_date", "drift": 0.6, "prior": 0.5}),
}


def seconds_to_open(path):
    """Give the best of three times, each in a new tab, until the rows are drawn."""
    sync_api = pytest.importorskip("playwright.sync_api", reason="this needs the browser extra")
    times = []
    with sync_api.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0)
        for _ in range(3):
            page = browser.new_page()
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.evaluate("new Promise(requestAnimationFrame)")
            times.append(time.perf_counter() - start)
    return min(times)


@pytest.mark.long
@pytest.mark.parametrize("board", BOARDS)
def test_large_pages(board, data_folder, recorded, report, tmp_path):
    name, options = BOARDS[board]
    results = []  # a result keeps its errors, so each round is given a new one
    html, making = recorded(
        lambda: results.pop().to_html(), 1, before=lambda: results.append(fastbtl.fit(data_folder / name, **options))
    )
    (path := tmp_path / "board.html").write_text(html, "utf-8")
    megabytes = path.stat().st_size / 1e6
    opening = seconds_to_open(path)
    report(seconds_to_make=making, megabytes=megabytes, seconds_to_open=opening)
    assert opening <= 2
    assert megabytes <= (5 if "group" in options else 25)
