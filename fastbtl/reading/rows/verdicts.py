"""Read results that take one cell each: a code, the winner's label, a word, a share, or a score such as 2-1."""

import re
from collections.abc import Iterator

import numpy as np

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data import outcomes
from fastbtl.data.coded import Coded
from fastbtl.data.outcomes import CHESS, DRAW_WORDS, Interpretation, by_winner, check_shares, read_words
from fastbtl.data.series import distinct
from fastbtl.errors import RowError
from fastbtl.reading.request import Request
from fastbtl.reading.roles.sides import is_named_after_b, side_in_doubt
from fastbtl.reading.rows.cells import Cells, is_among, word
from fastbtl.reading.rows.numbers import BLANKS, NUMBER
from fastbtl.support.text import few
from fastbtl.support.wording import by_interface

NO_RESULT = BLANKS | {"no result", "no contest", "abandoned", "cancelled", "canceled", "postponed"}
_SHARES = {"a": 1.0, "b": 0.0, "draw": 0.5, "skip": np.nan}
_CHESS_SAMPLE = 50  # distinct values, which are plenty to tell chess results from others
_POINTS = r"\s*([0-9]*\.?[0-9]+)\s*"
_SCORE = re.compile(_POINTS + r"[-:\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}]" + _POINTS)


def shares_in_one_cell(cells: Cells) -> Floats:
    """Give a's share of each win, or NaN where there is no result."""
    request = cells.request
    name = request.outcome or request.winner or request.score
    column = distinct(cells.series(name))
    is_chess = _holds_chess_results(column, request)
    is_coded, shares = _by_codes(column, request)
    is_blank = is_among(column, NO_RESULT | {"0-0"} if is_chess else NO_RESULT)
    if is_blank.any():  # an item may be called NA
        is_blank &= ~cells.agree(name, request.a) & ~cells.agree(name, request.b)
    is_open = ~is_coded & ~is_blank
    if not is_open.any():
        return shares
    try:
        with cells.only(is_open) as rest:
            shares[is_open] = _without_codes(rest, name, column.rows(is_open), is_chess)
    except RowError as error:
        if request.score:
            raise
        codes = by_interface("codes={VALUE: 'a'}", "--code VALUE=a")
        remedy = f"The values seen are {few(column.values, 8)}; say what each means with {codes}, b, draw or skip"
        raise RowError(error.row, f"{error.cause}. {remedy}") from None
    return shares


def _holds_chess_results(column: Coded, request: Request) -> bool:
    """In chess, 1-0 is a win for White whichever side is listed first, and 0-0 is a game that both forfeited."""
    words = {word(value).replace("\N{EN DASH}", "-") for value in column.values[:_CHESS_SAMPLE]}
    results = words - NO_RESULT - {"0-0"}
    has_draws = bool(results - {"1-0", "0-1"})
    return results <= CHESS.keys() and (request.order.kind == "white" or has_draws)


def as_code(value: object) -> float | str:
    """Spell a value so that it matches its code: as a number if it is one, and otherwise as a word."""
    text = word(value)
    return float(text.replace(",", ".")) if re.fullmatch(NUMBER, text) else text


def _by_codes(column: Coded, request: Request) -> tuple[Mask, Floats]:
    """Tell which rows the user's codes explain, and their shares. Numbers between a's code and b's are shares too."""
    share_of = {as_code(value): _SHARES[meaning] for value, meaning in request.codes}
    if not share_of:
        return np.zeros(len(column.codes), bool), np.full(len(column.codes), np.nan)
    values = [as_code(value) for value in column.values]
    share_of = _interpolated(share_of, values) | share_of
    is_coded = np.array([value in share_of for value in values], bool)
    shares = np.array([share_of.get(value, np.nan) for value in values])
    return is_coded[column.codes], shares[column.codes]


def _interpolated(share_of: dict[float | str, float], values: list[float | str]) -> dict[float | str, float]:
    """Give a share to each number that lies between the codes for a and for b, as on a scale from 1 to 7."""
    ends = sorted((code, share) for code, share in share_of.items() if isinstance(code, float) and share in (0, 1))
    if {share for _, share in ends} != {0, 1}:
        return {}
    codes, shares = np.transpose(ends)
    between = [value for value in values if isinstance(value, float) and codes[0] < value < codes[-1]]
    return dict(zip(between, np.interp(between, codes, shares), strict=True))


