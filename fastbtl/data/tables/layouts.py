"""Decide which column of a table plays which part, from its header and from what the user named."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fastbtl.checks import require_positive
from fastbtl.errors import DataError
from fastbtl.text import printable
from fastbtl.wording import by_interface, option

_HOME_AND_AWAY = [("hometeam", "awayteam"), ("home", "away"), ("hometeamid", "awayteamid"), ("homeid", "awayid")]
_CONTESTANTS = [
    *_HOME_AND_AWAY,
    *[(f"{noun}a", f"{noun}b") for noun in ("item", "model", "player", "team", "")],
    ("left", "right"),
    ("white", "black"),
]
_WINNER_FIRST = [("winnerid", "loserid"), ("winner", "loser"), ("winnername", "losername"), ("chosen", "rejected")]

# In order of preference. The first kind only makes sense when a is the home side.
_HOME_RESULTS = [
    {"outcome": "ftr"},
    {"score_a": "homescore", "score_b": "awayscore"},
    {"score_a": "homegoals", "score_b": "awaygoals"},
    {"score_a": "homepoints", "score_b": "awaypoints"},
    {"score_a": "fthg", "score_b": "ftag"},
]
_RESULTS = [
    {"wins_a": "winsa", "wins_b": "winsb"},
    {"score_a": "scorea", "score_b": "scoreb"},
    {"winner": "winner"},
    {"outcome": "result"},
    {"outcome": "outcome"},
    {"winner": "label"},
]
_TIES = re.compile(r"(ties|draws).*|tie|draw")
_MOST_LISTED = 40


class Layout(NamedTuple):
    """A column name for each part, and how to read the cells."""

    a: str | None = None
    b: str | None = None
    outcome: str | None = None
    winner: str | None = None
    score_a: str | None = None
    score_b: str | None = None
    wins_a: str | None = None
    wins_b: str | None = None
    ties: tuple[str, ...] | None = None
    weights: str | None = None
    covariates: tuple[str, ...] = ()
    date: str | None = None
    home: str | None = None
    neutral: str | None = None
    home_advantage: bool = False
    half_life: float | None = None
    date_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    @property
    def parts(self) -> dict[str, tuple[str, ...]]:
        """The columns of each part that has any."""
        named = {part: getattr(self, part) for part in self._fields[: self._fields.index("home_advantage")]}
        return {part: _several(names) for part, names in named.items() if _several(names)}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.parts.values() for name in names))

    @property
    def has_result(self) -> bool:
        return any(name is not None for name in (self.outcome, self.winner, self.score_a, self.wins_a))

    @property
    def is_home_and_away(self) -> bool:
        return (key(self.a), key(self.b)) in _HOME_AND_AWAY or (key(self.b), key(self.a)) in _HOME_AND_AWAY

    @property
    def is_reversed(self) -> bool:
        """Whether a is what the table calls its second side, such as the away team."""
        return (key(self.b), key(self.a)) in _CONTESTANTS

    @property
    def lacks_result(self) -> bool:
        """Whether a is taken to have won although the columns' names, such as home and away, suggest otherwise."""
        sides = key(self.a), key(self.b)
        return not self.has_result and sides != ("a", "b") and (sides in _CONTESTANTS or self.is_reversed)

    def describe(self) -> str:
        used = ", ".join(f"{part}={'+'.join(map(printable, names))}" for part, names in self.parts.items())
        return used if self.has_result else f"{used} (a won)"


def _result_options() -> str:
    return "{}, {}, {} and {}, or {} and {}".format(
        *map(option, ("outcome", "winner", "score_a", "score_b", "wins_a", "wins_b"))
    )


def key(name: object) -> str:
    """A header without case, spaces and underscores."""
    return re.sub(r"[\s_]", "", str(name)).casefold()


def _several(names: Any) -> tuple[str, ...]:
    return () if names is None else tuple(names) if isinstance(names, list | tuple) else (names,)


