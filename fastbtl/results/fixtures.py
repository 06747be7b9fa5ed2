"""Games that were not fitted, from a user's arguments or from rows, in the terms of a fit."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.data.coded import Coded, factor, is_none
from fastbtl.data.columns import Columns, category, days_of
from fastbtl.data.labels import Index, label_of, name_some, paired
from fastbtl.data.lineups import Lineups
from fastbtl.data.rows import Rows
from fastbtl.data.teams import holds_teams, members_of
from fastbtl.errors import DataError, RowError, warn
from fastbtl.model.context import Context
from fastbtl.results.fit import Fit
from fastbtl.support.checks import real_array
from fastbtl.support.wording import by_interface, option

Unknown = Literal["error", "nan", "prior"]

_GROUPS_NAMED = 10  # in a message


class Fixtures(NamedTuple):
    """Games to predict, with a line-up for each side. An item that the fit never saw, a stranger, is -1."""

    a: Lineups
    b: Lineups
    context: Context

    @property
    def has_several_a_side(self) -> bool:
        return len(self.a.member) + len(self.b.member) > 2 * len(self.a)

    def select(self, rows: Mask) -> "Fixtures":
        return Fixtures(self.a.select(rows), self.b.select(rows), self.context.select(rows))


def group_codes(fit: Fit, names: ArrayLike, unknown: Unknown) -> Floats:
    """Return the fit's code for each name, or NaN for a blank. A group that it never saw gets the next code."""
    given = np.array(names, object)
    column = category(factor(given.ravel()), "group")
    position = Index(fit.groups).find_alike(column.values)
    if unknown == "error" and (position < 0).any():
        raise DataError(_unknown_group(fit, label_of(column.values, position.argmin())))
    codes = np.append(np.where(position < 0, len(fit.groups), position), np.nan)
    return codes[column.codes].reshape(given.shape)


def _unknown_group(fit: Fit, label: str) -> str:
    return f"unknown group {label}; this fit has {name_some(fit.groups, np.arange(len(fit.groups)), _GROUPS_NAMED)}"


class UnknownGroups(NamedTuple):
    """The `rows` of fixtures that are in groups that a fit never saw. The `cause` names the first such group."""

    rows: Ints
    cause: str


def unknown_groups(fit: Fit, columns: Columns) -> UnknownGroups | None:
    """Find any such groups in the rows that have these `columns`."""
    group = context_of(fit, columns).group
    if group is None or not len(rows := np.flatnonzero(group == len(fit.groups))):
        return None
    names, codes = columns.categories["group"]
    return UnknownGroups(rows, _unknown_group(fit, label_of(names, codes[rows[0]])))


def _sides_of(fit: Fit, side: ArrayLike, name: str, unknown: Unknown) -> tuple[Lineups, Ints]:
    """Find the items in a user's sides. Also return each side's number, in the shape that they were given in.

    Only a fit of teams takes a row of labels for one side.
    """
    strict = unknown == "error"
    mark = fit.rows.keywords.get("members")
    if not fit.predictor.has_teams or (mark is None and not holds_teams(side)):
        items = fit.named_index.locate(side, strict=strict)
        return Lineups.singles(items.ravel()), np.arange(items.size).reshape(items.shape)
    is_one_side = np.isscalar(side)
    labels, sizes = members_of([side] if is_one_side else side, name, mark)
    if isinstance(labels, Coded):
        labels = labels.values[labels.codes]
    teams = Lineups.of_sizes(sizes, fit.named_index.locate(labels, strict=strict))
    _refuse_repeats(fit, teams, name)
    return teams, np.array(0) if is_one_side else np.arange(len(teams))


def _refuse_repeats(fit: Fit, teams: Lineups, name: str) -> None:
    """Strangers are told apart for this, since several may be in one team."""
    strangers = len(fit.rows.items) + np.arange(len(teams.member))
    has_repeat = teams.with_members(np.where(teams.member < 0, strangers, teams.member)).has_repeat()
    if has_repeat.any():
        raise RowError(int(has_repeat.argmax()), f"{name} has the same member twice")


def fixtures_of(
    fit: Fit,
    a: ArrayLike,
    b: ArrayLike,
    covariates: Mapping[str, ArrayLike] | None = None,
    date: object = None,
    group: ArrayLike | None = None,
    unknown: Unknown = "error",
) -> tuple[Fixtures, tuple[int, ...]]:
    """Check a user's arguments, and return them as fixtures, with the shape that they broadcast to."""
    sides_a, of_a = _sides_of(fit, a, "a", unknown)
    sides_b, of_b = _sides_of(fit, b, "b", unknown)
    of_a, of_b = paired(of_a, of_b)
    columns = {name: _covariate(fit, name, values, of_a) for name, values in (covariates or {}).items()}
    day, code = day_and_group(fit, date, group, unknown)
    given = [of_a, day, code, *columns.values()]
    try:
        shape = np.broadcast_shapes(*(values.shape for values in given if values is not None))
    except ValueError:
        raise DataError("give one date or group, or one for each pair") from None

    def flat(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, shape).ravel()

    context = Context(
        day=None if day is None else flat(day),
        group=None if code is None else flat(code),
        covariates={name: flat(values) for name, values in columns.items()},
    )
    return Fixtures(sides_a.select(flat(of_a)), sides_b.select(flat(of_b)), context), shape


