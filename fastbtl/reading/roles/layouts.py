"""The layouts that need no flags, as data. Each list is in order of preference."""

import re
from typing import NamedTuple

from fastbtl.reading.request import Order
from fastbtl.reading.roles.header import key

_NOUNS = ("item", "model", "player", "team")
_LONGEST_KEY = 100  # characters, which bounds the work of the patterns

SIDES = [
    ("home_team", "away_team"),
    ("home", "away"),
    ("home_team_id", "away_team_id"),
    ("home_id", "away_id"),
    *((f"{noun}_a", f"{noun}_b") for noun in _NOUNS),
    ("a", "b"),
    ("left", "right"),
    ("white", "black"),
    ("winner_id", "loser_id"),
    ("winner", "loser"),
    ("winner_name", "loser_name"),
    ("chosen", "rejected"),
    ("candidate_chosen", "candidate_not_chosen"),
    ("chosen", "not_chosen"),
    ("winning_team", "losing_team"),
    ("w_team_id", "l_team_id"),
    ("home_team_name", "away_team_name"),
    ("home", "visitor"),
    ("team_home", "team_away"),
    *((f"{noun}_1", f"{noun}_2") for noun in _NOUNS),
    ("white_id", "black_id"),
]

# The conventions by which one side comes first. Each pattern is matched to the keys of both, with a space between.
ORDERS = {
    "winner": r"(winn|chosen|candidatechosen|wteam).* .*",
    "home": r".*(home|host).* .*(away|visit|guest|road).*",
    "white": r".*white.* .*black.*",
    "left": r".*left.* .*right.*",
    "numbered": r"(.+)1(.*) \1[2]\2",
    "lettered": r"(.*)a \1b",
}


class ResultColumns(NamedTuple):
    """The columns of a result, by role, and the only orders of sides that they can go with."""

    roles: dict[str, str]
    orders: tuple[str, ...] = ()


RESULTS = [
    ResultColumns({"outcome": "FTR"}, ("home",)),
    ResultColumns({"score_a": "home_score", "score_b": "away_score"}, ("home",)),
    ResultColumns({"score_a": "home_goals", "score_b": "away_goals"}, ("home",)),
    ResultColumns({"score_a": "home_points", "score_b": "away_points"}, ("home",)),
    ResultColumns({"score_a": "FTHG", "score_b": "FTAG"}, ("home",)),
    ResultColumns({"wins_a": "wins_a", "wins_b": "wins_b"}),
    ResultColumns({"score_a": "score_a", "score_b": "score_b"}),
    ResultColumns({"winner": "winner"}),
    ResultColumns({"outcome": "result"}),
    ResultColumns({"outcome": "outcome"}),
    ResultColumns({"winner": "label"}),
    ResultColumns({"score_a": "home_team_score", "score_b": "away_team_score"}, ("home",)),
    ResultColumns({"score_a": "score_home", "score_b": "score_away"}, ("home",)),
    ResultColumns({"score_a": "HG", "score_b": "AG"}, ("home",)),
    ResultColumns({"score_a": "hgoal", "score_b": "vgoal"}, ("home",)),
    ResultColumns({"wins_a": "winner_model_a", "wins_b": "winner_model_b", "ties": "winner_tie"}, ("lettered", "left")),
    ResultColumns({"wins_a": "wins_1", "wins_b": "wins_2"}, ("numbered",)),
    ResultColumns({"score_a": "score_1", "score_b": "score_2"}, ("numbered",)),
    ResultColumns({"score": "FT"}, ("home", "numbered")),
    ResultColumns({"score": "score"}, ("home", "numbered")),
]

# One row a finisher: any one name for each role.
FINISHERS = {
    "event": ("race_id", "race", "event_id", "event"),
    "entrant": ("entrant", "driver", "runner", "horse", "athlete", "competitor", "driver_id"),
    "position": ("position", "place", "rank", "finish"),
}
DRAW_FLAGS = ("draw", "is_draw", "drawn", "tie", "is_tie", "tied")
NEUTRAL_FLAGS = ("neutral", "neutral_venue", "neutral_site")
MEMBER_WORDS = ("player", "member", "p")  # may stand before the number of a team's member
NAMES_BESIDE_IDS = ("name", "text", "title")


def order_of(a: str | None, b: str | None) -> Order:
    """Find the convention that the names of two columns follow, and whether they are in its order."""
    first = key(a)[:_LONGEST_KEY]
    second = key(b)[:_LONGEST_KEY]
    for kind, pattern in ORDERS.items():
        if re.fullmatch(pattern, f"{first} {second}"):
            return Order(kind)
        if kind != "winner" and re.fullmatch(pattern, f"{second} {first}"):
            return Order(kind, is_reversed=True)
    return Order()
