"""Which column plays which role, and how to read the cells. The user begins a `Request`, and `roles` completes it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fastbtl.errors import DataError
from fastbtl.support.checks import require_positive
from fastbtl.support.text import printable
from fastbtl.support.wording import option

MEANINGS = ("a", "b", "draw", "skip")
OF_TEXT_FILES = {"encoding", "header", "separator", "records"}
_RESULTS = ("outcome", "winner", "score", "score_a", "wins_a")
_REPEATABLE = ("ties", "covariates", "shown")
_NOT_KEYWORDS = {"home", "guessed", "order", "b_comes_first", "ignores_counts", "is_fixtures"}
_TOGETHER = [
    ("a", "b"),
    ("score_a", "score_b"),
    ("wins_a", "wins_b"),
    ("name_a", "name_b"),
    ("chosen", "shown"),
]
_NEEDS = {"half_life": "date", "date_format": "date", "neutral": "home_advantage"}
# Tables that do not hold a pair of sides in each row: the keyword that marks one, and the others that it takes.
_OTHER_SHAPES = {
    "matrix": set(),
    "event": {"entrant", "position", "where", "weights"},
    "chosen": {"shown", "where", "weights"},
}


class Order(NamedTuple):
    """What the names of the two sides say of their order."""

    kind: str | None = None  # the convention by which one comes first, such as "home"
    is_reversed: bool = False  # a is the side that the convention puts second


class Request(NamedTuple):
    """The keywords of `fastbtl.read`, and what was found in the header."""

    # Roles, each of which names columns.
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
    chosen: str | None = None
    shown: tuple[str, ...] = ()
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

    # Settings.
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
    ignores_counts: bool = False  # the user gave weights=False
    is_fixtures: bool = False  # the games are still to be played

    # Findings.
    guessed: tuple[str, ...] = ()  # the roles that the user did not name
    order: Order = Order()
    b_comes_first: bool = False  # in the table

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The columns of each role that has any."""
        return {role: names for role in ROLES if (names := _several(getattr(self, role)))}

    @property
    def names(self) -> list[str]:
        """The columns in use."""
        used = (name for names in self.roles.values() for name in names)
        return list(dict.fromkeys([*used, *dict(self.where)]))

    @property
    def has_result(self) -> bool:
        return any(getattr(self, role) is not None for role in _RESULTS)

    @property
    def given(self) -> set[str]:
        """The keywords that are not at their defaults."""
        return {name for name in _KEYWORDS if getattr(self, name) != self._field_defaults[name]}

    def with_roles(self, roles: Mapping[str, tuple[str, ...]]) -> "Request":
        fields: dict[str, Any] = {role: names if role in _REPEATABLE else names[0] for role, names in roles.items()}
        return self._replace(**fields)

    def describe(self) -> str:
        if self.matrix:
            return "a table of wins"
        used = ", ".join(f"{role}={'+'.join(map(printable, names))}" for role, names in self.roles.items())
        return used if self.a is None or self.has_result or self.is_fixtures else f"{used} (a won)"

    def require_only(self, allowed: Iterable[str], beside: str) -> None:
        if extra := self.given.difference(allowed):
            raise DataError(f"{option(min(extra))} does not apply to {beside}")

    def require_one_shape(self) -> None:
        for keyword in sorted(self.given & _OTHER_SHAPES.keys()):
            beside = "a table of finishers" if keyword in self.guessed else option(keyword)
            self.require_only({keyword, "decimal", *_OTHER_SHAPES[keyword], *OF_TEXT_FILES}, beside)


ROLES = Request._fields[: Request._fields.index("neutral") + 1]  # the fields that name columns
_KEYWORDS = set(Request._fields) - _NOT_KEYWORDS


def _several(names: Any) -> tuple[Any, ...]:
    if names is None:
        return ()
    return tuple(names) if isinstance(names, list | tuple | set | range) else (names,)


def result_options() -> str:
    keywords = ("outcome", "winner", "score", "score_a", "score_b", "wins_a", "wins_b")
    return "{}, {}, {}, {} and {}, or {} and {}".format(*map(option, keywords))


def requested(keywords: Mapping[str, object]) -> Request:
    """Check what the user asked for, before any data is read."""
    given: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
    if unknown := given.keys() - _KEYWORDS:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if given.get("weights") is False:
        del given["weights"]
        given["ignores_counts"] = True
    for role in given.keys() & ROLES:
        names = _several(given[role]) if role in _REPEATABLE else [given[role]]
        if not all(isinstance(name, str | int) for name in names):
            raise DataError(f"with a frame or a file, {option(role)} takes the name of a column")
        given[role] = tuple(map(str, names)) if role in _REPEATABLE else str(given[role])
    for name in given.keys() & {"codes", "where"}:
        if not isinstance(given[name], Mapping):
            raise DataError(f"{name} must be a mapping, not {type(given[name]).__name__}")
    given["codes"] = tuple(given.get("codes", {}).items())
    given["where"] = tuple((str(name), _several(values)) for name, values in given.get("where", {}).items())
    if "separator" in given:
        given["separator"] = {"\\t": "\t", "tab": "\t", "space": " "}.get(given["separator"], str(given["separator"]))
    request = Request(**given)
    _check(request)
    return request


def _check(request: Request) -> None:
    given = request.given
    for one, other in _TOGETHER:
        if (one in given) != (other in given):
            raise DataError(f"{option(one)} and {option(other)} go together; give both")
    for name in given & _NEEDS.keys():
        if _NEEDS[name] not in given:
            raise DataError(f"{option(name)} needs {option(_NEEDS[name])}")
    request.require_one_shape()
    if given & {"entrant", "position"} and (others := given & {"a", "chosen", "matrix"}):
        raise DataError(f"{option(min(others))} does not apply to a table of finishers")
    if len(given.intersection(_RESULTS)) > 1:
        raise DataError(f"give the result in one way only: {result_options()}")
    if request.half_life is not None:
        require_positive(half_life=request.half_life)
    if request.decimal not in (None, ".", ","):
        raise DataError(f'{option("decimal")} must be "." or ",", not {request.decimal!r}')
    separator = request.separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise DataError(f"{option('separator')} must be one plain character, not {separator!r}")
    for value, meaning in request.codes:
        if meaning not in MEANINGS:
            choices = ", ".join(MEANINGS)
            raise DataError(f"{option('codes')} gives {value!r} the meaning {meaning!r}; choose from {choices}")
