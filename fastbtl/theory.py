"""What a comparison graph says about the error of a ranking (Hendrickx, Olshevsky and Saligrama, 2019).

A `graph` is a `Comparisons` or a symmetric matrix. The error is the sine of the angle between the estimated and the
true strengths. `expected_squared_error` and `games_needed` have real constants; `bounds` gives rates only.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbtl import resistance
from fastbtl.comparisons import Comparisons
from fastbtl.compute.arrays import NO_VALUES, Floats
from fastbtl.compute.threads import using_threads
from fastbtl.data.rows import rows_of
from fastbtl.design.networks import Network, as_network
from fastbtl.errors import DataError
from fastbtl.laplacian import tuning
from fastbtl.laplacian.inverse.inverse import Inverse, trace
from fastbtl.laplacian.inverse.probes import edge_factor
from fastbtl.support.checks import real_array, require_fraction, require_positive, require_within

__all__ = ["Bound", "bounds", "expected_squared_error", "games_needed", "hard_instance", "sin_error"]


_TRACE_RTOL = 0.02  # of an expected error that is estimated by probes
_ROUNDING = 1e-12  # relative; a count of games that is whole but for this is not rounded up
_DENSE_EIGENVALUES = 200  # items up to which all the eigenvalues are found, and not only one by iteration


def sin_error(estimate: ArrayLike, truth: ArrayLike) -> float:
    """Compute |sin| of the angle between two strength vectors.

    That is the least of ||c estimate - truth|| / ||truth|| over c. It is formed from the difference itself, and so
    stays accurate for tiny angles.

    Parameters
    ----------
    estimate, truth : array_like
        Strengths, not scores, at any scale.

    Returns
    -------
    float
        From 0, for proportional strengths, to 1.
    """
    one = _direction(estimate, "estimate")
    other = _direction(truth, "truth")
    if one.shape != other.shape:
        raise DataError(f"estimate has {len(one):,} strengths, but truth has {len(other):,}")
    rejection = one
    for _ in range(2):  # the second pass removes what rounding left along `other`
        rejection = rejection - other * (np.sum(rejection * other) / np.sum(other * other))
    return min(1.0, math.hypot(*rejection) / math.hypot(*one))


def _direction(strengths: ArrayLike, name: str) -> Floats:
    """Check the strengths, and scale them by a power of two, which is exact, to avoid overflow."""
    vector = real_array(strengths, name)
    if vector.ndim != 1 or not np.isfinite(vector).all() or not vector.any():
        raise DataError(f"{name} must be a vector of finite strengths, not all 0")
    _, exponent = np.frexp(np.abs(vector).max())
    return np.ldexp(vector, -exponent)


def _project_out(unit: Floats, columns: Floats) -> Floats:
    """Remove from each column its part along the column `unit`."""
    return columns - unit * (unit.T @ columns)


def expected_squared_error(
    graph: object,
    k: float | None = None,
    *,
    strengths: ArrayLike | None = None,
    method: Literal["lsq", "wls", "mle"] = "lsq",
    seed: int = 0,
) -> float:
    """Predict E sin^2 of a design before any game is played, to first order in 1 / k.

    For equal strengths and counts this is 4 R_avg / k. In general it is trace(P D V D P) / ||w||^2, where D = diag(w),
    P projects w out, and V is the scores' covariance. Past 3,000 items it is estimated to about 2%.

    Parameters
    ----------
    graph : Comparisons or matrix
        The pairs that are to be compared.
    k : float, optional
        Games on every edge. By default each pair keeps its own: its games in a `Comparisons`, its entry in a matrix.
    strengths : array_like, optional
        The true strengths, in the order of the items; by default equal.
    method : {"lsq", "wls", "mle"}, optional
        The estimator whose error is wanted. To first order, "wls" and "mle" have the same.
    seed : int, optional
        Seeds the estimate past 3,000 items.

    Returns
    -------
    float
        Infinite if the graph is disconnected. Above about 0.1 the first-order formula no longer holds.
    """
    if method not in ("lsq", "wls", "mle"):
        raise DataError(f'method must be "lsq", "wls" or "mle", not {method!r}')
    network = as_network(graph)
    a, b, n = network.edges
    games = _games(graph, network, k)
    w = np.ones(n) if strengths is None else _direction(strengths, "strengths")
    if len(w) != n or w.min() <= 0:
        raise DataError(f"strengths must be {n:,} positive numbers, one for each item")
    information = games * (w[a] / (w[a] + w[b])) * (w[b] / (w[a] + w[b]))
    unit = (w / np.linalg.norm(w))[:, None]
    with using_threads():
        weights = NO_VALUES if method == "lsq" else information
        inverse = Inverse(network._replace(conductance=weights).system())
        if inverse.system.components.count > 1:
            return math.inf
        factor = edge_factor(network.edges, 1 / information)
        # Unweighted least squares has a sandwich covariance, and this is its middle.
        middle = factor @ factor.T if method == "lsq" else None

        def error_covariance(columns: Floats) -> Floats:
            x = inverse.probe(unit * _project_out(unit, columns))
            if middle is not None:
                x = inverse.probe(middle @ x)
            return _project_out(unit, unit * x)

        return trace(error_covariance, n, _TRACE_RTOL, np.random.default_rng(seed))


def _games(graph: object, network: Network, k: float | None) -> Floats | float:
    """Return the games on each edge: k if it is given, and otherwise those that the graph has."""
    if k is not None:
        require_positive(k=k)
        return float(k)
    if isinstance(graph, Comparisons):
        return rows_of(graph).pairs.wins.games
    return network.conductance if len(network.conductance) else 1.0


def games_needed(
    graph: object, error: float, *, strengths: ArrayLike | None = None, method: Literal["lsq", "wls", "mle"] = "lsq"
) -> float:
    """Find the games on every edge that bring the root-mean-square sine error down to `error`.

    Parameters
    ----------
    graph : Comparisons or matrix
        The pairs that are to be compared.
    error : float
        The target for sqrt(E sin^2), between 0 and 1.
    strengths, method
        As for `expected_squared_error`.

    Returns
    -------
    int or float
        A whole number, or infinity if the graph is disconnected.
    """
    require_fraction(error=error)
    games = expected_squared_error(graph, 1, strengths=strengths, method=method) / error**2
    return max(1, math.ceil(games * (1 - _ROUNDING))) if math.isfinite(games) else math.inf


class Bound(NamedTuple):
    """A rate without its constant, the order of k that its proof needs (0 if none is stated), and if k meets that."""

    rate: float
    games_required: float
    applies: bool


def bounds(graph: object, k: float, *, b: float = 1.0, delta: float = 0.05) -> dict[str, Bound]:
    """Evaluate published error bounds for k games on every edge, as rates: their unknown constants are set to 1.

    Parameters
    ----------
    graph : Comparisons or matrix
        Only which pairs are edges matters.
    k : float
        Games on every edge.
    b : float, optional
        The largest ratio of two strengths, at least 1.
    delta : float, optional
        The probability that an upper bound may fail.

    Returns
    -------
    dict of Bound
        "upper_max" and "upper_avg" bound sin^2 for least squares; "lower" bounds E sin^2 for every estimator;
        "rank_centrality" and "mle" (for the squared error of the scores) are the earlier bounds by spectral gap.
        Every rate is infinite on a disconnected graph. Past 3,000 items, R_max is a lower bound.
    """
    require_positive(k=k, b=b)
    require_fraction(delta=delta)
    if b < 1:
        raise DataError(f"b is the largest ratio of two strengths, so it is at least 1, not {b}")
    network = as_network(graph)._replace(conductance=NO_VALUES)
    n = network.edges.n
    m = len(network.edges.a)
    r_avg = resistance.average(network)
    r_max = resistance.maximum(network).resistance
    if not m or math.isinf(r_avg):
        return dict.fromkeys(("upper_max", "upper_avg", "lower", "rank_centrality", "mle"), Bound(math.inf, 0, False))
    with using_threads():
        inverse = Inverse(network.system())
        degree = inverse.system.diagonal
        walk_gap = _spectral_gap(inverse, degree)
        gap = _spectral_gap(inverse, np.ones(n))
    confidence = 1 + math.log(1 / delta)
    games_for_upper = m * math.log(n / delta) ** 2
    rates = {
        "upper_max": (b**2 * r_max * confidence / k, games_for_upper),
        "upper_avg": (b**4 * r_avg * confidence / k, games_for_upper),
        "lower": (r_avg / k, math.sqrt(degree.max()) * n * r_avg),
        "rank_centrality": (b**5 * math.log(n) * degree.max() / (k * walk_gap**2 * degree.min() ** 2), 0),
        # n / (games lambda_2), where each pair's share 1 / m scales the Laplacian and there are k m games.
        "mle": (n / (k * gap), 0),
    }
    return {name: Bound(float(rate), float(need), bool(k >= need)) for name, (rate, need) in rates.items()}


def _spectral_gap(inverse: Inverse, mass: Floats) -> float:
    """Find the second eigenvalue of L x = lambda diag(mass) x, from the largest of the inverse problem."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    root = np.sqrt(mass)[:, None]
    n = inverse.n
    unit = root / np.linalg.norm(root)

    def apply(columns: Floats) -> Floats:
        columns = columns.reshape(n, -1)
        currents = root * _project_out(unit, columns)
        voltages = inverse.dense @ currents if inverse.is_small else inverse.solve(currents)
        return _project_out(unit, root * voltages)

    if n <= _DENSE_EIGENVALUES:
        return 1 / float(np.linalg.eigvalsh(apply(np.eye(n)))[-1])
    start = np.random.default_rng(0).standard_normal(n)
    tolerance = 1e-10 if inverse.is_small else 1e-3
    eigenvalues, _ = eigsh(LinearOperator((n, n), apply, dtype=float), 1, v0=start, tol=tolerance)
    return 1 / float(eigenvalues[0])


