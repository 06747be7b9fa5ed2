"""Tables with one row a finisher, or one row a choice, which is a ranking of one item above the rest."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.data.series import as_text, distinct
from fastbtl.errors import RowError, renumbered
from fastbtl.reading.request import Request
from fastbtl.reading.rows.cells import Cells, require_none
from fastbtl.reading.rows.checked import CheckedTable
from fastbtl.reading.rows.circumstances import circumstances
from fastbtl.reading.rows.doubts import doubts, unused, with_counts
from fastbtl.reading.rows.numbers import BLANKS
from fastbtl.reading.rows.teams import plain_ids, roles_of_members, with_teams
from fastbtl.reading.rows.verdicts import NO_RESULT, as_code
from fastbtl.support.text import few, how_many
from fastbtl.support.wording import by_interface, option, spelled

_LAST = float(np.finfo(float).max) / 2  # a position behind every other


def read_finishers(cells: Cells) -> CheckedTable:
    """Read one row a finisher. A row with no position or no entrant is skipped."""
    cells, notes = with_teams(cells, "entrant")
    request = cells.request
    position = np.ones(len(cells.frame)) if request.is_fixtures else _positions(cells)
    is_placed = ~np.isnan(position) & (cells.has_side("entrant") | request.is_fixtures)
    with cells.only(is_placed) as placed:
        spellings = placed.series(request.event)
        require_none(spellings.is_null(), spellings, "; each row needs its event")
        events = _folded(spellings)
        roles, of_roles = roles_of_members(placed, events)
        checked = _ranked(placed, placed.side("entrant"), distinct(events).codes, position[is_placed])
    notes += [*of_roles, *checked.notes]
    if joined := spellings.n_unique() - events.n_unique():
        notes.append(f"joined {how_many(joined, 'event')} to others whose names differ only in spaces or case")
    if (position < 1).any():
        notes.append(
            f"a position below 1 is taken to be ahead of 1; if it marks those who did not finish, {_last('0')}"
        )
    has_blanks = not request.is_fixtures and bool(cells.words(request.position) & BLANKS.difference(_meanings(request)))
    if not request.is_fixtures:
        notes += _codes_for_another_column(cells)
    remedy = f"; if a blank position is behind all the others, {_last('')}" if has_blanks else ""
    skipped = len(cells.frame) - len(events)
    return checked._replace(skipped=skipped, remedy_for_skipped=remedy, notes=tuple(notes), roles=roles)


def _last(value: str) -> str:
    return "pass " + by_interface(f'codes={{"{value}": "last"}}', f"--code {value}=last")


def _meanings(request: Request) -> dict[float | str, str]:
    """A code for a blank, or for NaN, serves every spelling of a blank that has none of its own."""
    meanings = {as_code(value): meaning for value, meaning in request.codes}
    of_blank = meanings.get("", meanings.get("nan"))
    return meanings if of_blank is None else {**dict.fromkeys(BLANKS, of_blank), **meanings}


def _codes_for_another_column(cells: Cells) -> list[str]:
    """Where a position is blank and no code is ever used, a column such as a status most likely has the words."""
    request = cells.request
    words = cells.words(request.position)
    coded = [value for value, _ in request.codes if as_code(value) not in BLANKS]
    if not coded or not words & BLANKS or set(map(as_code, words)) & set(map(as_code, coded)):
        return []
    return [
        f"{option('codes')} reads only {request.position!r}, which never holds {few(coded)}; "
        f"to leave rows out by another column, pass {option('where')}"
    ]


def _positions(cells: Cells) -> Floats:
    """Read the positions, with NaN for a row to skip. Those that the codes put last are all tied."""
    request = cells.request
    column = distinct(cells.series(request.position))
    meanings = _meanings(request)
    meaning = np.array([meanings.get(as_code(value), "") for value in column.values])[column.codes]
    position = np.where(meaning == "last", _LAST, np.nan)
    try:
        with cells.only(meaning == "") as uncoded:
            position[meaning == ""] = uncoded.numbers(request.position)
    except RowError as error:
        words = [value for value in column.values if as_code(value) not in {*meanings, *BLANKS}]
        words = [value for value in words if isinstance(as_code(value), str)]
        if not words:
            raise
        codes = by_interface(f"codes={{{words[0]!r}: 'last'}}", option("codes", f"{words[0]}=last"))
        remedy = f"The words seen are {few(words, 8)}; say what each means with {codes}, or skip"
        raise RowError(error.row, f"{error.cause}. {remedy}") from None
    return position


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
        checked = _ranked(by_offer, by_offer.labels(request.chosen), row, position)
    notes = (*checked.notes, "among choices, NA is taken as a blank") if had_na else checked.notes
    return checked._replace(skipped=int((~is_made).sum()), notes=notes)


def _with_plain_offers(cells: Cells) -> tuple[Cells, bool]:
    """Undo what blanks cause: pandas writes the id 7 as 7.0, and R writes a blank as NA. Tell if there was an NA."""
    names = {str(cells.request.chosen), *cells.request.shown}
    text = pl.col([name for name in names if cells.series(name).dtype == pl.String])
    has_na = any(cells.frame.select(text.eq("NA").any()).to_numpy().flat)
    plain = plain_ids(text).replace("NA", None)
    return cells._replace(frame=cells.frame.with_columns(plain)), has_na


def _ranked(cells: Cells, entrants: pl.Series, event: Ints, position: Floats) -> CheckedTable:
    """Check the entries of events. An entrant who is in one twice, as after changing cars, keeps the better place."""
    request = cells.request
    entries = pl.DataFrame({"event": event, "entrant": entrants, "position": position})
    if not request.is_fixtures:
        cells = with_counts(cells)
        _refuse_shared_names(cells, entries)
    entries = entries.with_columns(**dict(_circumstances_of_events(cells, entries["event"])))
    is_kept, notes = _first_entries(entries)
    if request.is_fixtures:
        require_none(~is_kept, cells.series(request.entrant), ", which is in its event twice")
        return CheckedTable(entries, request)
    if alone := int((np.bincount(event[is_kept]) == 1).sum()):
        notes.append(f"passed over {how_many(alone, 'event')} with only one entrant")
    return CheckedTable(entries.filter(is_kept), cells.request, notes=(*doubts(cells, entries), *notes))


def _circumstances_of_events(cells: Cells, event: pl.Series) -> Iterator[tuple[str, pl.Series]]:
    for role, values in circumstances(cells):
        column = pl.Series(values)
        if role != "row":
            first = pl.DataFrame({role: column, "event": event}).select(pl.col(role).first().over("event"))[role]
            given = cells.series(getattr(cells.request, role))
            require_none(column.ne_missing(first), given, ", but differs within its event")
        yield role, column


def _first_entries(entries: pl.DataFrame) -> tuple[Mask, list[str]]:
    """Tell which entries count, with a warning for each kind that does not."""
    entrant = pl.col("entrant")
    has_repeat = np.zeros(len(entries), bool)
    if entries["entrant"].dtype == pl.List:
        has_repeat = entries.select(entrant.list.n_unique() < entrant.list.len()).to_series().to_numpy()
        entrant = entrant.list.sort()
    is_best = entries.select(pl.col("position").rank("ordinal").over("event", entrant) == 1).to_series().to_numpy()
    notes = []
    if repeats := int((~is_best).sum()):
        notes.append(f"dropped {how_many(repeats, 'row')} of entrants twice in one event; the best place counts")
    if has_repeat.any():
        notes.append(f"dropped {how_many(int(has_repeat.sum()), 'row')} with the same member twice in one entrant")
    return is_best & ~has_repeat, notes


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
