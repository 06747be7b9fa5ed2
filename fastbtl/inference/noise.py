"""How noise in the games reaches the gradient: the F of each kind of sandwich."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask
from fastbtl.data.labels import name_some
from fastbtl.errors import warn
from fastbtl.laplacian.graph.edges import Edges, degrees
from fastbtl.laplacian.inverse.probes import edge_columns, side_by_side, vertex_factor
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.model.priors.prior import Prior

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_TOO_QUIET = 0.01  # of the model's variance; residuals below it come from too few games to measure anything
_DOMINANT = 2 / 3  # of an item's games; a cluster that holds more hides about half of its variance, or more


def scaled(factor: "csc_array", by_column: Floats | None) -> "csc_array":
    """A factor with several blocks of columns, one for each outcome, takes `by_column` in each."""
    if by_column is None:
        return factor
    by_column = np.resize(by_column, factor.shape[1])
    return type(factor)(
        (factor.data * by_column.repeat(np.diff(factor.indptr)), factor.indices, factor.indptr), factor.shape
    )


def prior_factor(prior: Prior, theta: Floats) -> "csc_array":
    """The truth's own distance from what the prior expects, which shrinkage turns into error."""
    rows = len(theta)
    factors = [vertex_factor(prior.shift, rows), edge_columns(prior.springs._replace(n=rows), np.sqrt(prior.stiffness))]
    if prior.pseudo_games is not None:
        scores = theta[: prior.pseudo_games.edges.n]
        conductance = PairObservations(Logit(), prior.pseudo_games).slopes(scores).conductance
        factors.append(edge_columns(prior.pseudo_games.edges._replace(n=rows), np.sqrt(conductance)))
    return side_by_side(factors)


class Noise:
    """`observations` count each game with the square of its importance. `item` is that of each node.

    An estimator that is not efficient has a `gain` on each edge's flow.
    """

    def __init__(
        self, observations: Observations, theta: Floats, item: Ints, items: Labels, gain: Floats | None
    ) -> None:
        self._observations, self._theta, self._item, self._items, self._gain = observations, theta, item, items, gain
        self._slopes = observations.slopes(theta, expected=True)

    def _quiet(self, factor: "csc_array") -> Mask:
        """The items whose residuals all but vanish, as when an item's only game is a draw."""
        edges, item = self._observations.edges, self._item
        observed = np.bincount(factor.indices, factor.data**2, factor.shape[0])[: edges.n]
        expected = degrees(edges, self._slopes.conductance * (1.0 if self._gain is None else self._gain**2))
        return np.bincount(item, observed) < _TOO_QUIET * np.bincount(item, expected)

    def _stand_in(self, items: Mask, cause: str) -> "csc_array":
        """The noise that the model expects in these items' games."""
        if items.any():
            warn(
                f"{cause.replace('{}', name_some(self._items, np.flatnonzero(items)))}, so the model's variance is "
                f"used for their games"
            )
        (a, b, n), flagged = self._observations.edges, items[self._item]
        which = np.flatnonzero(flagged[a] | flagged[b])
        root = np.sqrt(self._slopes.conductance[which]) * (1.0 if self._gain is None else self._gain[which])
        return edge_columns(Edges(a[which], b[which], n), root, self._slopes.columns[:, which] * root)

    def by_game(self) -> "csc_array":
        """Each game's own residual (HC0)."""
        factor = scaled(self._observations.residual_factor(self._theta), self._gain)
        if not (quiet := self._quiet(factor)).any():
            return factor
        kept = abs(factor[: len(self._item)]).T @ quiet[self._item] == 0
        return side_by_side([scaled(factor, 1.0 * kept), self._stand_in(quiet, _QUIET)])

    def by_cluster(self, games: PairObservations, cluster: Ints, gain: Floats | None) -> "csc_array":
        """Each cluster's sum of residuals (CR1). `games` has a row for each entry of `cluster`."""
        import scipy.sparse as sp

        count, rows = np.count_nonzero(np.bincount(cluster)), len(cluster)
        membership = sp.csr_array(
            (np.full(rows, np.sqrt(count / (count - 1))), cluster.astype(np.int32), np.arange(rows + 1, dtype=np.int32))
        )
        factor = (scaled(games.row_gradients(self._theta), gain) @ membership).tocsc()
        dominated = self._dominated(games, cluster)
        stand_ins = (
            self._stand_in(dominated, "one cluster holds most or all of the games of {}"),
            self._stand_in(self._quiet(factor) & ~dominated, _QUIET),
        )
        return side_by_side([factor, *stand_ins])

    def _dominated(self, games: PairObservations, cluster: Ints) -> Mask:
        """The items with most of their games in one cluster. The fit follows that cluster, and so hides its noise."""
        import scipy.sparse as sp

        items = self._item[np.concatenate(games.edges[:2])]
        shape = len(self._items), int(cluster.max()) + 1
        played = sp.csr_array((np.tile(games.pairs.games, 2), (items, np.tile(cluster, 2))), shape)
        return played.max(axis=1).toarray().ravel() > _DOMINANT * played.sum(axis=1)


_QUIET = "the results of {} vary too little to measure their noise"
