"""The manual's table of which options combine, tried cell by cell."""

import itertools

import numpy as np
import polars as pl
import pytest

from fastbtl import DataError, fit
from tests.manual.pages import section, table_rows

pytestmark = pytest.mark.filterwarnings("ignore::fastbtl.DataWarning")

TEAMS, RANKINGS = "teams", "choices, rankings"
OPTIONS = {
    "`lsq`, `wls`": {"method": "wls"},
    "Markov": {"method": "asr"},
    "Firth": {"prior": "firth"},
    "`prior=0`": {"prior": 0},
    "`fixed`": {"fixed": {0: 0.5}},
    TEAMS: {},
    RANKINGS: {},
    "probit, or a draw model": {"model": "davidson"},
    '`model="margin"`': {"model": "margin"},
    "a number as `prior`": {"prior": 1},
    '`prior="estimate"`': {"prior": "estimate"},
    "covariates, home advantage": {"covariates": ["x"]},
    "`drift`": {"date": "day", "drift": 0.2},
    "`group`": {"group": "kind", "group_sd": 0.2},
    "`group_sd=inf`": {"group": "kind", "group_sd": np.inf},
    "`features`": {"features": {"item": range(6), "height": [1, 3, 2, 5, 4, 4]}},
    "`half_life`": {"date": "day", "half_life": 100},
    "`judge`": {"judge": "voter"},
    "`cluster`": {"cluster": "voter"},
    "`sampling_weights`": {"sampling_weights": "importance"},
}
QUESTIONS = {
    "error bars, `sample`, `shrink`": lambda result: result.stderr(),
    "`reliability`": lambda result: result.reliability,
    "`misfit`": lambda result: result.misfit(),
    "`suggest_pairs`": lambda result: result.suggest_pairs(1),
}


def table(*, teams, rankings):
    """Make games or races among six items, with a column for every option."""
    rng, count = np.random.default_rng(0), 300
    members = np.array([rng.permutation(6) for _ in range(count)]).T
    circumstances = {
        "x": rng.normal(size=count),
        "day": np.datetime64("2024-01-01") + 30 * rng.integers(4, size=count),
        "kind": rng.integers(2, size=count),
        "voter": rng.integers(12, size=count),
        "importance": rng.uniform(1, 2, count),
    }
    if not rankings:
        games = {"a1": members[0], "a2": members[1], "b1": members[2], "b2": members[3]}
        games |= {"for": rng.integers(4, size=count), "against": rng.integers(4, size=count)}
        sides = {"a": ["a1", "a2"], "b": ["b1", "b2"]} if teams else {"a": "a1", "b": "b1"}
        return pl.DataFrame(games | circumstances), sides | {"score_a": "for", "score_b": "against"}
    places = [
        pl.DataFrame({"race": range(count), "leg1": members[at], "leg2": members[3 + at]} | circumstances)
        for at in range(3)
    ]
    races = pl.concat(each.with_columns(position=at + 1) for at, each in enumerate(places))
    return races, {"entrant": ["leg1", "leg2"] if teams else "leg1"}


def answer(*names):
    """Try some options together, and any question of the result. Options that set the same keyword give a dash."""
    first, second = (OPTIONS.get(name, {}) for name in names)
    if names[0] == names[1] or (first.keys() & second.keys()) - {"date"}:
        return "-"
    frame, columns = table(teams=TEAMS in names, rankings=RANKINGS in names)
    try:
        result = fit(frame, **columns, **first | second)
        for question in QUESTIONS.keys() & names:
            QUESTIONS[question](result)
    except DataError:
        return "**no**"
    return "yes"


(_, *COLUMNS), *ROWS = table_rows(section("docs/api.md", "Which options combine"))


@pytest.mark.parametrize(("name", "cells"), [(name, cells) for name, *cells in ROWS], ids=[row[0] for row in ROWS])
def test_each_cell_is_what_happens(name, cells):
    assert name in OPTIONS | QUESTIONS
    assert cells == [answer(name, column) for column in COLUMNS]


def test_every_two_options_that_have_no_cell_combine():
    rows = {name for name, *_ in ROWS}
    assert rows | set(COLUMNS) == OPTIONS.keys() | QUESTIONS.keys()
    with_a_cell = {frozenset(pair) for pair in itertools.product(rows, COLUMNS)}
    others = [pair for pair in itertools.combinations(OPTIONS, 2) if frozenset(pair) not in with_a_cell]
    assert [pair for pair in others if answer(*pair) == "**no**"] == []
