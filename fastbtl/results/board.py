"""The leaderboard. Every frame, table, page and plot shows this one."""

from collections.abc import Iterator
from numbers import Real
from typing import Annotated, NamedTuple, get_args

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Label, Mask
from fastbtl.data.coded import factor
from fastbtl.data.columns import as_dates, days_of
from fastbtl.data.labels import Index
from fastbtl.errors import DataError, warn
from fastbtl.inference.ranks import ranks, strengths
from fastbtl.model.elo import ELO_BASE
from fastbtl.results.frames import Table
from fastbtl.results.rank_intervals import RanksBy, rank_intervals_among
from fastbtl.results.uncertainty import Kind
from fastbtl.results.variances import scores_among, variances_among
from fastbtl.results.view import View
from fastbtl.support.checks import require_choice, require_fraction
from fastbtl.support.options import About
from fastbtl.support.wording import option

_ROUNDING = 1e-12  # of a count of games
_AMONG_SHOWN = "Ranks, centred scores and their errors then refer to the items shown."


class BoardOptions(NamedTuple):
    """The keywords of `Result.to_frame`."""

    intervals: Annotated[
        bool,
        About("Add intervals for scores and ranks.", "They are `stderr`, `low`, `high`, `rank_low` and `rank_high`."),
    ] = False
    elo: Annotated[bool, About("Add Elo ratings.")] = False
    counts: Annotated[bool, About("Add games, wins, draws and losses.")] = False
    level: Annotated[float, About("The confidence of the intervals.", metavar="P")] = 0.95
    kind: Annotated[Kind | None, About("The kind of error behind the intervals.")] = None
    ranks_by: Annotated[
        RanksBy, About("What the intervals for ranks are built from; differences are tighter and slower.")
    ] = "scores"
    anchor: Annotated[
        Label | None, About("Shift every score, so that this item's is 0.", metavar="ITEM", type_name="label")
    ] = None
    min_games: Annotated[float, About("Leave out items with fewer games.", _AMONG_SHOWN, metavar="N")] = 0
    active_since: Annotated[
        object, About("Leave out items with no game since this day.", _AMONG_SHOWN, metavar="DATE", type_name="date")
    ] = None
    versus: Annotated[
        View | None,
        About(
            "Show the changes since an earlier result.",
            "They are `score_change` and `rank_change`, and positive is up. The two fits are aligned at the `anchor`, "
            "or else on the mean of their common items.",
            of_flag="Give a file that --save wrote.",
            metavar="RESULT",
            type_name="Result",
        ),
    ] = None

    def check(self) -> None:
        require_fraction(level=self.level)
        require_choice(get_args(RanksBy), ranks_by=self.ranks_by)
        if self.kind is not None:
            require_choice(get_args(Kind), kind=self.kind)
        if not (isinstance(self.min_games, Real) and float(self.min_games) >= 0):
            raise DataError(f"{option('min_games')} must be a number from 0 up, not {self.min_games!r}")


class Board(NamedTuple):
    """The `columns` are in the order of the rows, which are the items at `positions`.

    `is_probed` tells whether its errors were estimated by probing.
    """

    columns: Table
    positions: Ints
    view: View
    options: BoardOptions
    is_probed: bool = False

    @property
    def ranked(self) -> Ints:
        """The positions of the items that have a rank, which are in the first rows."""
        return self.positions[self.columns["rank"] > 0]

    @property
    def size_of_first_component(self) -> int:
        component = self.columns["component"]
        return int(np.count_nonzero(component == component[:1]))

    @property
    def has_several_components(self) -> bool:
        """Whether some items are ranked apart for another reason than their role."""
        return len(set(self.columns["component"].tolist()) - {-1}) > self.view.fit.role_count

    def main_components(self) -> dict[Label | None, Ints]:
        """Find the rows of the first component of each role. The role is None where there are not several."""
        component = self.columns["component"]
        has_roles = self.view.fit.role_count > 1
        main: dict[Label | None, Ints] = {}
        for number, first_row in zip(*np.unique(component, return_index=True), strict=True):
            role = self.columns["role"][first_row] if has_roles else None
            if number >= 0 and role not in main:
                main[role] = np.flatnonzero(component == number)
        return main

    def leaders(self, top: int | None) -> "Board":
        """Keep the top rows, or those of each role if items have roles."""
        rows = np.arange(len(self.positions))
        if "role" in self.columns:
            _, role = factor(self.columns["role"])
            rows = np.sort([row for code in np.unique(role) for row in rows[role == code][:top]]).astype(int)
        else:
            rows = rows[:top]
        columns = {name: values[rows] for name, values in self.columns.items()}
        return self._replace(columns=columns, positions=self.positions[rows])


def position_of(view: View, label: Label) -> int:
    position = view.fit.named_index.locate(label)
    if position.ndim or np.isnan(view.scores[position]):
        raise DataError(f"{label!r} is not one item that has played")
    return int(position)


def build_board(view: View, options: BoardOptions) -> Board:
    options.check()
    if options.active_since is not None and view.ledger.last_day is None:
        raise DataError(f"{option('active_since')} needs a fit made with {option('date')}")
    kind = view.uncertainty.checked(options.kind)
    shown = shown_items(view, options)
    columns = _ranking(view, shown, options.anchor)
    is_probed = False
    if options.intervals:
        variances, is_probed = variances_among(view, shown, kind)
        columns |= _intervals(view, shown, columns["score"], np.sqrt(variances), options)
    if options.elo:
        columns |= _elo_ratings(view, columns)
    if options.counts:
        columns |= {name: getattr(view.ledger, name) for name in ("games", "wins", "draws", "losses")}
    if options.versus is not None:
        columns |= _changes(view, options.versus, columns, options)
    columns |= _names_and_dates(view)
    component = columns["component"]
    order = np.lexsort((-columns["score"], columns["rank"], component, component < 0))
    order = order[shown[order]]
    return Board({name: values[order] for name, values in columns.items()}, order, view, options, is_probed)


