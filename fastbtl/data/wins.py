"""The response of games between two sides that are won, drawn or lost."""

from dataclasses import dataclass

import numpy as np

from fastbtl.compute.arrays import EPSILON, Floats, Ints, Mask
from fastbtl.compute.jit import plain_inlined

OUTCOME_SHARES = (1.0, 0.5, 0.0)  # that a takes from a win, a draw and a loss
_ROUNDING = 8 * EPSILON  # of a side's wins; what a subtraction leaves below this is no game


@dataclass(frozen=True)
class Wins:
    """The results of some rows of games. Each side's wins include half of the draws.

    Kernels read `tally`, whose columns are a's wins, b's wins and, only if there are draws, the `draw_mass`.
    """

    tally: Floats

    @classmethod
    def from_outcomes(cls, won: Floats, drawn: Floats, lost: Floats) -> "Wins":
        """Count so many games that a won, drew and lost."""
        return cls(np.column_stack([won + drawn / 2, lost + drawn / 2, drawn / 4]))

    @classmethod
    def of_single_games(cls, shares: Floats) -> "Wins":
        """Count one game a row, in which a took this share of the win."""
        return cls(np.column_stack([shares, 1 - shares, shares * (1 - shares)]))

    def __len__(self) -> int:
        return len(self.tally)

    def __getitem__(self, rows: slice | Mask | Ints) -> "Wins":
        return Wins(self.tally[rows])

    @property
    def of_a(self) -> Floats:
        return self.tally[:, 0]

    @property
    def of_b(self) -> Floats:
        return self.tally[:, 1]

    @property
    def games(self) -> Floats:
        return self.of_a + self.of_b

    @property
    def has_draws(self) -> bool:
        return self.tally.shape[1] > 2

    @property
    def draw_mass(self) -> Floats:
        """The sum of w y (1 - y) over games of weight w that gave a the share y."""
        return self.tally[:, 2] if self.has_draws else np.zeros(len(self))

    @property
    def draws(self) -> Floats:
        """The number of draws, if every game was a win, a draw or a loss."""
        return 4 * self.draw_mass

    def outcomes(self) -> tuple[Floats, Floats, Floats]:
        """Count the games that a won, drew and lost."""
        draws = self.draws
        return _outright(self.of_a, draws), draws, _outright(self.of_b, draws)

    def scaled(self, factor: float) -> "Wins":
        return Wins(self.tally * factor)

    def plus(self, other: "Wins") -> "Wins":
        """Add up each side's wins. The sum no longer tells a draw from half a win each."""
        return Wins(self.tally[:, :2] + other.tally[:, :2])


@dataclass(frozen=True)
class Margins(Wins):
    """Games that also tell by how many points a led at the end of each."""

    margin: Floats

    def __getitem__(self, rows: slice | Mask | Ints) -> "Margins":
        return Margins(self.tally[rows], self.margin[rows])


def _outright(wins: Floats, draws: Floats) -> Floats:
    outright = wins - draws / 2
    return np.where(outright > _ROUNDING * wins, outright, 0)


@plain_inlined
def draws_in_row(tally: Floats, row: int) -> float:
    """Give a kernel one row of `Wins.draws`."""
    return 4 * tally[row, 2] if tally.shape[1] > 2 else 0.0


@plain_inlined
def favourite_and_underdog(tally: Floats, row: int, gap: float) -> tuple[float, float]:
    """Give a kernel one row's wins, with those of the side that the gap favours first."""
    return (tally[row, 0], tally[row, 1]) if gap >= 0 else (tally[row, 1], tally[row, 0])