def hard_instance(graph: object, k: float, *, seed: int | np.random.Generator = 0) -> Floats:
    """Draw strengths that no estimator can find well: w = 1 + sum over i >= 2 of Z_i v_i / sqrt(k lambda_i).

    The Z_i are random signs, and (lambda_i, v_i) the Laplacian's eigenpairs.

    Parameters
    ----------
    graph : Comparisons or matrix
        Connected, with at most 3,000 items. Only which pairs are edges matters.
    k : float
        Games on every edge.
    seed : int or numpy.random.Generator, optional
        Seeds the signs.

    Returns
    -------
    numpy.ndarray
        One strength for each item.

    Raises
    ------
    DataError
        If k is so small that a strength would not be positive.
    """
    require_positive(k=k)
    network = as_network(graph)._replace(conductance=NO_VALUES)
    require_within(tuning.EXACT_SIZE, network.edges.n, "items")
    if network.system().components.count > 1:
        raise DataError("the hard instance needs a connected graph")
    incidence = edge_factor(network.edges, NO_VALUES)
    values, vectors = np.linalg.eigh((incidence @ incidence.T).toarray())
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], len(values) - 1)
    strengths = 1 + vectors[:, 1:] @ (signs / np.sqrt(k * values[1:]))
    if strengths.min() <= 0:
        raise DataError(f"k={k:g} is too small for this graph: a strength would not be positive")
    return strengths
