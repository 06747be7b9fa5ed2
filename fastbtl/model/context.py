"""The circumstances of a game, or of a score."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.data.columns import Columns


class Context(NamedTuple):
    """A `day` since 1970 and a `group`'s code, each one number or one a row, and the `covariates` by name.

    A day that is None or NaN means each item's last. A group that is None or NaN means overall. A covariate that is
    left out is 0.
    """

    day: Floats | float | None = None
    group: Floats | float | None = None
    covariates: Mapping[str, Floats] = {}

    @classmethod
    def of_games(cls, columns: Columns) -> "Context":
        group = None
        if "group" in columns:
            names, codes = columns.categories["group"]
            group = np.where(codes < len(names), codes, np.nan)
        return cls(columns.numbers.get("date"), group, columns.covariates)

    def filled_from(self, default: "Context") -> "Context":
        """Take the default's day and group where this gives none."""
        day = default.day if self.day is None else self.day
        group = default.group if self.group is None else self.group
        return Context(day, group, self.covariates)

    def select(self, rows: Mask | Ints) -> "Context":
        day, group = (value[rows] if isinstance(value, np.ndarray) else value for value in (self.day, self.group))
        return Context(day, group, {name: values[rows] for name, values in self.covariates.items()})


LATEST_OVERALL = Context()