def field_of(
    fit: Fit, field: ArrayLike, date: object, group: ArrayLike | None, unknown: Unknown
) -> tuple[Lineups, Context]:
    """Check the entrants of one race, and return them with its day and group."""
    entrants, numbers = _sides_of(fit, field, "field", unknown)
    if numbers.ndim != 1 or not len(numbers):
        raise DataError("field must list the entrants of one race")
    known = [frozenset(team.tolist()) for team in np.split(entrants.member, entrants.start[1:-1]) if team.min() >= 0]
    if len(set(known)) < len(known):
        raise DataError("field lists an entrant twice")
    day, code = day_and_group(fit, date, group, unknown)
    if any(value is not None and value.ndim for value in (day, code)):
        raise DataError("a race has one date and one group")
    return entrants, Context(*(None if value is None else np.full(len(entrants), value) for value in (day, code)))  # type: ignore[arg-type]


def day_and_group(
    fit: Fit, date: object, group: ArrayLike | None, unknown: Unknown
) -> tuple[Floats | None, Floats | None]:
    day = code = None
    if date is not None:
        fit.require_dates()
        day = days_of(date)
    if group is not None:
        fit.require("group", option("group"))
        code = group_codes(fit, group, unknown)
    return day, code


def _covariate(fit: Fit, name: str, values: ArrayLike, games: Ints) -> Floats:
    require_covariates(fit, [name])
    column = real_array(values, f"covariate {name!r}")
    fits_pairs = column.size <= 1 or games.size <= 1 or column.shape == games.shape
    if not (fits_pairs and np.isfinite(column).all()):
        raise DataError(f"covariate {name!r} must be one finite number, or one for each pair")
    return column


def require_covariates(fit: Fit, names: list[str]) -> None:
    known = fit.predictor.covariates.given_names
    if unknown := set(names).difference(known):
        raise DataError(f"unknown covariate {min(unknown)!r}; this fit has {known or 'none'}")


def sides_in(fit: Fit, rows: Rows) -> Lineups:
    """Find the members of all the sides in some rows among a fit's items."""
    if rows.teams is not None and not fit.predictor.has_teams:
        raise DataError("these sides are teams, and the fit was made to games between single items")
    sides = rows.sides
    return sides.with_members(fit.named_index.find_alike(rows.items)[sides.member])


def fixtures_in(fit: Fit, games: Rows) -> Fixtures:
    """Take rows of games as fixtures, with whichever of their columns the fit can use."""
    sides = sides_in(fit, games)
    is_a = np.arange(len(sides)) % 2 == 0
    return Fixtures(sides.select(is_a), sides.select(~is_a), context_of(fit, games.columns))


def context_of(fit: Fit, columns: Columns) -> Context:
    """Return the context of each row that has these columns, as far as the fit can use it."""
    return context_in(fit, Context.of_games(columns), columns)


def context_in(fit: Fit, context: Context, columns: Columns) -> Context:
    """Restate for a fit the context of other games, which have these `columns` and their own codes for the groups."""
    group = None
    if fit.has_groups and context.group is not None:
        codes = np.append(group_codes(fit, columns.categories["group"].values, "nan"), np.nan)
        group = codes[np.nan_to_num(context.group, nan=-1).astype(int)]
    known = fit.predictor.covariates.given_names
    covariates = {name: values for name, values in context.covariates.items() if name in known}
    return Context(context.day if fit.predictor.reads_day else None, group, covariates)


def warn_of_unlike_roles(fit: Fit, fixtures: Fixtures) -> None:
    """Warn where one side has a car, say, and the other has none."""
    if fit.rows.roles is None:
        return
    a, b, _ = fixtures
    roles = np.append(fit.rows.roles, np.array([None]))  # the last is that of a stranger
    has_none = is_none(roles)
    is_known = a.totals(1.0 * has_none[a.member]) + b.totals(1.0 * has_none[b.member]) == 0
    for role in dict.fromkeys(roles[~has_none]):
        has_it = 1.0 * (roles == role)
        if np.any(is_known & (a.totals(has_it[a.member]) != b.totals(has_it[b.member]))):
            warn(f"some sides have no {role} and others do, but no race tells how one role compares with another")
            return


def warn_of_omitted(fit: Fit, fixtures: Fixtures) -> None:
    warn_of_unlike_roles(fit, fixtures)
    covariates = fit.predictor.covariates
    if not covariates.has_size and np.any(fixtures.a.sizes != fixtures.b.sizes):
        warn("the fit saw no sides of unequal size, so a member more or less counts only by its own score")
    for name in covariates.given_names:
        if name in fixtures.context.covariates:
            continue
        if name == "home":
            remedy = by_interface('covariates={"home": 1}', option("home_advantage"))
            warn(f"'home' is not given, so it is taken as 0, neutral ground; if a is at home, pass {remedy}")
        else:
            warn(f"covariate {name!r} is not given, so it is taken as 0")
