"""Which covariance each method and kind of error has. Each is built once for a fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import Index
from fastbtl.errors import DataError, warn
from fastbtl.estimators.least_squares import is_compressed
from fastbtl.estimators.methods import METHODS
from fastbtl.inference.covariance.covariance import Covariance
from fastbtl.inference.covariance.kinds import covariance_of
from fastbtl.inference.noise import Noise, prior_factor, scaled
from fastbtl.inference.ranks import as_t_quantile, normal_quantile
from fastbtl.laplacian.graph.edges import Edges, pair_keys
from fastbtl.laplacian.inverse.probes import edge_factor, side_by_side
from fastbtl.model.building import response_for
from fastbtl.model.curvature.curvature import Curvature
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.results.fit import Fit
from fastbtl.support.checks import require_choice
from fastbtl.support.wording import offering, option

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Kind = Literal["model", "sandwich", "cluster", "quasi"]

_FEW_CLUSTERS = 10  # below which even t quantiles cover too rarely


class BorderErrors(NamedTuple):
    """The standard errors of the coefficients, by name, and of any draw parameter as it is reported."""

    coef: dict[str, float]
    draw: float | None


class Uncertainty:
    """A sandwich has the Hessian of what the method minimised for its bread, and the games' noise for its meat."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._method = METHODS[fit.spec.method]
        self._covariances: dict[Kind, Covariance] = {}
        self._of_groups: dict[int, Uncertainty] = {}

    def of_separate_group(self, code: int) -> "Uncertainty":
        return self._of_groups.setdefault(code, Uncertainty(self._fit.separate_groups[code]))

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
        return self.refusal is None and self._fit.rows.size > 0

    def require_errors(self) -> None:
        self._fit.require_games("standard errors, intervals and suggestions")
        if self.refusal:
            raise DataError(self.refusal)

    @property
    def clustered_by(self) -> Literal["cluster", "judge"]:
        return "cluster" if "cluster" in self._fit.rows.columns else "judge"

    @property
    def name_of_clusters(self) -> str:
        """What one cluster is: a judge, or else whatever the column of clusters is called."""
        return "judge" if self.clustered_by == "judge" else self._fit.rows.keywords.get("cluster", "cluster")

    @cached_property
    def _cluster(self) -> Ints:
        """The cluster of each row. A row with no judge stands alone."""
        names, codes = self._fit.rows.columns.categories[self.clustered_by]
        is_missing = codes == len(names)
        return np.where(is_missing, len(names) - 1 + np.cumsum(is_missing), codes)

    @cached_property
    def _cluster_count(self) -> int:
        return len(np.unique(self._cluster)) if self.clustered_by in self._fit.rows.columns else 0

    @cached_property
    def _judge_count(self) -> int:
        """The number of judges that the rows name."""
        if "judge" not in self._fit.rows.columns:
            return 0
        names, codes = self._fit.rows.columns.categories["judge"]
        return len(np.unique(codes[codes < len(names)]))

    @property
    def default(self) -> Kind:
        columns = self._fit.rows.columns
        if "cluster" in columns or self._judge_count > 1:  # one judge alone has nobody to differ from
            return "cluster"
        return "sandwich" if "sampling_weights" in columns else "model"

    def checked(self, kind: Kind | None) -> Kind:
        """Return the kind of error that a user asked for, or the default."""
        if kind is None:
            return self.default
        require_choice(get_args(Kind), kind=kind)
        if kind == "cluster" and not self._cluster_count:
            raise DataError(f"{option('kind', kind)} needs {option('cluster')}, the rows that are not independent")
        return kind

    def widening(self, kind: Kind) -> Callable[[float], float]:
        """Return the function from a normal quantile to the one that intervals of this kind use."""
        is_clustered = kind == "cluster" or (kind == "quasi" and self.default == "cluster")
        return partial(as_t_quantile, freedom=self._cluster_count - 1) if is_clustered else float

    def stderrs_to_each_side(self, level: float, kind: Kind) -> float:
        """Return how many standard errors an interval reaches to each side."""
        return self.widening(kind)(normal_quantile(level))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Use the fit's threads, and advise no option of the fit if a solve fails."""
        with using_threads(self._fit.threads), offering():
            yield

    def covariance(self, kind: Kind) -> Covariance:
        """Return the covariance of a kind. Quasi-variances summarise that of the default kind."""
        kind = self.default if kind == "quasi" else kind
        if kind not in self._covariances:
            with self.working():
                self._covariances[kind] = covariance_of(self._bread, self._meat(kind))
        return self._covariances[kind]

    @cached_property
    def border_errors(self) -> BorderErrors:
        fit = self._fit
        if len(fit.theta) == fit.predictor.inner_size:
            return BorderErrors({}, None)
        with self.working():
            errors = np.sqrt(self.covariance(self.default).of_border())
        errors[fit.problem.border_prior.fixed.positions] = 0
        draw = fit.likelihood.reported(fit.parameter)
        of_draw = None if draw is None else float(draw.slope * errors[-1])
        return BorderErrors(fit.predictor.by_name(errors), of_draw)

    @cached_property
    def information(self) -> Curvature:
        self._fit.require_games("standard errors, intervals and suggestions")
        return self._fit.problem.information(self._fit.theta, self._fit.preconditioner)

    @cached_property
    def _bread(self) -> Curvature:
        fit = self._fit
        self.require_errors()
        if not self._method.is_exact and is_compressed(fit.rows.pairs.one_sided, len(fit.rows.pairs.tally)):
            warn(
                "least squares compresses these scores, so their intervals may not cover the truth; "
                f"use {option('method', 'mle')}"
            )
        return self.information if self._method.weighs_pairs else fit.problem.laplacian(NO_VALUES, fit.preconditioner)

    def _gain(self, edges: Edges) -> Floats | None:
        """Return the factor on each row's flow, or None for 1. Unweighted, it is one over its pair's information."""
        if self._method.weighs_pairs:
            return None
        pairs = self._fit.problem.observations.design.edges
        gain = 1 / self.information.conductance
        return gain if edges is pairs else gain[Index(pair_keys(pairs)).find(pair_keys(edges))]

    def _meat(self, kind: Kind) -> "csc_array | None":
        """Return F, or None if F F' is the bread."""
        problem = self._fit.problem
        if kind == "model":
            pairs = problem.observations.design.edges
            gain = self._gain(pairs)
            return None if gain is None else scaled(edge_factor(pairs, 1 / gain), gain)
        of_games = self._noise().by_game() if kind == "sandwich" else self._noise_of_clusters()
        if not self._method.weighs_pairs:
            return of_games
        return side_by_side([of_games, prior_factor(problem, self._fit.theta)])

    def _unmerged(self, power: int) -> Observations:
        """Observe the games row by row, each weighed by a power of its importance."""
        fit = self._fit
        if fit.rows.sets is not None:  # they are never merged, and have no importance
            return fit.problem.observations
        wins = response_for(fit.likelihood, fit.rows, fit.rows.weighted(power).wins)
        return PairObservations(fit.likelihood, wins, fit.predictor.design(fit.rows))

    def _noise(self) -> Noise:
        fit = self._fit
        decay = fit.rows.columns.numbers.get("decay")
        is_weighted = fit.rows.importance is not None or decay is not None
        observations = self._unmerged(power=2) if is_weighted else fit.problem.observations
        gain = self._gain(observations.design.edges)
        if decay is not None:  # it enters squared too, but as a gain, since its square could underflow
            gain = np.sqrt(decay) if gain is None else gain * np.sqrt(decay)
        return Noise(observations, fit.theta, fit.predictor.nodes.item, fit.rows, gain)

    def _noise_of_clusters(self) -> "csc_array":
        count = self._cluster_count
        if count < 2:
            raise DataError(
                f"every game is in one cluster, so there are no clustered errors; use {option('kind', 'sandwich')}"
            )
        if count < _FEW_CLUSTERS:
            warn(f"there are only {count} {self.clustered_by}s, too few to trust intervals clustered by them")
        games = self._unmerged(power=1)
        return self._noise().by_cluster(games, self._cluster, self._gain(games.design.edges))
