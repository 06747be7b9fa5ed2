"""How good some forecasts were."""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.compute.vectors import dot
from fastbtl.data.ledger import results
from fastbtl.data.wins import Wins
from fastbtl.model.likelihoods.likelihood import Chances
from fastbtl.results.frames import Table

_LEAST_CHANCE = 1e-300  # keeps the log-loss finite
ONLY_FOR_SCORING = ("tally", "importance", "backing")  # of a table's columns


class Scores(NamedTuple):
    """As in `Evaluation`."""

    log_loss: float
    brier: float
    accuracy: float
    games: float
    outcome_log_loss: float | None = None
    rps: float | None = None


def _surprise(chance: Floats) -> Floats:
    return -np.log(chance.clip(min=_LEAST_CHANCE))


def of_games(table: Table) -> Scores:
    wins = Wins(table["tally"])
    chances = Chances(table["win"], table["draw"], table["loss"])
    share_a = chances.share
    share_b = chances.loss + chances.draw / 2  # unlike 1 - share_a, it keeps its digits when it is tiny

    def mean(totals: Floats, games: Floats = wins.games) -> float:
        weight = float(dot(table["importance"], games))
        return float(dot(table["importance"], totals)) / weight if weight else np.nan

    won, drawn, lost = results(wins)
    backs_a = (1 + np.sign(share_a - share_b)) / 2  # an even forecast is half right
    scores = Scores(
        log_loss=mean(wins.of_a * _surprise(share_a) + wins.of_b * _surprise(share_b)),
        brier=mean(wins.of_a * share_b**2 + wins.of_b * share_a**2 - wins.draw_mass),
        accuracy=mean(won * backs_a + lost * (1 - backs_a), won + lost),
        games=float(wins.games.sum()),
    )
    if not chances.draw.any():
        return scores
    surprise = won * _surprise(chances.win) + drawn * _surprise(chances.draw) + lost * _surprise(chances.loss)
    # The two steps of the ranked probability score ask whether a won, and whether it lost.
    of_first_step = won * (1 - chances.win) ** 2 + (drawn + lost) * chances.win**2
    of_second_step = lost * (1 - chances.loss) ** 2 + (won + drawn) * chances.loss**2
    return scores._replace(outcome_log_loss=mean(surprise), rps=mean(of_first_step + of_second_step) / 2)


def of_fields(table: Table) -> Scores:
    """Score the chances to come first. Between two entrants, each score is what it would be for a game."""
    first_places = table["games"] * table["outcome"]
    games = float(first_places.sum())
    return Scores(
        log_loss=float(dot(first_places, _surprise(table["win"]))) / games,
        brier=float(dot(table["games"], (table["outcome"] - table["win"]) ** 2)) / 2 / games,
        accuracy=float(dot(first_places, table["backing"])) / games,
        games=games,
    )
