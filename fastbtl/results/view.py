"""One score an item, as a fit shows it: the latest, or that on some day, or that in some group."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal, get_args

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask, inverted, read_only
from fastbtl.compute.grouping import sum_by
from fastbtl.compute.lanes import WIDTH
from fastbtl.data.labels import name_some
from fastbtl.data.rows import Ledger
from fastbtl.errors import DataError, warn
from fastbtl.inference.covariance import CANCELLED, Origin
from fastbtl.inference.gaps import by_exact_gaps, overlap_factor
from fastbtl.inference.quasi import quasi_variances
from fastbtl.inference.ranks import normal_quantile, rank_intervals
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.edges import degrees
from fastbtl.laplacian.graph.topology import Topology
from fastbtl.laplacian.system import System
from fastbtl.model.nodes import Places
from fastbtl.results.fit import Fit
from fastbtl.results.uncertainty import Kind, Uncertainty
from fastbtl.support.checks import require_choice
from fastbtl.support.wording import option

RanksBy = Literal["scores", "differences"]

_WIDENED = 0.75  # of the typical variance, owed to barely observed items: every interval is then twice too wide
_BARELY_OBSERVED = 2.0  # times the typical variance
_SMALLEST_VARIANCE = 1e-4  # relative; stands for none, in choosing pairs
_SIMULATED_BLOCKS = 16  # of errors, where each costs a solve


class View:
    """`context` is a day or a group's code. A group that was fitted alone takes what it lacks from `behind`."""

    def __init__(
        self,
        fit: Fit,
        context: float | None = None,
        uncertainty: Uncertainty | None = None,
        behind: "View | None" = None,
    ) -> None:
        self.fit, self.context, self.behind = fit, context, behind
        self.uncertainty = uncertainty or Uncertainty(fit)
        self.everyone = np.arange(len(fit.rows.items))
        self._variances: dict[tuple[Kind, int | None], Floats] = {}
        self._others: dict[float, View] = {}

    def __reduce__(self) -> tuple[type["View"], tuple[object, ...]]:
        return View, (self.fit, self.context, None, self.behind)

    def within(self, context: float) -> "View":
        if self.behind is not None:
            return self.behind.within(context)
        if not self.fit.parts:
            return View(self.fit, context, self.uncertainty)
        if context not in self._others:
            alone = self.fit.parts.get(int(context))
            self._others[context] = View(alone, behind=self) if alone else View(self.fit, context, self.uncertainty)
        return self._others[context]

    def places(self, items: Ints, contexts: Floats | None = None) -> Places:
        if contexts is None and self.context is not None:
            contexts = np.full(len(items), self.context)
        places = self.fit.problem.nodes.place(items, contexts)
        if self.fit.parts and contexts is not None:  # a group in which nobody has played
            places = places._replace(slack=np.ones(len(items)))
        return places._replace(slack=np.where(self.fit.has_score[items], places.slack, np.nan))

    def scores_of(self, items: Ints, contexts: Floats | None = None) -> Floats:
        """NaN for an item with no games, or none yet."""
        scores = self.fit.problem.nodes.scores_at(self.places(items, contexts), self.fit.theta)
        return scores if self.behind is None else np.where(np.isnan(scores), self.behind.scores[items], scores)

    @cached_property
    def scores(self) -> Floats:
        return read_only(self.scores_of(self.everyone))

    @cached_property
    def component(self) -> Ints:
        return read_only(np.where(np.isnan(self.scores), -1, (self.behind or self).fit.component))

    def are_linked(self, a: Ints, b: Ints) -> Mask:
        label = self.fit.components.label
        return (label[a] == label[b]) | self.fit.problem.nodes.sets_level

    @cached_property
    def ledger(self) -> Ledger:
        """Of the games up to its day, or in its group."""
        rows = self.fit.rows
        if self.context is None:
            return rows.ledger
        if self.fit.spec.drift is not None:
            return rows.select(rows.columns.numbers["date"] <= self.context).ledger
        return rows.select(rows.columns.categories["group"].codes == self.context).ledger

    def _unseen(self, places: Places) -> Floats:
        """The variance that no game informs."""
        is_given = np.isin(places.node, self.fit.problem.nodes.fixed) & (self.fit.spec.drift is not None)
        with np.errstate(invalid="ignore"):
            return np.where((places.slack == 0) | is_given, 0 * places.slack, self.fit.spec.scale**2 * places.slack)

    def variances_of(self, items: Ints, contexts: Floats | None, kind: Kind, origin: Origin | None = None) -> Floats:
        covariance, places, parent = (
            self.uncertainty.covariance(kind),
            self.places(items, contexts),
            self.fit.problem.nodes.parent,
        )
        with self.uncertainty.working():
            of_nodes, (node, back, _) = covariance.of_nodes(origin), places
            variance = of_nodes[node]
            if back.any():
                variance += back * (
                    of_nodes[parent[node]] - variance - (1 - back) * covariance.of_springs(parent)[node]
                )
        variance = variance.clip(min=0) + self._unseen(places)
        return (
            variance
            if self.behind is None
            else np.where(np.isnan(variance) & (self.component[items] >= 0), np.inf, variance)
        )

    def variances(self, kind: Kind, reference: int | None = None) -> Floats:
        """Each item's, or that of its score minus the reference's. NaN where that has no meaning."""
        if (kind, reference) not in self._variances:
            if kind == "quasi":
                if reference is not None:
                    raise DataError(
                        f"{option('kind', kind)} serves every comparison at once, and so takes no reference"
                    )
                variance = self._quasi_variances()
            elif reference is None:
                self._warn_if_widened(kind, variance := self.variances_of(self.everyone, None, kind))
            else:
                places = self.places(np.array([reference]))
                origin = Origin.whole(self._columns(places)[: self.fit.problem.nodes.count, 0])
                variance = self.variances_of(self.everyone, None, kind, origin) + self._unseen(places)
                variance[reference], variance[~self.are_linked(self.everyone, np.array([reference]))] = 0, np.nan
            self._variances[kind, reference] = variance
        return self._variances[kind, reference]

    def _origin(self, shown: Mask) -> Origin | None:
        """The mean of the items shown, in each component without fixed scores; None if the scores are centred on it."""
        fit, problem = self.fit, self.fit.problem
        if not problem.nodes.sets_level:
            counted = shown & fit.has_score
            if np.array_equal(counted, fit.has_score):
                return None
            return Origin(
                fit.components, self._shares(counted) * fit.components.spread(problem.centred(fit.components))
            )
        places = self.places(self.everyone)
        shares = self._shares(shown & ~np.isnan(places.slack))
        weights = sum_by(places.node, shares * (1 - places.back), problem.nodes.count)
        if places.back.any():
            weights += sum_by(problem.nodes.parent[places.node], shares * places.back, problem.nodes.count)
        return Origin(problem.components, weights)

    def _shares(self, counted: Mask) -> Floats:
        """Each item's weight in the mean of those counted in its component; 0 where fixed scores set the level."""
        components = self.fit.components
        share = inverted(components.totals(counted.astype(float)))
        share[components.label[self.fit.spec.fixed[0]]] = 0
        return counted * components.spread(share)

    def scores_among(self, shown: Mask) -> Floats:
        """The scores, centred on the items shown wherever they are centred at all."""
        if self.fit.problem.nodes.sets_level or (origin := self._origin(shown)) is None:
            return self.scores
        centred = origin.subtracted_from(np.nan_to_num(self.scores))
        return np.where(np.isnan(self.scores), np.nan, centred)

    def variances_among(self, shown: Mask, kind: Kind) -> Floats:
        """Of each score minus the mean of the items shown. A level that is uncertain moves no item against another."""
        if kind == "quasi" or (origin := self._origin(shown)) is None:
            return self.variances(kind)
        # The unseen parts u are independent, and the mean holds a share w of each. So for item i,
        # var(u_i - mean) = var(u_i) - 2 w_i var(u_i) + sum(w^2 var(u)), whose first term `variances_of` includes.
        unseen = self._unseen(self.places(self.everyone))
        shares = self._shares(shown & ~np.isnan(unseen))
        in_mean = shares * np.nan_to_num(unseen, posinf=0)
        components = self.fit.components
        of_mean = components.spread(components.totals(shares * in_mean))
        return (self.variances_of(self.everyone, None, kind, origin) - 2 * in_mean + of_mean).clip(min=0)

    def forecast_variances(self, a: Ints, b: Ints, contexts: Floats | None) -> Floats:
        """Of the gap in each fixture, where a side of -1 counts as known exactly. Rough for many in a large fit."""
        parent = self.fit.problem.nodes.parent
        nodes, weights = [], []
        unseen = np.zeros(len(a))
        for side, sign in ((a, 1.0), (b, -1.0)):
            places = self.places(side.clip(min=0), contexts)
            counts = sign * (side >= 0)
            nodes += [places.node, parent[places.node] if len(parent) else places.node]
            weights += [counts * (1 - places.back), counts * places.back]
            unseen += np.where(side >= 0, np.nan_to_num(self._unseen(places), nan=np.inf, posinf=np.inf), 0)
        with self.uncertainty.working():
            covariance = self.uncertainty.covariance(self.uncertainty.default)
            return covariance.of_sums(np.array(nodes), np.array(weights)) + unseen

    def _columns(self, places: Places) -> Floats:
        """Each place as a combination of theta."""
        columns, turn = np.zeros((len(self.fit.theta), len(places.node))), np.arange(len(places.node))
        columns[places.node, turn] = 1 - places.back
        if places.back.any():
            columns[self.fit.problem.nodes.parent[places.node], turn] += places.back
        return columns

    def gap_variances(self, a: Ints, b: Ints, kind: Kind) -> Floats:
        """Exact, for linked items with scores."""
        if kind == "quasi":
            return (self.variances(kind)[a] + self.variances(kind)[b]) * (a != b)
        covariance, first, second = self.uncertainty.covariance(kind), self.places(a), self.places(b)
        with self.uncertainty.working():
            variance = (
                covariance.of_gaps(first.node, second.node)
                if not (first.back.any() or second.back.any())
                else np.empty(len(a))
            )
            for at in range(0, len(a) if first.back.any() or second.back.any() else 0, WIDTH):
                part = slice(at, at + WIDTH)
                variance[part] = covariance.of_contrasts(
                    self._columns(self.places(a[part])) - self._columns(self.places(b[part]))
                )
        return np.where(
            a == b, 0.0, np.nan_to_num(variance + self._unseen(first) + self._unseen(second), nan=np.inf, posinf=np.inf)
        )

    def _dense(self, items: Ints, kind: Kind) -> Floats:
        """The covariance of a few thousand items' scores at most."""
        covariance, places = self.uncertainty.covariance(kind), self.places(items)
        with self.uncertainty.working():
            if covariance.inverse.is_small and not places.back.any():
                return covariance.dense[np.ix_(places.node, places.node)] + np.diag(self._unseen(places))
            parts = (
                covariance.times(self._columns(self.places(items[at : at + WIDTH])))
                for at in range(0, len(items), WIDTH)
            )
            return np.hstack([self._at(places, part) for part in parts]) + np.diag(self._unseen(places))

    def _at(self, places: Places, x: Floats) -> Floats:
        own = x[places.node]
        return (
            own + places.back[:, None] * (x[self.fit.problem.nodes.parent[places.node]] - own)
            if places.back.any()
            else own
        )

    def _quasi_variances(self) -> Floats:
        found = np.full(len(self.everyone), np.nan)
        known = (self.component >= 0) & self.fit.has_score
        if (count := np.count_nonzero(known)) > tuning.EXACT_SIZE:
            raise DataError(
                f"{option('kind', 'quasi')} takes up to {tuning.EXACT_SIZE:,} items, and there are {count:,}"
            )
        for number in np.unique(self.component[known]):
            members = np.flatnonzero(known & (self.component == number))
            own = np.diag(covariance := self._dense(members, "quasi"))
            gaps = own[:, None] + own - 2 * covariance
            a, b = np.nonzero(np.triu(gaps < CANCELLED * (own[:, None] + own), 1))
            gaps[a, b] = gaps[b, a] = self.gap_variances(members[a], members[b], self.uncertainty.default)
            found[members] = quasi_variances(gaps)
        if (negative := found < -1e-9 * np.nanmax(found)).any():
            warn(
                f"the quasi-variances of {name_some(self.fit.rows.items, np.flatnonzero(negative))} are negative, "
                f"so they have no quasi-standard errors"
            )
        return np.where(negative, np.nan, found.clip(min=0))

    def rank_intervals(
        self, shown: Mask, scores: Floats, stderr: Floats, level: float, kind: Kind, by: RanksBy
    ) -> tuple[Ints, Ints]:
        """Among the items shown, given their scores and errors; 0 for the others."""
        require_choice(get_args(RanksBy), ranks_by=by)
        component, widen = np.where(shown, self.component, -1), self.uncertainty.widening(kind)
        items, stderr = np.flatnonzero(component >= 0), np.nan_to_num(stderr, nan=np.inf, posinf=np.inf)
        factor = normal_quantile(level, at_once=max(len(items), 1))
        if by == "differences" and len(items) and np.isfinite(stderr[items]).all():
            with self.uncertainty.working():
                if len(items) <= tuning.EXACT_SIZE and self.uncertainty.covariance(kind).inverse.is_small:
                    ends = np.zeros((2, len(scores)), np.int64)
                    covariance = np.diag(stderr[items] ** 2) if kind == "quasi" else self._dense(items, kind)
                    ends[:, items] = by_exact_gaps(
                        component[items], scores[items], stderr[items], covariance, level, factor, widen
                    )
                    return ends[0], ends[1]
                factor = overlap_factor(component[items], stderr[items], self._simulated(items, kind), level, factor)
        return rank_intervals(component, scores, widen(factor) * stderr)

    def _simulated(self, items: Ints, kind: Kind) -> Iterator[Floats]:
        places, rng = self.places(items), np.random.default_rng(0)
        for errors in islice(self.uncertainty.covariance(kind).errors(), _SIMULATED_BLOCKS):
            yield self._at(places, errors) + np.sqrt(self._unseen(places))[:, None] * rng.standard_normal(
                (len(items), WIDTH)
            )

    def item_system(self) -> System:
        """What is known of the scores shown, as a Laplacian on the items."""
        fit, n = self.fit, len(self.everyone)
        fit.require_games("standard errors, intervals and suggestions")
        if len(fit.problem.nodes.parent):  # too many nodes for that, so each score stands by itself
            variance = np.nan_to_num(self.variances("model"), nan=1 / fit.spec.shift(n)).clip(min=_SMALLEST_VARIANCE)
            edges = fit.rows.pairs.edges
            return System(Topology(edges), np.full(len(edges.a), _SMALLEST_VARIANCE / variance.max()), 1 / variance)
        hessian = self.uncertainty.information
        if not len(fixed := fit.problem.nodes.fixed):
            return hessian.system
        shift = hessian.shift.copy() if len(hessian.shift) else np.zeros(n)
        shift[fixed] = degrees(hessian.edges, hessian.conductance).max() / _SMALLEST_VARIANCE
        return System(Topology(hessian.edges), hessian.conductance, shift)

    def _warn_if_widened(self, kind: Kind, variance: Floats) -> None:
        """Centring hands every item a part of the error of those that are barely known."""
        covariance, members = self.uncertainty.covariance(kind), np.flatnonzero(self.component == 0)
        system = covariance.hessian.system
        if self.fit.problem.nodes.sets_level or not system.levels.centred[system.components.label[members[0]]]:
            return
        typical = np.quantile(variance[members], 0.25, method="higher")
        vague = members[variance[members] > _BARELY_OBSERVED * typical]
        if (
            not len(vague)
            or np.square(np.sqrt(variance[vague]).sum() / (len(members) - len(vague))) < _WIDENED * typical
        ):
            return
        contrast = np.zeros((covariance.size, 1))
        contrast[members] = 1 / len(members) - 1 / (len(members) - len(vague))
        contrast[vague] = 1 / len(members)
        with self.uncertainty.working():
            if covariance.of_contrasts(contrast)[0] >= _WIDENED * typical:
                warn(
                    f"little is known of {name_some(self.fit.rows.items, vague[np.argsort(-variance[vague])])}, and "
                    f"as scores "
                    f"are centred that widens every interval; set a {option('prior')}, or leave them off the board "
                    f"with "
                    f"{option('min_games')} or {option('active_since')}"
                )
