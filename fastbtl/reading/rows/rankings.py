"""Tables with one row a finisher, or one row a choice."""

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import renumbered
from fastbtl.reading.rows.cells import Cells, require_none
from fastbtl.reading.rows.doubts import doubts, watched, with_counts
from fastbtl.reading.rows.pooling import Found
from fastbtl.reading.rows.verdicts import NO_RESULT
from fastbtl.text import counted
from fastbtl.wording import option


def read_finishers(cells: Cells) -> Found:
    request = cells.request
    position = cells.numbers(request.position)
    is_placed = ~np.isnan(position) & cells.is_filled(request.entrant)
    with cells.only(is_placed) as placed:
        spellings = placed.series(request.event)
        require_none(spellings.is_null(), spellings, "; each row needs its event")
        # Case does not tell events apart, nor do spaces, unless they are between numbers.
        names = as_text(spellings).str.normalize("NFKC").str.to_lowercase().str.replace_all(r"(\d)\s+(\d)", "${1}_${2}")
        event = distinct(names.str.replace_all(r"\s", "")).codes
        found = _finishers(placed, event, position[is_placed])
    joined = spellings.n_unique() - found.frame["event"].n_unique()
    note = f"joined {counted(joined, 'event')} to others whose names differ only in spaces or case"
    notes = (note, *found.notes) if joined else found.notes
    return found._replace(skipped=len(cells.frame) - len(event), notes=notes)


def read_choices(cells: Cells) -> Found:
    """A choice is an event in which the chosen item comes first, and the others share second place."""
    request = cells.request
    is_chosen = np.column_stack([cells.agree(request.chosen, name) for name in request.shown])
    is_made = np.asarray(is_chosen.any(axis=1))
    is_strange = ~is_made & ~cells.is_among(request.chosen, NO_RESULT)
    require_none(is_strange, cells.series(request.chosen), ", which is not among those shown")
    with cells.only(is_made) as made:
        offers = made.frame.select(pl.col(request.shown)).unpivot()["value"]
        event, column = np.nonzero(np.column_stack(list(map(made.is_filled, request.shown))))
        entrants = offers.gather(column * len(made.frame) + event).alias(str(request.chosen))
        by_offer = made._replace(frame=made.frame[event].with_columns(entrants))
        with renumbered(event):
            found = _finishers(by_offer, event, np.where(is_chosen[is_made][event, column], 1.0, 2.0))
    return found._replace(skipped=len(cells.frame) - len(made.frame))


def _finishers(cells: Cells, event: Ints, position: Floats) -> Found:
    """An entrant who is in an event twice, as after changing cars, keeps the better place."""
    cells = with_counts(cells)
    request = cells.request
    entrants = cells.labels(request.entrant or request.chosen)
    entries = pl.DataFrame({"event": event, "entrant": entrants, "position": position})
    is_best = entries.select(pl.col("position").rank("ordinal").over("event", "entrant") == 1).to_series().to_numpy()
    for name in watched(cells, "edition"):  # in different years, those were two events of one name
        editions = entries.select(pl.lit(cells.series(name)).n_unique().over("event", "entrant")).to_series()
        remedy = f"give each event a name of its own, or keep one {name} with {option('where')}"
        require_none(editions > 1, cells.series(request.event), f", which recurs with another {name}; {remedy}")
    if request.weights is not None:
        entries = entries.with_columns(weights=cells.counts(request.weights))
        weights = entries.select(pl.col("weights").n_unique().over("event")).to_series()
        require_none(weights > 1, cells.series(request.weights), ", but differs within its event")
    notes = []
    if repeats := int((~is_best).sum()):
        notes.append(f"dropped {counted(repeats, 'row')} of entrants twice in one event; the best place counts")
    if alone := int((np.bincount(event[is_best]) == 1).sum()):
        notes.append(f"passed over {counted(alone, 'event')} with only one entrant")
    return Found(entries.filter(is_best), request, notes=(*notes, *doubts(cells, entries)))
