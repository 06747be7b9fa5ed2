"""The sentences that say how a board was made."""

from collections.abc import Callable

import numpy as np

from fastbtl.data.columns import as_dates
from fastbtl.model.spec import Spec
from fastbtl.results.board import BoardOptions, earlier_anchor_score
from fastbtl.results.view import View
from fastbtl.support.text import printable

_METHODS = {
    "lsq": "least squares",
    "wls": "weighted least squares",
    "mle": "maximum likelihood",
    "rank_centrality": "Rank Centrality",
    "asr": "accelerated spectral ranking",
}
_NAMED_PRIORS = {"firth": "Firth's bias reduction", "auto": "the automatic prior"}

Spell = Callable[[object], str]  # writes a user's label into a sentence


def method_text(spec: Spec) -> str:
    """Name the method and the prior, as in "maximum likelihood (mle), with the automatic prior"."""
    method = f"{_METHODS[spec.method]} ({spec.method})"
    if isinstance(spec.prior, str):
        return f"{method}, with {_NAMED_PRIORS[spec.prior]}"
    return f"{method}, with a prior of precision {spec.prior:.3g}" if spec.prior else method


def context_notes(view: View, spell: Spell = printable) -> list[str]:
    """Say which group and day the scores are for, unless they are the latest overall ones."""
    parts = []
    if view.group is not None:
        parts.append(f"in the group {spell(view.group_name)}")
    if view.day is not None:
        parts.append(f"on {as_dates(np.array(view.day))}")
    return [f"The scores are those {' '.join(parts)}."] if parts else []


def alignment_notes(view: View, options: BoardOptions, spell: Spell = printable) -> list[str]:
    """Say how the changes since an earlier result are measured, if the board has them."""
    if options.versus is None:
        return []
    if np.isnan(earlier_anchor_score(view, options)):
        return ["Changes are measured with the two fits aligned on the mean of their common items."]
    return [f"Changes are measured with the two fits aligned at {spell(options.anchor)}."]


def parameter_notes(view: View, *, with_errors: bool) -> list[str]:
    """Give the coefficients, the draw parameter and the scale of each term."""
    fit = view.fit
    errors = view.uncertainty.border_errors if with_errors else None
    notes = [
        f"{printable(name)}: {value:+.4g}{_error_text(errors and errors.coef[name])}"
        for name, value in fit.coef.items()
    ]
    if draw := fit.likelihood.reported(fit.parameter):
        notes.append(f"draw parameter: {draw.value:.4g}{_error_text(errors and errors.draw)}")
    if fit.spec.margin_sd is not None:
        notes.append(f"spread of a margin about its forecast: {fit.spec.margin_sd:.4g} points")
    return notes + [term.describe_scale() for term in fit.predictor.terms if term.name in fit.spec.scales]


def _error_text(error: float | None) -> str:
    return "" if error is None else f" (standard error {error:.2g})"
