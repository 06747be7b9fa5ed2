"""The part of an item's score that its features predict. The scores' own nodes hold the rest, under the prior."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.spec import Spec
from fastbtl.model.teams import Matchups
from fastbtl.model.terms.coefficients import Coefficients


class Features(Coefficients):
    """It has a coefficient for each of the Spec's features, and none if there are no features."""

    name = "features"

    def __init__(self, rows: Rows, spec: Spec) -> None:
        centred = np.empty((0, 0)) if spec.features is None else spec.features.centred(rows.items).T
        super().__init__(dict(zip(spec.feature_names, centred, strict=True)))
        self._values = centred / self.units[:, None]

    def fill(self, columns: Floats, rows: Rows) -> None:
        """Write its columns of the design, each into a row of `columns`."""
        if not self.size:
            return
        matchups = Matchups(rows)
        for column, values in zip(columns, self._values, strict=True):
            column[:] = matchups.gaps_in(values)

    def scores(self, items: Ints, context: Context) -> Contrast | None:
        return Contrast.weighing(self._values[:, items]) if self.size else None
