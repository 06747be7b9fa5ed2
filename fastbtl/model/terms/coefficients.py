"""What covariates and features share: a few named coefficients, which form the border of theta."""

from collections.abc import Mapping

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import largest
from fastbtl.model.priors.gaussian import Gaussian
from fastbtl.model.terms.term import SavedArrays, Term

_SAMPLE = 1 << 15  # values from which the typical size of a column is taken


class Coefficients(Term):
    """Each column is kept in `units` of its typical size, so that a coefficient's step compares with a score's."""

    def __init__(self, columns: Mapping[str, Floats]) -> None:
        super().__init__(len(columns), scale=np.inf)
        self.names = list(columns)
        self.units = np.array([_typical_size(column) for column in columns.values()])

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
