"""Margins with no prior, which is ordinary least squares. The scores then do not depend on the margins' spread."""

import numpy as np

from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Fitted
from fastbtl.model.building import with_prior_of
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec
from fastbtl.support.wording import option

LEAST_SPREAD = 1e-6  # of the margins' root mean square; the solver's own error is not far below it


def is_ordinary_least_squares(rows: Rows, spec: Spec) -> bool:
    return spec.to_estimate == ["margin_sd"] and not spec.precision and not rows.columns.decays_unevenly


def with_residual_spread(rows: Rows, fitted: Fitted) -> Fitted:
    """Estimate `margin_sd` from the residuals of a fit that was made at the margins' root mean square."""
    spec, problem, estimate = fitted
    freedom = rows.game_count - _free_unknowns(problem)
    if freedom <= 0:
        raise DataError(
            f"{option('margin_sd')} cannot be estimated, since there are no more games than unknowns; "
            "give it as a number"
        )
    squares = 2 * problem.observations.slopes(estimate.theta).loss
    spread = float(np.sqrt(squares / freedom))
    if spread < LEAST_SPREAD:
        warn(f"the scores explain every margin exactly, so {option('margin_sd')} and all the errors are next to 0")
        spec = spec._replace(at_limit=("margin_sd",))
    spec = spec.with_numbers(margin_sd=spec.scale("margin_sd") * max(spread, LEAST_SPREAD))
    return Fitted(spec, with_prior_of(spec, problem, rows), estimate)


def _free_unknowns(problem: Problem) -> int:
    """Count the unknowns, less the fixed ones and the level of each component that has no fixed score."""
    fixed = len(problem.prior.fixed.positions) + len(problem.border_prior.fixed.positions)
    levels = problem.graph.components.count - (len(problem.graph.fixed) > 0)
    return problem.predictor.size - fixed - levels
