"""Scores that drift: a node for each item and day played, on a spring to that item's previous one."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted, read_only
from fastbtl.compute.grouping import group
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.rows import Rows, ledger_of
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.nodes import Nodes, Places

YEAR = 365.25  # days
_KNOT_DAYS = 91  # between the knots of the solver's coarse level: a quarter of a year
_MOST_KNOTS = 400  # its dense factor then costs less than a product


@plain_kernel
def _number_by_date(
    by_date: Ints, games: Edges, days: Floats, latest: Ints, sides: Edges, item: Ints, parent: Ints, day: Floats
) -> int:
    count = 0
    for row in by_date:
        for ends, nodes in ((games.a, sides.a), (games.b, sides.b)):
            own = ends[row]
            if latest[own] < 0 or day[latest[own]] != days[row]:
                item[count] = own
                parent[count] = count if latest[own] < 0 else latest[own]
                day[count] = days[row]
                latest[own] = count
                count += 1
            nodes[row] = latest[own]
    return count


class DatedNodes(Nodes):
    """Numbered by date, which keeps opponents close in memory. A spring's length is in years, and a context is a day.

    An item with no games has one node, with no day.
    """

    sets_level = True

    def __init__(self, rows: Rows) -> None:
        games, days = rows.games.edges, rows.columns.numbers["date"]
        first_day = days.min()
        span = np.ptp(days)
        by_date = group((days - first_day).astype(INDEX), int(span) + 1)[1]
        self._latest = np.full(games.n, -1)
        self._sides = Edges(np.empty(len(days), INDEX), np.empty(len(days), INDEX), 0)
        room = 2 * len(days) + games.n
        item, parent, day = np.empty(room, INDEX), np.empty(room, INDEX), np.empty(room)
        played = int(_number_by_date(by_date, games, read_only(days), self._latest, self._sides, item, parent, day))

        idle = np.flatnonzero(self._latest < 0)
        super().__init__(played + len(idle))
        self._latest[idle] = np.arange(played, self.count)
        self._item = np.concatenate([item[:played], idle.astype(INDEX)])
        self.parent = np.concatenate([parent[:played], self._latest[idle].astype(INDEX)])
        self._day = np.concatenate([day[:played], np.full(len(idle), np.nan)])
        self.length = (self._day - self._day.take(self.parent)) / YEAR
        self.position = (self._day - first_day) / max(_KNOT_DAYS, span / _MOST_KNOTS)
        self.length[played:] = self.position[played:] = 0

    @property
    def item(self) -> Ints:
        return self._item

    @property
    def context(self) -> Floats:
        return self._day

    def sides(self, rows: Rows) -> Edges:
        return self._sides._replace(n=self.count)

    @cached_property
    def _calendar(self) -> tuple[Ints, NDArray[np.complex128]]:
        """The nodes by item and then by day, and both as one key: complex numbers sort by real part first."""
        order = group(self._item, len(self._latest))[1]
        return order, self._item[order] + 1j * np.nan_to_num(self._day[order])

    def place(self, items: Ints, context: Floats | None = None) -> Places:
        latest = self._latest[items]
        if context is None:
            return Places(latest, np.zeros(len(items)), np.zeros(len(items)))
        order, keys = self._calendar
        day = np.where(np.isnan(context), np.nan_to_num(self._day[latest]), context)
        is_past = ~(day < self._day[latest])
        node = np.where(is_past, latest, order[np.searchsorted(keys, items + 1j * day).clip(max=len(order) - 1)])
        early = np.nan_to_num(self._day[node] - day) / YEAR
        length = self.length[node]
        back = np.where(is_past, 0.0, early * inverted(length))
        slack = np.where(is_past, -early, length * back * (1 - back))  # of a Brownian bridge
        return Places(node, back, np.where((early > 0) & (length == 0), np.nan, slack))

    def fix(self, items: Ints, values: Floats) -> None:
        """A fixed score holds on every day."""
        given = np.full(len(self._latest), np.nan)
        given[items] = values
        nodes = np.flatnonzero(~np.isnan(given)[self._item])
        super().fix(nodes, given[self._item[nodes]])


class StillNodes(Nodes):
    """One for each item, where the drift is too slow to tell from none, and its springs too stiff to compute with."""

    sets_level = True

    def __init__(self, rows: Rows) -> None:
        super().__init__(len(rows.items))
        self._first = -ledger_of(rows.games, -rows.columns.numbers["date"]).last_day
        self._last = rows.ledger.last_day

    def place(self, items: Ints, context: Floats | None = None) -> Places:
        found = super().place(items)
        if context is None:
            return found
        since = np.nan_to_num(context - self._last[items], posinf=0).clip(min=0) / YEAR
        return found._replace(slack=np.where(context < self._first[items], np.nan, since))
