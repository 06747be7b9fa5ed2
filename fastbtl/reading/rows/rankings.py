"""Tables with one row a finisher, or one row a choice, which is a ranking of one item above the rest."""

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import renumbered
from fastbtl.reading.rows.cells import Cells, require_none
from fastbtl.reading.rows.doubts import doubts, unused, with_counts
from fastbtl.reading.rows.pooling import CheckedTable
from fastbtl.reading.rows.verdicts import NO_RESULT
from fastbtl.support.text import how_many
from fastbtl.support.wording import option, spelled


def read_finishers(cells: Cells) -> CheckedTable:
    """Read one row a finisher. A row with no position or no entrant is skipped."""
    request = cells.request
    position = cells.numbers(request.position)
    is_placed = ~np.isnan(position) & cells.is_filled(request.entrant)
    with cells.only(is_placed) as placed:
        spellings = placed.series(request.event)
        require_none(spellings.is_null(), spellings, "; each row needs its event")
        events = _folded(spellings)
        checked = _ranked(placed, distinct(events).codes, position[is_placed])
    notes = list(checked.notes)
    if joined := spellings.n_unique() - events.n_unique():
        notes.append(f"joined {how_many(joined, 'event')} to others whose names differ only in spaces or case")
    if (position < 1).any():
        notes.append("a position below 1 is taken to be ahead of 1; if it marks those who did not finish, blank it")
    return checked._replace(skipped=len(cells.frame) - len(events), notes=tuple(notes))


def _folded(events: pl.Series) -> pl.Series:
    """Remove what does not tell events apart: case, and spaces unless they are between numbers."""
    names = as_text(events).str.normalize("NFKC").str.to_lowercase()
    return names.str.replace_all(r"(\d)\s+(\d)", "${1}_${2}").str.replace_all(r"\s", "")


def read_choices(cells: Cells) -> CheckedTable:
    """Read one row a choice, as an event in which the pick came first and the other offers tied for second."""
    cells, had_na = _with_plain_offers(cells)
    request = cells.request
    is_chosen = np.column_stack([cells.agree(request.chosen, name) for name in request.shown])
    is_made = np.asarray(is_chosen.any(axis=1))
    is_strange = ~is_made & ~cells.is_among(request.chosen, NO_RESULT)
    require_none(is_strange, cells.series(request.chosen), ", which is not among those shown")

    # Each offer gets a row of its own, with its label in the column of the pick.
    is_offered = np.column_stack([cells.is_filled(name) for name in request.shown]) & is_made[:, None]
    row, column = np.nonzero(is_offered)
    offers = cells.frame.select(pl.concat_list(request.shown)).to_series().explode().filter(is_offered.ravel())
    by_offer = cells._replace(frame=cells.frame[row].with_columns(offers.alias(str(request.chosen))))
    position = np.where(is_chosen[row, column], 1.0, 2.0)
    with renumbered(row):
        checked = _ranked(by_offer, row, position)
    notes = (*checked.notes, "among choices, NA is taken as a blank") if had_na else checked.notes
    return checked._replace(skipped=int((~is_made).sum()), notes=notes)


def _with_plain_offers(cells: Cells) -> tuple[Cells, bool]:
    """Undo what blanks cause: pandas writes the id 7 as 7.0, and R writes a blank as NA. Tell if there was an NA."""
    names = {str(cells.request.chosen), *cells.request.shown}
    text = pl.col([name for name in names if cells.series(name).dtype == pl.String])
    has_na = any(cells.frame.select(text.eq("NA").any()).to_numpy().flat)
    plain = text.str.replace(r"^(\d+)\.0$", "$1").replace("NA", None)
    return cells._replace(frame=cells.frame.with_columns(plain)), has_na


def _ranked(cells: Cells, event: Ints, position: Floats) -> CheckedTable:
    """Check the entries of events. An entrant who is in one twice, as after changing cars, keeps the better place."""
    cells = with_counts(cells)
    request = cells.request
    entrants = cells.labels(request.entrant or request.chosen)
    entries = pl.DataFrame({"event": event, "entrant": entrants, "position": position})
    is_best = entries.select(pl.col("position").rank("ordinal").over("event", "entrant") == 1).to_series().to_numpy()
    _refuse_shared_names(cells, entries)
    if request.weights is not None:
        entries = entries.with_columns(weights=cells.counts(request.weights))
        differs = _varies(entries["weights"], entries["event"])
        require_none(differs, cells.series(request.weights), ", but differs within its event")
    notes = list(doubts(cells, entries))
    if repeats := int((~is_best).sum()):
        notes.append(f"dropped {how_many(repeats, 'row')} of entrants twice in one event; the best place counts")
    if alone := int((np.bincount(event[is_best]) == 1).sum()):
        notes.append(f"passed over {how_many(alone, 'event')} with only one entrant")
    return CheckedTable(entries.filter(is_best), request, notes=tuple(notes))


def _refuse_shared_names(cells: Cells, entries: pl.DataFrame) -> None:
    """Refuse a name that an unused column shows to stand for two events, or for two entrants."""
    event, entrant, position = entries.get_columns()
    for name in unused(cells, "edition"):
        has_won = entries.select(pl.col("position") == pl.col("position").min().over("event")).to_series()
        has_two_winners = has_won & _varies(cells.series(name), event, position)
        is_doubled = has_two_winners | _varies(cells.series(name), event, entrant)
        remedy = f"give each event a name of its own, or keep one {name} with {option('where')}"
        require_none(is_doubled, cells.series(cells.request.event), f", which recurs with another {name}; {remedy}")
    for name in unused(cells, "entrant"):
        remedy = f", but the name has several; pass {spelled(entrant=name)}"
        require_none(_varies(cells.series(name), entrant), cells.series(name), remedy)


def _varies(values: pl.Series, *keys: pl.Series) -> pl.Series:
    """Tell for each row whether the values differ among the rows that have its keys."""
    frame = pl.DataFrame([values.alias("values"), *keys])
    return frame.select(pl.col("values").n_unique().over(frame.columns[1:]) > 1).to_series()
