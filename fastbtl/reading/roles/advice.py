"""For a table that fits no layout: find the one way to read it, if the table itself settles that.

Nothing here guesses which side a number or a word is about. The result must name its side, in its cells or its header.
"""

import re
from collections.abc import Iterator, Mapping

from fastbtl.reading.roles.header import key, words_of

Sample = Mapping[str, list[str]]  # the first cells of each column, as text
Keywords = dict[str, str | bool]

_RESULT = re.compile(
    "((match|game|fight|bout|final) )?"
    "(winner|winning|win|won|victor|result|outcome|verdict|choice|chosen|preferred|preference|selected)"
    "( (name|id|team|player|model|side))?"
)
_POINTS = {"score", "goals", "points", "pts", "runs"}
_NOUNS = {"team", "player", "side", "name", "club"}


def only_reading(sample: Sample) -> Keywords | None:
    """Give the keywords that would read the table, or None if there are several ways or none."""
    readings = [*_naming_the_winner(sample), *_with_points(sample), *_as_matrix(sample)]
    return readings[0] if len(readings) == 1 else None


def _naming_the_winner(sample: Sample) -> Iterator[Keywords]:
    """The result holds the name of the winner's column, or a label that is found in just two others."""
    for result in filter(lambda name: _RESULT.fullmatch(words_of(name)), sample):
        # A winner of 1 or 2 need not be an id, or the name of a column.
        winners = {key(cell) for cell in sample[result] if not re.fullmatch("[0-9]?", cell)}
        others = [name for name in sample if name != result]
        named = [name for name in others if key(name) in winners]
        sides = named or [name for name in others if winners.intersection(map(key, sample[name]))]
        if len(sides) == 2:
            yield {"a": sides[0], "b": sides[1], "winner": result}


def _with_points(sample: Sample) -> Iterator[Keywords]:
    """Two columns of points are each named after one side, as `host_goals` is after `host`."""
    words = {name: set(words_of(name).split()) for name in sample}
    points = [name for name in sample if words[name] & _POINTS]
    owners = [words[name] - _POINTS - _NOUNS for name in points]
    sides = [[name for name in sample if name not in points and words[name] - _NOUNS == owner] for owner in owners[:3]]
    if list(map(len, sides)) == [1, 1] and all(owners) and sides[0] != sides[1]:
        yield {"a": sides[0][0], "b": sides[1][0], "score_a": points[0], "score_b": points[1]}


def _as_matrix(sample: Sample) -> Iterator[Keywords]:
    """The rows have the same labels as the columns."""
    corner, *labels = sample
    if len(labels) > 1 and set(sample[corner]) == set(labels):
        yield {"matrix": True}