def _without_codes(cells: Cells, name: str | None, column: Coded, is_chess: bool) -> Floats:
    """Take the first interpretation that explains every row. If none does, the best of them names the odd one out."""
    failed = []
    for interpretation, names_its_side in _interpretations(cells, name, column, is_chess):
        if not interpretation.failures:
            if not names_its_side:
                require_clear_side(cells.request, name)
            return interpretation.shares
        failed.append(interpretation)
    return min(failed, key=lambda interpretation: interpretation.failures).checked()


def _interpretations(
    cells: Cells, name: str | None, column: Coded, is_chess: bool
) -> Iterator[tuple[Interpretation, bool]]:
    """Give each way to read the column in order of preference, and whether the cells then name their side."""
    request = cells.request
    if request.winner:
        yield _by_label(cells, name, column), True
    if any(meaning in ("a", "b") for _, meaning in request.codes):  # any other word could be for either side
        yield (
            Interpretation(np.where(is_among(column, DRAW_WORDS), 0.5, np.nan), column, "one of the codes given"),
            True,
        )
    elif request.outcome and _is_mostly_numbers(column):
        yield Interpretation(check_shares(cells.numbers(name)), column, "a share"), False
    elif request.score and not is_chess:
        yield _by_score(column, request), False
    else:
        yield read_words(column, _naming_a_side(request, is_chess)), True
        yield read_words(column, [*outcomes.FOR_ONE_SIDE, outcomes.A_AND_B]), False
        yield _by_score(column, request), False
        yield _by_label(cells, name, column), True


def _is_mostly_numbers(column: Coded) -> bool:
    is_number = np.array([isinstance(as_code(value), float) for value in column.values])
    return is_number[column.codes].mean() > 0.5


def _by_label(cells: Cells, name: str | None, column: Coded) -> Interpretation:
    names_a = cells.agree(name, cells.request.a)
    names_b = cells.agree(name, cells.request.b)
    return by_winner(column, names_a, names_b, is_among(column, DRAW_WORDS))


def require_clear_side(request: Request, name: str | None) -> None:
    """Refuse a bare 1, "win" or 2-1 that could be about b, unless the user named the sides.

    It could if its column is named after b, or if the table lists b first although custom does not.
    """
    if "a" not in request.guessed:
        return
    if is_named_after_b(str(name), request):
        raise side_in_doubt(request, f"{name!r} is named after {request.b!r}, so it is unclear which side is a")
    if request.b_comes_first and request.order.kind != "lettered":
        raise side_in_doubt(request, f"{name!r} does not say which side it is about")


def _naming_a_side(request: Request, is_chess: bool) -> list[dict[str, float]]:
    """List the vocabularies whose words name the side that won, with the sides' own column names first."""
    vocabularies = [*outcomes.NAMING_A_SIDE, CHESS] if is_chess else [*outcomes.NAMING_A_SIDE]
    if request.order.kind == "home":  # where A is first of all for away
        vocabularies.remove(outcomes.A_AND_B)
    if request.order.is_reversed:
        vocabularies = [{text: 1 - share for text, share in words.items()} for words in vocabularies]
    column_names = {word(request.a): 1.0, word(request.b): 0.0} | dict.fromkeys(DRAW_WORDS, 0.5)
    if any(map(str.isdecimal, column_names)):  # with no header, the names are numbers and say nothing
        return vocabularies
    return [column_names, *vocabularies]


def _by_score(column: Coded, request: Request) -> Interpretation:
    return Interpretation((1 + np.sign(margins_in(column, request))) / 2, column, "both sides' points, such as 2-1")


def margins_in(column: Coded, request: Request) -> Floats:
    """Read scores such as 2-1 as a's lead. b's points come first only if both custom and the table put b first."""
    lead = np.array([_lead(value) for value in column.values])[column.codes]
    return -lead if request.order.is_reversed and request.b_comes_first else lead


def _lead(score: object) -> float:
    """Give the first number less the second, or NaN for no score."""
    text = word(score).replace(",", ".")
    text = re.sub("1/2|\N{VULGAR FRACTION ONE HALF}", ".5", text)
    points = _SCORE.fullmatch(text)
    return float(points[1]) - float(points[2]) if points else np.nan
