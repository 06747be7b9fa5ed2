"""Every score on every day that its item played."""

import numpy as np

from fastbtl.compute.arrays import Ints
from fastbtl.data.columns import as_dates
from fastbtl.model.priors.drift import DatedNodes
from fastbtl.results.board import Table
from fastbtl.results.view import View


def history(view: View, items: Ints | None, *, stderr: bool) -> Table:
    """By item, and then by date."""
    fit = view.fit
    fit.require("drift", "a history")
    nodes = fit.problem.nodes if len(fit.problem.nodes.parent) else DatedNodes(fit.rows)
    kept = np.flatnonzero(~np.isnan(nodes.context) & (True if items is None else np.isin(nodes.item, items)))
    kept = kept[np.argsort(nodes.item[kept], kind="stable")]
    item, day = nodes.item[kept], nodes.context[kept]
    table: Table = {"item": fit.rows.items[item], "date": as_dates(day), "score": view.scores_of(item, day)}
    if stderr:
        table["stderr"] = np.sqrt(view.variances_of(item, day, view.uncertainty.default))
    return table
