"""Fits on two real worker processes, against the local path."""

import json
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

import fastbtl
from fastbtl import DataError, simulate
from fastbtl.distributed import cluster, objective, sources
from fastbtl.distributed import fit as fit_on_cluster
from tests.conftest import allows
from tests.estimators.test_defaults import league_with_an_old_loss

BOTH_PATHS = pytest.mark.parametrize("max_local_pairs", [10**6, 0], ids=["gathered", "on workers"])


@pytest.fixture(scope="module")
def client():
    with cluster.local_cluster(n_workers=2) as workers, Client(workers, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def games():
    """Text labels, draws, two components, and pairs that recur in either order throughout the rows."""
    rng = np.random.default_rng(0)
    a, b = np.tile(np.hstack([simulate.graph("random", 3000), np.add(simulate.graph("line", 20), 1000)]), 6)
    a, b = np.where(rng.random(len(a)) < 0.5, [a, b], [b, a])
    winner = rng.choice(["left", "right", "tie"], len(a), p=[0.5, 0.3, 0.2])
    return pd.DataFrame({"left": [f"p{i}" for i in a], "right": [f"p{i}" for i in b], "winner": winner})


def counts_frame(family, pairs, **options):
    played = simulate.comparisons(family, pairs, **options)
    return pd.DataFrame(dict(zip(["a", "b", "wins_a", "wins_b"], played.counts, strict=True)))


def assert_same(result, expected):
    assert result.items.tolist() == expected.items.tolist()
    assert_allclose(result.scores, expected.scores, rtol=0, atol=1e-6)
    assert_array_equal(result.component, expected.component)
    assert result.prior == expected.prior


def test_the_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(lambda: psutil.Process().pid).values())]
    listening = {link.laddr.ip for each in processes for link in each.net_connections() if link.status == "LISTEN"}
    assert listening == {"127.0.0.1"}


@allows("disconnected")
@BOTH_PATHS
@pytest.mark.parametrize(("method", "prior"), [("lsq", "auto"), ("wls", 0.5), ("mle", "auto"), ("mle", 0.5)])
def test_a_frame_with_empty_partitions(client, games, method, prior, max_local_pairs):
    frame = dd.from_map(games.__getitem__, [slice(0, 0), slice(0, 7000), slice(0, 0), slice(7000, None)])
    result = fit_on_cluster(frame, client=client, method=method, prior=prior, max_local_pairs=max_local_pairs)
    assert_same(result, fastbtl.fit(games, method=method, prior=prior))


@allows("disconnected")
@BOTH_PATHS
def test_files_split_into_ranges(client, games, tmp_path, monkeypatch, max_local_pairs):
    monkeypatch.setattr(sources, "PARQUET_ROWS", 4000)
    monkeypatch.setattr(sources, "CSV_BYTES", 40_000)
    dated = games.assign(day=pd.date_range("2000-01-01", periods=len(games), freq="h").strftime("%Y-%m-%d"))
    dated[:9000].to_parquet(tmp_path / "first.parquet")
    dated[:0].to_parquet(tmp_path / "none.parquet")
    dated[9000:].to_csv(tmp_path / "second.csv", index=False)
    options = {"method": "wls", "date": "day", "half_life": 300}
    assert_same(
        fit_on_cluster(tmp_path, client=client, max_local_pairs=max_local_pairs, **options),
        fastbtl.fit(dated, **options),
    )


@allows("does not exist")
@BOTH_PATHS
@pytest.mark.parametrize(
    ("family", "count", "method"),
    [("random", 300, "lsq"), ("random", 3, "mle"), ("grid2d", 1, "mle"), ("line", 5, "mle")],
)
def test_the_defaults_are_those_of_a_local_fit(client, family, count, method, max_local_pairs):
    frame = counts_frame(family, 300, games=count)
    result = fit_on_cluster(dd.from_pandas(frame, 3), client=client, max_local_pairs=max_local_pairs)
    assert (result.method, result.prior) == (method, 0 if family == "random" else "auto")
    assert_same(result, fastbtl.fit(frame))


