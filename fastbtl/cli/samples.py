"""The simulated files that the manual's examples use. Every name in them is invented.

They are drawn with `RandomState`, whose numbers NumPy keeps the same in every release, as the manual shows the results.
"""

import itertools

import numpy as np
import polars as pl
from numpy.random import RandomState

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.simulate import lattice

Files = dict[str, pl.DataFrame]

_PLAYERS = np.array(["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal"])
_ANN, _CY, _DI, _HAL = 0, 2, 3, 7


def sample_files() -> dict[str, bytes]:
    """Give each file's name and content."""
    tables = _arena() | _league() | _doubles() | _judging() | _clocks() | _tennis() | _races() | _picks() | _bouts()
    return {name: table.write_csv(include_header=name.endswith(".csv")).encode() for name, table in tables.items()}


def _pairs(rng: RandomState, items: int, count: int) -> tuple[Ints, Ints]:
    a = rng.randint(items, size=count)
    return a, (a + rng.randint(1, items, count)) % items


def _with_luck(rng: RandomState, gap: Floats) -> Floats:
    """Add the luck of the day to a's lead. a wins if the sum is positive."""
    return gap + rng.logistic(size=len(gap))


def _days(rng: RandomState, count: int) -> np.ndarray:
    """Draw days from 2022 to 2024, in order."""
    return np.datetime64("2022-01-01") + np.sort(rng.randint(3 * 365, size=count))


def _arena() -> Files:
    """Votes on language models. Voters like Magpie's long answers, Heron is good at code, and Osprey comes late."""
    rng = RandomState(1)
    models = np.array(["Albatross", "Condor", "Falcon", "Heron", "Magpie", "Sparrow", "Wren", "Osprey"])
    prompts = np.array(["code", "maths", "writing"])
    quality = np.array([0.9, 0.5, 0.2, 0.0, -0.2, -0.5, -0.9, 1.1])
    in_prompt = rng.normal(0, 0.1, (len(models), len(prompts)))
    in_prompt[models == "Heron"] += [1.0, -0.3, -0.7]
    length = 2.0 * (models == "Magpie")
    taste = rng.normal(0, 0.3, (60, len(models)))

    def votes(contenders: int, count: int) -> pl.DataFrame:
        a, b = _pairs(rng, contenders, count)
        worker = rng.randint(len(taste), size=count)
        prompt = rng.randint(len(prompts), size=count)
        longer = (length[a] - length[b] + rng.normal(size=count)).round(1)
        merit_a, merit_b = (quality[side] + in_prompt[side, prompt] + taste[worker, side] for side in (a, b))
        verdict = np.digitize(_with_luck(rng, merit_a - merit_b + 0.5 * longer), [-0.3, 0.3])
        winner = np.array(["right", "tie", "left"])[verdict]
        sides = {"left": models[a], "right": models[b], "winner": winner}
        return pl.DataFrame(sides | {"worker": worker, "prompt": prompts[prompt], "longer": longer})

    return {"votes.csv": votes(7, 3000), "more_votes.csv": votes(8, 1000)}


