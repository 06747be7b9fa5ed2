"""One board behind every format."""

import datetime
import html
import re

import cmarkgfm
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastbtl import DataError, fit

ROWS = list("AABBCN"), list("BCCDDA"), [7, 8, 6, 6, 5, 1], [3, 2, 4, 3, 4, 0]
DATES = ["2024-01-01", "2024-01-01", "2024-02-01", "2023-01-01", "2023-01-01", "2024-03-01"]


@pytest.fixture(scope="module")
def result():
    return fit(*ROWS, ties=[2, 0, 0, 0, 0, 0], date=DATES, method="mle", prior=0.1)


@pytest.mark.parametrize("backend", ["polars", "pandas"])
def test_every_column(result, backend):
    frame = result.to_frame(backend, intervals=True, elo=True, counts=True, anchor="B", versus=result)
    assert " ".join(frame.columns) == (
        "item score strength rank component stderr low high rank_low rank_high elo elo_low elo_high "
        "games wins draws losses score_change rank_change last_played"
    )
    assert list(frame["item"]) == list("NABCD")
    assert_allclose(frame["elo"], np.sort(result.elo(anchor="B"))[::-1])
    assert [frame[name][1] for name in ("games", "wins", "draws", "losses", "rank_change")] == [23, 15, 2, 6, 0]


@pytest.mark.parametrize(
    ("options", "shown"), [({"min_games": 2}, "ABCD"), ({"active_since": datetime.date(2024, 2, 1)}, "NABC")]
)
def test_filters_recentre_and_rerank(result, options, shown):
    frame = result.to_frame(intervals=True, **options)
    gaps = np.array([result.difference(list(shown), each)[1] ** 2 for each in shown])
    assert (frame["item"].to_list(), frame["rank"].to_list(), frame["rank_high"].max()) == (
        list(shown),
        [1, 2, 3, 4],
        4,
    )
    assert (frame["score"].sum(), frame["strength"].sum()) == pytest.approx((0, 1))
    assert_allclose(frame["stderr"] ** 2, gaps.mean(axis=1) - gaps.mean() / 2)


def test_an_empty_board_and_bad_options(result):
    assert len(result.to_frame(min_games=99, intervals=True, counts=True)) == 0
    assert "<table" in result.to_html(min_games=99)
    with pytest.raises(DataError, match="active_since needs a fit made with date"):
        fit([0], [1], [2], [1]).to_frame(active_since="2024-01-01")
    with pytest.raises(DataError, match="unknown item 'Q'"):
        result.to_frame(anchor="Q")


def test_changes_are_aligned_on_the_common_items():
    earlier, later = fit(["A"], ["B"], [2], [1]), fit(["A", "C"], ["B", "A"], [1, 9], [2, 1])
    frame = later.to_frame(versus=earlier)
    assert frame["item", "rank_change"].rows() == [("C", None), ("B", 0), ("A", -2)]
    assert_allclose(frame["score_change"], [np.nan, np.log(2), -np.log(2)])


def test_labels_stay_text():
    labels = ["<script>alert(1)</script>", "a|b*c_[d](e)`", "</td>&amp;", "@all http://x.y"]
    result = fit(labels[:-1], labels[1:], [2] * 3, [1] * 3, group=labels[:-1], group_sd=1)
    page, table = result.to_html(title=labels[0]), result.to_markdown().splitlines()
    assert [page.count("<script>"), "alert(1)</" in page, "</td>&amp;" in page] == [0, False, False]
    assert [line.split(" | ")[1] for line in table[2:]] == [
        "&lt;script&gt;alert(1)&lt;/script&gt;",
        r"a\|b\*c\_\[d\](e)\`",
        "&lt;/td&gt;&amp;amp;",
        r"`@all` http\://x.y",
    ]
    assert not re.search(r"(src|href)=\"(?!data:|#)|url\(|@import", page)


def test_unknown_items_in_predictions(result):
    assert np.isnan(result.predict(["A", "Q"], "B", unknown="nan")).tolist() == [False, True]
    assert result.predict("Q", "B", unknown="prior") == pytest.approx(1 / (1 + np.exp(result.scores[1])))
    gap = -result.scores[1] / np.sqrt(1 + np.pi * (10 + result.stderr()[1] ** 2) / 8)
    assert result.predict("Q", "B", unknown="prior", shrink=True) == pytest.approx(1 / (1 + np.exp(-gap)))


@pytest.mark.parametrize(
    "label", ["ann@example.org", "a_b@c.org, @team", "mailto:x@y.org", "`a@b.org`", "a|b@c.org <i>", "www.x.org"]
)
def test_markdown_makes_no_link_of_a_label(label):
    page = cmarkgfm.github_flavored_markdown_to_html(fit([label], ["other"], [2], [1]).to_markdown())
    assert "<a" not in page
    assert f"\n{label}\n" in html.unescape(re.sub("<[^>]*>", "", page))
