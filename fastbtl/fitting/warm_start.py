"""Start a fit from an earlier one."""

from dataclasses import dataclass

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.compute.grouping import looked_up, sum_by
from fastbtl.data.labels import Index
from fastbtl.data.rows import Rows
from fastbtl.errors import warn
from fastbtl.model.context import Context
from fastbtl.model.problem import Problem
from fastbtl.model.terms.scores import Scores
from fastbtl.results.fit import Fit
from fastbtl.results.fixtures import context_in
from fastbtl.results.view import View, Viewed


@dataclass(frozen=True, eq=False, repr=False)
class FitOfPart(Viewed):
    """An earlier result whose games are known to be among those that are fitted now. The `later` rows are the rest."""

    later: Rows

    def new_games(self, rows: Rows) -> Floats:
        """Count the later games of each of the items of all the rows. However light they are, they count as one."""
        position = Index(rows.items).find_alike(self.later.items)
        games = self.later.ledger.games
        return sum_by(position, np.maximum(games, games > 0), len(rows.items))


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

    def earlier_scores(items: Ints, context: Context) -> Floats:
        scores = earlier.scores_of(position[items].clip(min=0), context_in(fit, context, rows.columns))
        return np.where(position[items] >= 0, scores, np.nan)

    theta = _with_earlier_border(fit, problem)
    for term in predictor.terms:
        if not isinstance(term, Scores):
            continue
        block = theta[predictor.block_of(term)]
        is_same = _is_same_day(term, fit.predictor.nodes, position)
        np.copyto(block[: len(is_same)], fit.theta[: len(is_same)], where=is_same)

        others = np.r_[np.flatnonzero(~is_same), len(is_same) : term.size]
        items = term.item[others]
        guess = earlier_scores(items, term.context_at(term.key[others]))
        if term is not predictor.nodes:  # its unknowns are offsets
            guess -= earlier_scores(items, Context())
        elif (predicted := predictor.features.scores(items, Context())) is not None:
            guess -= predicted.times(theta[predictor.block_of(predictor.features)])
        block[others] = np.where(np.isnan(guess), block[others], guess)
    return theta


def _with_earlier_border(fit: Fit, problem: Problem) -> Floats:
    """Return the problem's origin, with the earlier coefficients and the likelihood's own parameter."""
    predictor = problem.predictor
    theta = problem.origin()
    for coefficients in predictor.coefficients:
        values = [fit.coef.get(name, 0.0) for name in coefficients.names]
        theta[predictor.block_of(coefficients)] = values * coefficients.units
    if type(fit.likelihood) is type(problem.observations.likelihood):
        theta[predictor.size :] = fit.parameter
    return theta


def _is_same_day(term: Scores, earlier: Scores, position: Ints) -> Mask:
    """Tell which of the first nodes stand for the same item and day as before, and so need no search.

    Nodes are numbered by date, so that is all of the earlier ones if only later games were added.
    """
    count = min(term.size, earlier.size) if term.reads_day and earlier.reads_day else 0
    is_same_item = looked_up(position, term.item[:count]) == earlier.item[:count]
    return is_same_item & (term.key[:count] == earlier.key[:count])
