"""Run the estimator that some options ask for, and keep the record of the fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastbtl.data.labels import label_of
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.estimators.default_method import summarise
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.fading import warn_of_stray_dates
from fastbtl.estimators.methods import METHODS
from fastbtl.fitting.anchors import with_frozen_items
from fastbtl.fitting.features import feature_table, with_featured_items
from fastbtl.fitting.options import FitOptions, spec_for
from fastbtl.fitting.warm_start import FitOfPart, carried_over, warn_if_mostly_absent
from fastbtl.model.building import rows_by_separate_group
from fastbtl.model.linkage import ranked_together
from fastbtl.model.spec import Spec
from fastbtl.results.fit import Fit, Info
from fastbtl.results.view import view_of
from fastbtl.support.progress import Stopwatch
from fastbtl.support.wording import offering

TUNABLE = ("max_iter", "rtol", "preconditioner", "prior")  # what a message may advise the caller of `fit` to change
# A fit from the origin usually ends well within its tolerance. One from a fit of most of the same games would stop as
# soon as it was inside, so it gets only a share, which makes the two agree.
_SHARE_FROM_NEARBY = 0.3
_FEWEST_SPARE_GAMES = 10  # beyond one for each item, which give a spread to about a quarter


def fit_rows(rows: Rows, options: FitOptions, stopwatch: Stopwatch, rounds: int = 0) -> Fit:
    """Fit games that are all on this machine. `rounds` counts the waits for any cluster that gathered them."""
    features = feature_table(options.features, rows)
    options = options._replace(features=features)
    rows = with_featured_items(with_frozen_items(rows, options.fixed), features)
    spec = spec_for(rows, options, lambda: summarise(rows.pairs))
    warn_of_stray_dates(rows)
    with offering(*TUNABLE):
        fit = fit_spec(rows, spec, solver_settings(rows, options, stopwatch), options.threads)
        plain_settings = Settings(options.preconditioner, options.rtol, options.max_iter)
        separate_groups = {
            code: _fit_group(games, code, fit.spec, plain_settings, options.threads)
            for code, games in rows_by_separate_group(rows, fit.spec)
        }
    info = replace(fit.info, seconds=stopwatch.finish(), rounds=rounds)
    fit = replace(
        fit, info=info, preconditioner=options.preconditioner, separate_groups=separate_groups, rtol=options.rtol
    )
    fit.warn_of_doubts()
    return fit


def _fit_group(games: Rows, code: int, spec: Spec, settings: Settings, threads: int | None) -> Fit:
    """Fit one group alone. It estimates its own `margin_sd`, unless it has too few games for that."""
    spare_games = games.row_weights.sum() - np.count_nonzero(games.ledger.games)
    if "margin_sd" in spec.automatic and spare_games >= _FEWEST_SPARE_GAMES:
        spec = spec._replace(margin_sd="estimate")
    try:
        return fit_spec(games, spec, settings, threads)
    except DataError as error:
        name = label_of(games.columns.categories["group"].values, code)
        raise DataError(f"in the group {name}, {error}") from None


def fit_spec(rows: Rows, spec: Spec, settings: Settings, threads: int | None = None) -> Fit:
    """Fit a Spec that has been checked."""
    used, problem, estimate = METHODS[spec.method].run(rows, spec, settings)
    components = ranked_together(rows, used, problem)
    return Fit(rows, used, problem, estimate.theta, components, Info.of(estimate), settings.preconditioner, threads)


def solver_settings(rows: Rows, options: FitOptions, stopwatch: Stopwatch) -> Settings:
    """Gather what the solver needs of the options, with what it can learn from any earlier fit."""
    settings = Settings(options.preconditioner, options.rtol, options.max_iter, begin=stopwatch.begin)
    if options.init is None:
        return settings
    earlier = view_of(options.init)
    if isinstance(options.init, FitOfPart):
        settings = settings._replace(new_games=options.init.new_games(rows), share_of_tolerance=_SHARE_FROM_NEARBY)
    else:
        warn_if_mostly_absent(earlier, rows)
    needed_multigrid = earlier.fit.info.preconditioner == "amg" and options.drift is None
    if needed_multigrid and options.preconditioner == "auto":  # the earlier stages would only stall again
        settings = settings._replace(preconditioner="amg")
    return settings._replace(start=partial(carried_over, earlier, rows))
