"""What every term of the predictor provides."""

from collections.abc import Mapping
from copy import copy
from typing import Protocol, Self

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.priors.gaussian import Fixed, Gaussian

_LEAST_SCALE = 1e-30  # below which unknowns are held at 0, since their precision would swamp all else


class SavedArrays(Protocol):
    """The arrays that one term saved. Each is checked as it is read, and a wrong one raises a ValueError."""

    def indices(self, name: str, below: int, length: int | None = None) -> Ints:
        """Read whole numbers from 0 to `below` - 1."""

    def finite(self, name: str, length: int | None = None) -> Floats:
        """Read finite numbers."""

    def numbers(self, name: str, length: int | None = None) -> Floats:
        """Read numbers that may be NaN."""


class Term:
    """One block of unknowns, and what they add to a game. Its contrasts number the unknowns from 0.

    The gap in a game is a's score less b's, plus a's advantage. A term overrides `scores`, `advantage` or both, and
    they serve for the games that are fitted as for those that are predicted.

    Attributes
    ----------
    name
        The keyword that asks for the term, which is also its name in a saved result.
    size
        The number of unknowns. A term with none can still add variance that no game informs.
    scale
        The standard deviation of its prior.
    owner
        The item that each unknown belongs to, if they belong to items. The solver is faster for knowing it.
    reads_day
        Whether it needs the day in a context. Unless some term does, they are given none.
    """

    name: str
    owner: Ints | None = None
    reads_day = False

    def __init__(self, size: int, scale: float) -> None:
        self.size = size
        self.scale = scale

    def scores(self, items: Ints, context: Context) -> Contrast | None:
        """Return its part in these items' scores, or None if it has none."""
        return None

    def advantage(self, a: Ints, b: Ints, context: Context) -> Contrast | None:
        """Return what else it adds to a's side of these games, or None. An item that the fit never saw is -1."""
        return None

    @property
    def is_symmetric(self) -> bool:
        """Whether swapping the sides only changes the sign of its part in a gap. An advantage is taken not to."""
        return type(self).advantage is Term.advantage

    def variance_of_stranger(self, context: Context) -> Floats | float:
        """Return what it adds to the variance of the score of an item that the fit never saw."""
        return 0.0

    def prior(self) -> Gaussian:
        """Return the prior of its unknowns. By default they are independent, with a mean of 0."""
        if self.scale < _LEAST_SCALE:
            return Gaussian(self.size, fixed=Fixed(np.arange(self.size, dtype=INDEX), np.zeros(self.size)))
        return Gaussian(self.size, np.full(self.size, self.scale**-2))

    def why_scale_is_unknowable(self) -> str | None:
        """Say why these games cannot tell its scale, if they cannot."""
        return None

    def describe_scale(self) -> str:
        """Give the scale in words, for the notes under a board."""
        return f"{self.name}: {self.scale:.3g}"

    def rescaled(self, scale: float) -> Self:
        """Return the same unknowns under a prior of another scale."""
        other = copy(self)
        other.scale = scale
        return other

    def saved(self, values: Floats) -> Mapping[str, np.ndarray]:
        """Return the arrays from which `restored` can find the values of its unknowns again."""
        return {"value": values}

    def restored(self, arrays: SavedArrays) -> Floats:
        """Read the values of its unknowns back."""
        return arrays.finite("value", self.size)