def _league() -> Files:
    """Eight clubs play a round a week for three years. Oakham rises from last to first, and Ashby fades."""
    rng = RandomState(2)
    clubs = np.array(["Ashby", "Birchover", "Cedarvale", "Elmstead", "Firbank", "Hazelmere", "Larchfield", "Oakham"])
    at_first = np.array([0.9, 0.3, 0.2, 0.0, -0.1, -0.2, -0.3, -0.8])
    at_last = np.array([-0.7, 0.3, 0.1, 0.3, -0.1, -0.4, -0.5, 1.0])
    weeks = 156
    home, away = np.hstack([rng.permutation(len(clubs)).reshape(2, -1) for _ in range(weeks)])
    week = np.arange(weeks).repeat(len(clubs) // 2)
    strength = at_first + np.outer(week / weeks, at_last - at_first)
    games = np.arange(len(week))
    lead = 0.25 + strength[games, home] - strength[games, away]
    matches = pl.DataFrame(
        {
            "date": np.datetime64("2022-01-01") + 7 * week,
            "home": clubs[home],
            "away": clubs[away],
            "home_score": rng.poisson(1.3 * np.exp(lead / 2)),
            "away_score": rng.poisson(1.3 * np.exp(-lead / 2)),
        }
    )
    budget = (20 + 10 * (at_first + at_last) + rng.normal(size=len(clubs))).round()
    return {
        "league.csv": matches.filter(week < weeks - 1),
        "this_week.csv": matches.filter(week == weeks - 1),
        "fixtures.csv": pl.DataFrame(
            {"home": ["Oakham", "Ashby", "Larchfield"], "away": ["Birchover", "Elmstead", "Oakham"]}
        ),
        "clubs.csv": pl.DataFrame({"item": clubs, "budget": budget.astype(int)}),
    }


def _doubles() -> Files:
    """A club's doubles. Hal is the weakest, but mostly plays with Ann, who is by far the best."""
    rng = RandomState(3)
    skill = np.array([2.2, 0.7, 0.4, 0.0, -0.2, -0.5, -0.7, -1.0])
    line_ups = np.array(list(itertools.permutations(range(len(skill)), 4)))
    has_hal = (line_ups == _HAL).any(axis=1)
    is_ann_with_hal = (np.sort(line_ups.reshape(-1, 2, 2)) == [_ANN, _HAL]).all(axis=2).any(axis=1)
    odds = np.select([is_ann_with_hal, has_hal], [6.0, 0.15], 1.0)
    players = line_ups[rng.choice(len(line_ups), 600, p=odds / odds.sum())]
    first_won = _with_luck(rng, skill[players] @ [1, 1, -1, -1]) > 0
    winners_first = np.where(first_won[:, None], players, players[:, [2, 3, 0, 1]])
    columns = dict(zip(["winner1", "winner2", "loser1", "loser2"], _PLAYERS[winners_first.T], strict=True))
    return {"doubles.csv": pl.DataFrame({"date": _days(rng, len(players))} | columns)}


def _judging() -> Files:
    """Twelve judges compare essays, and judge 7 only guesses. A year on, new essays meet ten of the old."""
    rng = RandomState(4)
    essays = np.array([f"essay {number}" for number in range(1, 61)])
    quality = rng.normal(0, 1.5, len(essays))

    def verdicts(among: Ints, count: int) -> pl.DataFrame:
        a, b = among[np.array(_pairs(rng, len(among), count))]
        judge = rng.randint(1, 13, count)
        winner = np.where(_with_luck(rng, (quality[a] - quality[b]) * (judge != 7)) > 0, a, b)
        return pl.DataFrame({"a": essays[a], "b": essays[b], "winner": essays[winner], "judge": judge})

    return {
        "essays.txt": pl.DataFrame({"item": essays[:40]}),
        "judged.csv": verdicts(np.arange(40), 600),
        "next_year.csv": verdicts(np.arange(30, 60), 450),
    }


def _clocks() -> Files:
    """Clocks on a 50 x 50 grid measure their offsets from their neighbours', to 0.1 ms. One link is 5 ms out."""
    rng = RandomState(5)
    a, b = lattice(50, 50)
    clock = rng.normal(0, 20, 50 * 50)
    offset = clock[a] - clock[b] + rng.normal(0, 0.1, len(a))
    offset[1234] += 5
    return {"clocks.csv": pl.DataFrame({"a": a, "b": b, "offset": offset.round(3)})}


def _tennis() -> Files:
    """Singles by id and name. Cy is better on clay, and Di improves."""
    rng = RandomState(6)
    count = 2000
    a, b = _pairs(rng, len(_PLAYERS), count)
    is_clay = rng.random_sample(count) < 0.4
    progress = np.linspace(0, 1.5, count)
    skill = np.linspace(1, -1, len(_PLAYERS))
    of_a, of_b = (skill[side] + (side == _CY) * is_clay + (side == _DI) * progress for side in (a, b))
    winner, loser = np.where(_with_luck(rng, of_a - of_b) > 0, [a, b], [b, a])
    ids = {"winner_id": 101 + winner, "loser_id": 101 + loser}
    names = {"winner_name": _PLAYERS[winner], "loser_name": _PLAYERS[loser]}
    circumstances = {"date": _days(rng, count), "surface": np.where(is_clay, "clay", "grass")}
    return {"tennis.csv": pl.DataFrame(ids | names | circumstances)}


def _races() -> Files:
    """Six drivers share three makes of car, and change seats every ten races. Some do not start, or do not finish."""
    rng = RandomState(7)
    cars = np.array(["Red", "Blue", "Green"])
    skill = np.linspace(1, -1, 6)
    speed = np.array([1.0, 0.0, -1.0])
    seats = [rng.permutation(6) // 2 for _ in range(6)]
    races = []
    for race in range(60):
        car = seats[race // 10]
        driver = np.argsort(-(skill + speed[car] + rng.gumbel(size=6)))
        last = rng.choice(["6", "DNF", "DNS"], p=[0.6, 0.3, 0.1])
        date = np.datetime64("2022-01-01") + 18 * race
        entrants = {"driver": _PLAYERS[driver], "car": cars[car[driver]], "position": [*"12345", str(last)]}
        races.append(pl.DataFrame({"race": race + 1, "date": str(date)} | entrants))
    return {"races.csv": pl.concat(races)}


def _picks() -> Files:
    """Each shopper sees three drinks, and buys one."""
    rng = RandomState(8)
    drinks = np.array(["coffee", "tea", "juice", "cocoa", "water"])
    appeal = np.linspace(1, -1, len(drinks))
    shown = np.array([rng.permutation(len(drinks))[:3] for _ in range(1000)])
    picked = shown[np.arange(len(shown)), np.argmax(appeal[shown] + rng.gumbel(size=shown.shape), axis=1)]
    columns = dict(zip(["first", "second", "third"], drinks[shown.T], strict=True))
    return {"picks.csv": pl.DataFrame(columns | {"picked": drinks[picked]})}


def _bouts() -> Files:
    """A file in a layout of its own, with words for the results."""
    rng = RandomState(9)
    red, blue = _pairs(rng, 4, 60)
    won = np.array(["Blue", "NC", "Red"])[np.digitize(_with_luck(rng, (blue - red) / 2), [-0.1, 0.1])]
    return {"bouts.csv": pl.DataFrame({"red": _PLAYERS[red], "blue": _PLAYERS[blue], "won": won})}