def requested(columns: Mapping[str, Any]) -> Layout:
    """What the user asked for, checked before any data is read."""
    given = {part: value for part, value in columns.items() if value is not None}
    if unknown := given.keys() - (set(Layout._fields) - {"home", "neutral"}):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if isinstance(given.get("covariates"), Mapping):
        raise DataError("with a frame or a file, covariates must be column names")
    layout = Layout(**given)._replace(
        ties=_several(given["ties"]) if "ties" in given else None, covariates=_several(given.get("covariates"))
    )
    for one, other in (("a", "b"), ("score_a", "score_b"), ("wins_a", "wins_b"), ("date", "half_life")):
        if (one in given) != (other in given):
            raise DataError(f"{option(one)} and {option(other)} go together; give both")
    if len(given.keys() & {"outcome", "winner", "score_a", "wins_a"}) > 1:
        raise DataError(f"give the result in one way only: {_result_options()}")
    if layout.half_life is not None:
        require_positive(half_life=layout.half_life)
    if layout.decimal not in (None, ".", ","):
        raise DataError(f'{option("decimal")} must be "." or ",", not {layout.decimal!r}')
    return layout


class _Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.keys = list(names), [key(name) for name in names]

    def has(self, *keys: str) -> bool:
        return all(each in self.keys for each in keys)

    def find(self, wanted: str, *, exactly: bool = False) -> str:
        found = [name for name in self.names if exactly and name == wanted]
        found = found or [name for name, each in zip(self.names, self.keys, strict=True) if each == key(wanted)]
        if not found:
            raise self.error(f"there is no column {wanted!r}")
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are called {found[0]!r}; rename all but one")
        return found[0]

    def error(self, problem: str) -> DataError:
        listed = ", ".join(repr(str(name)[:60]) for name in self.names[:_MOST_LISTED])
        return DataError(f"{problem}. Columns found: {listed or 'none'}{', ...' * (len(self.names) > _MOST_LISTED)}")


def resolve(names: Sequence[str], request: Layout) -> Layout:
    """Fill in the parts that the user left open. The result spells each column as the header does."""
    header = _Header(names)
    spelled: dict[str, Any] = {}
    for part, wanted in request.parts.items():
        found = tuple(header.find(name, exactly=True) for name in wanted)
        spelled[part] = found if part in ("ties", "covariates") else found[0]
    layout = request._replace(**spelled)
    layout = _with_sides(header, layout) if layout.a is None else _with_result(header, layout)
    if layout.a == layout.b:
        raise DataError(f"a and b are the same column, {layout.a!r}")
    if layout.wins_a is not None and layout.ties is None:
        unused = (name for name in header.names if name not in layout.names)
        layout = layout._replace(ties=tuple(header.find(name) for name in unused if _TIES.fullmatch(key(name))))
    if layout.ties and layout.wins_a is None:
        raise DataError(
            f"{option('ties')} counts draws beside {option('wins_a')} and {option('wins_b')}, and needs them"
        )
    return _with_venue(header, layout) if layout.home_advantage else layout


def _with_sides(header: _Header, layout: Layout) -> Layout:
    for a, b in _CONTESTANTS + _WINNER_FIRST:
        if header.has(a, b):
            found = _with_result(header, layout._replace(a=header.find(a), b=header.find(b)))
            if found.has_result or (a, b) in _WINNER_FIRST:
                return found
    raise header.error(
        f"the layout is not recognised. Name the two items' columns with {by_interface('a= and b=', '--a and --b')} "
        f"and, "
        f"unless a always won, the result with {_result_options()}"
    )


def _with_result(header: _Header, layout: Layout) -> Layout:
    sides = key(layout.a), key(layout.b)
    if layout.has_result or sides in _WINNER_FIRST or sides[0].startswith(("winner", "chosen")):
        return layout
    for result in _HOME_RESULTS + _RESULTS:
        if header.has(*result.values()) and not set(sides) & set(result.values()):
            found: dict[str, Any] = {part: header.find(name) for part, name in result.items()}
            if layout.is_reversed or (result in _HOME_RESULTS and not layout.is_home_and_away):
                raise header.error(f"it is unclear how a and b match the result; name it with {_result_options()}")
            return layout._replace(**found)
    return layout


def _with_venue(header: _Header, layout: Layout) -> Layout:
    """a is at home, unless a `home` column says who is or a `neutral` column says that nobody is."""
    if header.has("home") and header.find("home") not in (layout.a, layout.b):
        layout = layout._replace(home=header.find("home"))
    elif not layout.has_result:
        raise header.error(f"{option('home_advantage')} needs home and away columns, or a column 'home' of 1, 0 and -1")
    if "home" in layout.covariates:
        raise DataError(f"{option('home_advantage')} adds the covariate 'home'; do not name it as well")
    neutral = next((name for name in ("neutral", "neutralvenue", "neutralsite") if header.has(name)), None)
    return layout._replace(neutral=neutral and header.find(neutral))
