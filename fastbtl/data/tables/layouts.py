"""The layouts that need no flags, as data, and how a header is matched against them. A new layout is one entry."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from fastbtl.data.tables.request import Layout, key, result_options
from fastbtl.data.tables.suspects import is_suspect
from fastbtl.errors import DataError
from fastbtl.wording import by_interface, option

Order = Literal["home first", "numbered", "either", "winner first"]


class Sides(NamedTuple):
    """The columns of the two items, what their order says, and any columns of names beside ids."""

    a: str
    b: str
    order: Order
    names: tuple[str, str] | None = None


class Results(NamedTuple):
    """The columns of a result, by part, and the only orders of sides that it can go with."""

    parts: dict[str, str]
    orders: tuple[Order, ...] = ()


_NOUNS = ("item", "model", "player", "team")
_HOME: tuple[Order, ...] = ("home first",)

# Each list is in order of preference.
SIDES = [
    Sides("home_team", "away_team", "home first"),
    Sides("home", "away", "home first"),
    Sides("home_team_id", "away_team_id", "home first", ("home_team_name", "away_team_name")),
    Sides("home_id", "away_id", "home first", ("home_name", "away_name")),
    *(Sides(f"{noun}_a", f"{noun}_b", "either") for noun in _NOUNS),
    Sides("a", "b", "either"),
    Sides("left", "right", "either"),
    Sides("white", "black", "either"),
    Sides("winner_id", "loser_id", "winner first", ("winner_name", "loser_name")),
    Sides("winner", "loser", "winner first"),
    Sides("winner_name", "loser_name", "winner first"),
    Sides("chosen", "rejected", "winner first"),
    Sides("candidate_chosen", "candidate_not_chosen", "winner first"),
    Sides("chosen", "not_chosen", "winner first"),
    Sides("winning_team", "losing_team", "winner first"),
    Sides("w_team_id", "l_team_id", "winner first"),
    Sides("home_team_name", "away_team_name", "home first"),
    Sides("home", "visitor", "home first"),
    Sides("team_home", "team_away", "home first"),
    *(Sides(f"{noun}_1", f"{noun}_2", "numbered") for noun in _NOUNS),
    Sides("white_id", "black_id", "either"),
]
RESULTS = [
    Results({"outcome": "FTR"}, _HOME),
    *(Results({"score_a": f"home_{unit}", "score_b": f"away_{unit}"}, _HOME) for unit in ("score", "goals", "points")),
    Results({"score_a": "FTHG", "score_b": "FTAG"}, _HOME),
    Results({"wins_a": "wins_a", "wins_b": "wins_b"}),
    Results({"score_a": "score_a", "score_b": "score_b"}),
    Results({"winner": "winner"}),
    Results({"outcome": "result"}),
    Results({"outcome": "outcome"}),
    Results({"winner": "label"}),
    Results({"score_a": "home_team_score", "score_b": "away_team_score"}, _HOME),
    Results({"score_a": "score_home", "score_b": "score_away"}, _HOME),
    Results({"score_a": "HG", "score_b": "AG"}, _HOME),
    Results({"score_a": "hgoal", "score_b": "vgoal"}, _HOME),
    Results({"wins_a": "winner_model_a", "wins_b": "winner_model_b", "ties": "winner_tie"}, ("either",)),
    Results({"wins_a": "wins_1", "wins_b": "wins_2"}, ("numbered",)),
    Results({"score_a": "score_1", "score_b": "score_2"}, ("numbered",)),
    *(Results({"score": name}, ("home first", "numbered")) for name in ("FT", "score")),
]
# One row a finisher: any one name for each part.
FINISHERS = {
    "event": ("race", "race_id", "event", "event_id"),
    "entrant": ("entrant", "driver", "runner", "horse", "athlete", "competitor", "driver_id"),
    "position": ("position", "place", "rank", "finish"),
}
DRAW_FLAGS = ("draw", "is_draw", "drawn", "tie", "is_tie", "tied")
_FIRST_NEUTRAL = ("neutral", "neutral_venue", "neutral_site")
_TIES = re.compile(r"(ties|draws).*|tie|draw")
_MOST_LISTED = 40


class Unrecognised(DataError):
    """A header does not fit the request. `sheet` adds what the columns hold."""


def order_of(layout: Layout) -> tuple[Order | None, bool]:
    """What the names of the two sides say, and whether a is the one that the table calls second."""
    named = key(layout.a), key(layout.b)
    for sides in SIDES:
        if (known := (key(sides.a), key(sides.b))) == named or (known == named[::-1] and sides.order != "winner first"):
            return sides.order, known != named
    return "winner first" if named[0].startswith(("winner", "chosen")) else None, False


class _Header:
    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.keys = list(names), [key(name) for name in names]

    def has(self, *wanted: str) -> bool:
        return all(key(each) in self.keys for each in wanted)

    def find(self, wanted: str, *, exactly: bool = False) -> str:
        found = [name for name in self.names if exactly and name == str(wanted)]
        found = found or [name for name, each in zip(self.names, self.keys, strict=True) if each == key(wanted)]
        if not found:
            raise self.error(f"there is no column {wanted!r}")
        if len(found) > 1:
            raise self.error(f"{len(found)} columns are called {found[0]!r}; rename all but one")
        return found[0]

    def first(self, candidates: Sequence[str]) -> str | None:
        return next((self.find(name) for name in candidates if self.has(name)), None)

    def unused(self, layout: Layout) -> list[str]:
        used = set(layout.names)
        return [name for name in self.names if name not in used and self.names.count(name) == 1]

    def error(self, problem: str) -> DataError:
        listed = ", ".join(repr(name[:60]) for name in self.names[:_MOST_LISTED] if name)
        return Unrecognised(f"{problem}. Columns found: {listed or 'none'}{', ...' * (len(self.names) > _MOST_LISTED)}")


def _with(layout: Layout, header: _Header, parts: dict[str, str]) -> Layout:
    """With the parts that the user left open."""
    found: dict[str, Any] = {part: header.find(name) for part, name in parts.items() if getattr(layout, part) is None}
    if "ties" in found:
        found["ties"] = (found["ties"],)
    return layout._replace(**found, guessed=(*layout.guessed, *found))


def resolve(names: Sequence[str], request: Layout) -> Layout:
    """Fill in the parts that the user left open. The result spells each column as the header does."""
    header = _Header(names)
    spelled: dict[str, Any] = {
        "where": tuple((header.find(name, exactly=True), values) for name, values in request.where)
    }
    for part, wanted in request.parts.items():
        found = tuple(header.find(name, exactly=True) for name in wanted)
        spelled[part] = found if part in ("ties", "covariates") else found[0]
    layout = request._replace(**spelled)
    if layout.event is None:
        layout = _with_sides(header, layout) if layout.a is None else _with_result(header, layout)
    if layout.event is not None:
        layout.require_only(
            {*FINISHERS, "where", "weights", "decimal", "encoding", "header", "separator", "records"},
            "a table of finishers",
        )
        return layout
    if layout.a == layout.b:
        raise DataError(f"a and b are the same column, {layout.a!r}")
    if layout.codes and layout.outcome is None and layout.winner is None:
        raise DataError(f"{option('codes')} needs {option('outcome')}, the column whose values it explains")
    if layout.home_advantage:
        layout = _with_venue(header, layout)
    if layout.is_fixtures:
        return layout
    layout = _with_extras(header, layout)
    return layout._replace(
        watched=tuple(name for name in header.unused(layout) if is_suspect(name, layout, order_of(layout)[0]))
    )


def _with_sides(header: _Header, layout: Layout) -> Layout:
    for sides in SIDES:
        if header.has(sides.a, sides.b):
            found = _with_result(header, _with(layout, header, {"a": sides.a, "b": sides.b}))
            if found.has_result or sides.order == "winner first" or layout.is_fixtures:
                return found
    finishers = {part: name for part, names in FINISHERS.items() if (name := header.first(names))}
    if len(finishers) == len(FINISHERS):
        return _with(layout, header, finishers)
    raise header.error(
        f"the layout is not recognised. Name the two items' columns with {by_interface('a= and b=', '--a and --b')}"
        + f" and, unless a always won, the result with {result_options()}" * (not layout.is_fixtures)
    )


def _with_result(header: _Header, layout: Layout) -> Layout:
    order, is_reversed = order_of(layout)
    if layout.has_result or order == "winner first" or layout.is_fixtures:
        return layout
    for parts, orders in RESULTS:
        if layout.codes and not parts.keys() & {"outcome", "winner"}:
            continue
        if header.has(*parts.values()) and not {key(layout.a), key(layout.b)} & set(map(key, parts.values())):
            if orders and order not in orders and orders != _HOME:
                continue
            if is_reversed or (orders and order not in orders):
                raise header.error(f"it is unclear how a and b match the result; name it with {result_options()}")
            return _with(layout, header, parts)
    return layout


def _with_extras(header: _Header, layout: Layout) -> Layout:
    if layout.wins_a is not None and layout.ties is None:
        layout = layout._replace(
            ties=tuple(
                header.find(name) for name in header.names if name not in layout.names and _TIES.fullmatch(key(name))
            )
            or None
        )
    if layout.ties and layout.wins_a is None:
        raise DataError(
            f"{option('ties')} counts draws beside {option('wins_a')} and {option('wins_b')}, and needs them"
        )
    if layout.draw and layout.wins_a:
        raise DataError(f"{option('draw')} marks single games; beside {option('wins_a')}, use {option('ties')}")
    flags = [name for name in header.unused(layout) if key(name) in map(key, DRAW_FLAGS)]
    if len(flags) == 1 and layout.ties is None and not (layout.wins_a or layout.score_a or layout.score):
        layout = _with(layout, header, {"draw": flags[0]})
    for sides in SIDES:
        if (
            sides.names
            and key(sides.a) == key(layout.a)
            and set(map(key, sides.names)) <= set(map(key, header.unused(layout)))
        ):
            layout = _with(layout, header, dict(zip(("name_a", "name_b"), sides.names, strict=True)))
    return layout


def _with_venue(header: _Header, layout: Layout) -> Layout:
    """a is at home, unless a `home` column says who is or a `neutral` column says that nobody is."""
    if header.has("home") and header.find("home") not in (layout.a, layout.b):
        layout = layout._replace(home=header.find("home"))
    elif not layout.has_result and not layout.is_fixtures:
        raise header.error(f"{option('home_advantage')} needs home and away columns, or a column 'home' of 1, 0 and -1")
    if "home" in layout.covariates:
        raise DataError(f"{option('home_advantage')} adds the covariate 'home'; do not name it as well")
    if layout.neutral is None and (name := header.first(_FIRST_NEUTRAL)):
        return layout._replace(neutral=name)
    others = [name for name in header.unused(layout) if "neutral" in key(name) and not re.search("^no[nt]", key(name))]
    return _with(layout, header, {"neutral": others[0]}) if len(others) == 1 else layout
