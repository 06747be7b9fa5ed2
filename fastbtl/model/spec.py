"""The choices that define a fit, and the Problem that they make of some rows."""

from typing import Literal, NamedTuple

from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Rows
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.likelihoods.luce import SetObservations
from fastbtl.model.nodes import Nodes
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.model.priors.prior import prior_on
from fastbtl.model.problem import Problem

MethodName = Literal["lsq", "wls", "mle", "rank_centrality", "asr"]


class Spec(NamedTuple):
    """As asked for, or as used. By then each word that stood for a number has been replaced by it."""

    method: MethodName = "lsq"
    prior: float | Literal["auto"] = "auto"

    @property
    def precision(self) -> float:
        return 0.0 if isinstance(self.prior, str) else self.prior


def observe(rows: Rows, nodes: Nodes, likelihood: Likelihood, games: Pairs | None = None) -> PairObservations:
    """Merged where that loses nothing. Or `games`, which stand row for row beside those of `rows`."""
    if games is None and not rows.columns.covariates and not len(nodes.parent):
        return PairObservations(likelihood, rows.pairs)
    tally = (rows.weighted() if games is None else games).tally
    return PairObservations(likelihood, Pairs(nodes.sides(rows), tally), rows.columns.covariates)


def build_problem(rows: Rows, spec: Spec) -> Problem:
    nodes = Nodes(len(rows.items))
    if rows.sets is not None and spec.method == "mle":
        observations: Observations = SetObservations(rows.sets, nodes.count)
    else:
        observations = observe(rows, nodes, Logit())
    return Problem(nodes, observations, prior_on(nodes, spec.precision))
