"""The outcome of a fit, and what can be asked of it."""

import html
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.checks import real_array, require_count
from fastbtl.compute.arrays import Floats, Ints, Labels, read_only
from fastbtl.design.suggestions import suggest
from fastbtl.errors import DataError
from fastbtl.inference.noise import Kind
from fastbtl.inference.ranks import best_first, normal_quantile, rank_intervals, ranks, strengths
from fastbtl.results.fit import Fit, Info
from fastbtl.results.uncertainty import Uncertainty
from fastbtl.text import printable

ELO_SCALE = 400 / np.log(10)
_ROWS_SHOWN = 10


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

    _fit: Fit

    @property
    def items(self) -> Labels:
        return read_only(self._fit.rows.items)

    @cached_property
    def scores(self) -> Floats:
        return read_only(self._fit.scores(np.arange(len(self.items))))

    @property
    def method(self) -> str:
        return self._fit.spec.method

    @property
    def prior(self) -> float:
        return self._fit.spec.precision

    @property
    def info(self) -> Info:
        return self._fit.info

    @property
    def component(self) -> Ints:
        """Each item's connected component: 0 is the largest, ties going to the first item; -1 with no games."""
        return self._fit.component

    @cached_property
    def strengths(self) -> Floats:
        """exp(scores), summing to 1 in each component."""
        return read_only(strengths(self.component, self.scores))

    @cached_property
    def rank(self) -> Ints:
        """1 plus the number of items in the component that lead by more than 1e-7; 0 with no games."""
        return read_only(ranks(self.component, self.scores))

    @property
    def coef(self) -> dict[str, float]:
        """Each covariate's coefficient."""
        return self._fit.coef

    @property
    def coef_stderr(self) -> dict[str, float]:
        """Each coefficient's standard error, under the model."""
        return self._fit.by_covariate(np.sqrt(self._uncertainty.of_extras("model")))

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
        first, second = self._fit.index.locate_pairs(a, b)
        gap = self._fit.gaps(first.ravel(), second.ravel()).reshape(first.shape)
        for name, values in (covariates or {}).items():
            if name not in self.coef:
                raise DataError(f"unknown covariate {name!r}; this fit has {list(self.coef) or 'none'}")
            column = real_array(values, f"covariate {name!r}")
            if not np.isfinite(column).all() or (column.size > 1 and gap.size > 1 and column.shape != gap.shape):
                raise DataError(f"covariate {name!r} must be one finite number, or one for each pair")
            gap = gap + self.coef[name] * column
        return self._fit.likelihood.chances(gap.ravel(), self._fit.own).share.reshape(gap.shape)[()]

    def elo(self, base: float = 1000, anchor: Any = None) -> Floats:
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

    def stderr(self, reference: Any = None, kind: Kind = "model") -> Floats:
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
        return np.sqrt(self._uncertainty.of_scores(kind, None if reference is None else self._played(reference)))

    def interval(self, level: float = 0.95, kind: Kind = "model") -> tuple[Floats, Floats]:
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

    def rank_interval(self, level: float = 0.95, kind: Kind = "model") -> tuple[Floats, Floats]:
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

    def difference(self, a: Any, b: Any, kind: Kind = "model") -> tuple[Any, Any]:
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
        first, second = self._fit.index.locate_pairs(a, b)
        gap = self._fit.gaps(first.ravel(), second.ravel()).reshape(first.shape)
        variance, linked = np.full(gap.shape, np.nan), ~np.isnan(gap)
        variance[linked] = self._uncertainty.of_gaps(kind, first[linked], second[linked])
        return gap[()], np.sqrt(variance)

    def suggest_pairs(self, count: int) -> tuple[Floats, Floats]:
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
        with self._uncertainty.working():
            a, b = suggest(self._uncertainty.information.system, np.nan_to_num(self.scores), count)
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
        order = best_first(self.component, self.scores)
        columns = {"score": self.scores, "strength": self.strengths, "rank": self.rank, "component": self.component}
        labels = self.items[order].tolist() if self.items.dtype.kind in "OU" else self.items[order]
        return import_module(backend).DataFrame(
            {"item": labels} | {name: each[order] for name, each in columns.items()}
        )

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return Uncertainty(self._fit)

    def _played(self, label: Any) -> int:
        position = self._fit.index.locate(label)
        if position.ndim or np.isnan(self.scores[position]):
            raise DataError(f"{label!r} is not one item that has played")
        return int(position)

    def _summary(self) -> tuple[str, list[list[str]], list[str]]:
        """A title, the top rows under their header, and closing notes."""
        top, components = best_first(self.component, self.scores)[:_ROWS_SHOWN], int(self.component.max()) + 1
        title = f"Result: {len(self.items):,} items, method={self.method}, prior={self.prior:g}"
        rows = [[str(self.rank[i] or "-"), printable(self.items[i]), f"{self.scores[i]:z.4f}"] for i in top]
        notes = [f"... {len(self.items) - len(top):,} more"] * (len(self.items) > len(top))
        notes += [f"{components:,} components, each ranked by itself"] * (components > 1)
        notes += [f"{printable(name)}: {value:+.4g}" for name, value in self.coef.items()]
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

    def __getstate__(self) -> dict[str, object]:
        return {"_fit": self._fit}


def fit_of(result: Result) -> Fit:
    return result._fit  # noqa: SLF001


def uncertainty_of(result: Result) -> Uncertainty:
    return result._uncertainty  # noqa: SLF001
