"""Labels stay as they were typed. Point out those that may not be the items that they seem."""

import re
from collections.abc import Mapping

import polars as pl

from fastbtl.compute.arrays import Labels
from fastbtl.data.coded import Coded
from fastbtl.data.labels import Index, of_one_type
from fastbtl.data.rows import Rows
from fastbtl.data.series import series_of
from fastbtl.errors import warn
from fastbtl.support.text import few
from fastbtl.support.wording import option

# A spreadsheet's errors, and ids that it has rounded or formatted as amounts.
_DAMAGED = r"#[a-z0/]+[!?]|#n/a|\d\.\d+e\+\d+|\d\d+\.0|\d{1,3}(\s\d{3})+"
_BLANKS = "nan|n/?a|null|none|inf"  # which may be items, though not among numbers
# Each pattern is replaced in turn: spaces and quotes, dashes, and dots that are no decimal point.
_FOLDING = {r"[\s'\"\p{Pi}\p{Pf}]": "", r"\p{Pd}": "-", r"\.(\p{L})|\.0?$": "$1"}
_MOST_SHOWN = 3
_MARKS = ("&", "+", "/", ";", "|", ",", " and ")  # between the members of a team
PRINTED_LIST = r"^[\[(][^\[\]]*[\])]$"  # such as ['Ann', 'Bo']
_LABELS_SAMPLED = 500
_IN_EITHER_PLACE = 0.2  # of the first parts of labels. A maker before its model's name never comes second.


def warn_of_lookalikes(items: Labels, categories: Mapping[str, Coded]) -> None:
    """Warn of items that look like damaged cells, and of items, groups or judges that look like each other."""
    for kind, given in _labels_by_kind(items, categories).items():
        labels = series_of(given, "label")
        if labels.dtype != pl.String:
            continue
        if kind == "item":
            _warn_of_damage(labels)
        folded = _folded(labels)
        _warn_of_twins(kind, labels, folded, is_twin=~folded.is_first_distinct())


def warn_of_new_lookalikes(earlier: Rows, later: Rows) -> None:
    """Warn of items, groups or judges that only the later rows have, and that look like earlier ones."""
    of_later = _labels_by_kind(later.items, later.columns.categories)
    for kind, of_earlier in _labels_by_kind(earlier.items, earlier.columns.categories).items():
        if not len(of_earlier) or not len(of_later[kind]):
            continue
        known, given = of_one_type(of_earlier, of_later[kind])
        if isinstance(known[0], str):
            _warn_of_added_twins(kind, known, added=given[Index(known).find(given) < 0])


def _labels_by_kind(items: Labels, categories: Mapping[str, Coded]) -> dict[str, Labels]:
    return {"item": items} | {kind: categories[kind].values for kind in ("group", "judge") if kind in categories}


def _warn_of_added_twins(kind: str, known: Labels, added: Labels) -> None:
    if not len(added):
        return
    labels = series_of([*known.tolist(), *added.tolist()], "label")
    if labels.dtype != pl.String:  # text that is no valid Unicode
        return
    folded = _folded(labels)
    is_added = pl.int_range(len(labels), eager=True) >= len(known)
    _warn_of_twins(kind, labels, folded, is_twin=is_added & folded.is_in(folded[: len(known)].implode()))


def warn_of_lineups(items: Labels) -> None:
    """Warn where most labels look like several members with a mark between them."""
    labels = items[:: 1 + len(items) // _LABELS_SAMPLED].tolist()
    if not isinstance(labels[0], str):
        return
    if all(re.match(PRINTED_LIST, label) for label in labels):
        labels = [label[1:-1] for label in labels]
    for mark in _MARKS:
        teams = [[part.strip() for part in label.split(mark)] for label in labels if mark in label]
        if 2 * len(teams) <= len(labels):
            continue
        firsts = {team[0] for team in teams}
        others = {member for team in teams for member in team[1:]}
        if mark == "&" or len(firsts & others) > _IN_EITHER_PLACE * len(firsts):
            example = next(label for label in labels if mark in label)
            warn(
                f"each label such as {few([example])} is one item; to rank the members, pass {option('members', mark)}"
            )
            return


def _warn_of_damage(labels: pl.Series) -> None:
    are_mostly_numbers = 2 * labels.str.contains(r"^\d+$").sum() > len(labels)
    pattern = f"{_DAMAGED}|{_BLANKS}" if are_mostly_numbers else _DAMAGED
    damaged = labels.filter(labels.str.contains(f"(?i)^({pattern})$"))
    if len(damaged):
        warn(f"some labels look like damaged cells, and count as items as they are: {few(damaged)}")


def _folded(labels: pl.Series) -> pl.Series:
    """Spell each label in a way that its lookalikes share."""
    is_ascii = labels.str.len_bytes().sum() == labels.str.len_chars().sum()
    folded = (labels if is_ascii else labels.str.normalize("NFKC")).str.to_lowercase()
    for pattern, replacement in _FOLDING.items():
        folded = folded.str.replace_all(pattern, replacement)
    return folded


def _warn_of_twins(kind: str, labels: pl.Series, folded: pl.Series, is_twin: pl.Series) -> None:
    twins = is_twin.arg_true()
    if not len(twins):
        return
    shown = []
    for at in twins[:_MOST_SHOWN]:
        original = labels.filter(folded == folded[at])[0]
        shown.append(f"{original!a} and {labels[at]!a}")
    if len(twins) > _MOST_SHOWN:
        shown.append(f"and {len(twins) - _MOST_SHOWN:,} more")
    ways = "case, spacing, quotes, dashes, dots, Unicode form or a final '.0'"
    warn(f"some labels differ only in {ways}, and count as different {kind}s: {'; '.join(shown)}")
