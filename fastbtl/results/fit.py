"""The record of a fit, which inference, prediction and storage read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Labels, Mask, read_only
from fastbtl.data.coded import objects
from fastbtl.data.labels import Index, NamedIndex
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Estimate
from fastbtl.inference.misfit import misfit, pair_misfit
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.components import Components
from fastbtl.model.elo import elo_per_score
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.luce import SetObservations
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec, has_draw_parameter, observe
from fastbtl.support.checks import require_choice
from fastbtl.support.wording import by_interface, option

_WIDEST_GAP = 20  # beyond which a game is as good as uninformative, and its information could underflow


@dataclass(frozen=True)
class Info:
    """How the fit went.

    Attributes
    ----------
    iterations, newton_steps : int
        All conjugate gradient steps, and the Newton steps that they served.
    residual : float
        The final residual or gradient, relative to its value at zero scores.
    preconditioner : str
        The one used last: "jacobi", "clusters", "chains", "amg", "direct", or "randomized" where multigrid stalled.
    levels : int
        Of its hierarchy; 1 without one.
    seconds : dict
        By stage.
    rounds : int
        How often a distributed fit waited for its cluster; otherwise 0.
    """

    iterations: int
    newton_steps: int
    residual: float
    preconditioner: str
    levels: int
    seconds: dict[str, float]
    rounds: int

    @classmethod
    def of(cls, estimate: Estimate, seconds: dict[str, float], rounds: int = 0) -> "Info":
        effort = estimate.iterations, estimate.newton_steps, estimate.residual
        return cls(*effort, estimate.preconditioner, estimate.levels, seconds, rounds)


@dataclass(frozen=True, eq=False)
class Fit:
    """`theta` solves `problem`, which `spec` made of `rows`. `components` are those of the items."""

    rows: Rows
    spec: Spec
    problem: Problem
    theta: Floats
    components: Components
    info: Info
    preconditioner: PreconditionerName = "auto"
    threads: int | None = None
    parts: Mapping[int, "Fit"] = field(default_factory=dict)  # groups that were fitted alone, by code

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def index(self) -> Index:
        return Index(self.rows.items)

    @cached_property
    def named_index(self) -> Index:
        """For what users type, which may be the name that the board shows in place of an id."""
        return self.index if self.rows.names is None else NamedIndex(self.rows.items, self.rows.names)

    @cached_property
    def component(self) -> Ints:
        """Each item's, numbered by falling size; -1 for an item with no score."""
        label, sizes = self.components.label, self.components.sizes
        number = np.empty(len(sizes), np.int64)
        number[np.lexsort((np.unique(label, return_index=True)[1], -sizes))] = np.arange(len(sizes))
        return read_only(np.where(self.has_score, number[label], -1))

    @property
    def likelihood(self) -> Likelihood:
        """Of a game between two items."""
        return self.problem.observations.likelihood

    @property
    def coef(self) -> dict[str, float]:
        return self.by_covariate(self.theta[self.problem.nodes.count :])

    @property
    def own(self) -> Floats:
        """The likelihood's own parameter."""
        return self.theta[self.problem.nodes.count + len(self.rows.columns.covariates) :]

    @property
    def elo_per_score(self) -> float:
        return elo_per_score(self.likelihood, self.own)

    def by_covariate(self, extras: Floats) -> dict[str, float]:
        """Values for the extra parameters, by name and in the covariates' own units."""
        scales = self.problem.observations.scales
        return dict(zip(self.rows.columns.covariates, (extras[: len(scales)] / scales).tolist(), strict=True))

    @cached_property
    def has_score(self) -> Mask:
        """The items that have games, or a fixed score."""
        found = self.components.sizes[self.components.label] > 1
        found[self.spec.fixed[0]] = True
        return found

    @property
    def groups(self) -> Labels:
        return self.rows.columns.categories["group"].values if self.spec.group_sd is not None else objects([])

    @cached_property
    def log_likelihood(self) -> float:
        self.require_games("likelihoods")
        observations = (
            self.problem.observations if self.rows.sets is None else SetObservations(self.rows.sets, len(self.theta))
        )
        return -observations.slopes(self.theta).loss

    def misfit(self, by: str) -> dict[str, np.ndarray]:
        require_choice(("item", "judge", "pair"), by=by)
        self.require_games("misfits")
        rows = self.rows
        if rows.sets is not None:
            raise DataError(
                "misfit is measured on games between two items, and cannot be combined with choices and rankings"
            )
        if by == "judge" and "judge" not in rows.columns:
            raise DataError(f"misfit by judge needs a fit made with {option('judge')}")
        gaps = observe(rows, self.problem.nodes, self.likelihood, rows.games).gaps(self.theta)
        chances = self.likelihood.chances(gaps, self.own)
        if by == "pair":
            ones = np.ones(len(gaps))
            importance = rows.importance if len(rows.importance) else ones
            pairs = pair_misfit(rows.games, chances, rows.columns.numbers.get("decay", ones), importance)
            return pairs._asdict() | {"a": rows.items[pairs.a], "b": rows.items[pairs.b]}
        if by == "item":
            labels, owners = rows.items, [rows.games.edges.a, rows.games.edges.b]
        else:
            judges = rows.columns.categories["judge"]
            labels, owners = judges.values, [judges.codes]
        return {by: labels, **misfit(rows.games, chances, owners, len(labels))._asdict()}

    def information_of_game(self, gap: Floats) -> Floats:
        gap = gap.clip(-_WIDEST_GAP, _WIDEST_GAP)
        tally = self.likelihood.expected_tally(np.full((len(gap), 2), 0.5), gap, self.own)
        return self.likelihood.derivatives(tally, gap, self.own).conductance

    def require(self, keyword: Literal["drift", "group"], purpose: str) -> None:
        if (self.spec.drift if keyword == "drift" else self.spec.group_sd) is None:
            raise DataError(f"{purpose} needs a fit made with {option(keyword)}")

    def require_games(self, purpose: str) -> None:
        if not len(self.rows.games.tally):
            remedy = by_interface("raise max_local_pairs", f"leave out {option('scheduler')}")
            raise DataError(f"{purpose} need the pairs, which this fit left on the workers; {remedy}")

    def warn_of_doubts(self) -> None:
        if has_draw_parameter(self.spec.model) and not len(self.own):
            warn(
                f"no game is a draw, so {option('model', self.spec.model)} is the logit model, with a draw "
                f"parameter of 0"
            )
        sizes = self.components.sizes
        if (count := np.count_nonzero(sizes > 1)) > 1:
            warn(
                f"the comparisons fall into {count:,} disconnected components (the largest has "
                f"{sizes.max():,} items); "
                + (
                    "only the prior relates their scores"
                    if self.problem.nodes.sets_level
                    else "scores and ranks are comparable only within one"
                )
            )
