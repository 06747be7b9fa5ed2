"""One score an item, as a fit shows it: the latest or that on some day, and overall or in some group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Label, Mask, read_only
from fastbtl.data.rows import Ledger, Rows
from fastbtl.inference.covariance.covariance import Variances
from fastbtl.model.context import LATEST_OVERALL, Context
from fastbtl.model.contrast import Contrast
from fastbtl.results.fit import Fit
from fastbtl.results.uncertainty import Kind, Uncertainty


class View:
    """A fit as it stands on a `day`, and in the `group` of some code. With None, that is the latest and overall.

    All the views of a fit share one `uncertainty`. `variances` keeps those found so far, by kind and reference.
    """

    def __init__(
        self, fit: Fit, day: float | None = None, group: int | None = None, uncertainty: Uncertainty | None = None
    ) -> None:
        self.fit = fit
        self.day = day
        self.group = group
        self.uncertainty = uncertainty or Uncertainty(fit)
        self.everyone = np.arange(len(fit.rows.items))
        self.variances: dict[tuple[Kind, int | None], Variances] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return view_at, (self.whole_fit, self.day, self.group)

    @property
    def whole_fit(self) -> Fit:
        """The fit of all the games."""
        return self.fit

    @property
    def group_name(self) -> Label | None:
        return None if self.group is None else self.whole_fit.groups[self.group]

    @property
    def context(self) -> Context:
        return Context(self.day, self.group)

    def at(self, day: float | None) -> "View":
        return View(self.fit, day, self.group, self.uncertainty)

    def in_group(self, group: int | None) -> "View":
        if group is not None and group in self.fit.separate_groups:
            return SeparateGroupView(self.in_group(None), group)
        return View(self.fit, self.day, group, self.uncertainty)

    def contrast(self, items: Ints, context: Context = LATEST_OVERALL) -> Contrast:
        """Return these items' scores as rows over theta. The view supplies what the `context` leaves out."""
        scores = self.fit.predictor.scores(items, context.filled_from(self.context))
        return scores.only_where(self.fit.has_score[items])

    def scores_of(self, items: Ints, context: Context = LATEST_OVERALL) -> Floats:
        """Return their values, with NaN for an item that has no games, or none yet."""
        return self.contrast(items, context).values(self.fit.theta)

    @cached_property
    def scores(self) -> Floats:
        return read_only(self.scores_of(self.everyone))

    @cached_property
    def component(self) -> Ints:
        return read_only(np.where(np.isnan(self.scores), -1, self.whole_fit.component))

    def are_linked(self, a: Ints, b: Ints) -> Mask:
        """Tell which pairs of items have scores that can be compared."""
        label = self.fit.components.label
        return (label[a] == label[b]) | self.fit.predictor.prior_sets_level

    @property
    def rows_so_far(self) -> Rows:
        """The games up to the day, and in the group."""
        rows = self.fit.rows
        if self.day is None and self.group is None:
            return rows
        counts = np.ones(rows.size, bool)
        if self.day is not None:
            counts &= rows.columns.numbers["date"] <= self.day
        if self.group is not None:
            counts &= rows.columns.categories["group"].codes == self.group
        return rows.select(counts)

    @cached_property
    def ledger(self) -> Ledger:
        """Each item's record in those games."""
        return self.rows_so_far.ledger


class SeparateGroupView(View):
    """A group that was fitted by itself. An item with no games in it has its `overall` score, and an infinite error."""

    def __init__(self, overall: View, group: int) -> None:
        uncertainty = overall.uncertainty.of_separate_group(group)
        super().__init__(overall.fit.separate_groups[group], overall.day, group, uncertainty)
        self._overall = overall

    @property
    def whole_fit(self) -> Fit:
        return self._overall.fit

    @property
    def context(self) -> Context:
        return Context(self.day)  # its own fit holds the group's games alone

    def at(self, day: float | None) -> View:
        return self._overall.at(day).in_group(self.group)

    def in_group(self, group: int | None) -> View:
        return self._overall.in_group(group)

    def scores_of(self, items: Ints, context: Context = LATEST_OVERALL) -> Floats:
        scores = super().scores_of(items, context)
        return np.where(np.isnan(scores), self._overall.scores_of(items, context), scores)


def view_at(fit: Fit, day: float | None, group: int | None) -> View:
    return View(fit, day).in_group(group)


@dataclass(frozen=True, eq=False, repr=False)
class Viewed:
    """The base of `Result`, which is the public wrapper of a View. The layers below `Result` take one as this."""

    _view: View


def view_of(result: Viewed) -> View:
    return result._view  # noqa: SLF001
