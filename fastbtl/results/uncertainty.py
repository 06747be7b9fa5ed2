"""Which covariance each method and kind of error has. Each is built once for a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import Index
from fastbtl.errors import DataError, warn
from fastbtl.estimators.least_squares import is_compressed
from fastbtl.estimators.methods import METHODS
from fastbtl.inference.covariance import Covariance
from fastbtl.inference.noise import Noise, prior_factor, scaled
from fastbtl.inference.ranks import as_t_quantile
from fastbtl.laplacian.bordered import Bordered
from fastbtl.laplacian.graph.edges import Edges, pair_keys
from fastbtl.laplacian.inverse.inverse import Inverse
from fastbtl.laplacian.inverse.probes import edge_factor, side_by_side
from fastbtl.model.spec import observe
from fastbtl.results.fit import Fit
from fastbtl.support.checks import require_choice
from fastbtl.support.wording import offering, option

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Kind = Literal["model", "sandwich", "cluster", "quasi"]

_FEW_CLUSTERS = 10  # below which even t quantiles cover too rarely


class Uncertainty:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._method = fit, METHODS[fit.spec.method]
        self._covariances: dict[Kind, Covariance] = {}

    @property
    def refusal(self) -> str | None:
        """Why the method has no error bars, if it has none."""
        if self._method.loss is None:
            return f"the Markov methods have no standard errors or intervals; use {option('method', 'mle')}"
        if self._fit.rows.sets is not None and not self._method.is_exact:
            return f"pairs broken from one choice are not independent, so intervals need {option('method', 'mle')}"
        return None

    @property
    def is_available(self) -> bool:
        return self.refusal is None and len(self._fit.rows.games.tally) > 0

    def require_errors(self) -> None:
        self._fit.require_games("standard errors, intervals and suggestions")
        if self.refusal:
            raise DataError(self.refusal)

    @property
    def clustered_by(self) -> Literal["cluster", "judge"]:
        return "cluster" if "cluster" in self._fit.rows.columns else "judge"

    @cached_property
    def _cluster(self) -> Ints:
        """Each row's. A row with no judge stands alone."""
        values, codes = self._fit.rows.columns.categories[self.clustered_by]
        is_missing = codes == len(values)
        return np.where(is_missing, len(values) - 1 + np.cumsum(is_missing), codes)

    @cached_property
    def clusters(self) -> int:
        return len(np.unique(self._cluster)) if self.clustered_by in self._fit.rows.columns else 0

    @cached_property
    def _judges(self) -> int:
        """How many are named in the rows."""
        if "judge" not in self._fit.rows.columns:
            return 0
        values, codes = self._fit.rows.columns.categories["judge"]
        return len(np.unique(codes[codes < len(values)]))

    @property
    def default(self) -> Kind:
        columns = self._fit.rows.columns
        if "cluster" in columns or self._judges > 1:  # one judge alone has nobody to differ from
            return "cluster"
        return "sandwich" if "sampling_weights" in columns else "model"

    def checked(self, kind: Kind | None) -> Kind:
        if kind is None:
            return self.default
        require_choice(get_args(Kind), kind=kind)
        if kind == "cluster" and not self.clusters:
            raise DataError(f"{option('kind', kind)} needs {option('cluster')}, the rows that are not independent")
        return kind

    def widening(self, kind: Kind) -> Callable[[float], float]:
        """From a normal quantile to the one that intervals of this kind use."""
        is_clustered = kind == "cluster" or (kind == "quasi" and self.default == "cluster")
        return partial(as_t_quantile, freedom=self.clusters - 1) if is_clustered else float

    @contextmanager
    def working(self) -> Iterator[None]:
        with using_threads(self._fit.threads), offering():
            yield

    @cached_property
    def information(self) -> Bordered:
        self._fit.require_games("standard errors, intervals and suggestions")
        return self._fit.problem.information(self._fit.theta, self._fit.preconditioner)

    @cached_property
    def _bread(self) -> tuple[Bordered, Inverse]:
        """The Hessian of what the method minimised."""
        fit = self._fit
        self.require_errors()
        if not self._method.is_exact and is_compressed(fit.rows.pairs.one_sided, len(fit.rows.pairs.tally)):
            warn(
                f"least squares compresses these scores, so their intervals may not cover the truth; use "
                f"{option('method', 'mle')}"
            )
        hessian = self.information if self._method.weighs_pairs else fit.problem.matrix(NO_VALUES, fit.preconditioner)
        return hessian, Inverse(hessian.system)

    def _gain(self, edges: Edges) -> Floats | None:
        """Unweighted, a pair's log-ratio moves to first order by its flow over its information."""
        if self._method.weighs_pairs:
            return None
        pairs, inverse = self._fit.problem.edges, 1 / self.information.conductance
        return inverse if edges is pairs else inverse[Index(pair_keys(pairs)).find(pair_keys(edges))]

    def _meat(self, kind: Kind) -> "csc_array | None":
        fit, problem, rows = self._fit, self._fit.problem, self._fit.rows
        if kind == "model":
            gain = self._gain(problem.edges)
            return None if gain is None else scaled(edge_factor(problem.edges, 1 / gain), gain)
        by_row = partial(observe, rows, problem.nodes, fit.likelihood)
        decay = rows.columns.numbers.get("decay")
        squared = by_row(rows.weighted(2)) if len(rows.importance) or decay is not None else problem.observations
        gain = self._gain(squared.edges)
        if decay is not None:  # it enters squared too, but as a gain, since its square could underflow
            gain = np.sqrt(decay) if gain is None else gain * np.sqrt(decay)
        noise = Noise(squared, fit.theta, problem.nodes.item, rows.items, gain)
        if kind == "sandwich":
            factor = noise.by_game()
        else:
            if self.clusters < 2:
                raise DataError(
                    f"every game is in one cluster, so there are no clustered errors; use {option('kind', 'sandwich')}"
                )
            if self.clusters < _FEW_CLUSTERS:
                warn(
                    f"there are only {self.clusters} {self.clustered_by}s, too few to trust intervals clustered by them"
                )
            games = by_row(rows.weighted())
            factor = noise.by_cluster(games, self._cluster, self._gain(games.edges))
        return side_by_side([factor, prior_factor(problem.prior, fit.theta)]) if self._method.weighs_pairs else factor

    def covariance(self, kind: Kind) -> Covariance:
        """Quasi-variances summarise the default kind's."""
        kind = self.default if kind == "quasi" else kind
        if kind not in self._covariances:
            with self.working():
                self._covariances[kind] = Covariance(*self._bread, self._meat(kind))
        return self._covariances[kind]

    @cached_property
    def extras(self) -> Floats:
        """The standard errors of the coefficients and of the likelihood's own parameter."""
        if len(self._fit.theta) == self._fit.problem.nodes.count:
            return NO_VALUES
        with self.working():
            return np.sqrt(self.covariance(self.default).of_extras())
