"""The record of a fit, which inference, prediction and storage read."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, read_only
from fastbtl.data.labels import Index
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError, warn
from fastbtl.estimators.estimate import Estimate
from fastbtl.laplacian.escalation import Choice
from fastbtl.laplacian.graph.components import Components
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec
from fastbtl.wording import by_interface, option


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
        The one used last: "jacobi", "clusters", "amg", "direct", or "randomized" where multigrid stalled.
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
    preconditioner: Choice = "auto"
    threads: int | None = None

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def index(self) -> Index:
        return Index(self.rows.items)

    @cached_property
    def component(self) -> Ints:
        """Each item's, numbered by falling size; -1 for an item with no games."""
        label, sizes = self.components.label, self.components.sizes
        number = np.empty(len(sizes), np.int64)
        number[np.lexsort((np.unique(label, return_index=True)[1], -sizes))] = np.arange(len(sizes))
        return read_only(np.where(sizes > 1, number, -1)[label])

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

    def by_covariate(self, extras: Floats) -> dict[str, float]:
        """Values for the extra parameters, by name and in the covariates' own units."""
        scales = self.problem.observations.scales
        return dict(zip(self.rows.columns.covariates, (extras[: len(scales)] / scales).tolist(), strict=True))

    def scores(self, items: Ints) -> Floats:
        """NaN for an item with no games."""
        nodes = self.problem.nodes
        return np.where(
            self.components.sizes[self.components.label[items]] > 1,
            nodes.scores_at(nodes.place(items), self.theta),
            np.nan,
        )

    def gaps(self, a: Ints, b: Ints) -> Floats:
        """NaN across components."""
        return np.where(self.components.label[a] == self.components.label[b], self.scores(a) - self.scores(b), np.nan)

    def require_games(self, purpose: str) -> None:
        if not len(self.rows.games.tally):
            remedy = by_interface("raise max_local_pairs", f"leave out {option('scheduler')}")
            raise DataError(f"{purpose} need the pairs, which this fit left on the workers; {remedy}")

    def warn_if_disconnected(self) -> None:
        sizes = self.components.sizes
        if (count := np.count_nonzero(sizes > 1)) > 1:
            warn(
                f"the comparisons fall into {count:,} disconnected components (the largest has "
                f"{sizes.max():,} items); scores and ranks are comparable only within one"
            )
