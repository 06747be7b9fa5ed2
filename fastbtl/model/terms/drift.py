"""Scores that drift: a node for each item and day played, on a spring to that item's previous one."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints, inverted, read_only
from fastbtl.compute.grouping import group
from fastbtl.compute.jit import plain_kernel
from fastbtl.data.columns import YEAR
from fastbtl.data.rows import Rows
from fastbtl.model.context import Context
from fastbtl.model.contrast import Contrast
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.spec import Spec
from fastbtl.model.terms.term import Term
from fastbtl.model.terms.varying import VaryingScores, is_measurable

_KNOT_DAYS = 91  # between the knots of the solver's coarse level: a quarter of a year
_MOST_KNOTS = 400  # its dense factor then costs less than a product
_ALL_DAYS = 2**32  # more than lie between any two dates
_ONE_DATE = "no item has played on two dates"


def drift_term(rows: Rows, spec: Spec) -> Term:
    """Build the term for scores that are random walks, with a standard deviation of `drift` after a year."""
    scale = spec.scale("drift")
    years = np.ptp(rows.columns.numbers["date"]) / YEAR
    if is_measurable(scale**2 * years, rows, spec):
        return Drift(rows, scale)
    return NegligibleDrift(rows, scale, spec.fixed.positions)


class _Nodes(NamedTuple):
    """Room for the item, the parent, the day and the spring's length of each node."""

    owner: Ints
    parent: Ints
    day: Floats
    length: Floats


class _Latest(NamedTuple):
    """Each item's newest node so far and its day, or -1 and NaN."""

    node: Ints
    day: Floats


@plain_kernel
def _number_by_date(
    by_date: Ints, start: Ints, member: Ints, days: Floats, latest: _Latest, nodes: _Nodes, node_of_member: Ints
) -> int:
    """Make a node whenever an item plays on a new day, and return their number."""
    count = 0
    for row in by_date:
        day = days[row]
        for k in range(np.uint64(start[row]), np.uint64(start[row + 1])):
            item = member[k]
            previous = latest.node[item]
            is_new_day = latest.day[item] != day
            # Written always and kept only on a new day: the test would be mispredicted.
            slot = np.uint64(count)
            nodes.owner[slot] = item
            nodes.parent[slot] = count if previous < 0 else previous
            nodes.day[slot] = day
            nodes.length[slot] = 0.0 if previous < 0 else (day - latest.day[item]) / YEAR
            node_of_member[k] = latest.node[item] = count if is_new_day else previous
            latest.day[item] = day
            count += int(is_new_day)
    return count


class _OfDrift(Term):
    name = "drift"
    reads_day = True

    def describe_scale(self) -> str:
        return f"drift: {self.scale:.3g} a year"


