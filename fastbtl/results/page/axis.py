"""Axes that are marked at round numbers. `templates/scripts/axis.js` makes the same ones, for the rows in view."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.columns import YEAR, as_dates

_STEPS_OF_CHART = 7  # at most
_STEPS_OF_BARS = 5
_WIDEST_BAR = 3  # times the median; a few huge intervals then run off the axis, and do not squash the rest
_NO_WIDTH = 1e-6  # a range that is only rounding
_FIRST_YEAR = 1970  # that of day 0
_FEWEST_YEARS = 3  # that an axis marks by the year, and not by the day


class Axis(NamedTuple):
    """It runs from `start` to `end`, and is marked at the multiples of `step`."""

    start: float
    end: float
    step: float

    @property
    def ticks(self) -> Floats:
        return self.step * np.arange(np.ceil(self.start / self.step), np.floor(self.end / self.step) + 1)

    @property
    def marks(self) -> list[tuple[float, str]]:
        """The place of each tick, and its label."""
        return list(zip(self.percent(self.ticks).tolist(), map("{:z.10g}".format, self.ticks), strict=True))

    @property
    def style(self) -> str:
        """The axis as the style sheets know it, to place bars and rule lines by."""
        return f"--start:{self.start:.10g};--end:{self.end:.10g};--tick:{self.ticks[0]:.10g};--step:{self.step:.10g}"

    def percent(self, values: Floats) -> Floats:
        """Tell how far along the axis each value lies."""
        return (100 * (values - self.start) / (self.end - self.start)).round(2)


def axis_over(values: Floats, most_steps: int = _STEPS_OF_CHART) -> Axis:
    """Cover some values, in steps of 1, 2, 2.5 or 5 times a power of ten."""
    start, end = float(values.min()), float(values.max())
    if end - start < _NO_WIDTH:
        start, end = start - 1, end + 1
    least_step = (end - start) / most_steps
    steps = 10 ** np.floor(np.log10(least_step)) * np.array([1, 2, 2.5, 5, 10])
    return Axis(start, end, float(steps[steps >= least_step].min()))


def axis_for_bars(ratings: Floats, reaches: Floats) -> Axis:
    """Cover every rating, and how far its bar reaches to each side, unless that is far wider than the others."""
    reaches = reaches.clip(max=_WIDEST_BAR * np.quantile(reaches, 0.5, method="higher"))
    return axis_over(np.r_[ratings - reaches, ratings + reaches], _STEPS_OF_BARS)


def as_years(days: Floats) -> Floats:
    return _FIRST_YEAR + days / YEAR


def date_marks(years: Axis, days: Floats) -> list[tuple[float, str]]:
    """Mark whole years if there are enough, and otherwise the first and last of these days."""
    if years.end - years.start >= _FEWEST_YEARS:
        return [mark for mark, tick in zip(years.marks, years.ticks, strict=True) if tick.is_integer()]
    ends = np.unique([days.min(), days.max()])
    return list(zip(years.percent(as_years(ends)).tolist(), map(str, as_dates(ends)), strict=True))
