"""The sentences that tell the reader of a page what it shows, and how that was made."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastbtl.data.columns import as_dates, days_of
from fastbtl.model.elo import ELO_BASE
from fastbtl.results.board import Board, BoardOptions
from fastbtl.results.fit import Fit
from fastbtl.results.notes import alignment_notes, context_notes, method_text, scale_notes
from fastbtl.results.page.categories import ANY_GAME
from fastbtl.results.view import View
from fastbtl.support.text import how_many, is_or_are, isolated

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


def games_fitted(fit: Fit) -> str:
    """Count the games and give their dates, as in "380 games from 2000-08-19 to 2001-05-19"."""
    rows = fit.rows
    if rows.sets is not None:
        opens_a_ranking, _ = rows.sets.winners()
        text = how_many(rows.sets.weight[opens_a_ranking].sum(), "ranking" if rows.sets.picks.max() > 1 else "choice")
    elif rows.size:
        text = how_many(rows.game_count, "game")
    else:  # the games are on a cluster
        text = how_many(rows.ledger.games.sum() / 2, "game")
    if "date" not in rows.columns:
        return text
    days = rows.columns.numbers["date"]
    return f"{text} from {as_dates(days.min())} to {as_dates(days.max())}"


def summary_notes(view: View, options: BoardOptions) -> Iterator[str]:
    """Yield what goes under the title: what was ranked, and how to read a rating."""
    fit = view.whole_fit
    yield f"{how_many(fit.has_score.sum(), 'item')}, rated on {games_fitted(fit)}."
    yield from context_notes(view, isolated)
    if fit.has_drift and view.day is None:
        yield "Scores change over time, and each is that of the day when its item last played."
    if fit.predictor.has_teams:
        yield "The items played in teams, and a team's score is the sum of its members' scores."
    yield _what_a_lead_means(view.fit, in_elo=options.elo)


def _what_a_lead_means(fit: Fit, *, in_elo: bool) -> str:
    if fit.is_in_points and not in_elo:
        return "Scores are in points: the gap between two is the margin to expect when they meet."
    lead = "100 Elo" if in_elo else "1 in score"
    gap = 100 / fit.elo_per_score if in_elo else 1.0
    (share,) = fit.likelihood.chances(np.array([gap]), fit.parameter).share
    return f"A lead of {lead} means winning {share:.0%} of the time."


def hidden_items(board: Board) -> str | None:
    """Say how many items the board leaves out, and why."""
    view, options = board.view, board.options
    hidden = len(view.scores) - len(board.positions)
    if not hidden:
        return None
    reasons = []
    if options.min_games:
        reasons.append("no games" if options.min_games == ANY_GAME else f"fewer than {options.min_games:,g} games")
    if options.active_since is not None:
        reasons.append(f"no game since {as_dates(days_of(options.active_since))}")
    where = "" if view.group is None else " in this category"
    return f"{how_many(hidden, 'item')} with {' or '.join(reasons)}{where} {is_or_are(hidden)} hidden."


def method_notes(view: View, options: BoardOptions, views: Sequence[View]) -> Iterator[str]:
    """Yield the paragraphs at the foot of the page. `views` are those of all its boards."""
    yield " ".join(_on_the_fit(view, options))
    yield " ".join(_on_the_scale(view, options))
    if options.intervals:
        yield " ".join(_on_the_errors(view, options, views))


def _on_the_fit(view: View, options: BoardOptions) -> Iterator[str]:
    fit = view.fit
    model = _MODELS[fit.spec.model] if fit.rows.sets is None else "Plackett-Luce"
    yield f"The {model} model was fitted by {method_text(fit.spec)}."
    if "decay" in fit.rows.columns:
        yield "Older games count for less."
    if fit.spec.features is not None:
        yield "A score is what the item's features predict, plus a part of its own."
    if scales := scale_notes(view, with_errors=options.intervals):
        yield f"Also in the fit: {'; '.join(scales)}."


def _on_the_scale(view: View, options: BoardOptions) -> Iterator[str]:
    yield "Only the differences between scores matter."
    if view.fit.rows.sets is None and not view.fit.is_in_points:
        yield "Where this page speaks of winning, a draw is half a win."
    if view.fit.role_count > 1:
        yield "The games cannot compare items of different roles, so each role is ranked by itself."
    if options.anchor is not None:
        yield f"All scores are shifted to put {isolated(options.anchor)} at {ELO_BASE if options.elo else 0}."
    yield from alignment_notes(view, options, isolated)


def _on_the_errors(view: View, options: BoardOptions, views: Sequence[View]) -> Iterator[str]:
    uncertainty = view.uncertainty
    kind = uncertainty.checked(options.kind)
    yield f"The {100 * options.level:g}% intervals {_KINDS[kind].format(uncertainty.clustered_by)}."
    if kind != "quasi" and not len(view.fit.spec.fixed.positions):
        yield "Their widths are those of each item's lead over the average on its board."
    yield "The ranges of ranks hold for all items at once, so items with few games widen everyone's."
    if any(each.uncertainty.has_probed(kind) for each in views):
        yield "In a fit this large, errors are estimated by probing, so a width may be a few percent off."
