"""How noise in the games reaches the gradient: the F of each kind of sandwich."""

from typing import TYPE_CHECKING

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.data.labels import name_some
from fastbtl.data.rows import Rows
from fastbtl.errors import warn
from fastbtl.laplacian.inverse.probes import edge_columns, side_by_side, vertex_factor
from fastbtl.model.observations import Observations
from fastbtl.model.priors.pseudo_games import observe_pseudo_games
from fastbtl.model.problem import Problem

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_TOO_QUIET = 0.01  # of the model's variance; residuals below it come from too few games to measure anything
_DOMINANT = 2 / 3  # of an item's games; a cluster that holds more hides about half of its variance, or more
_QUIET = "the results of {} vary too little to measure their noise"
_DOMINATED = "one cluster holds most or all of the games of {}"


def scaled(factor: "csc_array", by_row: Floats | None) -> "csc_array":
    """Multiply each row's column by a number. A factor may have several blocks of them, one for each outcome."""
    if by_row is None:
        return factor
    by_column = np.resize(by_row, factor.shape[1])
    entries = factor.data * by_column.repeat(np.diff(factor.indptr))
    return type(factor)((entries, factor.indices, factor.indptr), factor.shape)


def prior_factor(problem: Problem, theta: Floats) -> "csc_array":
    """Return the noise of the truth's own distance from what the prior expects, which shrinkage turns into error."""
    prior = problem.prior
    of_springs = edge_columns(prior.springs._replace(n=len(theta)), np.sqrt(prior.stiffness))
    of_border = np.r_[np.zeros(prior.size), problem.border_prior.precision]
    factors = [vertex_factor(prior.shift, len(theta)), of_springs, vertex_factor(of_border, len(theta))]
    if problem.pseudo_games is not None:
        pseudo = observe_pseudo_games(problem.pseudo_games, problem.observations.design)
        conductance = pseudo.slopes(theta[: prior.size]).conductance
        no_border = np.zeros((len(theta) - prior.size, len(conductance)))
        factors.append(pseudo.design.scaled_columns(np.sqrt(conductance), no_border))
    return side_by_side(factors)


class Noise:
    """The noise that some observations show. They count each game with the square of its importance.

    `item` is that of each node. An estimator that is not efficient has a `gain` on each row's flow.
    """

    def __init__(self, observations: Observations, theta: Floats, item: Ints, rows: Rows, gain: Floats | None) -> None:
        self._observations = observations
        self._theta = theta
        self._item = item
        self._rows = rows
        self._gain = gain
        self._slopes = observations.slopes(theta, expected=True)

    def by_game(self) -> "csc_array":
        """Take each game's own residual for its noise (HC0)."""
        factor = scaled(self._observations.residual_factor(self._theta), self._gain)
        is_quiet = self._is_quiet(factor)
        if not is_quiet.any():
            return factor
        at_quiet_items = abs(factor[: len(self._item)]).T @ is_quiet[self._item]
        of_others = scaled(factor, (at_quiet_items == 0).astype(float))
        return side_by_side([of_others, self._from_model(is_quiet, _QUIET)])

    def by_cluster(self, games: Observations, cluster: Ints, gain: Floats | None) -> "csc_array":
        """Take each cluster's sum of residuals for its noise (CR1). `games` has a row for each entry of `cluster`."""
        import scipy.sparse as sp

        count = np.count_nonzero(np.bincount(cluster))
        correction = np.full(len(cluster), np.sqrt(count / (count - 1)))
        membership = sp.csr_array((correction, cluster.astype(np.int32), np.arange(len(cluster) + 1, dtype=np.int32)))
        factor = (scaled(games.row_gradients(self._theta), gain) @ membership).tocsc()
        is_dominated = self._is_dominated(cluster)
        is_quiet = self._is_quiet(factor) & ~is_dominated
        return side_by_side([factor, self._from_model(is_dominated, _DOMINATED), self._from_model(is_quiet, _QUIET)])

    def _expected_noise(self) -> Floats:
        """Return the standard deviation of each row's flow under the model."""
        root = np.sqrt(self._slopes.conductance)
        return root if self._gain is None else root * self._gain

    def _is_quiet(self, factor: "csc_array") -> Mask:
        """Find the items whose residuals all but vanish, as when an item's only game is a draw."""
        observed = np.bincount(factor.indices, factor.data**2, factor.shape[0])[: len(self._item)]
        expected = self._observations.design.at_nodes(self._expected_noise() ** 2)
        return np.bincount(self._item, observed) < _TOO_QUIET * np.bincount(self._item, expected)

    def _is_dominated(self, cluster: Ints) -> Mask:
        """Find the items with most of their games in one cluster. The fit follows that one, and so hides its noise."""
        import scipy.sparse as sp

        participants = self._rows.participants
        games = participants.spread(self._rows.row_weights)
        shape = len(self._rows.items), int(cluster.max()) + 1
        played = sp.csr_array((games, (participants.member, participants.spread(cluster))), shape)
        return played.max(axis=1).toarray().ravel() > _DOMINANT * played.sum(axis=1)

    def _from_model(self, items: Mask, cause: str) -> "csc_array":
        """Return the noise that the model expects in these items' games, and warn of the cause."""
        if items.any():
            names = name_some(self._rows.items, np.flatnonzero(items))
            warn(f"{cause.format(names)}, so the model's variance is used for their games")
        design = self._observations.design
        rows = design.involving(items[self._item])
        noise = self._expected_noise()[rows]
        return design.scaled_columns(noise, self._slopes.border[:, rows] * noise, rows)
