"""The choices that define a fit, and the Problem that they make of some rows."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints, inverted
from fastbtl.compute.grouping import group, sum_by
from fastbtl.data.pairs import Pairs, merged
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.components import connected
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.model.likelihoods.davidson import Davidson
from fastbtl.model.likelihoods.draws import DrawLikelihood, draws_in
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.likelihoods.luce import SetObservations
from fastbtl.model.likelihoods.probit import Probit
from fastbtl.model.likelihoods.rao_kupper import RaoKupper
from fastbtl.model.nodes import Nodes
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.model.priors.drift import YEAR, DatedNodes, StillNodes
from fastbtl.model.priors.groups import GroupedNodes
from fastbtl.model.priors.prior import Prior, prior_on
from fastbtl.model.priors.pseudo_games import PseudoGames
from fastbtl.model.problem import Problem
from fastbtl.support.wording import option

MethodName = Literal["lsq", "wls", "mle", "rank_centrality", "asr"]
ModelName = Literal["logit", "probit", "davidson", "rao_kupper"]
PriorChoice = float | Literal["auto", "firth", "estimate"]
Scale = float | Literal["estimate"] | None

LIKELIHOODS: dict[ModelName, type[Likelihood]] = {
    "logit": Logit,
    "probit": Probit,
    "davidson": Davidson,
    "rao_kupper": RaoKupper,
}
_LEVEL_PRECISION = 0.25  # of the mean of all the scores
_UNMEASURABLE = 1e-7  # variance of a whole spring, times an item's games: no score could move by more


class Spec(NamedTuple):
    """As asked for, or as used. By then each word that stood for a number has been replaced by it.

    The prior is still "auto" in a fit that used `pseudo_games`. `leads` say how far each fixed score is above the mean
    of a Gaussian prior; if there are none, the fixed items are taken to be average.
    """

    method: MethodName = "lsq"
    model: ModelName = "logit"
    prior: PriorChoice = "auto"
    drift: Scale = None
    group_sd: Scale = None
    fixed: tuple[Ints, Floats] = (NO_INDICES, NO_VALUES)
    leads: Floats = NO_VALUES
    pseudo_games: PseudoGames | None = None

    @property
    def precision(self) -> float:
        return 0.0 if isinstance(self.prior, str) else self.prior

    @property
    def varies_by(self) -> Literal["drift", "group_sd"] | None:
        """The field that holds the springs' scale."""
        return "drift" if self.drift is not None else "group_sd" if self.group_sd is not None else None

    @property
    def scale(self) -> float:
        return 0.0 if self.varies_by is None else getattr(self, self.varies_by)

    def shift(self, items: int) -> float:
        """The Gaussian's precision. Beside pseudo-games, drift and groups need just enough of one to set the level."""
        if self.pseudo_games is not None and self.varies_by:
            return _LEVEL_PRECISION / items
        return self.precision

    def unfixed(self) -> "Spec":
        return self._replace(fixed=(NO_INDICES, NO_VALUES), leads=NO_VALUES)

    def rescaled(self, **values: float) -> "Spec":
        return self._replace(**values)  # type: ignore[arg-type]


def has_draw_parameter(model: ModelName) -> bool:
    return issubclass(LIKELIHOODS[model], DrawLikelihood)


def likelihood_for(rows: Rows, model: ModelName) -> Likelihood:
    """With no draws at all, either draw model is the logit one."""
    kind: Callable[..., Likelihood] = LIKELIHOODS[model]
    if not has_draw_parameter(model):
        return kind()
    tally = rows.games.tally
    if rows.whole is False or (rows.whole is None and np.any((tally[:, :2] - draws_in(tally)[:, None] / 2) % 1)):
        raise DataError(
            f"{option('model', model)} needs every game to be a win, a draw or a loss, and these hold other shares; "
            f"beside counts, give the draws as {option('ties')}"
        )
    drawn, games = (
        (draws_in(tally).sum(), tally[:, :2].sum())
        if len(tally)
        else (rows.ledger.draws.sum(), rows.ledger.games.sum())
    )
    if drawn >= games * (1 - 1e-12):
        raise DataError(f"every game is a draw, so {option('model', model)} has no finite fit; all the items are equal")
    return kind(drawn / games) if drawn else Logit()


