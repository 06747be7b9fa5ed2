"""Unused columns that could change the result. Each is named in a warning, with the option that would use it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from fastbtl.data.outcomes import DRAW_WORDS
from fastbtl.data.tables import cells
from fastbtl.data.tables.request import Layout, words_of
from fastbtl.wording import by_interface, option


class Suspect(NamedTuple):
    """`pattern` is searched in the words of a column's name. `matters` is asked of its values."""

    pattern: str
    applies: Callable[[Layout, str | None], bool]
    matters: Callable[[set[str]], bool]
    meaning: str
    keyword: str


def _says_something(words: set[str]) -> bool:
    return bool(words - {*cells.NO, *cells.NOT_YET})


def _takes_a_as_winner(layout: Layout, order: str | None) -> bool:
    return not layout.has_result and order != "winner first"


def _are_flags_or_ties(words: set[str]) -> bool:
    return _says_something(words) and all(
        word in cells.NOT_YET + cells.YES + cells.NO or word.isdigit() for word in words
    )


_SUSPECTS = [
    Suspect(
        r"\b(ties?|tied|draws?|drawn)\b",
        lambda layout, _: bool(layout.wins_a) and layout.ties != (),
        _are_flags_or_ties,
        "count draws",
        "ties",
    ),
    Suspect(
        r"\b(ties?|tied|draws?|drawn)\b(?! (size|break))",
        lambda layout, _: not (layout.wins_a or layout.score_a or layout.score) and layout.ties != (),
        lambda words: _says_something(words) and words <= {*cells.YES, *cells.NO, *cells.NOT_YET, "x", *DRAW_WORDS},
        "mark draws",
        "draw",
    ),
    Suspect(
        r"^(is )?((in)?valid(ity)?|(ex|in)cluded?|(void|forfeit|discard)(ed)?|cancell?ed|walkover|deleted)$",
        lambda layout, _: True,
        lambda words: len(words) > 1,
        "mark rows that should not count",
        "where",
    ),
    Suspect(r"\b(winner|won|win|victor)\b", _takes_a_as_winner, bool, "name the winner", "winner"),
    Suspect(
        r"\b(result|outcome|verdict|choice|preference|preferred|decision|judge?ment|vote|label|selected|ftr)\b",
        _takes_a_as_winner,
        bool,
        "hold the result",
        "outcome",
    ),
    Suspect(r"scores?\b|goals?\b|\b(points|pts|runs|ft)\b", _takes_a_as_winner, bool, "hold a score", "score_a"),
    Suspect(r"\b(wins|losses)\b", _takes_a_as_winner, bool, "count wins", "wins_a"),
    Suspect(
        r"^(result|outcome|status|method)$",
        lambda layout, _: not layout.has_result,
        lambda words: bool(words & set(DRAW_WORDS)),
        "mark draws",
        "draw",
    ),
    Suspect(r"neutral", lambda layout, _: layout.home_advantage, _says_something, "mark neutral ground", "neutral"),
    Suspect(
        r"\b(location|loc|venue|site|ground)\b",
        lambda layout, _: layout.home_advantage and not layout.neutral,
        lambda words: bool(words & {"n", "neutral"}),
        "mark neutral ground",
        "neutral",
    ),
]
PLAIN_COUNTS = r"counts?|n|freq|frequency|(n|num|number of) (votes|times|comparisons)|votes? count"
_DOUBTFUL_COUNTS = r"weights?|times|votes|((n|num|number of) )?(games|wins)"  # a boxer's weight, or a set's games
_OWN_POINTS = r"^(w|winner|winning|l|loser|losing) (score|goals|points|pts)$"


def _matching(name: str, layout: Layout, order: str | None) -> list[Suspect]:
    return [each for each in _SUSPECTS if re.search(each.pattern, words_of(name)) and each.applies(layout, order)]


def may_count(name: str, layout: Layout) -> bool:
    """Whether a column could say how many games each row stands for, which `counts.py` then settles."""
    is_open = not (layout.weights or layout.wins_a or layout.ignores_counts)
    return is_open and re.fullmatch(f"{PLAIN_COUNTS}|{_DOUBTFUL_COUNTS}", words_of(name)) is not None


def is_suspect(name: str, layout: Layout, order: str | None) -> bool:
    may_hold_points = not layout.has_result and re.search(_OWN_POINTS, words_of(name))
    return bool(_matching(name, layout, order) or may_hold_points or may_count(name, layout))


def _remedy(keyword: str, name: str) -> str:
    if keyword == "where":
        return by_interface(f"where={{{name!r}: ...}}", f"--where {name}=VALUE")
    if keyword == "score_a":
        return f"{option('score_a')} and {option('score_b')}, or {option('score')}"
    return f"{option('wins_a')} and {option('wins_b')}" if keyword == "wins_a" else option(keyword, name)


def suspicions(columns: Mapping[str, pl.Series], layout: Layout, order: str | None) -> Iterator[str]:
    watched = [name for name in layout.watched if cells.is_flat(columns[name])]
    for name in watched:
        words = set(map(cells.word, cells.distinct(columns[name]).values.tolist()))
        if suspect := next((each for each in _matching(name, layout, order) if each.matters(words)), None):
            taken = f", and {layout.a!r} is taken to have won" * _takes_a_as_winner(layout, order)
            remedy = _remedy(suspect.keyword, name)
            yield f"column {name!r} is not used{taken}, though it may {suspect.meaning}; to use it, pass {remedy}"
    points = [name for name in watched if re.search(_OWN_POINTS, words_of(name))]
    if len(points) == 2:
        one, other = (cells.as_text(columns[name]).cast(pl.Float64, strict=False).to_numpy() for name in points)
        if level := np.count_nonzero(one == other):
            remedy = f"to make them draws, pass {option('score_a')} and {option('score_b')}"
            yield f"{points[0]!r} equals {points[1]!r} in {level:,} rows that count as wins; {remedy}"
