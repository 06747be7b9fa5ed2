"""How noise in the games reaches each estimator's scores."""

from typing import NamedTuple

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.errors import DataError
from fastbtl.estimators.estimate import uniform_shift
from fastbtl.estimators.likelihoods import Likelihood, PairLikelihood
from fastbtl.inference.covariance import Covariance
from fastbtl.laplacian.inverse import edge_factor, with_shift
from fastbtl.laplacian.system import System
from fastbtl.laplacian.topology import Topology


class Model(NamedTuple):
    """A likelihood at its fitted parameters. `refusal` says why it has no error bars, if it has none.

    The likelihood's covariates, and so the last entries of `theta`, are in units of `scales`.
    """

    likelihood: Likelihood
    theta: Array
    prior: float
    scales: Array = NO_VALUES
    unweighted: bool = False
    refusal: str | None = None

    def information(self) -> System:
        """The Fisher information about the scores, plus the prior."""
        edges = self.likelihood.edges
        return System(
            Topology(edges), self.likelihood.terms(self.theta).conductance, uniform_shift(self.prior, edges.n)
        )

    def covariance(self, kind: str) -> Covariance:
        if kind not in ("model", "sandwich"):
            raise DataError(f'kind must be "model" or "sandwich", not {kind!r}')
        if self.refusal:
            raise DataError(self.refusal)
        if self.unweighted:
            return self._least_squares_sandwich(kind)
        system = self.information()
        factor = with_shift(self.likelihood.residual_factor(self.theta), system) if kind == "sandwich" else None
        return Covariance(system, self.likelihood.covariates, factor)

    def _least_squares_sandwich(self, kind: str) -> Covariance:
        """To first order a log-ratio moves by (wins - expected wins) / information."""
        assert isinstance(self.likelihood, PairLikelihood)
        edges, information = self.likelihood.edges, self.likelihood.terms(self.theta).conductance
        spread = information if kind == "model" else self.likelihood.squared_residuals(self.theta)
        system = System(Topology(edges, weighted=False), shift=uniform_shift(self.prior, edges.n))
        return Covariance(system, factor=edge_factor(edges, spread / information / information))