@allows("does not exist")
@BOTH_PATHS
@pytest.mark.parametrize(
    ("since", "options"), [("2020", {"fixed": {"D": 5}}), ("2010", {"date": "date", "half_life": 100})], ids=str
)
@pytest.mark.parametrize("has_rival", [False, True])
def test_anchors_and_faded_results_get_the_local_prior(client, has_rival, since, options, max_local_pairs):
    frame = league_with_an_old_loss(has_rival=has_rival).to_pandas().query("date > @since")
    result = fit_on_cluster(dd.from_pandas(frame, 2), client=client, max_local_pairs=max_local_pairs, **options)
    assert result.prior != 0
    assert_same(result, fastbtl.fit(frame, **options))


@allows("does not exist")
def test_visitors_to_a_ladder_get_the_local_prior(client):
    rng = np.random.default_rng(0)
    rungs = pd.DataFrame({"a": range(99), "b": range(1, 100), "wins_a": 11, "wins_b": 9})
    won = rng.integers(2, size=80)
    visits = {"a": np.arange(100, 140).repeat(2), "b": rng.integers(100, size=80), "wins_a": won, "wins_b": 1 - won}
    frame = pd.concat([rungs, pd.DataFrame(visits)], ignore_index=True)
    assert_same(fit_on_cluster(dd.from_pandas(frame, 3), client=client, max_local_pairs=0), fastbtl.fit(frame))


@allows("does not exist")
@pytest.mark.parametrize("returned", [0, 1])
def test_existence_is_exact_when_every_item_wins_and_loses(client, returned):
    """Two cycles, with wins from one over the other."""
    rows = [(i, (i + 1) % 6 + i // 6 * 6) for i in range(12)] + [(0, 6)] + [(9, 3)] * returned
    frame = pd.DataFrame(rows, columns=["winner", "loser"])
    result = fit_on_cluster(dd.from_pandas(frame, 3), client=client, method="mle", max_local_pairs=0)
    assert result.prior == (0 if returned else "auto")
    assert_same(result, fastbtl.fit(frame, method="mle"))


@pytest.mark.parametrize("family", ["random", "ladder", "leagues"])
def test_few_rounds_on_a_million_pairs(client, family, tmp_path):
    counts_frame(family, 10**6).to_parquet(path := tmp_path / "games.parquet")
    result = fit_on_cluster(path, client=client, max_local_pairs=0)
    assert result.info.rounds <= 60
    assert_same(result, fastbtl.fit(path, rtol=1e-11))


def test_very_uneven_links(client):
    heavy = np.where(np.arange(999) % 2, 1e12, 1)
    frame = pd.DataFrame({"a": range(999), "b": range(1, 1000), "wins_a": 2 * heavy, "wins_b": heavy})
    for method in ("wls", "mle"):
        result = fit_on_cluster(dd.from_pandas(frame, 2), client=client, method=method, max_local_pairs=0)
        assert_allclose(-np.diff(result.scores), np.log(2), atol=1e-6)


def test_bad_rows_are_placed(client, games, tmp_path, monkeypatch):
    bad = games.copy()
    bad.loc[15_000, "winner"] = "void"
    with pytest.raises(DataError, match="partition 1: row 5000: unknown outcome 'void'"):
        fit_on_cluster(dd.from_pandas(bad, chunksize=10_000), client=client)
    monkeypatch.setattr(sources, "PARQUET_ROWS", 4000)
    monkeypatch.setattr(sources, "CSV_BYTES", 40_000)
    bad.to_parquet(tmp_path / "bad.parquet")
    bad.to_csv(tmp_path / "bad.csv", index=False)
    for path in tmp_path.iterdir():
        with pytest.raises(DataError) as local:
            fastbtl.fit(path)
        with pytest.raises(DataError) as remote:
            fit_on_cluster(path, client=client)
        assert str(remote.value) == str(local.value)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "asr"},
        {"covariates": ["x"]},
        {"home_advantage": True},
        {"members": "&"},
        {"features": "x.csv"},
        {"model": "margin"},
    ],
)
def test_what_is_not_supported_is_named(client, games, options):
    with pytest.raises(DataError, match=f"{next(iter(options))}.* not supported"):
        fit_on_cluster(dd.from_pandas(games, 2), client=client, **options)


