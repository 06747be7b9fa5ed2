"""Match a header to the layouts, to fill in the roles that the user left open."""

import re
from collections.abc import Iterable, Mapping

from fastbtl.errors import DataError
from fastbtl.reading.formats.table import MAX_COLUMNS, Table
from fastbtl.reading.request import MEANINGS, MEANINGS_OF_POSITIONS, Request, result_options
from fastbtl.reading.roles import layouts
from fastbtl.reading.roles.header import Header, Unrecognised, key
from fastbtl.reading.roles.layouts import order_of
from fastbtl.reading.roles.sides import require_matching_sides
from fastbtl.reading.roles.teams import team_layouts
from fastbtl.support.checks import require_within
from fastbtl.support.wording import by_interface, option

_COUNTS_TIES = re.compile(r"(ties|draws).*|tie|draw")


def chosen_table(tables: Iterable[Table], request: Request) -> Table:
    """Choose the first table whose header fits. Failing that, choose the first that is about as full as any."""
    others: list[Table] = []
    for table in tables:
        require_within(MAX_COLUMNS, len(table.names), "columns")
        try:
            if not request.matrix:
                completed(request, table)
                return _noting_rows_above(table, others)
        except Unrecognised:
            pass
        others.append(table)
    widths = [_count_names(table) for table in others]
    if not any(widths):
        raise DataError("there is no data")
    # A header may leave one name blank, as above row labels, but a title is one cell.
    enough = max(widths) if max(widths) <= 2 else max(widths) - 1
    return next(table for table, width in zip(others, widths, strict=True) if width >= enough)


def _count_names(table: Table) -> int:
    return sum(1 for name in table.names if name)


def _noting_rows_above(table: Table, above: list[Table]) -> Table:
    """Add a warning if several lines above the header are as wide as it is, and so could be games."""
    as_wide = [earlier for earlier in above if earlier.header_end and _count_names(earlier) == len(table.names)]
    note = f"the header is taken to be on line {table.header_end}, and the rows above it are not read"
    return table._replace(notes=(note,)) if len(as_wide) > 1 else table


def completed(request: Request, table: Table) -> Request:
    """Fill in the open roles, and spell each column as the header does."""
    header = Header(table.names)
    named = request.names
    roles = {role: tuple(header.spelled(name, named) for name in names) for role, names in request.roles.items()}
    where = tuple((header.spelled(name, named), values) for name, values in request.where)
    request = request.with_roles(roles)._replace(where=where)
    if request.a is not None:
        request = _with_result(request, header)
    elif request.given & layouts.FINISHERS.keys():
        request = _with_finishers(request, header)
    elif request.chosen is None:
        request = _with_sides(request, header)
    request.require_one_shape()
    return request if request.a is None else _with_extras(request, header)


def _guessing(request: Request, header: Header, roles: Mapping[str, str]) -> Request:
    """Give these columns to those of their roles that are still open, and note that they were guessed."""
    guesses = {role: (header.find(name),) for role, name in roles.items() if getattr(request, role) is None}
    return request.with_roles(guesses)._replace(guessed=(*request.guessed, *guesses))


def _unused(request: Request, header: Header) -> list[str]:
    used = set(request.names)
    return [name for name in header.names if name not in used]


def _with_sides(request: Request, header: Header) -> Request:
    """Find the first pair of sides that has a result or needs none. Failing that, look for finishers or teams."""
    for a, b in layouts.SIDES:
        if header.has(a, b):
            guess = _with_result(_guessing(request, header, {"a": a, "b": b}), header)
            if not _needs_result(guess):
                require_matching_sides(guess, header)
                return guess
    if all(any(map(header.has, names)) for names in _for_finishers(request).values()):
        return _with_finishers(request, header)
    for sides in team_layouts(header):
        guess = _with_result(request.with_roles(sides)._replace(guessed=(*request.guessed, *sides)), header)
        if not _needs_result(guess):
            require_matching_sides(guess, header)
            return guess
    remedy = f"Name the two items' columns with {by_interface('a= and b=', '--a and --b')}"
    if not request.is_fixtures:
        remedy += f" and, unless a always won, the result with {result_options()}. Races take {option('event')}, "
        remedy += f"choices {option('chosen')} and {option('shown')}, and a table of wins {option('matrix')}"
    raise Unrecognised(f"the layout is not recognised. {remedy}")


def _for_finishers(request: Request) -> dict[str, tuple[str, ...]]:
    """A race that is still to be run has no positions."""
    return {role: names for role, names in layouts.FINISHERS.items() if role != "position" or not request.is_fixtures}