def group_views(view: View, earlier: View | None) -> Iterator[tuple[Label, View, View | None]]:
    """Yield each group's name and view, unless the view is already of one group.

    The third of each is `earlier` in the same group, or `earlier` itself if it has no such group.
    """
    if view.group is not None:
        return
    groups = view.fit.groups
    earlier_codes = np.full(len(groups), -1) if earlier is None else Index(earlier.fit.groups).find_alike(groups)
    for code, (name, earlier_code) in enumerate(zip(groups.tolist(), earlier_codes.tolist(), strict=True)):
        versus = earlier.in_group(earlier_code) if earlier is not None and earlier_code >= 0 else earlier
        yield name, view.in_group(code), versus


def shown_items(view: View, options: BoardOptions) -> Mask:
    """Mark the items that pass the board's filters."""
    shown = np.ones(len(view.scores), bool)
    if options.min_games:
        shown &= view.ledger.games >= options.min_games * (1 - _ROUNDING)
    if options.active_since is not None and view.ledger.last_day is not None:
        shown &= view.ledger.last_day >= days_of(options.active_since, "active_since")
    return shown


def _ranking(view: View, shown: Mask, anchor: Label | None) -> Table:
    scores = scores_among(view, shown)
    if anchor is not None:
        scores = scores - scores[position_of(view, anchor)]
    component = np.where(shown, view.component, -1)
    return {
        "item": view.fit.rows.items,
        "score": scores,
        "strength": strengths(component, scores),
        "rank": ranks(component, scores),
        "component": component,
    }


def _intervals(view: View, shown: Mask, scores: Floats, stderr: Floats, options: BoardOptions) -> Table:
    kind = view.uncertainty.checked(options.kind)
    margin = view.uncertainty.stderrs_to_each_side(options.level, kind) * stderr
    best, worst = rank_intervals_among(view, shown, scores, stderr, options.level, kind, options.ranks_by)
    return {"stderr": stderr, "low": scores - margin, "high": scores + margin, "rank_low": best, "rank_high": worst}


def _elo_ratings(view: View, columns: Table) -> Table:
    names = {"score": "elo", "low": "elo_low", "high": "elo_high"}
    return {elo: ELO_BASE + view.fit.elo_per_score * columns[name] for name, elo in names.items() if name in columns}


def _names_and_dates(view: View) -> Table:
    rows = view.fit.rows
    columns: Table = {}
    if rows.names is not None:
        columns["name"] = rows.names
    if rows.roles is not None:
        columns["role"] = rows.roles
    may_have_dates = "date" in rows.columns or rows.counted is not None  # which spares a plain board the ledger
    if may_have_dates and view.ledger.last_day is not None:
        columns["last_played"] = as_dates(view.ledger.last_day)
    return columns


def _on_scale_of(view: View, earlier: View) -> Floats:
    """Return the earlier scores. Those of another model are converted through their Elo ratings."""
    if earlier.fit.spec.model == view.fit.spec.model:
        return earlier.scores
    return earlier.scores * (earlier.fit.elo_per_score / view.fit.elo_per_score)


def earlier_anchor_score(view: View, options: BoardOptions) -> float:
    """Return the anchor's score in the result given as `versus`, or NaN if there is no such thing."""
    earlier = options.versus
    if options.anchor is None or earlier is None:
        return np.nan
    anchor = view.fit.rows.items[[position_of(view, options.anchor)]]
    (position,) = earlier.fit.index.find_alike(anchor)
    return float(_on_scale_of(view, earlier)[position]) if position >= 0 else np.nan


def _less_mean(change: Floats, components: Ints) -> Floats:
    """Centre the changes among items that are linked in both fits. `components` has a row for each fit."""
    pieces = np.unique(components, axis=1, return_inverse=True)[1].ravel()
    return change - (np.bincount(pieces, change) / np.bincount(pieces))[pieces]


def _changes(view: View, earlier: View, columns: Table, options: BoardOptions) -> Table:
    """Compare with the earlier board under the same filters. The two are aligned at the anchor, or else on average."""
    position = earlier.fit.index.find_alike(view.fit.rows.items)
    rank = columns["rank"]
    change = np.where(position >= 0, columns["score"] - _on_scale_of(view, earlier)[position], np.nan)
    is_common = ~np.isnan(change) & (rank > 0)
    anchor_score = earlier_anchor_score(view, options)
    if not np.isnan(anchor_score):
        change += anchor_score
    elif is_common.any():
        components = np.array([columns["component"], earlier.component[position]])
        change[is_common] = _less_mean(change[is_common], components[:, is_common])
    elif rank.any():
        warn(f"no item on this board is in the result given as {option('versus')}")
    earlier_ranks = ranks(np.where(shown_items(earlier, options), earlier.component, -1), earlier.scores)
    earlier_rank = np.where(position >= 0, earlier_ranks[position], 0)
    rank_change = np.ma.masked_array(earlier_rank - rank, mask=(earlier_rank == 0) | (rank == 0))
    return {"score_change": change, "rank_change": rank_change}
