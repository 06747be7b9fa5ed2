"""The outcome of a fit, and what can be asked of it."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.jit import Array, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.labels import Index
from fastbtl.errors import DataError, require_count, warn
from fastbtl.estimators.estimate import Estimate
from fastbtl.estimators.uncertainty import Model
from fastbtl.inference.ranks import normal_quantile, rank_intervals, ranks
from fastbtl.inference.suggestions import suggest
from fastbtl.laplacian.adjacency import real_array
from fastbtl.text import printable

ELO_SCALE = 400 / np.log(10)
_ROWS_SHOWN = 10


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
        The one used last: "jacobi", "amg", "direct", or "randomized" where multigrid stalled.
    levels : int
        Of the multigrid hierarchy; 1 without one.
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


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Fitted scores, as `fit` returns them. Immutable; every array is aligned with `items`.

    Attributes
    ----------
    items : numpy.ndarray
        The labels.
    scores : numpy.ndarray
        Log-strengths with mean 0 in each component; NaN for an item with no games.
    method : str
    prior : float
        As used.
    info : Info
    """

    items: Array
    scores: Array
    method: str
    prior: float
    info: Info
    _label: Array
    _coef: dict[str, float]
    _model: Model | None

    @cached_property
    def component(self) -> Array:
        """Each item's connected component: 0 is the largest, ties going to the first item; -1 with no games."""
        _, first, sizes = np.unique(self._label, return_index=True, return_counts=True)
        number = np.empty(len(sizes), np.int64)
        number[np.lexsort((first, -sizes))] = np.arange(len(sizes))
        return read_only(np.where(sizes > 1, number, -1)[self._label])

    @cached_property
    def strengths(self) -> Array:
        """exp(scores), summing to 1 in each component."""
        top = np.full(int(self._label.max()) + 1, -np.inf)
        np.fmax.at(top, self._label, self.scores)
        with np.errstate(under="ignore"):
            relative = np.exp(self.scores - top[self._label])
            return read_only(relative / np.bincount(self._label, relative)[self._label])

    @cached_property
    def rank(self) -> Array:
        """1 plus the number of items in the component that lead by more than 1e-7; 0 with no games."""
        return read_only(ranks(self.component, self.scores))

    @property
    def coef(self) -> dict[str, float]:
        """Each covariate's coefficient."""
        return dict(self._coef)

    @property
    def coef_stderr(self) -> dict[str, float]:
        """Each coefficient's standard error, under the model."""
        return dict(zip(self._coef, self._coef_stderr, strict=True))

    def predict(self, a: Any, b: Any, covariates: Mapping[str, ArrayLike] | None = None) -> Any:
        """The probability that a beats b.

        Parameters
        ----------
        a, b : label or array_like of labels
        covariates : mapping, optional
            Values by name; those omitted are 0.

        Returns
        -------
        float or numpy.ndarray
            NaN across components.
        """
        gap = self._gaps(*self._index.locate_pairs(a, b))
        for name, values in (covariates or {}).items():
            if name not in self._coef:
                raise DataError(f"unknown covariate {name!r}; this fit has {list(self._coef) or 'none'}")
            column = real_array(values, f"covariate {name!r}")
            if not np.isfinite(column).all() or (column.size > 1 and gap.size > 1 and column.shape != gap.shape):
                raise DataError(f"covariate {name!r} must be one finite number, or one for each pair")
            gap = gap + self._coef[name] * column
        with np.errstate(invalid="ignore", under="ignore"):
            return np.exp(-np.logaddexp(0, -gap))

    def elo(self, base: float = 1000, anchor: Any = None) -> Array:
        """Scores on the Elo scale: base + 400 / ln 10 x score.

        Parameters
        ----------
        base : float, optional
        anchor : label, optional
            The item to place at `base`. All ratings shift by the same amount.

        Returns
        -------
        numpy.ndarray
        """
        origin = 0.0 if anchor is None else self.scores[self._played(anchor)]
        return base + ELO_SCALE * (self.scores - origin)

    def stderr(self, reference: Any = None, kind: str = "model") -> Array:
        """Standard errors of the scores.

        Exact up to 3,000 items. Beyond, seeded probing continues until 95% of them should be within 2%, or for 512
        probes, which leaves at worst 95% within about 6%.

        Parameters
        ----------
        reference : label, optional
            Give the error of each score minus this item's (NaN in other components), not of the centred scores.
        kind : {"model", "sandwich"}, optional
            Take each game's variance from the fit, or from its observed residual.

        Returns
        -------
        numpy.ndarray
        """
        position = None if reference is None else self._played(reference)
        if (position, kind) not in self._errors:
            with using_threads():
                variance = self._fitted.covariance(kind).of_scores(position)
            defined = self.component >= 0 if position is None else self._label == self._label[position]
            self._errors[position, kind] = np.where(defined, np.sqrt(variance), np.nan)
        return self._errors[position, kind].copy()

    def interval(self, level: float = 0.95, kind: str = "model") -> tuple[Array, Array]:
        """A confidence interval for each centred score.

        Parameters
        ----------
        level : float, optional
        kind : {"model", "sandwich"}, optional

        Returns
        -------
        low, high : numpy.ndarray
        """
        margin = normal_quantile(level) * self.stderr(kind=kind)
        return self.scores - margin, self.scores + margin

    def rank_interval(self, level: float = 0.95, kind: str = "model") -> tuple[Array, Array]:
        """Intervals for the ranks that hold for all items at once, with at least the given probability.

        Parameters
        ----------
        level : float, optional
        kind : {"model", "sandwich"}, optional

        Returns
        -------
        low, high : numpy.ndarray
            The best and the worst rank; 0 for an item with no games.
        """
        return rank_intervals(self.component, self.scores, self.stderr(kind=kind), level)

    def difference(self, a: Any, b: Any, kind: str = "model") -> tuple[Any, Any]:
        """The gap between two scores, with its exact standard error at any size.

        Parameters
        ----------
        a, b : label or array_like of labels
        kind : {"model", "sandwich"}, optional

        Returns
        -------
        gap, stderr : float or numpy.ndarray
            NaN across components.
        """
        first, second = self._index.locate_pairs(a, b)
        gap = self._gaps(first, second)
        variance, linked = np.full(gap.shape, np.nan), ~np.isnan(gap)
        with using_threads():
            variance[linked] = self._fitted.covariance(kind).of_gaps(first[linked], second[linked])
        return gap[()], np.sqrt(variance)

    def suggest_pairs(self, count: int) -> tuple[Array, Array]:
        """The single games that would most reduce the total variance of the scores.

        The first pairs connect the components. Each later one allows for those before it, and may repeat one.

        Parameters
        ----------
        count : int

        Returns
        -------
        a, b : numpy.ndarray
            Labels.
        """
        require_count(count=count)
        with using_threads():
            a, b = suggest(self._fitted.information(), np.nan_to_num(self.scores), count)
        return self.items[a], self.items[b]

    def to_frame(self, backend: str = "polars") -> Any:
        """The leaderboard: the largest component first, best first within each, and items with no games last.

        Parameters
        ----------
        backend : {"polars", "pandas"}, optional

        Returns
        -------
        DataFrame
            With `item`, `score`, `strength`, `rank` and `component`.
        """
        if backend not in ("polars", "pandas"):
            raise DataError(f'backend must be "polars" or "pandas", not {backend!r}')
        order = self._best_first
        columns = {"score": self.scores, "strength": self.strengths, "rank": self.rank, "component": self.component}
        labels = self.items[order].tolist() if self.items.dtype.kind in "OU" else self.items[order]
        return import_module(backend).DataFrame(
            {"item": labels} | {name: each[order] for name, each in columns.items()}
        )

    @cached_property
    def _index(self) -> Index:
        return Index(self.items)

    @cached_property
    def _errors(self) -> dict[tuple[int | None, str], Array]:
        return {}

    @cached_property
    def _coef_stderr(self) -> list[float]:
        if not self._coef:
            return []
        with using_threads():
            return (np.sqrt(self._fitted.covariance("model").of_coefficients()) / self._fitted.scales).tolist()

    @cached_property
    def _best_first(self) -> Array:
        return np.lexsort((-self.scores, self.rank, self.component, self.component < 0))

    @property
    def _fitted(self) -> Model:
        if self._model is None:
            raise DataError(
                "standard errors, intervals and suggestions need the pairs, which this fit left on the workers; "
                "raise max_local_pairs"
            )
        return self._model

    def _gaps(self, a: Array, b: Array) -> Array:
        return np.where(self._label[a] == self._label[b], self.scores[a] - self.scores[b], np.nan)

    def _played(self, label: Any) -> int:
        position = self._index.locate(label)
        if position.ndim or np.isnan(self.scores[position]):
            raise DataError(f"{label!r} is not one item that has played")
        return int(position)

    def _summary(self) -> tuple[str, list[list[str]], list[str]]:
        """A title, the top rows under their header, and closing notes."""
        top, components = self._best_first[:_ROWS_SHOWN], int(self.component.max()) + 1
        title = f"Result: {len(self.items):,} items, method={self.method}, prior={self.prior:g}"
        rows = [[str(self.rank[i] or "-"), printable(self.items[i]), f"{self.scores[i]:z.4f}"] for i in top]
        notes = [f"... {len(self.items) - len(top):,} more"] * (len(self.items) > len(top))
        notes += [f"{components:,} components, each ranked by itself"] * (components > 1)
        notes += [f"{printable(name)}: {value:+.4g}" for name, value in self._coef.items()]
        return title, [["rank", "item", "score"], *rows], notes

    def __repr__(self) -> str:
        title, rows, notes = self._summary()
        width = max(len(item) for _, item, _ in rows)
        return "\n".join([title, *(f"{rank:>5}  {item:<{width}}  {score:>9}" for rank, item, score in rows), *notes])

    def _repr_html_(self) -> str:
        title, rows, notes = self._summary()
        body = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(["th"] + ["td"] * len(rows), rows, strict=False)
        )
        # The classes stop a notebook from typesetting dollar signs in labels.
        table = f"<table><caption>{title}</caption>{body}</table><p>{'<br>'.join(map(html.escape, notes))}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, items=read_only(state["items"]), scores=read_only(state["scores"]))


def build_result(
    items: Array,
    method: str,
    prior: float,
    estimate: Estimate,
    model: Model | None,
    covariates: Sequence[str],
    seconds: dict[str, float],
    rounds: int = 0,
) -> Result:
    """Mark the items that never played, and warn if the rest fall apart."""
    scores, components = estimate.scores, estimate.components
    if components.count > 1:
        scores = np.where(components.sizes[components.label] > 1, scores, np.nan)
        if (count := np.count_nonzero(components.sizes > 1)) > 1:
            warn(
                f"the comparisons fall into {count:,} disconnected components (the largest has "
                f"{components.sizes.max():,} items); scores and ranks are comparable only within one"
            )
    effort = estimate.iterations, estimate.newton_steps, estimate.residual
    info = Info(*effort, estimate.preconditioner, estimate.levels, seconds, rounds)
    coef = dict(zip(covariates, estimate.coefficients.tolist(), strict=True))
    return Result(read_only(items), read_only(scores), method, prior, info, components.label, coef, model)
