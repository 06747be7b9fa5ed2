"""Save and read the items and their games."""

import numpy as np

from fastbtl.compute.arrays import NO_VALUES, Labels, read_only
from fastbtl.data.coded import Coded, objects
from fastbtl.data.columns import Columns
from fastbtl.data.labels import Index
from fastbtl.data.lineups import Lineups
from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Ledger, Rows
from fastbtl.data.sets import MAX_SET_PAIRS, MAX_SET_SIZE, Sets, pair_count
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.results.storage.arrays import Arrays, Description, Folder, in_folder, require
from fastbtl.support.checks import LARGEST

_DAYS = 3e6  # either side of 1970, which covers the years 1 to 9999
_RANGES = {  # of the numbers saved
    "date": (-_DAYS, _DAYS),
    "half_life": (0, np.inf),
    "decay": (0, LARGEST),
    "sampling_weights": (0, LARGEST),
    "margin": (-2 * LARGEST, 2 * LARGEST),
}


def describe_rows(rows: Rows) -> Description:
    return {
        "items": rows.items.tolist(),
        "item_type": _type_name(rows.items),
        "names": None if rows.names is None else rows.names.tolist(),
        "roles": None if rows.roles is None else rows.roles.tolist(),
        "keywords": dict(rows.keywords),
        "covariates": list(rows.columns.covariates),
        "categories": {name: column.values.tolist() for name, column in rows.columns.categories.items()},
        "whole": rows.whole,
        "unequal_weights": rows.unequal_weights,
    }


def _type_name(items: Labels) -> str:
    if items.dtype.kind in "iuf":
        return items.dtype.name
    return "text" if items.dtype.kind == "U" else "object"


def arrays_of_rows(rows: Rows) -> Arrays:
    columns = rows.columns
    games: Arrays = {"a": rows.games.edges.a, "b": rows.games.edges.b, "tally": rows.games.tally}
    games |= {f"covariate_{number}": values for number, values in enumerate(columns.covariates.values())}
    games |= {name: values for name, values in columns.numbers.items() if name in _RANGES}
    games |= {name: column.codes for name, column in columns.categories.items()}
    arrays = in_folder("games", games)
    if rows.sets is not None:
        arrays |= in_folder("sets", rows.sets._asdict())
    if rows.teams is not None:
        arrays |= in_folder("teams", {"start": rows.teams.start, "member": rows.teams.member})
    if rows.counted is not None:
        ledger = rows.counted._asdict()
        arrays |= in_folder(
            "ledger", {name: NO_VALUES if values is None else values for name, values in ledger.items()}
        )
    if rows.merged_firsts is not None:
        arrays["items/firsts"] = rows.firsts
    return arrays


def read_rows(description: Description, saved: Folder) -> Rows:
    items = _items(description["items"], description["item_type"])
    count = len(items)
    games = _games(saved / "games", count)
    sets = _sets(saved / "sets", count) if "sets/start" in saved else None
    sides = 2 * len(games.tally) if sets is None else len(sets.member)
    teams = _teams(saved / "teams", count, sides) if "teams/start" in saved else None
    if sets is not None and teams is None:
        require(not sets.fields.has_repeat().any(), "list of sets")
    return Rows(
        items,
        games,
        _columns(description, saved / "games", len(games.tally if sets is None else sets.picks)),
        _names(description["names"], count),
        sets,
        description["whole"],
        description["unequal_weights"],
        _ledger(saved / "ledger", count) if "ledger/wins" in saved else None,
        saved.finite("items/firsts", count) if "items/firsts" in saved else None,
        teams,
        _names(description["roles"], count),
        dict(description["keywords"]),
    )


def _items(labels: list[object], type_name: str) -> Labels:
    if type_name == "object":
        items = objects(labels)
    else:
        items = np.array(labels, str if type_name == "text" else np.dtype(type_name))
    require(items.dtype.kind in "iufUO" and len(Index.of(items).items) > 1, "list of items")
    return read_only(items)


def _names(names: list[object] | None, items: int) -> Labels | None:
    if names is None:
        return None
    require(len(names) == items and all(isinstance(name, str | None) for name in names), "list of names")
    return read_only(objects(names))


def _games(saved: Folder, items: int) -> Pairs:
    tally = saved.finite("tally", least=0, dimensions=2)
    a = saved.indices("a", items, len(tally))
    b = saved.indices("b", items, len(tally))
    games = Pairs(Edges(a, b, items), tally)
    require(tally.shape[1] in (2, 3) and np.all(a != b) and np.all(games.wins.games > 0), "list of games")
    return games


def _columns(description: Description, saved: Folder, rows: int) -> Columns:
    covariates = {
        name: saved.finite(f"covariate_{number}", rows, -LARGEST, LARGEST)
        for number, name in enumerate(description["covariates"])
    }
    numbers = {name: saved.finite(name, rows, *limits) for name, limits in _RANGES.items() if name in saved}
    categories = {
        name: Coded(objects(values), saved.indices(name, len(values) + 1, rows))
        for name, values in description["categories"].items()
    }
    return Columns(covariates, numbers, categories)


def _sets(saved: Folder, items: int) -> Sets:
    member = saved.indices("member", items)
    weight = saved.finite("weight", least=0, most=LARGEST)
    start = saved.indices("start", len(member) + 1, len(weight) + 1, np.int64)
    picks = saved.indices("picks", MAX_SET_SIZE, len(weight), np.int64)
    sizes = np.diff(start)
    require(start[0] == 0 and start[-1] == len(member), "list of sets")
    require(np.all((picks > 0) & (picks < sizes) & (sizes <= MAX_SET_SIZE)), "list of sets")
    require(pair_count(sizes) <= MAX_SET_PAIRS, "list of sets")
    ranking = saved.indices("ranking", 2**62, len(weight), np.int64)
    require(np.all(np.diff(ranking) >= 0), "list of sets")
    return Sets(start, member, picks, weight, ranking)


def _teams(saved: Folder, items: int, sides: int) -> Lineups:
    member = saved.indices("member", items)
    teams = Lineups(saved.indices("start", len(member) + 1, sides + 1, np.int64), member)
    require(teams.start[0] == 0 and teams.start[-1] == len(member) and np.all(teams.sizes > 0), "list of teams")
    require(not teams.has_repeat().any(), "list of teams")
    return teams


def _ledger(saved: Folder, items: int) -> Ledger:
    wins, draws, losses = (saved.numbers(name, items) for name in ("wins", "draws", "losses"))
    last_day = saved.numbers("last_day")
    require(len(last_day) in (0, items), "ledger")
    return Ledger(wins, draws, losses, last_day if len(last_day) else None)
