"""The sentences that say how a board was made."""

from collections.abc import Iterator

import numpy as np

from fastbtl.data.columns import as_dates, days_of
from fastbtl.model.elo import ELO_BASE
from fastbtl.model.spec import Spec
from fastbtl.results.board import Board, BoardOptions, earlier_anchor_score
from fastbtl.results.fit import Fit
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
_MODELS = {
    "logit": "Bradley-Terry",
    "probit": "Thurstone",
    "davidson": "Davidson",
    "rao_kupper": "Rao-Kupper",
    "margin": "Gaussian margin",
}
_KINDS = {
    "model": "assume that games are independent and follow the model",
    "sandwich": "take each game's noise from its own result",
    "cluster": "allow for the games of one {} being alike",
    "quasi": "use quasi-standard errors, so that any two can be compared",
}


def method_text(spec: Spec) -> str:
    """Name the method and the prior, as in "maximum likelihood (mle), with the automatic prior"."""
    method = f"{_METHODS[spec.method]} ({spec.method})"
    if isinstance(spec.prior, str):
        return f"{method}, with {_NAMED_PRIORS[spec.prior]}"
    return f"{method}, with a prior of precision {spec.prior:.3g}" if spec.prior else method


def context_notes(view: View) -> list[str]:
    """Say which group and day the scores are for, unless they are the latest overall ones."""
    parts = []
    if view.group is not None:
        parts.append(f"in the group {printable(view.whole_fit.groups[view.group])}")
    if view.day is not None:
        parts.append(f"on {as_dates(np.array(view.day))}")
    return [f"The scores are those {' '.join(parts)}."] if parts else []


def alignment_notes(view: View, options: BoardOptions) -> list[str]:
    """Say how the changes since an earlier result are measured, if the board has them."""
    if options.versus is None:
        return []
    if np.isnan(earlier_anchor_score(view, options)):
        return ["Changes are measured with the two fits aligned on the mean of their common items."]
    return [f"Changes are measured with the two fits aligned at {printable(options.anchor)}."]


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


def page_notes(board: Board) -> Iterator[str]:
    """Yield all that the reader of a published board needs to know."""
    view, options = board.view, board.options
    yield from context_notes(view)
    yield _what_was_fitted(view.fit)
    yield _what_a_lead_means(view.fit, in_elo=options.elo)
    yield from _what_a_score_is(view.fit)
    if "decay" in view.fit.rows.columns:
        yield "Older games count for less."
    if options.intervals:
        assumption = _KINDS[view.uncertainty.checked(options.kind)].format(view.uncertainty.clustered_by)
        yield f"The {100 * options.level:g}% intervals {assumption}."
        yield "The ranges of ranks hold for all items at once."
    if options.anchor is not None:
        yield f"All scores are shifted to put {printable(options.anchor)} at {ELO_BASE if options.elo else 0}."
    yield from alignment_notes(view, options)
    if options.min_games:
        yield f"Items with fewer than {options.min_games:,g} games are left out."
    if options.active_since is not None:
        yield f"Items that have not played since {as_dates(days_of(options.active_since))} are left out."
    if board.has_several_components:
        yield "Some items are linked by no chain of games. Each component is ranked by itself."
    if parameters := parameter_notes(view, with_errors=options.intervals):
        yield f"Also in the fit: {'; '.join(parameters)}."


def _what_was_fitted(fit: Fit) -> str:
    rows = fit.rows
    games = "choices or rankings"
    if rows.sets is None:  # the games may be on a cluster
        games = f"{rows.game_count if rows.size else rows.ledger.games.sum() / 2:,.10g} games"
    if "date" in rows.columns:
        days = rows.columns.numbers["date"]
        games += f" from {as_dates(days.min())} to {as_dates(days.max())}"
    model = _MODELS[fit.spec.model] if rows.sets is None else "Plackett-Luce"
    items = np.count_nonzero(fit.has_score)
    return f"Fitted to {games} among {items:,} items: the {model} model, by {method_text(fit.spec)}."


def _what_a_score_is(fit: Fit) -> Iterator[str]:
    if fit.spec.model == "margin":
        yield "Scores are in points: a lead of 1 in score is an expected margin of 1 point."
    if fit.predictor.has_teams:
        yield "A team's score is the sum of its members' scores."
    if fit.role_count > 1:
        yield "The games cannot compare items of different roles, so each role is ranked by itself."
    if fit.spec.features is not None:
        yield "A score is what the item's features predict, plus a part of its own."


def _what_a_lead_means(fit: Fit, *, in_elo: bool) -> str:
    lead = "100 Elo" if in_elo else "1 in score"
    gap = 100 / fit.elo_per_score if in_elo else 1.0
    (share,) = fit.likelihood.chances(np.array([gap]), fit.parameter).share
    return f"Only differences matter. A lead of {lead} means taking {share:.0%} of the points, with a draw as half."
