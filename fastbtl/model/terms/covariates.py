"""Numbers that favour a's side of a game, such as home advantage. Each has a coefficient with no prior."""

from collections.abc import Mapping

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.vectors import largest
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.priors.gaussian import Gaussian
from fastbtl.model.terms.term import SavedArrays, Term

_SAMPLE = 1 << 15  # rows from which the typical size of a covariate is taken


class Covariates(Term):
    """Each covariate is kept in `units` of its typical size, so that a coefficient's step compares with a score's."""

    name = "covariates"

    def __init__(self, columns: Mapping[str, Floats]) -> None:
        super().__init__(len(columns), scale=np.inf)
        self.names = list(columns)
        self.units = np.array([_typical_size(column) for column in columns.values()])

    def columns(self, context: Context, games: int) -> Floats:
        """Return a row of values for each covariate, in its units."""
        columns = np.zeros((self.size, games))
        for row, name in enumerate(self.names):
            columns[row] = context.covariates.get(name, 0.0) / self.units[row]
        return columns

    def advantage(self, a: Ints, b: Ints, context: Context) -> Contrast:
        return Contrast.weighing(self.columns(context, len(a)))

    def prior(self) -> Gaussian:
        return Gaussian(self.size)

    def by_name(self, values: Floats) -> dict[str, float]:
        """Give the coefficients, or their errors, in the units that the user gave."""
        return dict(zip(self.names, (values / self.units).tolist(), strict=True))

    def saved(self, values: Floats) -> Mapping[str, np.ndarray]:
        return {"value": values / self.units}

    def restored(self, arrays: SavedArrays) -> Floats:
        return arrays.finite("value", self.size) * self.units


def _typical_size(column: Floats) -> float:
    sizes = np.abs(column[:: 1 + len(column) // _SAMPLE])
    if sizes.any():
        return float(np.median(sizes[sizes > 0]))
    return float(largest(column)) or 1.0