class Drift(_OfDrift, VaryingScores):
    """The nodes are numbered by date, which keeps opponents close in memory. A spring's length is in years.

    An item with no games has one node, with no day.
    """

    def __init__(self, rows: Rows, scale: float) -> None:
        days = read_only(rows.columns.numbers["date"])
        first_day = days.min()
        span = np.ptp(days)
        _, by_date = group((days - first_day).astype(INDEX), int(span) + 1)

        participants = rows.participants
        start, member = participants.start, participants.member
        items = len(rows.items)
        # The kernel writes one slot ahead, and idle items need a node each. Unwritten pages take no memory.
        room = len(member) + items
        nodes = _Nodes(np.empty(room, INDEX), np.empty(room, INDEX), np.empty(room), np.empty(room))
        latest = _Latest(np.full(items, -1), np.full(items, np.nan))
        self.node_of_member = np.empty(len(member), INDEX)
        played = int(_number_by_date(by_date, start, member, days, latest, nodes, self.node_of_member))

        idle = np.flatnonzero(latest.node < 0)
        super().__init__(played + len(idle), scale)
        for values in nodes:
            values.resize(self.size, refcheck=False)  # frees the spare room; safe while no view of them exists
        self.owner, self.parent, self.key, self.length = nodes
        self.owner[played:] = idle
        self.parent[played:] = latest.node[idle] = np.arange(played, self.size)
        self.key[played:] = np.nan
        self.length[played:] = 0
        self._latest = latest.node
        self.position = (self.key - first_day) / max(_KNOT_DAYS, span / _MOST_KNOTS)
        self.position[played:] = 0

    def context_at(self, key: Floats) -> Context:
        return Context(day=key)

    def why_scale_is_unknowable(self) -> str | None:
        return None if self.length.any() else _ONE_DATE

    def fixed_nodes(self) -> Fixed:
        """A fixed score holds on every day."""
        fixed = self.score_prior.fixed
        if not len(fixed.positions):
            return fixed
        given = np.full(len(self._latest), np.nan)
        given[fixed.positions] = fixed.values
        nodes = np.flatnonzero(~np.isnan(given)[self.owner]).astype(INDEX)
        return Fixed(nodes, given[self.owner[nodes]])

    def scores(self, items: Ints, context: Context) -> Contrast:
        """Interpolate between an item's days. After its last, the score stays and its variance grows."""
        latest = self._latest[items]
        if context.day is None:
            return Contrast.picking(latest)
        last_day = self.key[latest]
        day = np.where(np.isnan(context.day), last_day, context.day)
        is_within = day < last_day
        node = np.where(is_within, self._first_node_from(items, day), latest)
        years_to_node = np.nan_to_num(self.key[node] - day) / YEAR  # negative after the last day
        length = self.length[node]
        is_before_debut = (years_to_node > 0) & (length == 0)

        moves = ~np.isin(items, self.score_prior.fixed.positions)
        parent_share = np.where(is_within & moves, years_to_node * inverted(length), 0.0)
        of_bridge = length * parent_share * (1 - parent_share)  # a walk that is tied down at both ends
        unseen_years = np.where(is_within, of_bridge, -years_to_node) * moves

        scores = Contrast.picking(node, 1 - parent_share) + Contrast.unseen(self.scale**2 * unseen_years)
        if parent_share.any():
            scores += Contrast.picking(self.parent[node], parent_share)
        return scores.only_where(~is_before_debut)

    def _first_node_from(self, items: Ints, day: Floats) -> Ints:
        """Find each item's first node on or after a day. The answer means nothing if it has none."""
        nodes, keys = self._calendar
        return nodes[np.searchsorted(keys, _calendar_keys(items, day)).clip(max=self.size - 1)]

    @cached_property
    def _calendar(self) -> tuple[Ints, Ints]:
        """The nodes by item and then by day, and their keys."""
        _, nodes = group(self.owner, len(self._latest))
        return nodes, _calendar_keys(self.owner[nodes], self.key[nodes])


def _calendar_keys(items: Ints, days: Floats) -> Ints:
    """Give each item and day one number, which sorts by item first."""
    return items.astype(np.int64) * _ALL_DAYS + np.ceil(np.nan_to_num(days)).astype(np.int64)


class NegligibleDrift(_OfDrift):
    """A drift too slow to measure. A score still starts on its item's first day, and ages after its last."""

    def __init__(self, rows: Rows, scale: float, fixed_items: Ints) -> None:
        super().__init__(0, scale)
        participants = rows.participants
        days = participants.spread(rows.columns.numbers["date"])
        self._first_day, self._last_day = np.full((2, len(rows.items)), np.nan)
        np.fmin.at(self._first_day, participants.member, days)
        np.fmax.at(self._last_day, participants.member, days)
        self._fixed_items = fixed_items

    def why_scale_is_unknowable(self) -> str:
        return _ONE_DATE

    def scores(self, items: Ints, context: Context) -> Contrast | None:
        if context.day is None:
            return None
        years_since = np.nan_to_num(context.day - self._last_day[items]).clip(min=0) / YEAR
        years_since[np.isin(items, self._fixed_items)] = 0
        is_before_debut = context.day < self._first_day[items]
        return Contrast.unseen(self.scale**2 * years_since).only_where(~is_before_debut)
