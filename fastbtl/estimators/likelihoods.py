"""The Bradley-Terry and Plackett-Luce likelihoods, edge by edge.

Each gives its loss, a flow whose divergence is the score gradient, and the conductances of its Hessian.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from fastbtl.compute.jit import Array, kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.data.choices import MAX_SET_SIZE, Sets
from fastbtl.data.pairs import Pairs
from fastbtl.estimators.least_squares import LIGHTEST
from fastbtl.laplacian.edges import Edges
from fastbtl.laplacian.inverse import edge_factor

_CHUNK = 1 << 15  # edges whose exponentials stay in the cache between passes


class Terms(NamedTuple):
    loss: float
    flow: Array
    conductance: Array


class Likelihood(Protocol):
    edges: Edges
    covariates: Array  # (k, edges)

    def terms(self, theta: Array) -> Terms: ...

    def residual_factor(self, theta: Array) -> Any:
        """Sparse F with F F' the sum over observations of each one's gradient times its transpose."""


@kernel
def _gaps(a: Array, b: Array, scores: Array, offset: Array, gap: Array, exponent: Array) -> None:
    for e in range(len(gap)):
        gap[e] = scores[a[e]] - scores[b[e]] + (offset[e] if len(offset) else 0.0)
        exponent[e] = -min(abs(gap[e]), 700.0)


@kernel
def _pair_terms(tally: Array, gap_then_flow: Array, odds_then_conductance: Array, softplus: Array) -> float:
    """Working from the underdog's odds keeps full precision at any gap."""
    loss = 0.0
    for e in range(len(softplus)):
        won, lost, gap, odds = tally[e, 0], tally[e, 1], gap_then_flow[e], odds_then_conductance[e]
        ahead = np.float64(gap >= 0)
        favourite = 1 / (1 + odds)
        underdog = odds * favourite
        loss += (won + lost) * softplus[e] + gap * (ahead * lost - (1 - ahead) * won)
        p, q = ahead * favourite + (1 - ahead) * underdog, ahead * underdog + (1 - ahead) * favourite
        gap_then_flow[e] = won * q - lost * p
        odds_then_conductance[e] = max((won + lost) * favourite * underdog, LIGHTEST)
    return loss


class PairLikelihood:
    """P(a beats b) = sigmoid(z_a - z_b + covariates . coefficients)."""

    def __init__(self, rows: Pairs, covariates: Array | None = None) -> None:
        self.rows, self.edges = rows, rows.edges
        self.covariates = np.empty((0, len(rows.tally))) if covariates is None else covariates

    def _offset(self, theta: Array) -> Array:
        return np.einsum("k,ke->e", theta[self.edges.n :], self.covariates) if len(self.covariates) else np.empty(0)

    def gaps(self, theta: Array) -> Array:
        gap = np.empty(len(self.edges.a))
        _gaps(self.edges.a, self.edges.b, theta, self._offset(theta), gap, np.empty(len(gap)))
        return gap

    def terms(self, theta: Array) -> Terms:
        (a, b, _), offset = self.edges, self._offset(theta)
        flow, conductance = np.empty(len(a)), np.empty(len(a))

        def fill(first: int, stop: int) -> float:
            loss = 0.0
            for begin in range(first, stop, _CHUNK):
                part = slice(begin, min(begin + _CHUNK, stop))
                _gaps(a[part], b[part], theta, offset[part], flow[part], conductance[part])
                odds = np.exp(conductance[part], out=conductance[part])
                loss += _pair_terms(self.rows.tally[part], flow[part], odds, np.log1p(odds))
            return loss

        return Terms(sum(run(fill, even_blocks(len(a)))), flow, conductance)

    def squared_residuals(self, theta: Array) -> Array:
        """For each edge, the sum over its games of weight times (share - p)^2."""
        from scipy.special import expit

        gap, rows = self.gaps(theta), self.rows
        return (rows.wins_a * expit(-gap) ** 2 + rows.wins_b * expit(gap) ** 2 - rows.draw_mass).clip(min=0)

    def residual_factor(self, theta: Array) -> Any:
        import scipy.sparse as sp

        squares = self.squared_residuals(theta)
        factor = edge_factor(self.edges, squares)
        if not len(self.covariates):
            return factor
        return sp.vstack([factor, sp.csc_array(self.covariates * np.sqrt(squares))], format="csc")


@kernel
def _set_terms(sets: Sets, scores: Array, terms: Terms, gradient: Array, remaining: Array) -> float:
    """At pick t, member j >= t has chance p_jt. Edge (i, j) carries flow p_ji, if i was picked, and conductance
    sum over t <= i of p_it p_jt, which is p_it p_jt at the last such t times a running factor. O(size^2) a set.
    """
    loss, e = 0.0, 0
    for s in range(len(sets.picks)):
        first, size, weight = sets.start[s], sets.start[s + 1] - sets.start[s], sets.weight[s]
        member = sets.member[first : first + size]
        remaining[size - 1] = scores[member[size - 1]]
        for i in range(size - 2, -1, -1):
            remaining[i] = np.logaddexp(scores[member[i]], remaining[i + 1])
        running = 1.0
        for i in range(size - 1):
            pick = min(i, sets.picks[s] - 1)
            if pick == i:
                loss += weight * np.logaddexp(0.0, remaining[i + 1] - scores[member[i]])
                running = 1 + running * np.exp(2 * (remaining[i] - remaining[i - 1])) if i else 1.0
            own = np.exp(scores[member[i]] - remaining[pick])
            for j in range(i + 1, size):
                other = np.exp(scores[member[j]] - remaining[pick])
                terms.flow[e] = weight * other if pick == i else 0.0
                terms.conductance[e] = max(weight * running * own * other, LIGHTEST)
                gradient[first + i] += terms.flow[e]
                gradient[first + j] -= terms.flow[e]
                e += 1
    return loss


class SetLikelihood:
    """Each pick takes one of the members left, with chance in proportion to strength."""

    def __init__(self, sets: Sets, cliques: Edges) -> None:
        self.sets, self.edges = sets, cliques
        self.covariates = np.empty((0, len(cliques.a)))

    def _evaluate(self, theta: Array) -> tuple[Terms, Array]:
        m = len(self.edges.a)
        terms, gradient = Terms(0.0, np.empty(m), np.empty(m)), np.zeros(len(self.sets.member))
        return terms._replace(loss=_set_terms(self.sets, theta, terms, gradient, np.empty(MAX_SET_SIZE))), gradient

    def terms(self, theta: Array) -> Terms:
        return self._evaluate(theta)[0]

    def residual_factor(self, theta: Array) -> Any:
        import scipy.sparse as sp

        start, member, _, weight = self.sets
        values = self._evaluate(theta)[1] / np.repeat(np.sqrt(weight), np.diff(start))
        return sp.csc_array((values, member.astype(np.int64), start), (self.edges.n, len(weight)))