def _with_finishers(request: Request, header: Header) -> Request:
    request.require_meanings(MEANINGS_OF_POSITIONS)
    for role, names in _for_finishers(request).items():
        if getattr(request, role) is None and not any(map(header.has, names)):
            raise Unrecognised(f"a table of finishers needs {option(role)}")
        request = _guessing(request, header, {role: next(filter(header.has, names), "")})
    return request


def _needs_result(request: Request) -> bool:
    return not (request.has_result or request.order.kind == "winner" or request.is_fixtures)


def _with_result(request: Request, header: Header) -> Request:
    """Note the order of the sides, and find the first layout of results that fits them."""
    order = order_of(request.a, request.b)
    b_comes_first = header.path_to(str(request.b)) < header.path_to(str(request.a))
    request = request._replace(order=order, b_comes_first=b_comes_first)
    if not _needs_result(request):
        return request
    for roles, orders in layouts.RESULTS:
        is_a_side = {key(request.a), key(request.b)} & set(map(key, roles.values()))
        takes_codes = roles.keys() & {"outcome", "winner"}
        if is_a_side or not header.has(*roles.values()) or (request.codes and not takes_codes):
            continue
        fits = not orders or order.kind in orders
        if not fits and orders != ("home",):  # columns named after home and away are a result, whatever the sides
            continue
        if not fits or (order.is_reversed and len(roles) > 1):
            raise Unrecognised(f"it is unclear how a and b match the result; name it with {result_options()}")
        return _guessing(request, header, roles)
    return request


def _with_extras(request: Request, header: Header) -> Request:
    """Find what goes with a pair of sides."""
    if shared := set(request.roles["a"]) & set(request.roles["b"]):
        raise DataError(f"a and b are the same column, {min(shared)!r}")
    request.require_meanings(MEANINGS)
    if request.codes and request.outcome is None and request.winner is None:
        raise DataError(f"{option('codes')} needs {option('outcome')}, the column whose values it explains")
    if request.home_advantage:
        request = _with_venue(request, header)
    if request.is_fixtures:
        return request
    request = _with_draws(request, header)
    return _with_names(request, header)


def _with_draws(request: Request, header: Header) -> Request:
    """Find the columns that count draws beside counts of wins, or the one that flags a single game as drawn."""
    unused = _unused(request, header)
    if request.wins_a is not None:
        if request.draw:
            raise DataError(f"{option('draw')} marks single games; beside {option('wins_a')}, use {option('ties')}")
        ties = tuple(name for name in unused if _COUNTS_TIES.fullmatch(key(name)))
        return request._replace(ties=ties) if ties and request.ties is None else request
    if request.ties:
        raise DataError(f"{option('ties')} counts draws, and needs {option('wins_a')} and {option('wins_b')}")
    flags = [name for name in unused if key(name) in map(key, layouts.DRAW_FLAGS)]
    if len(flags) == 1 and request.ties is None and not (request.score_a or request.score):
        return _guessing(request, header, {"draw": flags[0]})
    return request


def _with_names(request: Request, header: Header) -> Request:
    """Beside `winner_id`, for instance, look for `winner_name`."""
    if request.name_a is not None:
        return request
    unused = set(map(key, _unused(request, header)))
    for ending in layouts.NAMES_BESIDE_IDS:
        keys = {f"name_{side}": [re.sub("id$", ending, key(name)) for name in request.roles[side]] for side in "ab"}
        if unused.issuperset([*keys["name_a"], *keys["name_b"]]):
            names = {role: tuple(map(header.find, wanted)) for role, wanted in keys.items()}
            return request.with_roles(names)._replace(guessed=(*request.guessed, *names))
    return request


def _with_venue(request: Request, header: Header) -> Request:
    """Find the columns for the venue. a is at home, unless `home` says who is, or `neutral` says that nobody is."""
    if header.has("home") and header.find("home") not in (request.a, request.b):
        request = request._replace(home=header.find("home"))
    elif not request.has_result and not request.is_fixtures:
        raise Unrecognised(f"{option('home_advantage')} needs home and away columns, or a column 'home' of 1, 0 and -1")
    if "home" in request.covariates:
        raise DataError(f"{option('home_advantage')} adds the covariate 'home'; do not name it as well")
    flags = [name for name in layouts.NEUTRAL_FLAGS if header.has(name)]
    if request.neutral is None and flags:
        return request._replace(neutral=header.find(flags[0]))
    others = [name for name in _unused(request, header) if re.search("^(?!no[nt]).*neutral", key(name))]
    return _guessing(request, header, {"neutral": others[0]}) if len(others) == 1 else request
