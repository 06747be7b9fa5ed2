"""Every score on every day that its item played."""

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.columns import as_dates
from fastbtl.model.context import Context
from fastbtl.model.terms.drift import Drift
from fastbtl.results.fit import Fit
from fastbtl.results.frames import Table
from fastbtl.results.variances import variances_of
from fastbtl.results.view import View


def history(view: View, items: Ints | None, *, stderr: bool) -> Table:
    """List the scores in the view's group, by item and then by date."""
    item, day = days_played(view.fit, items)
    table: Table = {
        "item": view.fit.rows.items[item],
        "date": as_dates(day),
        "score": view.scores_of(item, Context(day)),
    }
    if stderr:
        table["stderr"] = np.sqrt(variances_of(view, item, view.uncertainty.default, Context(day)).values)
    return table


def days_played(fit: Fit, items: Ints | None) -> tuple[Ints, Floats]:
    """List each of these items, or of all, with each day that it played: by item and then by date."""
    fit.require("drift", "a history")
    drift = fit.predictor.term("drift")
    if not isinstance(drift, Drift):  # it was too slow to be given nodes
        drift = Drift(fit.rows, drift.scale)
    is_listed = ~np.isnan(drift.key)
    if items is not None:
        is_listed &= np.isin(drift.owner, items)
    nodes = np.flatnonzero(is_listed)
    nodes = nodes[np.argsort(drift.owner[nodes], kind="stable")]
    return drift.owner[nodes], drift.key[nodes]
