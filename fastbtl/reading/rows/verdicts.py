"""Read results that take one cell each: a code, the winner's label, a word, a share, or a score such as 2-1."""

import re
from collections.abc import Iterator

import numpy as np

from fastbtl.compute.arrays import Floats, Mask
from fastbtl.data import outcomes
from fastbtl.data.coded import Coded
from fastbtl.data.outcomes import CHESS, DRAW_WORDS, Interpretation, check_shares, read_words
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
_POINTS = r"\s*([0-9]*\.?[0-9]+)\s*"
_SCORE = re.compile(_POINTS + r"[-:\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}]" + _POINTS)


def shares_in_one_cell(cells: Cells) -> Floats:
    """Give a's share of each win, or NaN where there is no result."""
    request = cells.request
    name = request.outcome or request.winner or request.score
    column = distinct(cells.series(name))
    # In chess, 1-0 is a win for White whichever side is listed first, and 0-0 is a game that both forfeited.
    played = {word(value).replace("\N{EN DASH}", "-") for value in column.values[:50]} - NO_RESULT - {"0-0"}
    is_chess = played <= CHESS.keys() and (request.order.kind == "white" or bool(played - {"1-0", "0-1"}))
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
        codes = by_interface("codes={VALUE: 'a'}", "--code VALUE=a")
        remedy = f". The values seen are {few(column.values, 8)}; say what each means with {codes}, b, draw or skip"
        raise RowError(error.row, error.cause + ("" if request.score else remedy)) from None
    return shares


def _code(value: object) -> float | str:
    text = word(value)
    return float(text.replace(",", ".")) if re.fullmatch(NUMBER, text) else text


def _by_codes(column: Coded, request: Request) -> tuple[Mask, Floats]:
    """Tell which rows the user's codes explain, and their shares. Numbers between a's code and b's are shares too."""
    known = {_code(value): _SHARES[meaning] for value, meaning in request.codes}
    keys = list(map(_code, column.values)) if known else [""] * len(column.values)
    ends = sorted((code, share) for code, share in known.items() if isinstance(code, float) and share in (0, 1))
    if len({share for _, share in ends}) == 2:
        between = [key for key in keys if isinstance(key, float) and ends[0][0] < key < ends[-1][0]]
        known = dict(zip(between, np.interp(between, *np.transpose(ends)), strict=True)) | known
    is_coded = np.array([key in known for key in keys], bool)
    return is_coded[column.codes], np.array([known.get(key, np.nan) for key in keys])[column.codes]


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
    return np.array([isinstance(_code(value), float) for value in column.values])[column.codes].mean() > 0.5


def _by_label(cells: Cells, name: str | None, column: Coded) -> Interpretation:
    cases = [cells.agree(name, cells.request.a), cells.agree(name, cells.request.b), is_among(column, DRAW_WORDS)]
    expected = "the label of one of the row's two items, or tie or draw"
    return Interpretation(np.select(cases, [1.0, 0.0, 0.5], np.nan), column, expected)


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
    vocabularies = [*outcomes.NAMING_A_SIDE, CHESS] if is_chess else [*outcomes.NAMING_A_SIDE]
    if request.order.kind == "home":  # where A is first of all for away
        vocabularies.remove(outcomes.A_AND_B)
    if request.order.is_reversed:
        vocabularies = [{text: 1 - share for text, share in each.items()} for each in vocabularies]
    own_names = {word(request.a): 1.0, word(request.b): 0.0} | dict.fromkeys(DRAW_WORDS, 0.5)
    return vocabularies if any(map(str.isdecimal, own_names)) else [own_names, *vocabularies]


def _by_score(column: Coded, request: Request) -> Interpretation:
    """b's points come first only if both custom and the table put b first."""

    def lead(value: object) -> float:
        found = _SCORE.fullmatch(re.sub("1/2|\N{VULGAR FRACTION ONE HALF}", ".5", word(value).replace(",", ".")))
        return np.sign(float(found[1]) - float(found[2])) if found else np.nan

    leads = np.array(list(map(lead, column.values)))[column.codes]
    is_for_b = request.order.is_reversed and request.b_comes_first
    return Interpretation((1 - leads if is_for_b else 1 + leads) / 2, column, "both sides' points, such as 2-1")
