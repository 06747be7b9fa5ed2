"""Settle what a header leaves in doubt, by the cells: a guessed flag, and unused columns that could matter."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats
from fastbtl.data.outcomes import DRAW_WORDS
from fastbtl.errors import DataError
from fastbtl.reading.request import Request, result_options
from fastbtl.reading.roles.header import Unrecognised, key, words_of
from fastbtl.reading.rows.cells import DRAWN, NO, YES, Cells, word
from fastbtl.reading.rows.numbers import BLANKS
from fastbtl.reading.rows.verdicts import NO_RESULT
from fastbtl.support.wording import by_interface, option, spelled

_CLEAR_COUNTS = r"counts?|n|freq|frequency|(n|num|number of) (votes|times|comparisons)|votes? count"
# What an unused column may be, by the words of its name. A weight may be a boxer's, and games those of a set.
_SUSPECTS = {
    "count": rf"^({_CLEAR_COUNTS}|weights?|times|votes|((n|num|number of) )?(games|wins))$",
    "draw": r"\b(ties?|tied|draws?|drawn)\b(?! (size|break))",
    "validity": r"^(is )?((in)?valid(ity)?|(ex|in)cluded?|(void|forfeit|discard)(ed)?|cancell?ed|walkover|deleted"
    r"|finished|completed)$",
    "result": r"\b(winner|won|wins?|losses|victor|result|outcome|verdict|choice|preference|preferred|decision"
    r"|judge?ment|vote|label|selected|ftr|ft|points|pts|runs)\b|scores?\b|goals?\b",
    "status": "^(result|outcome|status|method|score)$",
    "points": "^((w|winner|winning|l|loser|losing) (score|goals|points|pts)|pts [wl])$",
    "neutral": r"neutral|\b(location|loc|venue|site|ground)\b",
    "third side": "^(item|model|player|team) 3$",
    "partner": r"\b(partner|teammate)\b|^(winner|loser) 2( id| name)?$",
    "edition": r"\b(year|season|date|gender|sex|division|heat|round|stage|session)\b",
    "entrant": "^(entrant|driver|runner|horse|athlete|competitor) id$",
}
_UNPLAYED = {*NO_RESULT, "scheduled", "timed", "void", "voided"} - BLANKS
_TOO_MANY_TO_MISS = 4  # expected repeats
_SAMPLE_ROWS = 1000  # enough to tell flags from labels


def suspected(name: str, request: Request) -> list[str]:
    """List what an unused column may be, among the things that the request leaves open."""
    may_count = not request.event or key(name) in ("count", "freq", "frequency")  # others describe an entrant
    is_open = {
        "count": may_count and not (request.weights or request.wins_a or request.ignores_counts),
        "draw": request.a and request.ties != () and not (request.score_a or request.score),  # ties=[] says none
        "result": request.a and not request.has_result and request.order.kind != "winner",
        "status": request.a,
        "points": request.a and not request.has_result,
        "neutral": request.home_advantage and not request.neutral,
        "partner": request.a and "a" in request.guessed,
        "edition": request.event,
        "entrant": request.event and "entrant" in request.guessed,
    }
    words = words_of(name)
    return [kind for kind, pattern in _SUSPECTS.items() if is_open.get(kind, True) and re.search(pattern, words)]


def unused(cells: Cells, kind: str) -> list[str]:
    """List the unused columns that may be of one kind."""
    used = cells.request.names
    return [name for name in cells.frame.columns if name not in used and kind in suspected(name, cells.request)]


def without_wrong_guesses(cells: Cells) -> Cells:
    """Check guesses by the cells: home and away may only say where a game was, and draw may be no flag."""
    request = cells.request
    if "a" in request.guessed and request.order.kind == "home":
        labels = {
            word(label) for side in (request.a, request.b) for label in cells.series(side)[:_SAMPLE_ROWS].to_list()
        }
        if labels and labels <= YES | NO:
            raise Unrecognised(f"{request.a!r} and {request.b!r} hold flags, not items; name the items' columns")
    for role in {"draw", "neutral"}.intersection(request.guessed):
        words = cells.words(getattr(request, role)) - BLANKS
        others = words - DRAWN - NO - {"neutral", "home", "h"}
        if others and (others == words or any(map(str.isdigit, others))):  # or else one odd cell is refused later
            request = request._replace(**{role: None})  # type: ignore[arg-type]
    return cells._replace(request=request)


def with_counts(cells: Cells) -> Cells:
    """Take a clear column of counts as `weights`. To ignore it would give a wrong board, and so would a wrong guess."""
    candidates = [name for name in unused(cells, "count") if _could_change_weights(cells.words(name))]
    if not candidates:
        return cells
    name = candidates[0]
    if len(candidates) > 1 or not _is_clear_count(cells, name):
        raise DataError(
            f"column {name!r} may say how many games each row stands for; if so pass {spelled(weights=name)}, "
            f"and if not {by_interface('weights=False', '--no-weights')}"
        )
    return cells._replace(request=cells.request._replace(weights=name))


def _could_change_weights(words: set[str]) -> bool:
    is_all_ones = words <= BLANKS | {"1"}
    return not is_all_ones and any(re.fullmatch(r"[-+]?[.,]?\d[-+e\d.,\s']*", text) for text in words)


def _is_clear_count(cells: Cells, name: str) -> bool:
    with suppress(DataError):
        counts = cells.counts(name)
        numbers_the_rows = words_of(name) == "n" and _look_like_row_numbers(counts)
        has_clear_name = re.fullmatch(_CLEAR_COUNTS, words_of(name)) is not None
        are_whole = not (counts % 1).any()
        return has_clear_name and are_whole and not numbers_the_rows
    return False


def _look_like_row_numbers(values: Floats) -> bool:
    """Tell whether values number the rows, which may since have been thinned out, reversed or shuffled."""
    if len(values) < 3 or len(np.unique(values)) < len(values):
        return False
    steps = np.diff(values)
    is_in_sequence = abs(np.median(steps)) == 1 and len(np.unique(np.sign(steps))) == 1
    # Among k counts within a range of r, about k^2 / 2r pairs would be equal.
    should_repeat = len(values) ** 2 / (2 * np.ptp(values)) > _TOO_MANY_TO_MISS
    return bool(is_in_sequence or should_repeat)


def doubts(cells: Cells, games: pl.DataFrame) -> Iterator[str]:
    """Word a warning for each thing that could make the games wrong, with the option that would mend it."""
    request = cells.request
    says_nothing = request.order.kind in (None, "winner") or (key(request.a), key(request.b)) == ("a", "b")
    if not request.has_result and not says_nothing:
        yield f"no result column was named or found, so {request.a!r} is taken to have won every game"
    for kind in _SUSPECTS:
        for name in unused(cells, kind):
            if remedy := _remedy(kind, name, cells.words(name), request):
                yield f"column {name!r} is not used{remedy}"
    points = unused(cells, "points")
    level_games = int(cells.agree(*points).sum()) if len(points) == 2 else 0
    if level_games:
        remedy = f"to make them draws, pass {option('score_a')} and {option('score_b')}"
        yield f"{points[0]!r} equals {points[1]!r} in {level_games:,} rows that count as wins; {remedy}"
    if _lists_each_game_twice(games, request):
        yield f"every game seems to have a row for each side, and so counts twice; keep one with {option('where')}"


def _lists_each_game_twice(games: pl.DataFrame, request: Request) -> bool:
    """Tell whether a table of teams and their opponents stays the same when the two change places."""
    names_an_opponent = any(key(side).startswith("opp") for side in (request.a, request.b))
    if not names_an_opponent or "wins_a" not in games or games["a"].dtype == pl.List:
        return False
    mirror = games.select(a="b", b="a", wins_a="wins_b")
    return games.select(mirror.columns).sort(pl.all()).equals(mirror.sort(pl.all()))


def _remedy(kind: str, name: str, words: set[str], request: Request) -> str | None:
    """Say how to use a column, if its values could matter."""
    marks = words - NO - BLANKS
    if kind == "draw" and marks and all(mark in DRAWN or (request.wins_a and mark.isdigit()) for mark in marks):
        return f"; if it holds the draws, name it with {option('ties' if request.wins_a else 'draw')}"
    if (kind == "validity" and len(words) > 1) or (kind == "status" and words & _UNPLAYED):
        return f"; if it marks rows that should not count, leave them out with {option('where')}"
    tells_draws = any(text in DRAW_WORDS or re.fullmatch(r"(\d+)[-:]\1", text) for text in words)
    if kind == "result" or (kind == "status" and tells_draws and not request.has_result):
        return f", and {request.a!r} is taken to have won; if it holds results or draws, pass {result_options()}"
    if kind == "neutral" and (marks if "neutral" in key(name) else words & {"n", "neutral"}):
        return f"; if it marks neutral ground, name it with {option('neutral')}"
    if kind == "partner" and marks:
        return f"; if it holds a member of a team, name each member's column with {option('a')} and {option('b')}"
    if kind == "third side" and marks:
        return "; a row is read as a game of two sides"
    return None