def nodes_for(rows: Rows, spec: Spec) -> Nodes:
    nodes = Nodes(len(rows.items))
    if spec.varies_by:
        length = np.ptp(rows.columns.numbers["date"]) / YEAR if spec.drift is not None else 1.0
        moves = spec.scale**2 * length * degrees(rows.games.edges, rows.weighted().games).max() > _UNMEASURABLE
        if spec.drift is not None:
            nodes = DatedNodes(rows) if moves else StillNodes(rows)
        elif moves and spec.scale < np.inf:
            nodes = GroupedNodes(rows)
        nodes.sets_level = True
    nodes.fix(*spec.fixed)
    return nodes


def prior_for_spec(rows: Rows, nodes: Nodes, observations: Observations, spec: Spec) -> Prior:
    mean = NO_VALUES
    if len(spec.fixed[0]):
        label = connected(rows.games.edges).label if len(rows.games.tally) else np.zeros(len(rows.items), INDEX)
        mean = prior_means(label, spec)[nodes.item]
    prior = prior_on(nodes, spec.shift(len(rows.items)), spec.scale, mean)
    if spec.pseudo_games is None:
        return prior
    observed = observations.pairs
    if observed is rows.pairs:
        return prior._replace(pseudo_games=spec.pseudo_games.on_pairs(observed.edges))
    # Covariates, sets, days and groups repeat a pair.
    return prior._replace(pseudo_games=spec.pseudo_games.on_rows(observed, nodes.item))


def prior_means(label: Ints, spec: Spec) -> Floats:
    """For each item, the mean of the fixed scores with its label, less their leads; 0 if there are none."""
    fixed, values = spec.fixed
    if len(spec.leads):
        values = values - spec.leads
    totals, counts = (sum_by(label[fixed], each, len(label)) for each in (values, np.ones(len(values))))
    return (totals * inverted(counts))[label]


def observe(rows: Rows, nodes: Nodes, likelihood: Likelihood, games: Pairs | None = None) -> PairObservations:
    """Merged where that loses nothing. Or `games`, which stand row for row beside those of `rows`."""
    if games is None and not rows.columns.covariates and not len(nodes.parent):
        return PairObservations(likelihood, rows.pairs)
    found = Pairs(nodes.sides(rows), (rows.weighted() if games is None else games).tally)
    can_merge = games is None and not rows.columns.covariates and nodes.count * _ROWS_TO_MERGE < len(found.tally)
    return PairObservations(likelihood, merged(found) if can_merge else found, rows.columns.covariates)


_ROWS_TO_MERGE = 4  # a node; with fewer, hardly any two rows are between the same nodes


def build_problem(rows: Rows, spec: Spec) -> Problem:
    nodes = nodes_for(rows, spec)
    observations: Observations
    if rows.sets is not None and spec.method == "mle":
        observations = SetObservations(rows.sets, nodes.count)
    else:
        observations = observe(rows, nodes, likelihood_for(rows, spec.model))
    return Problem(nodes, observations, prior_for_spec(rows, nodes, observations, spec))


def rows_by_group(rows: Rows, spec: Spec) -> Iterator[tuple[int, Rows]]:
    """The code and the games of each group that is to be fitted alone."""
    if spec.group_sd == np.inf:
        values, codes = rows.columns.categories["group"]
        start, order = group(codes, len(values) + 1)
        yield from (
            (code, rows.select(order[start[code] : start[code + 1]]))
            for code in range(len(values))
            if start[code] < start[code + 1]
        )
