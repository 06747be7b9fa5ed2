"""Which column plays which role, and how to read the cells. The user begins a `Request`, and `roles` completes it."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastbtl.data.coded import plain_text
from fastbtl.data.teams import check_mark
from fastbtl.errors import DataError
from fastbtl.support.checks import require_positive
from fastbtl.support.options import About, options_of, refuse_unknown
from fastbtl.support.text import printable
from fastbtl.support.wording import option

MEANINGS = ("a", "b", "draw", "skip")  # of a code for the result of a game
MEANINGS_OF_POSITIONS = ("last", "skip")
OF_TEXT_FILES = {"encoding", "header", "separator", "records"}
_RESULTS = ("outcome", "winner", "score", "score_a", "wins_a")
_REPEATABLE = ("ties", "covariates", "shown")
_OF_TEAMS = ("a", "b", "entrant", "name_a", "name_b")  # roles that have a column for each member of a side
_TOGETHER = [
    ("a", "b"),
    ("score_a", "score_b"),
    ("wins_a", "wins_b"),
    ("name_a", "name_b"),
    ("chosen", "shown"),
]
_NEEDS = {"half_life": "date", "date_format": "date", "neutral": "home_advantage"}
_OF_SETS = ("where", "weights", "date", "date_format", "group", "cluster")
# Tables that do not hold a pair of sides in each row: the keyword that marks one, and the others that it takes.
_OTHER_SHAPES = {
    "matrix": set(),
    "event": {"entrant", "position", "codes", "members", *_OF_SETS},
    "chosen": {"shown", *_OF_SETS},
}
# Keywords that say one thing in different ways. To name one anew sets the others aside.
_ALTERNATIVES = [
    {*_RESULTS, "score_b", "wins_b", "ties", "draw", "matrix"},
    {"a", "b", "name_a", "name_b", "chosen", "shown", "matrix"},
]


class Order(NamedTuple):
    """What the names of the two sides say of their order."""

    kind: str | None = None  # the convention by which one comes first, such as "home"
    is_reversed: bool = False  # a is the side that the convention puts second


_Item = partial(About, metavar="COL", section="Items")
_Side = partial(_Item, more="A team has a column for each member, or a column of lists.", is_repeatable=True)
_Result = partial(About, metavar="COL", section="Result")
_Column = partial(About, metavar="COL", section="Other columns")
_File = partial(About, section="File")


class Request(NamedTuple):
    """The keywords of `fastbtl.read`, and what was found in the header."""

    # Roles, each of which names columns.
    a: Annotated[
        str | None,
        _Side("The column of the first item; the winner, if there is no result.", of_flag="Give each of a team's."),
    ] = None
    b: Annotated[str | None, _Side("The column of the second item.")] = None
    outcome: Annotated[str | None, _Result("a's share of the win (1, 0.5, 0), or words such as H, D, A.")] = None
    winner: Annotated[str | None, _Result("The winner's label, or tie.")] = None
    score: Annotated[str | None, _Result("Both sides' points, such as 2-1.")] = None
    score_a: Annotated[str | None, _Result("a's points; the higher score wins.")] = None
    score_b: Annotated[str | None, _Result("b's points.")] = None
    wins_a: Annotated[str | None, _Result("How often a won.")] = None
    wins_b: Annotated[str | None, _Result("How often b won.")] = None
    ties: Annotated[tuple[str, ...] | None, _Result("How often they drew.")] = None
    draw: Annotated[str | None, _Result("True where the game was drawn.")] = None
    event: Annotated[str | None, _Item("The race, in a table with one row a finisher.")] = None
    entrant: Annotated[str | None, _Side("The finisher; the scores of several, such as a driver and a car, add.")] = (
        None
    )
    position: Annotated[str | None, _Item("The finisher's place; equal places are a tie.")] = None
    chosen: Annotated[str | None, _Item("The item picked, in a table with one row a choice.")] = None
    shown: Annotated[tuple[str, ...], _Item("An item on offer.")] = ()
    name_a: Annotated[str | None, _Item("The name to show for a's id.", is_repeatable=True)] = None
    name_b: Annotated[str | None, _Item("The name to show for b's id.", is_repeatable=True)] = None
    weights: Annotated[
        str | None,
        _Column(
            "How many games each row stands for.",
            'A column with a name such as "count" is taken for it, unless this is False.',
            type_name="str or False",
        ),
    ] = None
    sampling_weights: Annotated[str | None, _Column("How important each row is.")] = None
    covariates: Annotated[
        tuple[str, ...], _Column("A number that enters the log-odds in a's favour.", flag="--covariate")
    ] = ()
    date: Annotated[str | None, _Column("The day of the game.")] = None
    group: Annotated[str | None, _Column("The game's category; each gets a board.")] = None
    judge: Annotated[str | None, _Column("Who decided the game; errors are clustered by judge.")] = None
    cluster: Annotated[
        str | None, _Column("Rows that share a value are not independent.", "It takes precedence over `judge`.")
    ] = None
    home: str | None = None  # found in the header, and never given
    neutral: Annotated[str | None, _Column("True on neutral ground.")] = None

    # Settings.
    members: Annotated[str | None, _Item("The mark between the members of a team in one cell.", metavar="MARK")] = None
    home_advantage: Annotated[
        bool, _Column("Fit a home advantage, except on neutral ground.", 'It is the covariate "home".')
    ] = False
    half_life: Annotated[
        float | None, _Column("The age in days, before the latest game, at which one counts half.", metavar="DAYS")
    ] = None
    codes: Annotated[
        tuple[tuple[object, str], ...],
        _Result(
            "What a value of the result means: a, b, draw or skip; for a position, last or skip.",
            "Numbers between a's and b's are shares. Beside a column of winners' labels, it explains the other words. "
            '"" stands for a blank.',
            metavar="Red=a",
            flag="--code",
            type_name="mapping",
        ),
    ] = ()
    where: Annotated[
        tuple[tuple[str, tuple[object, ...]], ...],
        _File(
            "Keep only the rows with this value in a column.",
            "A list stands for any of its values.",
            metavar="COL=VALUE",
            type_name="mapping",
        ),
    ] = ()
    date_format: Annotated[
        str | None, _File("The form of the dates, such as %d/%m/%Y, or excel.", metavar="FORMAT")
    ] = None
    decimal: Annotated[str | None, _File("The decimal mark, a point or a comma.", metavar="MARK")] = None
    encoding: Annotated[str | None, _File("The file's encoding, such as cp1252; by default UTF-8.")] = None
    header: Annotated[bool, _File("With no header, the columns are named 1, 2, and so on.", flag="--no-header")] = True
    separator: Annotated[str | None, _File("The character between the fields.", metavar="CHAR")] = None
    records: Annotated[str | None, _File("The list inside a JSON object.")] = None
    matrix: Annotated[bool, _File("The table holds wins, row over column.")] = False

    # What the caller implies.
    partners: tuple[tuple[str, tuple[str, ...]], ...] = ()  # for a team, the columns of each role after its first
    ignores_counts: bool = False  # the user gave weights=False
    is_fixtures: bool = False  # the games are still to be played

    # Findings.
    guessed: tuple[str, ...] = ()  # the roles that the user did not name
    order: Order = Order()
    b_comes_first: bool = False  # in the table

    @property
    def roles(self) -> dict[str, tuple[str, ...]]:
        """The columns of each role that has any."""
        partners = dict(self.partners)
        columns = {role: (*_several(getattr(self, role)), *partners.get(role, ())) for role in ROLES}
        return {role: names for role, names in columns.items() if names}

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
        partners = dict(self.partners) | {role: names[1:] for role, names in roles.items() if role in _OF_TEAMS}
        return self._replace(**fields, partners=tuple(sorted(partners.items())))

    def as_keywords(self) -> dict[str, Any]:
        """Give the keywords that would make this request again, as JSON could hold them."""
        keywords = {name: getattr(self, name) for name in sorted(self.given)}
        keywords |= {role: list(names) for role, names in self.roles.items() if role in _REPEATABLE or len(names) > 1}
        if self.codes:
            keywords["codes"] = {_as_text(value): meaning for value, meaning in self.codes}
        if self.where:
            keywords["where"] = {name: list(map(_as_text, values)) for name, values in self.where}
        keywords |= {name: bool(keywords[name]) for name in keywords.keys() & {"home_advantage", "header", "matrix"}}
        if self.half_life is not None:
            keywords["half_life"] = float(self.half_life)
        return keywords | {"weights": False} if self.ignores_counts else keywords

    def describe(self) -> str:
        if self.matrix:
            return "a table of wins"
        used = ", ".join(f"{role}={'+'.join(map(printable, names))}" for role, names in self.roles.items())
        return used if self.a is None or self.has_result or self.is_fixtures else f"{used} (a won)"

    def require_only(self, allowed: Iterable[str], beside: str) -> None:
        if extra := self.given.difference(allowed):
            raise DataError(f"{option(min(extra))} does not apply to {beside}")

    def require_meanings(self, meanings: Collection[str]) -> None:
        for value, meaning in self.codes:
            if meaning not in meanings:
                choices = ", ".join(meanings)
                raise DataError(f"{option('codes')} gives {value!r} the meaning {meaning!r}; choose from {choices}")

    def require_one_shape(self) -> None:
        for keyword in sorted(self.given & _OTHER_SHAPES.keys()):
            beside = "a table of finishers" if keyword in self.guessed else option(keyword)
            self.require_only({keyword, "decimal", *_OTHER_SHAPES[keyword], *OF_TEXT_FILES}, beside)


ROLES = Request._fields[: Request._fields.index("neutral") + 1]  # the fields that name columns
_KEYWORDS = options_of(Request).keys()


def _several(names: Any) -> tuple[Any, ...]:
    if names is None:
        return ()
    return tuple(names) if isinstance(names, list | tuple | set | range) else (names,)


def _as_text(value: object) -> str:
    return "" if value is None else plain_text(value)


def overridden(earlier: Mapping[str, Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """Join keywords that were used before and those that are named now. None stands for not named."""
    named = {name: value for name, value in named.items() if value is not None}
    set_aside: set[str] = set()
    for alternatives in _ALTERNATIVES:
        if (named.keys() & alternatives) - {"draw", "ties", "name_a", "name_b"}:  # these only go with the others
            set_aside |= alternatives
    if "outcome" in set_aside and not named.keys() & {"outcome", "winner"}:
        set_aside.add("codes")
    return {name: value for name, value in earlier.items() if name not in set_aside} | named


def result_options() -> str:
    keywords = ("outcome", "winner", "score", "score_a", "score_b", "wins_a", "wins_b")
    return "{}, {}, {}, {} and {}, or {} and {}".format(*map(option, keywords))


def requested(keywords: Mapping[str, object]) -> Request:
    """Check what the user asked for, before any data is read."""
    given: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
    refuse_unknown(given.keys() - _KEYWORDS)
    if given.get("weights") is False:
        del given["weights"]
        given["ignores_counts"] = True
    roles = {role: _column_names(role, given.pop(role)) for role in given.keys() & ROLES}
    for name in given.keys() & {"codes", "where"}:
        if not isinstance(given[name], Mapping):
            raise DataError(f"{name} must be a mapping, not {type(given[name]).__name__}")
    given["codes"] = tuple(given.get("codes", {}).items())
    given["where"] = tuple((str(name), _several(values)) for name, values in given.get("where", {}).items())
    if "separator" in given:
        given["separator"] = {"\\t": "\t", "tab": "\t", "space": " "}.get(given["separator"], str(given["separator"]))
    request = Request(**given).with_roles(roles)
    _check(request)
    return request


def _column_names(role: str, given: object) -> tuple[str, ...]:
    names = _several(given) if role in _REPEATABLE or role in _OF_TEAMS else (given,)
    if not all(isinstance(name, str | int) for name in names) or not (names or role in _REPEATABLE):
        raise DataError(f"with a frame or a file, {option(role)} takes the name of a column")
    if role in _OF_TEAMS and len(set(names)) < len(names):
        raise DataError(f"{option(role)} names a column twice")
    return tuple(map(str, names))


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
    check_mark(request.members)
    request.require_meanings(dict.fromkeys([*MEANINGS, *MEANINGS_OF_POSITIONS]))