def test_teams_are_refused(client):
    doubles = dd.from_pandas(pd.DataFrame({"winner1": [1], "winner2": [2], "loser1": [3], "loser2": [4]}), 1)
    for columns in ({}, {"a": ["winner1", "winner2"], "b": "loser1"}):
        with pytest.raises(DataError, match=r"teams.* is not supported on a cluster"):
            fit_on_cluster(doubles, client=client, **columns)


def test_a_gathered_fit_is_updated_unless_it_lost_its_dates(client):
    frame = pd.DataFrame({"x": [0, 1, 2], "y": [1, 2, 0], "day": ["2024-01-01"] * 3})
    result = fit_on_cluster(dd.from_pandas(frame, 1), client=client, a="x", b="y")
    assert result.update(frame).games.tolist() == [4, 4, 4]
    with pytest.raises(DataError, match="did not keep its games' dates"):
        fit_on_cluster(dd.from_pandas(frame, 1), client=client, a="x", b="y", date="day").update(frame)


@allows("disconnected")
def test_the_command_line(client, games, tmp_path):
    games.to_csv(path := tmp_path / "games.csv", index=False)
    expected = fastbtl.fit(path).to_frame()["score"]
    for address in (client.scheduler.address, "local"):
        line = [sys.executable, "-m", "fastbtl", "fit", path, "--scheduler", address, "--format", "json"]
        done = subprocess.run(line, capture_output=True, check=True, text=True)
        assert_allclose([row["score"] for row in json.loads(done.stdout)], expected, atol=1e-6)
        assert "Traceback" not in done.stderr


def test_a_worker_killed_in_a_solve_changes_nothing(client, monkeypatch):
    frame = dd.from_pandas(counts_frame("ladder", 20_000), 4)
    expected = fit_on_cluster(frame, client=client, method="wls", max_local_pairs=0)
    multiply, products = objective._Hessian._multiply, []

    def multiply_after_a_loss(hessian, x, out, energy):
        products.append(x)
        if len(products) == 4:
            holder = client.who_has(hessian.shards)[hessian.shards[0].key][0]
            psutil.Process(client.run(lambda: psutil.Process().pid)[holder]).kill()
        return multiply(hessian, x, out, energy)

    monkeypatch.setattr(objective._Hessian, "_multiply", multiply_after_a_loss)
    result = fit_on_cluster(frame, client=client, method="wls", max_local_pairs=0)
    assert len(products) > 4
    assert_array_equal(result.scores, expected.scores)


@allows("disconnected")
@BOTH_PATHS
@pytest.mark.parametrize(
    "options", [{"model": "davidson"}, {"model": "rao_kupper"}, {"model": "probit"}, {"fixed": {"p0": 1, "p1": 2}}]
)
def test_what_needs_only_pairs(client, games, options, max_local_pairs):
    expected = fastbtl.fit(games, prior=0.5, **options)
    frame = dd.from_pandas(games, npartitions=3)
    result = fit_on_cluster(frame, client=client, prior=0.5, max_local_pairs=max_local_pairs, **options)
    assert_same(result, expected)
    assert result.draw == pytest.approx(expected.draw, abs=1e-6)


@pytest.mark.parametrize("name", ["group", "judge", "cluster", "sampling_weights"])
def test_what_needs_rows_is_refused_by_name(client, games, name):
    with pytest.raises(DataError, match=f"{name}.* is not supported on a cluster"):
        fit_on_cluster(dd.from_pandas(games.assign(extra=1), npartitions=2), client=client, **{name: "extra"})
