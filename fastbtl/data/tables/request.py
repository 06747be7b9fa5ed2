"""Which column plays which part, and how to read the cells: as the user asked, and then as resolved."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fastbtl.checks import require_positive
from fastbtl.errors import DataError
from fastbtl.text import printable
from fastbtl.wording import option

MEANINGS = ("a", "b", "draw", "skip")
_FOUND_ONLY = {"home", "watched", "guessed", "is_fixtures", "ignores_counts"}
_TOGETHER = [
    ("a", "b"),
    ("score_a", "score_b"),
    ("wins_a", "wins_b"),
    ("name_a", "name_b"),
    ("event", "position"),
    ("event", "entrant"),
]
_NEEDS = {"half_life": "date", "date_format": "date", "neutral": "home_advantage"}
_RESULTS = ("outcome", "winner", "score", "score_a", "wins_a")
_OF_THE_FILE = {"decimal", "encoding", "header", "separator", "records"}
# What may be given beside each of these.
_OTHER_SHAPES = {"matrix": _OF_THE_FILE, "event": {*_OF_THE_FILE, "entrant", "position", "where", "weights"}}


class Layout(NamedTuple):
    """The fields before `home_advantage` name columns. `guessed` lists those that the user did not name."""

    a: str | None = None
    b: str | None = None
    outcome: str | None = None
    winner: str | None = None
    score: str | None = None
    score_a: str | None = None
    score_b: str | None = None
    wins_a: str | None = None
    wins_b: str | None = None
    ties: tuple[str, ...] | None = None
    draw: str | None = None
    event: str | None = None
    entrant: str | None = None
    position: str | None = None
    name_a: str | None = None
    name_b: str | None = None
    weights: str | None = None
    sampling_weights: str | None = None
    covariates: tuple[str, ...] = ()
    date: str | None = None
    group: str | None = None
    judge: str | None = None
    cluster: str | None = None
    home: str | None = None
    neutral: str | None = None
    home_advantage: bool = False
    half_life: float | None = None
    codes: tuple[tuple[object, str], ...] = ()
    where: tuple[tuple[str, tuple[object, ...]], ...] = ()
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool = True
    separator: str | None = None
    records: str | None = None
    matrix: bool = False
    watched: tuple[str, ...] = ()  # unused columns that might have mattered
    guessed: tuple[str, ...] = ()
    ignores_counts: bool = False  # the user gave weights=False
    is_fixtures: bool = False  # games still to be played

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The columns of each part that has any."""
        named = {part: getattr(self, part) for part in self._fields[: self._fields.index("home_advantage")]}
        return {part: _several(names) for part, names in named.items() if _several(names)}

    @property
    def names(self) -> list[str]:
        """The columns to load."""
        used = (name for names in self.parts.values() for name in names)
        return list(dict.fromkeys([*used, *dict(self.where), *self.watched]))

    @property
    def has_result(self) -> bool:
        return any(getattr(self, part) is not None for part in _RESULTS)

    @property
    def given(self) -> set[str]:
        return {part for part, default in self._field_defaults.items() if getattr(self, part) != default} - _FOUND_ONLY

    def describe(self) -> str:
        used = ", ".join(f"{part}={'+'.join(map(printable, names))}" for part, names in self.parts.items())
        return (
            "a table of wins"
            if self.matrix
            else used
            if self.has_result or self.event or self.is_fixtures
            else f"{used} (a won)"
        )

    def require_only(self, allowed: Iterable[str], beside: str) -> None:
        if extra := self.given - set(allowed) - set(self.guessed):
            raise DataError(f"{option(min(extra))} does not apply to {beside}")


def key(name: object) -> str:
    """A header without case, spaces and underscores."""
    return re.sub(r"[\s_]", "", str(name)).casefold()


def words_of(name: str) -> str:
    """A header as lower-case words with one space between, however it joins them."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)).lower()


def _several(names: Any) -> tuple[Any, ...]:
    return () if names is None else tuple(names) if isinstance(names, list | tuple | set | range) else (names,)


def result_options() -> str:
    keywords = ("outcome", "winner", "score", "score_a", "score_b", "wins_a", "wins_b")
    return "{}, {}, {}, {} and {}, or {} and {}".format(*map(option, keywords))


def requested(columns: Mapping[str, object]) -> Layout:
    """What the user asked for, checked before any data is read."""
    given: dict[str, Any] = {part: value for part, value in columns.items() if value is not None}
    if unknown := given.keys() - (set(Layout._fields) - _FOUND_ONLY):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if given.get("weights") is False:
        del given["weights"]
        given["ignores_counts"] = True
    for part in given.keys() & Layout._fields[: Layout._fields.index("home_advantage")]:
        if not all(
            isinstance(name, str | int)
            for name in (_several(given[part]) if part in ("ties", "covariates") else [given[part]])
        ):
            raise DataError(
                f"with a frame or a file, {option(part)} must be "
                f"{'column names' if part in ('ties', 'covariates') else 'a column name'}"
            )
    for part in given.keys() & {"codes", "where"}:
        if not isinstance(given[part], Mapping):
            raise DataError(f"{part} must be a mapping, not {type(given[part]).__name__}")
        given[part] = tuple(
            (name, value if part == "codes" else _several(value)) for name, value in given[part].items()
        )
    given |= {part: _several(given[part]) for part in given.keys() & {"ties", "covariates"}}
    if "separator" in given:
        given["separator"] = {"\\t": "\t", "tab": "\t", "space": " "}.get(given["separator"], given["separator"])
    layout = Layout(**given)
    _check(layout)
    return layout


def _check(layout: Layout) -> None:
    given = layout.given
    for one, other in _TOGETHER:
        if (one in given) != (other in given):
            raise DataError(f"{option(one)} and {option(other)} go together; give both")
    for part in given & _NEEDS.keys():
        if _NEEDS[part] not in given:
            raise DataError(f"{option(part)} needs {option(_NEEDS[part])}")
    for part in given & _OTHER_SHAPES.keys():
        layout.require_only({part, *_OTHER_SHAPES[part]}, option(part))
    if len(given.intersection(_RESULTS)) > 1:
        raise DataError(f"give the result in one way only: {result_options()}")
    if layout.half_life is not None:
        require_positive(half_life=layout.half_life)
    if layout.decimal not in (None, ".", ","):
        raise DataError(f'{option("decimal")} must be "." or ",", not {layout.decimal!r}')
    separator = layout.separator
    if separator is not None and not (
        isinstance(separator, str) and len(separator.encode()) == 1 and separator not in '"\r\n'
    ):
        raise DataError(f"{option('separator')} must be one plain character, not {separator!r}")
    for value, meaning in layout.codes:
        if meaning not in MEANINGS:
            raise DataError(
                f"{option('codes')} gives {value!r} the meaning {meaning!r}; choose from {', '.join(MEANINGS)}"
            )
