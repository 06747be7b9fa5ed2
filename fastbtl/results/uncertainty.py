"""A fit's standard errors: which covariance each method and kind has, each built once."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, get_args

import numpy as np

from fastbtl.checks import require_choice
from fastbtl.compute.arrays import NO_VALUES, Floats, Ints
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import name_some
from fastbtl.errors import DataError, warn
from fastbtl.estimators.least_squares import is_compressed
from fastbtl.estimators.methods import METHODS
from fastbtl.inference.covariance import Covariance, Origin
from fastbtl.inference.noise import Kind, prior_factor, sandwich_factor, scaled
from fastbtl.laplacian.bordered import Bordered
from fastbtl.laplacian.inverse.inverse import Inverse
from fastbtl.laplacian.inverse.probes import edge_factor, side_by_side
from fastbtl.results.fit import Fit
from fastbtl.wording import by_interface, offering, option

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_WIDENED = 0.75  # of the typical variance, owed to barely observed items: every interval is then twice too wide
_BARELY_OBSERVED = 2.0  # times the typical variance


class Uncertainty:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._method = fit, METHODS[fit.spec.method]
        self._covariances: dict[Kind, Covariance] = {}
        self._variances: dict[tuple[Kind, int | None], Floats] = {}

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
        fit.require_games("standard errors, intervals and suggestions")
        if self.refusal:
            raise DataError(self.refusal)
        pairs = fit.rows.pairs if not self._method.is_exact else None
        if pairs and is_compressed(pairs.one_sided, len(pairs.tally)):
            warn(
                f"least squares compresses these scores, so their intervals may not cover the truth; use "
                f"{option('method', 'mle')}"
            )
        hessian = self.information if self._method.weighs_pairs else fit.problem.matrix(NO_VALUES, fit.preconditioner)
        return hessian, Inverse(hessian.system)

    def _meat(self, kind: Kind) -> "csc_array | None":
        fit, problem = self._fit, self._fit.problem
        # Unweighted, a pair's log-ratio moves to first order by its flow over its information.
        gain = None if self._method.weighs_pairs else 1 / self.information.conductance
        if kind == "model":
            return None if gain is None else scaled(edge_factor(problem.edges, self.information.conductance), gain)
        item = problem.nodes.items_of(np.arange(problem.nodes.count))
        factor = sandwich_factor(problem.observations, fit.theta, item, fit.rows.items, gain)
        return side_by_side([factor, prior_factor(problem.prior, len(fit.theta))]) if gain is None else factor

    def covariance(self, kind: Kind) -> Covariance:
        require_choice(get_args(Kind), kind=kind)
        if kind not in self._covariances:
            with self.working():
                self._covariances[kind] = Covariance(*self._bread, self._meat(kind))
        return self._covariances[kind]

    def of_scores(self, kind: Kind, reference: int | None = None) -> Floats:
        """Each item's variance, or that of its score minus the reference's. NaN where that has no meaning."""
        covariance, fit = self.covariance(kind), self._fit
        if (kind, reference) not in self._variances:
            with self.working():
                variance = covariance.of_nodes(None if reference is None else Origin.at(reference, covariance.n))
                if reference is None:
                    self._warn_if_widened(covariance, variance)
            defined = fit.component >= 0 if reference is None else fit.component == fit.component[reference]
            self._variances[kind, reference] = np.where(defined, variance, np.nan)
        return self._variances[kind, reference]

    def of_gaps(self, kind: Kind, a: Ints, b: Ints) -> Floats:
        with self.working():
            return self.covariance(kind).of_gaps(a, b)

    def of_extras(self, kind: Kind) -> Floats:
        if len(self._fit.theta) == self._fit.problem.nodes.count:
            return NO_VALUES
        with self.working():
            return self.covariance(kind).of_extras()

    def _warn_if_widened(self, covariance: Covariance, variance: Floats) -> None:
        """Centring hands every item a part of the error of those that are barely known."""
        system, members = covariance.hessian.system, np.flatnonzero(self._fit.component == 0)
        if not system.levels.centred[system.components.label[members[0]]]:
            return
        typical = np.median(variance[members])
        vague = members[variance[members] > _BARELY_OBSERVED * typical]
        if (
            not len(vague)
            or np.square(np.sqrt(variance[vague]).sum() / (len(members) - len(vague))) < _WIDENED * typical
        ):
            return
        contrast = np.zeros((covariance.size, 1))
        contrast[members] = 1 / len(members) - 1 / (len(members) - len(vague))
        contrast[vague] = 1 / len(members)
        if covariance.of_contrasts(contrast)[0] >= _WIDENED * typical:
            warn(
                f"little is known of {name_some(self._fit.rows.items, vague[np.argsort(-variance[vague])])}, and as "
                f"scores "
                f"are centred that widens every interval; set a {option('prior')}"
                + by_interface(", or measure from a reference", "")
            )
