"""Axes that are marked at round numbers. `templates/scripts/axis.js` makes the same ones, for the rows in view."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats

_STEPS_OF_CHART = 7  # at most
_STEPS_OF_BARS = 5
_WIDEST_BAR = 3  # times the median; a few huge intervals then run off the axis, and do not squash the rest
_NO_WIDTH = 1e-6  # a range that is only rounding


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
    """Cover some values, in steps of 1, 2 or 5 times a power of ten."""
    start, end = float(values.min()), float(values.max())
    if end - start < _NO_WIDTH:
        start, end = start - 1, end + 1
    least_step = (end - start) / most_steps
    steps = 10 ** np.floor(np.log10(least_step)) * np.array([1, 2, 5, 10])
    return Axis(start, end, float(steps[steps >= least_step].min()))


def axis_for_bars(ratings: Floats, margins: Floats) -> Axis:
    """Cover every rating, and the margin on each side of it unless that is far wider than the others."""
    margins = margins.clip(max=_WIDEST_BAR * np.quantile(margins, 0.5, method="higher"))
    return axis_over(np.r_[ratings - margins, ratings + margins], _STEPS_OF_BARS)
