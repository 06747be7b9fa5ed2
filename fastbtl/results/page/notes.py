"""The sentences under a page's title and at its foot, which say what it shows and how that was made."""

from collections.abc import Iterator

import numpy as np

from fastbtl.data.columns import as_dates
from fastbtl.data.rows import Rows
from fastbtl.results.board import BoardOptions
from fastbtl.results.fit import Fit
from fastbtl.results.notes import alignment_notes, context_notes, method_text
from fastbtl.results.page.unit import Unit
from fastbtl.results.view import View
from fastbtl.support.text import how_many, is_or_are, isolated, significant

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
_SCALES = {
    "drift": "An item's {unit} typically moves by {scale} in a year.",
    "group_sd": "An item's {unit} in a category typically differs from its overall one by {scale}.",
}


def games_in(rows: Rows) -> str:
    """Count the games and give their dates, as in "380 games from 2000-08-19 to 2001-05-19"."""
    if not rows.size:  # they are on a cluster, or there are none
        return how_many(rows.ledger.games.sum() / 2, "game")
    if rows.sets is None:
        text = how_many(rows.game_count, "game")
    else:
        text = how_many(rows.sets.games.sum(), "ranking" if rows.sets.picks.max() > 1 else "choice")
    if "date" not in rows.columns:
        return text
    days = rows.columns.numbers["date"]
    return f"{text} from {as_dates(days.min())} to {as_dates(days.max())}"


def summary_notes(view: View, options: BoardOptions, empty_categories: int) -> Iterator[str]:
    """Yield what goes under the title: what was ranked, and how to read a rating."""
    fit = view.whole_fit
    yield f"{how_many(fit.has_score.sum(), 'item')}, rated on {games_in(fit.rows)}."
    if given := len(fit.spec.fixed.positions):
        yield f"The ratings of {given:,} of them were given, and are taken as exact."
    yield from context_notes(view, isolated)
    if fit.has_drift and view.day is None:
        where = ", in any category" if fit.has_groups and not fit.separate_groups else ""
        yield f"Ratings change over time, and each is that of the day when its item last played{where}."
    if fit.predictor.has_teams:
        yield "The items played in teams, and a team's score is the sum of its members' scores."
    yield _what_a_lead_means(view.fit, in_elo=options.elo)
    if empty_categories:
        yield f"Of the categories, {empty_categories:,} {is_or_are(empty_categories)} left out, with nobody to show."


def _what_a_lead_means(fit: Fit, *, in_elo: bool) -> str:
    if fit.is_in_points and not in_elo:
        return "Scores are in points: the gap between two is the margin to expect when they meet."
    lead = "100 Elo" if in_elo else "1 in score"
    gap = 100 / fit.elo_per_score if in_elo else 1.0
    (share,) = fit.likelihood.chances(np.array([gap]), fit.parameter).share
    return f"A lead of {lead} means winning {share:.0%} of the time."


def method_notes(view: View, options: BoardOptions, unit: Unit, *, is_probed: bool) -> Iterator[str]:
    """Yield the paragraphs at the foot of the page."""
    yield " ".join([*_on_the_model(view.fit), *_on_the_terms(view.whole_fit, unit)])
    yield " ".join(_on_the_ratings(view, options, unit))
    if options.intervals:
        yield " ".join(_on_the_errors(view, options, is_probed=is_probed))


def _on_the_model(fit: Fit) -> Iterator[str]:
    model = _MODELS[fit.spec.model] if fit.rows.sets is None else "Plackett-Luce"
    yield f"The {model} model was fitted by {method_text(fit.spec)}."
    (draw,) = fit.likelihood.chances(np.zeros(1), fit.parameter).draw
    if draw:
        yield f"Two equal sides draw {draw:.0%} of the time."
    if fit.spec.margin_sd is not None:
        yield f"A margin typically strays from its forecast by {significant(float(fit.spec.margin_sd), 3)} points."
    if "half_life" in fit.rows.columns:
        half_lives = np.unique(fit.rows.columns.numbers["half_life"])  # pooled games may have several
        yield f"A game's weight halves for every {' or '.join(how_many(days, 'day') for days in half_lives)} of age."
    if fit.spec.features is not None:
        yield "A score is what the item's features predict, plus a part of its own."


def _on_the_terms(fit: Fit, unit: Unit) -> Iterator[str]:
    """Give the scale of each term in the page's unit."""
    for name, scale in fit.spec.scales.items():
        if scale == np.inf:
            yield "Each category was fitted by itself."
        elif name in _SCALES:
            noun = "Elo" if unit.name == "Elo" else "score"
            yield _SCALES[name].format(unit=noun, scale=significant(unit.per_score * float(scale), 2))
        else:
            yield f"Also in the fit: {fit.predictor.term(name).describe_scale()}."


def _on_the_ratings(view: View, options: BoardOptions, unit: Unit) -> Iterator[str]:
    yield "Only the differences between ratings matter."
    if view.fit.rows.sets is None and not view.fit.is_in_points:
        yield "Where this page speaks of winning, a draw is half a win."
    if view.fit.role_count > 1:
        yield "The games cannot compare items of different roles, so each role is ranked by itself."
    if options.anchor is not None:
        yield f"All ratings are shifted to put {isolated(options.anchor)} at {unit.base:g}."
    yield from alignment_notes(view, options, isolated)


def _on_the_errors(view: View, options: BoardOptions, *, is_probed: bool) -> Iterator[str]:
    kind = view.uncertainty.checked(options.kind)
    assumption = _KINDS[kind].format(isolated(view.uncertainty.name_of_clusters))
    yield f"The {100 * options.level:g}% intervals {assumption}."
    if kind != "quasi" and not len(view.fit.spec.fixed.positions):
        yield "Their widths are those of each item's lead over the average on its board."
    yield "A rank range gives the places that an item could really hold."
    yield "The ranges hold for all items at once, so items with few games widen everyone's."
    if is_probed:
        yield "In a fit this large, errors are estimated by probing, so a width may be a few percent off."
