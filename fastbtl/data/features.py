"""Numbers that describe the items, from which their scores may be predicted."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Labels, Mask
from fastbtl.data.labels import Index, united
from fastbtl.errors import DataError
from fastbtl.support.wording import option


class FeatureTable(NamedTuple):
    """`values` has a row for each of the `items` and a column for each of the `names`, with NaN for a blank."""

    items: Labels
    names: list[str]
    values: Floats

    def lists(self, items: Labels) -> Mask:
        """Tell which of these items have a row."""
        return Index(self.items).find_alike(items) >= 0

    def centred(self, items: Labels) -> Floats:
        """Return these items' rows, less the table's means. A blank, or an item with no row, takes the mean."""
        position = Index(self.items).find_alike(items)
        centred = np.nan_to_num(self.values - np.nanmean(self.values, axis=0))
        return np.where(position[:, None] >= 0, centred[position], 0.0)

    def updated(self, newer: "FeatureTable") -> "FeatureTable":
        """Add the rows of a newer table, which take the place of any for the same items."""
        if sorted(newer.names) != sorted(self.names):
            raise DataError(f"{option('features')} has the columns {newer.names}, and the earlier fit had {self.names}")
        items, (of_older, of_newer) = united(self.items, newer.items)
        values = np.empty((len(items), len(self.names)))
        values[of_older] = self.values
        values[of_newer] = newer.values[:, [newer.names.index(name) for name in self.names]]
        return FeatureTable(items, self.names, values)
