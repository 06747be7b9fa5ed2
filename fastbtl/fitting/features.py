"""Match a user's table of features to the items that have games."""

from contextlib import suppress

import numpy as np

from fastbtl.compute.arrays import Labels
from fastbtl.data.features import FeatureTable
from fastbtl.data.labels import name_some, united
from fastbtl.data.pooling import restated
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.support.checks import require_within
from fastbtl.support.text import how_many
from fastbtl.support.wording import option

_MOST_FEATURES = 1_000  # each costs a solve in every Newton step
_MOST_VALUES = 300_000_000  # of features times games, which the design holds several times over


def feature_table(features: object, rows: Rows) -> FeatureTable | None:
    """Read what the user gave as `features`, if anything, with labels of the same type as the games' own."""
    if features is None or isinstance(features, FeatureTable):
        return features
    from fastbtl.reading.features import read_features  # which loads Polars

    table = read_features(features, rows.keywords)
    require_within(_MOST_FEATURES, len(table.names), "features")
    return table if isinstance(rows.items[0], str) else table._replace(items=_as_ids(table.items))


def _as_ids(labels: Labels) -> Labels:
    """A CSV file has only text, which stands for integers if it spells them as they would be spelt."""
    with suppress(ValueError, OverflowError):
        ids = np.array([int(label) for label in labels], np.int64)
        if list(map(str, ids.tolist())) == labels.tolist():
            return ids
    return labels


def with_featured_items(rows: Rows, table: FeatureTable | None) -> Rows:
    """Add the items that have features and no games, and warn of the values that have to be filled in."""
    if table is None:
        return rows
    require_within(_MOST_VALUES, len(table.names) * rows.meetings, "features times games")
    if shared := rows.columns.covariates.keys() & set(table.names):
        raise DataError(f"{min(shared)!r} is both a covariate and a column of {option('features')}; rename one")
    has_games = rows.ledger.games > 0
    is_unlisted = has_games & ~table.lists(rows.items)
    if np.array_equal(is_unlisted, has_games):
        listed = name_some(table.items, np.arange(len(table.items)))
        raise DataError(f"no item in {option('features')} has any games; it lists {listed}")
    if is_unlisted.any():
        names = name_some(rows.items, np.flatnonzero(is_unlisted))
        warn(f"{option('features')} has no row for {names}, so each feature's mean is used")
    if blanks := int(np.isnan(table.values).sum()):
        names = name_some(table.items, np.flatnonzero(np.isnan(table.values).any(axis=1)))
        warn(f"{option('features')} has {how_many(blanks, 'blank')}, for {names}; each takes its feature's mean")
    items, (position, _) = united(rows.items, table.items)
    return restated(rows, items, position)
