"""Seeded fits whose pages are tested, with a browser and without."""

from functools import cache

import numpy as np
import pytest

from fastbtl import DataWarning, fit

MARKUP = '</script></noscript><img src="x"><b>bold</b>'
HEBREW = "מכבי תל אביב 2"
LONG_NAME = "A name that goes on and on, and then Unbrokenlyforfartoomanylettersinarowtofitonanyphone"
NAMES = ["Zoë O'Neill", "Łukasz Weiß", "GPT-4 (0613)", "GPT-3.5 (0314)", HEBREW, LONG_NAME, MARKUP, "C++"]
FIRST_DAY = np.datetime64("2015-01-01")


def games(items, count, seed=0):
    """Draw games among items 0 to `items` - 1, of which the first is the best. Give a, b and whether a won."""
    rng = np.random.default_rng(seed)
    a = rng.integers(items, size=count)
    b = (a + rng.integers(1, items, count)) % items
    return a, b, 1.0 * (6 * (b - a) / items + rng.logistic(size=count) > 0)


def named():
    """A plain fit that ranks the NAMES in their order."""
    a, b, outcome = games(len(NAMES), 4000)
    return fit(np.array(NAMES)[a], np.array(NAMES)[b], outcome=outcome)


@cache
def with_every_column():
    """A page with drift, categories, a coefficient, counts and changes."""
    rng = np.random.default_rng(1)
    a, b, outcome = games(len(NAMES), 4000)
    columns = {
        "outcome": outcome,
        "date": FIRST_DAY + np.sort(rng.integers(120, size=4000)) * 30,
        "group": rng.choice(["week 10", "week 2", "Écosse", "zone"], 4000),
    }
    home = rng.integers(2, size=4000)

    def first(count):
        rows = {name: values[:count] for name, values in columns.items()}
        sides = np.array(NAMES)[[a[:count], b[:count]]]
        return fit(*sides, **rows, covariates={"home": home[:count]}, drift=0.2, group_sd=0.2)

    return first(4000).to_html(title="The league", counts=True, versus=first(100))


@cache
def long_with_islands(items=30_000):
    """A chain in which each item beats the next, and two pairs that met nobody else."""
    a = np.r_[np.arange(items - 1), items, items + 2]
    with pytest.warns(DataWarning, match="3 disconnected components"):
        result = fit(a, a + 1, np.full(len(a), 101), np.full(len(a), 100), method="mle")
    return result.to_html()


@cache
def many_categories():
    """Like a century of international football: 330 teams, of which each of 200 cups has only a few."""
    rng = np.random.default_rng(2)
    a, b, outcome = games(330, 5000)
    cups = np.full(5000, "friendly", "U12")
    for cup in range(200):
        teams = rng.choice(330, 12, replace=False)
        rows = slice(12 * cup, 12 * cup + 12)
        a[rows], b[rows], cups[rows] = teams, np.roll(teams, 1), f"cup {cup}"
    return fit(a, b, outcome=outcome, group=cups, group_sd=0.3).to_html(title="Cups")
