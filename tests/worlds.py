"""A dense model of scores with drift, groups, teams and features. It shares no code, and no parameters, with fastbtl.

An item's score is its own first one, plus an independent step for each day that it plays, plus an offset for each
group, plus its features' part.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from tests import oracles

DAY_0 = np.datetime64("2020-01-01")


class World:
    """`events` lists everyone in each game. `border` names the coefficients that come after those of any features."""

    def __init__(
        self, events, items, prior, days=None, drift=None, groups=None, group_sd=None, features=None, border=()
    ):
        self.items = items
        self.drift = drift
        self.features = np.empty((items, 0)) if features is None else np.nan_to_num(features - np.nanmean(features, 0))
        precision = {("own", item): prior for item in range(items)}
        self.days = {}
        for item in range(items):
            played = [row for row, everyone in enumerate(events) if item in everyone]
            self.days[item] = sorted({days[row] for row in played}) if drift else []
            for before, day in zip(self.days[item], self.days[item][1:], strict=False):
                precision["step", item, day] = 365.25 / (drift**2 * (day - before))
            for group in set(groups) if group_sd else ():
                precision["offset", item, group] = group_sd**-2
        precision |= {("feature", column): 0.0 for column in range(self.features.shape[1])}
        precision |= dict.fromkeys(border, 0.0)
        self.column = {name: at for at, name in enumerate(precision)}
        self.precision = np.array(list(precision.values()))

    def unit(self, name):
        return np.eye(1, len(self.column), self.column[name])[0]

    def score(self, item, day=np.inf, group=None):
        """The day must be one that the item played on, or the default for its last."""
        row = self.unit(("own", item))
        for step in self.days[item][1:]:
            row[self.column["step", item, step]] = step <= day
        if group is not None and ("offset", item, group) in self.column:
            row += self.unit(("offset", item, group))
        for column, value in enumerate(self.features[item]):
            row[self.column["feature", column]] = value
        return row

    def side(self, members, day=np.inf, group=None):
        of_size = len(members) * self.unit("size") if "size" in self.column else 0
        return sum(self.score(member, day, group) for member in members) + of_size

    def board(self, group=None):
        return np.array([self.score(item, group=group) for item in range(self.items)])


class Posterior(NamedTuple):
    theta: np.ndarray
    covariance: np.ndarray

    def values(self, rows):
        return rows @ self.theta

    def errors(self, rows):
        return np.sqrt(np.einsum("...i,ij,...j->...", rows, self.covariance, rows))


def logistic(world, design, share):
    return Posterior(*oracles.logistic(design, share, 1 - share, world.precision))


def gaussian(world, design, margins, sd):
    covariance = oracles.pinv(design.T @ design / sd**2 + np.diag(world.precision))
    return Posterior(covariance @ design.T @ margins / sd**2, covariance)


def plackett_luce(world, fields, picks):
    """Each field has a row for each entrant, best first. Returns the posterior, and each field's gradient."""
    theta = np.zeros(len(world.precision))
    for _ in range(50):
        hessian = np.diag(world.precision)
        gradients = np.zeros((len(fields), len(theta)))
        for gradient, field, count in zip(gradients, fields, picks, strict=True):
            for left in (field[place:] for place in range(count)):
                chances = softmax(left @ theta)
                gradient += left[0] - chances @ left
                hessian += left.T @ (np.diag(chances) - np.outer(chances, chances)) @ left
        step = np.linalg.solve(hessian, gradients.sum(axis=0) - world.precision * theta)
        theta += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-11:
            return Posterior(theta, np.linalg.inv(hessian)), gradients
    raise AssertionError("the oracle did not converge")


class Season(NamedTuple):
    """Simulated games between two sides."""

    a: list
    b: list
    days: np.ndarray
    groups: np.ndarray
    home: np.ndarray
    margins: np.ndarray

    @property
    def share(self):
        return (1 + np.sign(self.margins)) / 2

    @property
    def dates(self):
        return DAY_0 + self.days

    def world(self, items, prior, **terms):
        events = [a + b for a, b in zip(self.a, self.b, strict=True)]
        return World(events, items, prior, self.days, groups=self.groups, **terms)

    def design(self, world):
        games = zip(self.a, self.b, self.days, self.groups, strict=True)
        design = np.array([world.side(a, *context) - world.side(b, *context) for a, b, *context in games])
        return design + np.outer(self.home, world.unit("home")) if "home" in world.column else design


def season(items, games, sizes, seed=0):
    """Each side has any of these `sizes`."""
    rng = np.random.default_rng(seed)
    skill = rng.normal(size=items)
    a, b = [], []
    for size_a, size_b in rng.choice(sizes, (games, 2)):
        players = rng.permutation(items).tolist()
        a.append(players[:size_a])
        b.append(players[size_a:][:size_b])
    home = rng.integers(2, size=games)
    lead = [
        skill[one].sum() - skill[other].sum() + (len(one) - len(other)) / 2 for one, other in zip(a, b, strict=True)
    ]
    margins = np.round(4 * (lead + 0.3 * home + rng.logistic(size=games)))
    return Season(a, b, 90 * np.sort(rng.integers(8, size=games)), rng.choice(["clay", "grass"], games), home, margins)
