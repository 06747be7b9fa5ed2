"""The leaderboard. Every frame, table, page and plot shows this one."""

from importlib import import_module
from numbers import Real
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Label, Mask
from fastbtl.data.columns import as_dates, days_of
from fastbtl.errors import DataError, warn
from fastbtl.inference.ranks import normal_quantile, ranks, strengths
from fastbtl.model.elo import ELO_BASE
from fastbtl.results.uncertainty import Kind
from fastbtl.results.view import RanksBy, View
from fastbtl.support.checks import require_choice, require_fraction
from fastbtl.support.wording import option

Backend = Literal["polars", "pandas"]
Table = dict[str, np.ndarray]


class BoardOptions(NamedTuple):
    """The keywords of `Result.to_frame`."""

    intervals: bool = False
    elo: bool = False
    counts: bool = False
    level: float = 0.95
    kind: Kind | None = None
    anchor: Label | None = None
    min_games: float = 0
    active_since: object = None
    versus: View | None = None
    ranks_by: RanksBy = "scores"

    def check(self) -> None:
        require_fraction(level=self.level)
        require_choice(get_args(RanksBy), ranks_by=self.ranks_by)
        if not (isinstance(self.min_games, Real) and float(self.min_games) >= 0):
            raise DataError(f"{option('min_games')} must be a number from 0 up, not {self.min_games!r}")


class Board(NamedTuple):
    """Columns in the order of the rows, which are the items at `positions`."""

    columns: Table
    positions: Ints
    view: View
    wanted: BoardOptions


def position_of(view: View, label: Label) -> int:
    position = view.fit.named_index.locate(label)
    if position.ndim or np.isnan(view.scores[position]):
        raise DataError(f"{label!r} is not one item that has played")
    return int(position)


def _shown(view: View, wanted: BoardOptions) -> Mask:
    shown = view.ledger.games >= wanted.min_games * (1 - 1e-12) if wanted.min_games else np.ones(len(view.scores), bool)
    if wanted.active_since is None or not len(view.ledger.last_day):
        return shown
    return shown & (view.ledger.last_day >= days_of(wanted.active_since, "active_since"))


def build_board(view: View, wanted: BoardOptions) -> Board:
    wanted.check()
    if wanted.active_since is not None and not len(view.ledger.last_day):
        raise DataError(f"{option('active_since')} needs a fit made with {option('date')}")
    shown, kind = _shown(view, wanted), view.uncertainty.checked(wanted.kind)
    scores = view.scores_among(shown)
    component = np.where(shown, view.component, -1)
    if wanted.anchor is not None:
        scores = scores - scores[position_of(view, wanted.anchor)]
    rank = ranks(component, scores)
    columns: Table = {
        "item": view.fit.rows.items,
        "score": scores,
        "strength": strengths(component, scores),
        "rank": rank,
        "component": component,
    }
    if wanted.intervals:
        columns["stderr"] = stderr = np.sqrt(view.variances_among(shown, kind))
        margin = view.uncertainty.widening(kind)(normal_quantile(wanted.level)) * stderr
        columns["low"], columns["high"] = scores - margin, scores + margin
        columns["rank_low"], columns["rank_high"] = view.rank_intervals(
            shown, scores, stderr, wanted.level, kind, wanted.ranks_by
        )
    if wanted.elo:
        ends = {"elo": "score"} | ({"elo_low": "low", "elo_high": "high"} if wanted.intervals else {})
        columns |= {name: ELO_BASE + view.fit.elo_per_score * columns[source] for name, source in ends.items()}
    if wanted.counts:
        ledger = view.ledger
        columns |= {"games": ledger.games, "wins": ledger.wins, "draws": ledger.draws, "losses": ledger.losses}
    if wanted.versus is not None:
        columns |= _changes(view, columns, wanted)
    if view.fit.rows.names is not None:
        columns["name"] = view.fit.rows.names
    if "date" in view.fit.rows.columns or (view.fit.rows.counted is not None and len(view.ledger.last_day)):
        columns["last_played"] = as_dates(view.ledger.last_day)
    order = np.lexsort((-scores, rank, component, component < 0))
    order = order[shown[order]]
    return Board({name: values[order] for name, values in columns.items()}, order, view, wanted)


def _on_scale_of(view: View, earlier: View) -> Floats:
    """The earlier scores. Those of another model are converted through their Elo ratings."""
    if earlier.fit.spec.model == view.fit.spec.model:
        return earlier.scores
    return earlier.scores * (earlier.fit.elo_per_score / view.fit.elo_per_score)


def earlier_anchor_score(view: View, wanted: BoardOptions) -> float:
    """The anchor's score in the result given as `versus`; NaN if there is no anchor, or it had none there."""
    if wanted.anchor is None or (earlier := wanted.versus) is None:
        return np.nan
    anchor = view.fit.rows.items[[position_of(view, wanted.anchor)]]
    (position,) = earlier.fit.index.find_alike(anchor)
    return float(_on_scale_of(view, earlier)[position]) if position >= 0 else np.nan


def _less_mean(change: Floats, components: Ints) -> Floats:
    """`components` has a row for each of the two fits. Items that are linked in both are aligned together."""
    pieces = np.unique(components, axis=1, return_inverse=True)[1].ravel()
    return change - (np.bincount(pieces, change) / np.bincount(pieces))[pieces]


def _changes(view: View, columns: Table, wanted: BoardOptions) -> Table:
    """Against the earlier board under the same filters. The two are aligned at the anchor, or else on average."""
    earlier = cast(View, wanted.versus)
    position = earlier.fit.index.find_alike(view.fit.rows.items)
    change = np.where(position >= 0, columns["score"] - _on_scale_of(view, earlier)[position], np.nan)
    common = ~np.isnan(change) & (columns["rank"] > 0)
    if not np.isnan(anchor_score := earlier_anchor_score(view, wanted)):
        change += anchor_score
    elif common.any():
        components = np.array([columns["component"], earlier.component[position]])
        change[common] = _less_mean(change[common], components[:, common])
    elif columns["rank"].any():
        warn(f"no item on this board is in the result given as {option('versus')}")
    before = np.where(
        position >= 0, ranks(np.where(_shown(earlier, wanted), earlier.component, -1), earlier.scores)[position], 0
    )
    return {
        "score_change": change,
        "rank_change": np.ma.masked_array(before - columns["rank"], (before == 0) | (columns["rank"] == 0)),
    }


def as_frame(table: Table, backend: Backend = "polars") -> Any:
    """A masked value is a missing one."""
    if backend not in get_args(Backend):
        raise DataError(f'backend must be "polars" or "pandas", not {backend!r}')
    library = import_module(backend)

    def column(values: np.ndarray) -> object:
        if isinstance(values, np.ma.MaskedArray):
            return library.Series(values.tolist(), dtype="Int64" if backend == "pandas" else library.Int64)
        if values.dtype.kind not in "OU":
            return values
        return (
            library.Series(values.tolist(), dtype=library.String)
            if backend == "polars" and not any(values) and 0 not in values
            else values.tolist()
        )

    return library.DataFrame({name: column(values) for name, values in table.items()})
