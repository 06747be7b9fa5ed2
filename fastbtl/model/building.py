"""From rows of games and a Spec to the Problem that they make."""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, inverted
from fastbtl.compute.grouping import group, sum_by
from fastbtl.data.pairs import Pairs, merged
from fastbtl.data.rows import Rows
from fastbtl.data.wins import Margins, Wins
from fastbtl.errors import DataError
from fastbtl.laplacian.graph.components import connected
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.table import likelihood_for
from fastbtl.model.linkage import links_of
from fastbtl.model.observations import Observations, PairObservations
from fastbtl.model.predictor import Predictor
from fastbtl.model.problem import Problem
from fastbtl.model.rankings import RankingObservations
from fastbtl.model.spec import Spec
from fastbtl.model.terms.covariates import Covariates
from fastbtl.model.terms.drift import drift_term
from fastbtl.model.terms.features import Features
from fastbtl.model.terms.groups import group_term
from fastbtl.model.terms.scores import ScorePrior, Scores
from fastbtl.model.terms.term import Term
from fastbtl.model.terms.varying import VaryingScores

# How to build each term that a Spec can ask for, by name, in the order that they take in theta.
TERMS: dict[str, Callable[[Rows, Spec], Term]] = {"drift": drift_term, "group_sd": group_term}

_ROWS_TO_MERGE = 4  # for each node; with fewer, hardly any two rows are between the same nodes


def build_problem(rows: Rows, spec: Spec, linked: Ints | None = None) -> Problem:
    """Build the loss that a fit minimises. `linked` labels the items' components, if `rows` lacks the games."""
    predictor = _predictor(rows, spec, score_prior(rows, spec, linked))
    observations: Observations
    if rows.sets is not None and spec.method == "mle":
        _require_symmetry(*predictor.further)
        observations = RankingObservations(rows.sets, predictor.design(rows))
    else:
        observations = observe(rows, predictor, likelihood_for(rows, spec))
    return Problem(predictor, observations, _pseudo_games(rows, spec, predictor, observations))


def with_prior_of(spec: Spec, problem: Problem, rows: Rows) -> Problem:
    """Put a problem under the prior of a Spec that has the same terms and fixed items. Their set-up is shared.

    The Spec may have another `margin_sd` too.
    """
    if spec.margin_sd is not None:
        games = cast(PairObservations, problem.observations)
        problem = problem.with_observations(PairObservations(likelihood_for(rows, spec), games.wins, games.design))
    scales = {name: spec.scale(name) for name in spec.scales}
    predictor = problem.predictor.under(score_prior(rows, spec), scales)
    return problem.with_prior(predictor, _pseudo_games(rows, spec, predictor, problem.observations))


def _predictor(rows: Rows, spec: Spec, prior: ScorePrior) -> Predictor:
    terms = [build(rows, spec) for name, build in TERMS.items() if name in spec.scales]
    # The first term that varies the scores stands for them too, and the others are offsets from it.
    nodes = next((term for term in terms if isinstance(term, VaryingScores)), Scores(len(rows.items)))
    further = [term.as_offset() if isinstance(term, VaryingScores) else term for term in terms if term is not nodes]
    return Predictor(
        nodes.under(prior), further, Covariates(rows, spec), Features(rows, spec), has_teams=rows.teams is not None
    )


def score_prior(rows: Rows, spec: Spec, linked: Ints | None = None) -> ScorePrior:
    precision = spec.precision
    if spec.pseudo_games is not None and spec.scales:
        precision = spec.pseudo_games.level_precision / len(rows.items)
    if not len(spec.fixed.positions):
        return ScorePrior(precision)
    if linked is None:
        linked = connected(links_of(rows)).label
    return ScorePrior(precision, _prior_means(linked, spec), spec.fixed)


def _prior_means(component: Ints, spec: Spec) -> Floats:
    """Give each item the mean of the fixed scores in its component, less `above_mean`, or 0 if there are none."""
    items, scores = spec.fixed
    if spec.above_mean is not None:
        scores = scores - spec.above_mean
    totals = sum_by(component[items], scores, len(component))
    counts = sum_by(component[items], np.ones(len(scores)), len(component))
    return (totals * inverted(counts))[component]


def _pseudo_games(rows: Rows, spec: Spec, predictor: Predictor, observations: Observations) -> Wins | None:
    """Deal the Spec's pseudo-games to the rows of the observations."""
    if spec.pseudo_games is None:
        return None
    observed = observations.pairs
    if observed.tally is rows.pairs.tally:
        return spec.pseudo_games.on_pairs(observed.edges)
    return spec.pseudo_games.on_rows(observed, predictor.nodes.item)  # covariates, sets, days and groups repeat a pair


def observe(rows: Rows, predictor: Predictor, likelihood: Likelihood) -> PairObservations:
    """Bind a likelihood to the weighted games, with rows merged wherever that loses nothing."""
    if rows.is_merged:
        _require_symmetry(*predictor.further, likelihood)
    # Merging puts the lower node first, and keeps nothing of a row but its two nodes and its wins.
    is_just_two_nodes = predictor.is_laplacian and predictor.size == predictor.nodes.size
    can_merge = is_just_two_nodes and likelihood.is_symmetric and not likelihood.reads_points
    if can_merge and not isinstance(predictor.nodes, VaryingScores):
        return PairObservations.of_pairs(likelihood, rows.pairs)
    games = rows.weighted()
    design = predictor.design(rows)
    if can_merge and len(games.tally) > _ROWS_TO_MERGE * predictor.size:
        return PairObservations.of_pairs(likelihood, merged(Pairs(design.edges, games.tally)))
    return PairObservations(likelihood, response_for(likelihood, rows, games.wins), design)


def response_for(likelihood: Likelihood, rows: Rows, wins: Wins) -> Wins:
    """Add the rows' margins to their weighted wins, if the likelihood reads those."""
    return Margins(wins.tally, rows.columns.numbers["margin"]) if likelihood.reads_points else wins


def _require_symmetry(*parts: Term | Likelihood) -> None:
    if not all(part.is_symmetric for part in parts):
        raise DataError("this model tells a from b, but games with no other column are merged without regard to sides")


def rows_by_separate_group(rows: Rows, spec: Spec) -> Iterator[tuple[int, Rows]]:
    """Yield the code and the games of each group that is to be fitted by itself."""
    if not spec.has_separate_groups:
        return
    names, codes = rows.columns.categories["group"]
    start, order = group(codes, len(names) + 1)
    for code in range(len(names)):
        members = order[start[code] : start[code + 1]]
        if len(members):
            yield code, rows.select(members)
