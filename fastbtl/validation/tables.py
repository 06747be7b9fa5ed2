"""The forecasts of one fit, as the columns that users are shown and those that the scoring needs."""

import numpy as np

from fastbtl.compute.arrays import Ints, Labels
from fastbtl.data.coded import objects
from fastbtl.data.columns import Columns, as_dates
from fastbtl.data.lineups import Lineups
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.results.fit import Fit
from fastbtl.results.fixtures import context_of, fixtures_in, sides_in, unknown_groups, warn_of_omitted
from fastbtl.results.frames import Table
from fastbtl.results.prediction import PredictionOptions, predict, win_chances
from fastbtl.results.view import View
from fastbtl.support.text import how_many
from fastbtl.support.wording import option


def of_games(view: View, games: Rows, fold: int, *, shrink: bool) -> Table:
    """Forecast games between two sides, with a row for each."""
    if missing := set(view.fit.predictor.covariates.given_names) - games.columns.covariates.keys():
        raise DataError(f"the games in {option('test')} lack the covariate {min(missing)!r}")
    fixtures = fixtures_in(view.fit, games)
    _warn_of_missing_groups(view.fit, games)
    warn_of_omitted(view.fit, fixtures)
    chances = predict(view, fixtures, PredictionOptions("nan", shrink))
    wins = games.games.wins
    sides = _labels(games, games.sides)
    table: Table = {"row": games.columns.numbers.get("row", np.full(games.size, np.nan))}
    table |= {"a": sides[::2], "b": sides[1::2], **_circumstances(games.columns), "fold": np.full(games.size, fold)}
    table |= {"games": wins.games, "outcome": wins.of_a / wins.games, "share": chances.share, **chances._asdict()}
    table["tally"] = np.column_stack([wins.of_a, wins.of_b, wins.draw_mass])
    table["importance"] = games.columns.numbers.get("sampling_weights", np.ones(games.size))
    return table


def of_fields(view: View, rankings: Rows, fold: int) -> Table:
    """Forecast who wins each ranking, with a row for each entrant. Those who tied for first share the `outcome`."""
    _warn_of_missing_groups(view.fit, rankings)
    opens_a_ranking, share_of_first = rankings.choice_sets.winners()
    fields = rankings.select(opens_a_ranking)
    sets = fields.choice_sets
    field = sets.fields.lineup_of_member
    context = context_of(view.fit, fields.columns).select(field)
    chance = win_chances(view, sides_in(view.fit, fields), sets.fields.sizes, context, "nan")

    row = fields.columns.numbers.get("row", sets.ranking)
    table: Table = {
        "row": row[field],
        "entrant": _labels(fields, fields.sides),
        **_circumstances(fields.columns.select(field)),
    }
    table["fold"] = np.full(len(field), fold)
    outcome = _shares_of_first(field, sets.fields.spread(sets.start[:-1]), share_of_first[opens_a_ranking])
    table |= {"games": sets.weight[field], "outcome": outcome, "share": chance, "win": chance}
    is_favourite = chance == sets.fields.spread(np.maximum.reduceat(chance, sets.start[:-1]))
    table["backing"] = is_favourite / sets.fields.spread(sets.fields.totals(1.0 * is_favourite)).clip(min=1)
    return table


def _shares_of_first(field: Ints, first_entry: Ints, share: np.ndarray) -> np.ndarray:
    """In a whole field, those who tied for first come first."""
    place = np.arange(len(field)) - first_entry
    return np.where(place < np.round(1 / share[field]), share[field], 0.0)


def _labels(rows: Rows, sides: Lineups) -> Labels:
    """Give each side's label, or for a team the list of its members' labels."""
    labels = rows.items[sides.member]
    if rows.teams is None:
        return labels
    return objects([members.tolist() for members in np.split(labels, sides.start[1:-1])])


def _circumstances(columns: Columns) -> Table:
    table: Table = {}
    if "date" in columns:
        table["date"] = as_dates(columns.numbers["date"])
    if "group" in columns:
        names, codes = columns.categories["group"]
        table["group"] = objects([*names, None])[codes]
    return table


def _warn_of_missing_groups(fit: Fit, games: Rows) -> None:
    if len(fit.groups) and "group" not in games.columns:
        warn(f"the games in {option('test')} have no groups, so the overall scores are used")
    if unknown := unknown_groups(fit, games.columns):
        warn(f"the overall scores are used for {how_many(len(unknown.rows), 'held-out row')}: {unknown.cause}")
