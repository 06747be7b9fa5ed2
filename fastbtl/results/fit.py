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
from fastbtl.data.wins import Wins
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Estimate
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.components import Components
from fastbtl.model.elo import elo_per_score
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.table import has_draw_parameter
from fastbtl.model.predictor import Predictor
from fastbtl.model.problem import Problem
from fastbtl.model.rankings import RankingObservations
from fastbtl.model.spec import Spec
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
        The depth of its hierarchy; 1 without one.
    seconds : dict
        The time that each stage took.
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
    def of(cls, estimate: Estimate, seconds: dict[str, float] | None = None, rounds: int = 0) -> "Info":
        effort = estimate.iterations, estimate.newton_steps, estimate.residual
        return cls(*effort, estimate.preconditioner, estimate.levels, seconds or {}, rounds)


@dataclass(frozen=True, eq=False)
class Fit:
    """`theta` solves `problem`, which `spec` made of `rows`. `components` are those of the items.

    `separate_groups` holds the fit of each group that was fitted by itself, by its code.
    """

    rows: Rows
    spec: Spec
    problem: Problem
    theta: Floats
    components: Components
    info: Info
    preconditioner: PreconditionerName = "auto"
    threads: int | None = None
    separate_groups: Mapping[int, "Fit"] = field(default_factory=dict)
    rtol: float = 1e-8

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def index(self) -> Index:
        return Index(self.rows.items)

    @cached_property
    def named_index(self) -> Index:
        """The index for what users type, which may be the name that the board shows in place of an id."""
        return self.index if self.rows.names is None else NamedIndex(self.rows.items, self.rows.names)

    @cached_property
    def has_score(self) -> Mask:
        """The items that have games, features or a fixed score."""
        has_score = self.components.sizes[self.components.label] > 1
        has_score[self.spec.fixed.positions] = True
        if self.rows.roles is not None:  # an item may be the only one in its role, or the only one with none
            has_score |= self.rows.ledger.games > 0
            if self.spec.features is not None:
                has_score |= self.spec.features.lists(self.rows.items)
        return has_score

    @cached_property
    def component(self) -> Ints:
        """Each item's component, numbered by falling size; -1 for an item with no score."""
        label, sizes = self.components.label, self.components.sizes
        _, first_item = np.unique(label, return_index=True)
        number = np.empty(len(sizes), np.int64)
        number[np.lexsort((first_item, -sizes))] = np.arange(len(sizes))
        return read_only(np.where(self.has_score, number[label], -1))

    @property
    def predictor(self) -> Predictor:
        return self.problem.predictor

    @property
    def likelihood(self) -> Likelihood:
        """The law of a game between two items."""
        return self.problem.observations.likelihood

    @property
    def parameter(self) -> Floats:
        """The likelihood's parameter, as an array of one number or none."""
        return self.theta[self.predictor.size :]

    @property
    def coef(self) -> dict[str, float]:
        return self.predictor.by_name(self.theta[self.predictor.inner_size :])

    @property
    def elo_per_score(self) -> float:
        return elo_per_score(self.likelihood, self.parameter)

    @property
    def is_in_points(self) -> bool:
        return self.spec.model == "margin"

    @property
    def has_drift(self) -> bool:
        return "drift" in self.spec.scales

    @property
    def has_groups(self) -> bool:
        return "group_sd" in self.spec.scales

    @property
    def role_count(self) -> int:
        """The number of kinds of item, such as drivers and cars, each of which is ranked by itself."""
        return 1 if self.rows.roles is None else len(set(self.rows.roles[self.has_score].tolist()))

    @property
    def groups(self) -> Labels:
        return self.rows.columns.categories["group"].values if self.has_groups else objects([])

    @cached_property
    def log_likelihood(self) -> float:
        self.require_games("likelihoods")
        observations = self.problem.observations
        if self.rows.sets is not None and self.spec.method != "mle":  # it fitted the pairs that the sets break into
            observations = RankingObservations(self.rows.sets, self.predictor.design(self.rows))
        return -observations.slopes(self.theta).loss - self.likelihood.constant_loss(self.rows.row_weights.sum())

    def information_of_game(self, gap: Floats) -> Floats:
        """Return the Fisher information that one more game would give of each gap."""
        gap = gap.clip(-_WIDEST_GAP, _WIDEST_GAP)
        one_game = Wins(np.full((len(gap), 2), 0.5))
        expected = self.likelihood.expected_wins(one_game, gap, self.parameter)
        return self.likelihood.derivatives(expected, gap, self.parameter).conductance

    def require(self, keyword: Literal["drift", "group"], purpose: str) -> None:
        if not (self.has_drift if keyword == "drift" else self.has_groups):
            raise DataError(f"{purpose} needs a fit made with {option(keyword)}")

    def require_dates(self) -> None:
        if not self.predictor.reads_day:
            raise DataError(f"{option('date')} needs a fit made with {option('drift')}")

    def require_games(self, purpose: str) -> None:
        if not self.rows.size:
            remedy = by_interface("raise max_local_pairs", f"leave out {option('scheduler')}")
            raise DataError(f"{purpose} need the pairs, which this fit left on the workers; {remedy}")

    def warn_of_doubts(self) -> None:
        if has_draw_parameter(self.spec.model) and not len(self.parameter) and self.spec.parameter is None:
            model = option("model", self.spec.model)
            warn(f"no game is a draw, so {model} is the logit model, with a draw parameter of 0")
        if self.predictor.covariates.is_size_one_sided:
            warn("where sides differ in size, the larger always won or always lost; a weak prior keeps 'size' finite")
        sizes = self.components.sizes
        count = np.count_nonzero(sizes > 1)
        if count > self.role_count:
            if self.predictor.prior_sets_level:
                meaning = "only the prior relates their scores"
            else:
                meaning = "scores and ranks are comparable only within one"
            warn(
                f"the comparisons fall into {count:,} disconnected components (the largest has {sizes.max():,} items); "
                + meaning
            )
