"""Add games to those of an earlier fit, and fit them all with the same settings."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastbtl.data.pooling import pooled
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.fitting.anchors import Anchors
from fastbtl.fitting.features import feature_table
from fastbtl.fitting.inputs import as_rows, is_table
from fastbtl.fitting.later_games import check_later_games
from fastbtl.fitting.options import FitOptions
from fastbtl.fitting.run import fit_rows
from fastbtl.fitting.warm_start import FitOfPart
from fastbtl.model.spec import Spec
from fastbtl.reading.request import OF_TEXT_FILES, overridden
from fastbtl.results.fit import Fit
from fastbtl.results.view import View
from fastbtl.support.options import options_of
from fastbtl.support.progress import Stopwatch
from fastbtl.support.text import is_paths
from fastbtl.support.wording import option


def later_rows(earlier: Rows, data: tuple[Any, ...], columns: dict[str, Any]) -> Rows:
    """Turn the arguments of `Result.update` into rows."""
    if settings := columns.keys() & options_of(FitOptions).keys():
        raise DataError(f"update keeps the earlier settings, and cannot be combined with {option(min(settings))}")
    if is_table(data):
        return as_rows(data, keywords_for_table(earlier, columns, is_file=is_paths(data[0])))
    if len(data) > 1 and "members" in earlier.keywords:
        columns = {"members": earlier.keywords["members"]} | columns
    return as_rows(data, columns)


def keywords_for_table(earlier: Rows, named: dict[str, Any], *, is_file: bool) -> dict[str, Any]:
    """Read a table as the earlier one was read, apart from the keywords that are `named` now.

    Where the earlier games came as arrays, their columns are looked for under the names of their keywords.
    """
    columns = earlier.columns
    usual: dict[str, Any] = {name: name for name in ("date", "sampling_weights") if name in columns}
    usual |= {name: name for name in columns.categories}
    if columns.covariates and not earlier.keywords.keys() & {"covariates", "home_advantage"}:
        usual["covariates"] = list(columns.covariates)
    remembered = {name: value for name, value in earlier.keywords.items() if is_file or name not in OF_TEXT_FILES}
    return overridden(usual | remembered, named)


def updated(fit: Fit, later: Rows, features: object, stopwatch: Stopwatch) -> Fit:
    """Fit the earlier games and the `later` ones. Any `features` add to the earlier table."""
    fit.require_games("updates")
    _require_kept_dates(fit.rows)
    check_later_games(fit.rows, later)
    rows = pooled(fit.rows, _with_half_life_of(fit.rows, later))
    options = _settings_of(fit, rows)._replace(init=FitOfPart(View(fit), later))
    if (newer := feature_table(features, rows)) is not None:
        if fit.spec.features is None:
            raise DataError(f"update takes {option('features')} only for a fit that was made with them")
        options = options._replace(features=fit.spec.features.updated(newer))
    return _with_kept_estimates(fit_rows(rows, options, stopwatch), fit.spec)


def _with_kept_estimates(whole: Fit, earlier: Spec) -> Fit:
    """Record how many rows the kept estimates rest on. The fit of all the games was given them as plain numbers."""
    if not earlier.estimated_from:
        return whole
    estimated_from = {**earlier.estimated_from, **whole.spec.estimated_from}
    return replace(whole, spec=whole.spec._replace(estimated_from=estimated_from))


def _require_kept_dates(earlier: Rows) -> None:
    lost_its_dates = earlier.counted is not None and earlier.counted.last_day is not None
    if lost_its_dates or ("decay" in earlier.columns and "half_life" not in earlier.columns):
        raise DataError("this result did not keep its games' dates or its half-life, so fit all the games again")


def _with_half_life_of(earlier: Rows, later: Rows) -> Rows:
    half_lives = earlier.columns.numbers.get("half_life")
    half_life = np.inf if half_lives is None else half_lives[-1]
    if np.any(later.columns.numbers.get("half_life", half_life) != half_life):
        raise DataError(f"update keeps the earlier settings, so it cannot change {option('half_life')}")
    if half_lives is None:
        return later
    return replace(later, columns=later.columns.with_numbers(half_life=np.full(later.size, half_life)))


def _settings_of(fit: Fit, all_rows: Rows) -> FitOptions:
    """An estimate stays unless it is stale. What was left to a default is chosen as in a fit of all the games."""
    spec = fit.spec
    anchors = Anchors.of_spec(spec, fit.rows.items)
    scales: dict[str, Any] = dict(spec.scales)
    options = FitOptions(
        method=None if "method" in spec.automatic else spec.method,
        model=spec.model,
        prior="auto" if "prior" in spec.automatic else spec.prior,
        fixed=anchors if len(anchors.labels) else None,
        margin_sd=spec.margin_sd,
        features=spec.features,
        preconditioner=fit.preconditioner,
        rtol=fit.rtol,
        threads=fit.threads,
        **scales,
    )
    to_estimate: dict[str, Any] = dict.fromkeys(_stale_estimates(spec, all_rows), "estimate")
    return options._replace(**to_estimate)


def _stale_estimates(spec: Spec, all_rows: Rows) -> list[str]:
    """Name the estimates that stopped at a limit, and the default ones that rest on under half of the rows."""
    outgrown = [name for name, size in spec.estimated_from.items() if size < all_rows.size / 2]
    stale = [*spec.at_limit, *outgrown]
    if spec.has_separate_groups and "margin_sd" in spec.automatic:  # each group needs one of its own
        stale.append("margin_sd")
    return stale
