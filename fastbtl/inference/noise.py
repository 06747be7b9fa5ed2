"""How noise in the games reaches the gradient: the F of each kind of sandwich."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask
from fastbtl.data.labels import name_some
from fastbtl.errors import warn
from fastbtl.laplacian.graph.edges import Edges, degrees
from fastbtl.laplacian.inverse.probes import edge_columns, side_by_side, vertex_factor
from fastbtl.model.observations import Observations, Slopes
from fastbtl.model.priors.prior import Prior

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Kind = Literal["model", "sandwich"]

_TOO_QUIET = 0.01  # of the model's variance; residuals below it come from too few games to measure anything


def model_factor(edges: Edges, slopes: Slopes, which: Mask | slice = slice(None)) -> "csc_array":
    """The noise that the model expects on some edges."""
    root = np.sqrt(slopes.conductance[which])
    return edge_columns(Edges(edges.a[which], edges.b[which], edges.n), root, slopes.columns[:, which] * root)


def quiet_items(factor: "csc_array", edges: Edges, slopes: Slopes, item: Ints) -> Mask:
    """Those whose residuals all but vanish, as when an item's only game is a draw."""
    observed = np.bincount(factor.indices, factor.data**2, factor.shape[0])[: edges.n]
    return np.bincount(item, observed) < _TOO_QUIET * np.bincount(item, degrees(edges, slopes.conductance))


def warn_of_quiet(items: Labels, quiet: Mask) -> None:
    if quiet.any():
        warn(
            f"the results of {name_some(items, np.flatnonzero(quiet))} vary too little to measure their noise, "
            "so the model's variance is used for their games"
        )


def sandwich_factor(
    observations: Observations, theta: Floats, item: Ints, items: Labels, gain: Floats | None
) -> "csc_array":
    """Each game's own residual (HC0), times any `gain` of its edge. `item` is that of each node."""
    edges, factor = observations.edges, observations.residual_factor(theta)
    slopes = observations.slopes(theta, expected=True)
    warn_of_quiet(items, quiet := quiet_items(factor, edges, slopes, item))
    if not quiet.any():
        return factor if gain is None else scaled(factor, gain)
    kept, replaced = abs(factor[: edges.n]).T @ quiet[item] == 0, quiet[item][edges.a] | quiet[item][edges.b]
    stand_in = model_factor(edges, slopes, replaced)
    if gain is None:
        return side_by_side([scaled(factor, 1.0 * kept), stand_in])
    return side_by_side([scaled(factor, kept * gain), scaled(stand_in, gain[replaced])])


def prior_factor(prior: Prior, rows: int) -> "csc_array":
    """The truth's own distance from the prior's mean, which shrinkage turns into error."""
    springs = edge_columns(prior.springs._replace(n=rows), np.sqrt(prior.stiffness))
    return side_by_side([vertex_factor(prior.shift, rows), springs])


def scaled(factor: "csc_array", by_column: Floats) -> "csc_array":
    return type(factor)(
        (factor.data * by_column.repeat(np.diff(factor.indptr)), factor.indices, factor.indptr), factor.shape
    )
