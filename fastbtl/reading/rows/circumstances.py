"""What a row may hold in any shape of table: its weights, its categories and its date."""

from collections.abc import Iterator

import polars as pl

from fastbtl.compute.arrays import Floats
from fastbtl.data.columns import CATEGORIES
from fastbtl.data.dates import days
from fastbtl.reading.rows.cells import Cells, derived, require_none
from fastbtl.support.wording import offering


def circumstances(cells: Cells) -> Iterator[tuple[str, pl.Series | Floats]]:
    """Give each under the name of its role, and first each "row"'s number in the table."""
    request = cells.request
    yield "row", cells.series(derived("row"))
    for role, (name, *_) in request.roles.items():
        if role in ("weights", "sampling_weights"):
            yield role, cells.counts(name)
        elif role in CATEGORIES:
            yield role, cells.series(name)
    if request.cluster is not None:
        require_none(~cells.is_filled(request.cluster), cells.series(request.cluster), "; each row needs its cluster")
    if request.date is not None:
        with offering("date_format"):
            dates = days(cells.series(request.date), request.date_format)
        yield "date", dates
