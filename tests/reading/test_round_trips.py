"""Random games come back from every layout and format, whatever the order of the columns."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastbtl import Choices, Comparisons, DataError, read
from fastbtl.data.rows import rows_of
from fastbtl.reading.roles import layouts
from tests.reading.games import points

NAMES = ["Ann", "Bo, Jr", 'C"y', "Dée", "NA"]
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "xlsx": pl.DataFrame.write_excel,
}


def tallies(data):
    """The wins of each side and the draws, for every pair."""
    pairs = rows_of(data).pairs
    sides = data.items[pairs.edges.a], data.items[pairs.edges.b]
    return sorted(zip(*sides, pairs.wins.of_a, pairs.wins.of_b, pairs.wins.draw_mass, strict=True))


def cell(role, share, a, b):
    return {
        "score_a": 1 + share,
        "score_b": 2 - share,
        "wins_a": int(share == 1),
        "wins_b": int(share == 0),
        "ties": int(share == 0.5),
        "winner": {1: a, 0: b, 0.5: "tie"}[share],
        "outcome": share,
        "score": f"{2 * share:g}-1",
    }[role]


def shuffled_files(rows, folder, rng):
    """Write the rows in each format, with the columns in a new order for each."""
    frame = pl.DataFrame(rows)
    for ending, write in WRITERS.items():
        names = rng.permutation(frame.columns).tolist()
        write(frame.select(names), folder / f"g.{ending}")
        yield folder / f"g.{ending}", names


@pytest.mark.parametrize("sides", layouts.SIDES, ids="-".join)
def test_games(sides, tmp_path):
    rng = np.random.default_rng(layouts.SIDES.index(sides))
    kind = layouts.order_of(*sides).kind
    results = [{}] if kind == "winner" else [each.roles for each in layouts.RESULTS if kind in (each.orders or [kind])]
    for roles in results:
        shares = [1.0] if not roles else [0.0, 1.0] if roles.keys() == {"wins_a", "wins_b"} else [0.0, 0.5, 1.0]
        games = [(*rng.permutation(NAMES)[:2].tolist(), float(rng.choice(shares))) for _ in range(rng.integers(1, 12))]
        rows = [
            dict(zip(sides, (a, b), strict=True)) | {name: cell(role, share, a, b) for role, name in roles.items()}
            for a, b, share in games
        ]
        expected = tallies(Comparisons.from_games(*zip(*games, strict=True)))
        for path, names in shuffled_files(rows, tmp_path, rng):
            is_backwards = names.index(sides[1]) < names.index(sides[0])
            names_no_side = roles.keys() & {"outcome", "score"} or {"score_a", "wins_a"} & set(roles.values())
            if is_backwards and kind != "lettered" and (names_no_side or "winner_model_a" in names):
                with pytest.raises(DataError, match="does not say which side"):
                    read(path)
                assert tallies(read(path, a=sides[0], b=sides[1])) == expected
            else:
                assert tallies(read(path)) == expected


@pytest.mark.parametrize("seed", range(8))
def test_finishers_and_choices(seed, tmp_path):
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(NAMES[:-1])[: rng.integers(2, 5)].tolist() for _ in range(6)]
    header = [names[seed % len(names)] for names in layouts.FINISHERS.values()]
    finishers = [(race, name, place) for race, order in enumerate(orders) for place, name in enumerate(order, 1)]
    rows = [dict(zip(header, finishers[at], strict=True)) for at in rng.permutation(len(finishers))]
    for path, _ in shuffled_files(rows, tmp_path, rng):
        assert tallies(read(path)) == tallies(Choices.from_rankings(orders))
    offers = [rng.permutation(np.array([*order, None, None][:4], object)) for order in orders]
    rows = [
        {"pick": order[0], **dict(zip("wxyz", each, strict=True))} for order, each in zip(orders, offers, strict=True)
    ]
    expected = Choices.from_choices([order[0] for order in orders], orders)
    for path, _ in shuffled_files(rows, tmp_path, rng):
        assert tallies(read(path, chosen="pick", shown=list("wxyz"))) == tallies(expected)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.permutations(NAMES), st.permutations(range(3)), st.booleans()), min_size=2, max_size=12))
def test_pgn_preflib_and_matrices(tmp_path, drawn):
    drawn = [*drawn, (NAMES, range(3), True), (NAMES, range(3), False)]  # so that a table of wins shares a label
    games = [(a, b, float(won)) for (a, b, *_), _, won in drawn]
    ordered = [(a, b) if won else (b, a) for a, b, won in games]
    pgn = ""
    for (a, b, won), (_, order, _) in zip(games, drawn, strict=True):
        tags = [("White", a), ("Black", b), ("Result", "1-0" if won else "0-1")]
        pgn += "".join(f"[{tags[at][0]} {json.dumps(tags[at][1], ensure_ascii=False)}]\n" for at in order) + "\n*\n"
    names = [f"# ALTERNATIVE NAME {at}: {name}\n" for at, name in enumerate(NAMES)]
    files = {
        "g.pgn": pgn,
        "g.soi": "".join([*names, *(f"1: {NAMES.index(a)},{NAMES.index(b)}\n" for a, b in ordered)]),
        "g.csv": pd.crosstab(*map(pd.Series, zip(*ordered, strict=True))).to_csv(),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
        assert points(read(tmp_path / name, matrix=name == "g.csv")) == points(Comparisons.from_pairs(ordered))
