"""Numbers that favour a's side of a game, such as home advantage, or having more members than b's."""

from collections.abc import Mapping

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.data.rows import Rows
from fastbtl.data.sets import cliques
from fastbtl.errors import DataError
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.priors.gaussian import Fixed, Gaussian
from fastbtl.model.spec import Spec
from fastbtl.model.teams import Matchups
from fastbtl.model.terms.coefficients import Coefficients

SIZE = "size"  # the name of the coefficient of a's members less b's
_ONE_SIDED_PRECISION = 0.25  # of that coefficient, where it would otherwise be infinite


class Covariates(Coefficients):
    """The user's covariates, and then `SIZE` if sides differ in size. Any that the Spec gives keep their values.

    Attributes
    ----------
    given_names
        The covariates that a user has to give for a prediction.
    has_size
        Whether the last coefficient is `SIZE`.
    is_size_one_sided
        Whether the larger side always won, or always lost. A weak prior then keeps its coefficient finite.
    """

    name = "covariates"

    def __init__(self, rows: Rows, spec: Spec) -> None:
        columns = dict(rows.columns.covariates)
        self.given_names = list(columns)
        is_uneven = rows.teams is not None and np.ptp(rows.teams.sizes) > 0 and Matchups(rows).gaps_in_size().any()
        if is_uneven and SIZE in [*columns, *spec.feature_names]:
            raise DataError(f"sides differ in size, so the coefficient {SIZE!r} is fitted; rename your column {SIZE!r}")
        self.has_size = is_uneven or (SIZE in spec.coef and SIZE not in columns)
        if self.has_size:
            columns[SIZE] = np.ones(1)  # its unit is one member
        super().__init__(columns)
        self._fixed = spec.coef
        self.is_size_one_sided = is_uneven and spec.model != "margin" and SIZE not in spec.coef and _is_one_sided(rows)

    def fill(self, columns: Floats, rows: Rows) -> None:
        """Write its columns of the design, each into a row of `columns`."""
        values = dict(rows.columns.covariates)
        if self.has_size:
            values[SIZE] = Matchups(rows).gaps_in_size()
        self._fill(columns, values)

    def _fill(self, columns: Floats, values: Mapping[str, Floats]) -> None:
        for row, name in enumerate(self.names):
            columns[row] = values.get(name, 0.0) / self.units[row]

    def advantage(self, a: Ints, b: Ints, context: Context) -> Contrast:
        columns = np.empty((self.size, len(a)))
        self._fill(columns, context.covariates)
        return Contrast.weighing(columns)

    def prior(self) -> Gaussian:
        positions = np.array([at for at, name in enumerate(self.names) if name in self._fixed], INDEX)
        values = np.array([self._fixed[self.names[at]] * self.units[at] for at in positions])
        prior = Gaussian(self.size, fixed=Fixed(positions, values))
        if not self.is_size_one_sided:
            return prior
        return prior._replace(shift=np.r_[np.zeros(self.size - 1), _ONE_SIDED_PRECISION])


def _is_one_sided(rows: Rows) -> bool:
    larger = np.sign(Matchups(rows).gaps_in_size())
    if rows.sets is None:
        wins = rows.games.wins
        winners = np.r_[larger[wins.of_a > 0], -larger[wins.of_b > 0]]
    else:
        _, wins_of_first = cliques(rows.sets, len(rows.items))
        winners = larger[wins_of_first > 0]
    return not (winners.min() < 0 < winners.max())
