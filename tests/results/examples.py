"""One small fit of each kind. The files in version_*/ were saved from these, and must never be saved again."""

import numpy as np
import polars as pl

from fastbtl import Choices, fit

_ROW = np.arange(60)
GAMES = pl.DataFrame(
    {
        "a": _ROW % 4,
        "b": (_ROW % 4 + 1 + _ROW // 4 % 3) % 4,
        "outcome": np.array([1, 0, 1, 0.5, 1, 0, 1])[_ROW % 7],
        "x": _ROW % 5 - 2.0,
        "date": np.datetime64("2024-01-01") + 30 * (_ROW // 6),
        "topic": np.array(["code", "poetry"])[_ROW // 12 % 2],
        "judge": _ROW % 11,
        "importance": 1.0 + _ROW % 3,
    }
).with_columns(first=pl.format("Player {}", "a"), second=pl.format("Player {}", "b"))
OPTIONS = {
    "lsq": {"method": "lsq", "name_a": "first", "name_b": "second"},
    "wls": {"method": "wls", "date": "date", "half_life": 100},
    "markov": {"method": "asr"},
    "mle": {"covariates": ["x"], "cluster": "judge", "judge": "judge", "sampling_weights": "importance"},
    "probit": {"model": "probit", "fixed": {0: 1.0}},
    "davidson": {"model": "davidson", "prior": 0.5},
    "rao_kupper": {"model": "rao_kupper", "home_advantage": True},
    "firth": {"prior": "firth"},
    "drift": {"date": "date", "drift": 0.5, "model": "davidson", "covariates": ["x"]},
    "still": {"date": "date", "drift": 0},
    "groups": {"group": "topic", "group_sd": 0.4},
    "groups_alone": {"group": "topic", "group_sd": np.inf},
}
WITH_TERMS = {
    "drift_and_groups": OPTIONS["drift"] | OPTIONS["groups"] | {"fixed": {0: 1.0}},
    "drift_and_groups_alone": {"date": "date", "drift": 0.5, "group": "topic", "group_sd": np.inf},
}
WITH_POINTS = GAMES.with_columns(
    partner=pl.when(_ROW % 5 > 0).then(4 + _ROW % 3),
    rival=pl.Series(7 + _ROW % 2),
    won=pl.Series(_ROW * 7 % 11),
    lost=5,
)
OF_VERSION_3 = {
    "teams": {"a": ["a", "partner"], "b": ["b", "rival"], "outcome": "outcome", "date": "date", "drift": 0.5},
    "margin": {"score_a": "won", "score_b": "lost", "model": "margin", "date": "date", "half_life": 100},
    "features": {"features": {"item": range(5), "height": [1.0, 3.0, 2.0, 5.0, 4.0]}, "covariates": ["x"]},
}
KINDS = [
    *OPTIONS,
    *OF_VERSION_3,
    "races",
    "frozen",
    "rankings",
    "one_day",
    "thin",
    "knock_out",
    "newcomer",
    "one_day_and_group",
    *WITH_TERMS,
]


def example(kind):
    if kind == "rankings":
        return fit(Choices.from_rankings([[0, {1, 2}, 3], [3, 1, 0], [2, 0, 1], [1, 3, 2]]), method="mle")
    if kind in OF_VERSION_3:
        return fit(WITH_POINTS, **OF_VERSION_3[kind])
    if kind == "races":
        races = GAMES.select(
            "date", "topic", race=_ROW // 3, driver=_ROW % 4, car=4 + _ROW // 2 % 3, position=1 + _ROW * 5 % 7
        )
        return fit(races, entrant=["driver", "car"], date="date", drift=0.5, group="topic", group_sd=0.4)
    if kind == "frozen":
        return fit(GAMES.with_columns(a=pl.col("a") + 4), fixed=example("rao_kupper"), **OPTIONS["rao_kupper"])
    if kind == "thin":
        return fit(_ROW[:40], _ROW[1:41], 2 + _ROW[:40] % 2, 1 * (_ROW[:40] % 7 == 0))
    if kind == "knock_out":
        return fit([0, 2, 0], [1, 3, 2], fixed={0: 3.0, 2: 2.0})
    if kind == "newcomer":  # 40 beats two members of a ring
        ring = np.arange(40)
        a, b = np.r_[ring, 40, 40], np.r_[np.roll(ring, 1), 0, 5]
        return fit(a, b, np.r_[1 + ring % 3, 1, 2], np.r_[1 + ring % 2, 0, 0], covariates={"x": np.arange(42) % 4})
    if kind == "one_day":
        return example("drift").at("2024-05-15")
    if kind == "one_day_and_group":
        return example("drift_and_groups").at("2024-05-15").group("poetry")
    return fit(GAMES, **(OPTIONS | WITH_TERMS)[kind])
