"""The games that would tell most of the scores in a view."""

from typing import Annotated, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Ints
from fastbtl.design.limits import Limits
from fastbtl.design.sides import balanced_sides
from fastbtl.design.suggestions import suggest
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.system import System
from fastbtl.results.variances import score_variances
from fastbtl.results.view import View
from fastbtl.support.checks import require_count
from fastbtl.support.options import About

_SMALLEST_VARIANCE = 1e-4  # relative; it stands for none


class PairOptions(NamedTuple):
    """The keywords of `Result.suggest_pairs`."""

    max_per_item: Annotated[int | None, About("The most pairs that any item is in.", metavar="K")] = None
    distinct: Annotated[bool, About("Suggest no pair twice.")] = False
    unplayed: Annotated[bool, About("Suggest no pair that has met.")] = False


def next_pairs(view: View, count: int, options: PairOptions) -> tuple[Ints, Ints]:
    max_per_item, distinct, unplayed = options
    require_count(count=count, max_per_item=max_per_item)
    fit = view.fit
    fit.require_games("standard errors, intervals and suggestions")
    fit.rows.require_single_items("suggesting pairs")
    with view.uncertainty.working():
        limits = Limits(fit.rows.pairs.edges, count, max_per_item, distinct=distinct, unplayed=unplayed)
        known = _from_information(view) if fit.predictor.has_one_unknown_an_item else _from_variances(view)
        scores = np.nan_to_num(view.scores)
        a, b = suggest(known, scores, fit.information_of_game, limits, has_prior=fit.spec.precision > 0)
    return balanced_sides(a, b, fit.rows)


def _from_information(view: View) -> System:
    """Return what is known of the scores, as a Laplacian on the items."""
    information = view.uncertainty.information
    if not len(information.fixed):
        return information.system
    shift = information.shift.copy() if len(information.shift) else np.zeros(information.inner_size)
    edges = view.fit.problem.edges
    shift[information.fixed] = degrees(edges, information.conductance).max() / _SMALLEST_VARIANCE
    return System(Topology(edges), information.conductance, shift)


def _from_variances(view: View) -> System:
    """Let each score stand by itself. Faint edges only tell which items are linked."""
    of_unplayed = 1 / view.fit.predictor.nodes.score_prior.precision
    variances = np.nan_to_num(score_variances(view, "model").values, nan=of_unplayed).clip(min=_SMALLEST_VARIANCE)
    edges = view.fit.rows.pairs.edges
    return System(Topology(edges), np.full(len(edges.a), _SMALLEST_VARIANCE / variances.max()), 1 / variances)
