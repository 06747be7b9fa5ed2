"""Start a fit from an earlier one."""

from typing import cast

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.labels import Index
from fastbtl.data.rows import Rows
from fastbtl.errors import warn
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.problem import Problem
from fastbtl.model.terms.scores import Scores
from fastbtl.results.fixtures import context_in
from fastbtl.results.view import View


def warn_if_mostly_absent(earlier: View, rows: Rows) -> None:
    """Warn of a fit that was most likely meant to add its games to the earlier ones."""
    labels = earlier.fit.rows.items[earlier.component >= 0]
    position = Index(rows.items).find_alike(labels)
    absent = np.count_nonzero((position < 0) | (rows.ledger.games[position] == 0))
    if absent > len(labels) / 2:
        warn(
            f"{absent:,} of the {len(labels):,} items in init are absent from these games; init only gives a starting "
            "point and adds no games, so fit the earlier games too"
        )


def carried_over(earlier: View, rows: Rows, problem: Problem) -> Floats:
    """Guess at theta from the earlier scores and coefficients, where they have a counterpart."""
    fit, predictor = earlier.fit, problem.predictor
    position = fit.index.find_alike(rows.items)

    def earlier_scores(term: Scores, context: Context) -> Floats:
        items = position[term.item]
        scores = earlier.scores_of(items.clip(min=0), context_in(fit, context, rows.columns))
        return np.where(items >= 0, scores, np.nan)

    theta = problem.origin()
    for term in predictor.terms:
        if isinstance(term, Scores):
            guess = earlier_scores(term, term.context_at(term.key))
            if term is not predictor.nodes:  # its unknowns are offsets
                guess -= earlier_scores(term, Context())
            np.copyto(theta[predictor.block_of(term)], guess, where=~np.isnan(guess))
    for term in predictor.coefficients:
        theta[predictor.block_of(term)] = [fit.coef.get(name, 0.0) for name in term.names] * term.units
    if predictor.features.size:  # the nodes hold only what the features leave over
        predicted = cast(Contrast, predictor.features.scores(predictor.nodes.item, Context()))
        is_carried = theta[: predictor.nodes.size] != 0
        theta[: predictor.nodes.size] -= is_carried * predicted.times(theta[predictor.block_of(predictor.features)])
    if type(fit.likelihood) is type(problem.observations.likelihood):
        theta[predictor.size :] = fit.parameter
    return theta
