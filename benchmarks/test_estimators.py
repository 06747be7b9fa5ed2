"""Likelihood fits, error bars, resistance and the Markov methods, in units of a fit or beside other packages."""

from functools import partial

import choix
import evalica
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression

import fastbtl
from benchmarks.measure import MILLION, best_time, problem
from fastbtl.simulate import FAMILIES, comparisons
from tests.oracles import adjacency


@pytest.fixture(scope="module")
def tennis(data_folder):
    """Winners and losers, numbered from 0, without self-matches."""
    ids = pl.read_csv(data_folder / "tennis_atp.csv.gz")["winner_id", "loser_id"].to_numpy()
    winners, losers = np.unique(ids[ids[:, 0] != ids[:, 1]], return_inverse=True)[1].reshape(-1, 2).T.copy()
    return winners, losers


def test_mle_beside_scikit_learn(tennis, in_turns, report):
    rows = len(tennis[0])
    sign = np.where(np.arange(rows) % 2, 1.0, -1.0)  # it needs two classes
    entries = np.column_stack([sign, -sign]).ravel(), np.column_stack(tennis).ravel(), np.arange(0, 2 * rows + 1, 2)
    design, model = sp.csr_matrix(entries), LogisticRegression(solver="newton-cg", C=4, fit_intercept=False, tol=1e-8)
    job = partial(fastbtl.fit, *tennis, method="mle", prior=0.25)
    ours, theirs = in_turns(job, partial(model.fit, design, sign))
    gap = np.abs(job().scores - model.coef_[0]).max()
    report(seconds=ours, scikit_learn=theirs, speedup=theirs / ours, largest_gap=gap)
    assert gap <= 0.01
    assert theirs / ours >= 8


@pytest.mark.parametrize("items", [100, 1000, pytest.param(3000, marks=pytest.mark.long)])
def test_mle_beside_choix_and_evalica(items, in_turns, report):
    played = comparisons("random", 10 * items, games=10)
    counts = np.r_[played.wins_a, played.wins_b].astype(int)
    winners, losers = np.r_[played.a, played.b].repeat(counts), np.r_[played.b, played.a].repeat(counts)
    pairs, firsts = list(zip(winners.tolist(), losers.tolist(), strict=True)), [evalica.Winner.X] * len(winners)
    by_choix = partial(choix.ilsr_pairwise, items, pairs)
    by_evalica = partial(evalica.bradley_terry, winners.tolist(), losers.tolist(), firsts)
    job = partial(fastbtl.fit, winners, losers, method="mle")
    mle, by_peer = in_turns(job, by_evalica, 15 if items == 100 else 3)
    report(mle=mle, lsq=best_time(partial(job, method="lsq"), 20), choix=best_time(by_choix, 1), evalica=by_peer)
    assert np.abs(job().scores - by_choix()).max() <= 1e-5
    assert mle / by_peer <= (1.3 if items == 100 else 1)


@pytest.mark.long
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("games", ["even", "uneven"])
def test_mle_in_wls_fits(family, games, in_turns, report):
    job = partial(fastbtl.fit, *problem(family, MILLION, "lsq" if games == "even" else "wls").counts)
    mle, wls = in_turns(partial(job, method="mle"), partial(job, method="wls"), 3)
    report(seconds=mle, fits=mle / wls)
    # On a tree one solve is little more than elimination, and the likelihood needs ten or more.
    assert mle / wls <= (32 if family in ("line", "near_tree") else 8)


def test_tennis_standard_errors(tennis, stderr_time, report):
    job = partial(fastbtl.fit, *tennis, method="mle", prior=0.25)
    seconds, result = stderr_time(job), job()
    fits, errors = seconds / best_time(job), result.stderr()

    # Exact variances for a sample of players, each from its own solve.
    p, n = result.predict(*tennis), len(errors)
    sample = np.random.default_rng(0).choice(n, 1024, replace=False)
    solver = fastbtl.LaplacianSolver(adjacency(*tennis, p * (1 - p)), shift=0.25)
    diagonal = solver.solve(sp.eye_array(n, format="csc")[:, sample].toarray()).x[sample].diagonal()
    exact = np.sqrt(diagonal - 1 / (0.25 * np.bincount(result.component)[result.component[sample]]))
    miss = np.quantile(np.abs(errors[sample] / exact - 1), 0.95)
    report(seconds=seconds, fits=fits, percent_off_at_95th=100 * miss)
    assert miss <= 0.02
    assert fits <= 10


@pytest.mark.long
def test_grid_standard_errors(stderr_time, report):
    """Every pair is level, so the variances have a closed form in cosines."""
    shape = 900, 550
    a, b = fastbtl.simulate.lattice(*shape)
    job = partial(fastbtl.fit, a, b, np.full(len(a), 2), np.full(len(a), 2), method="mle")
    seconds = stderr_time(job)
    played = fastbtl.simulate.play(a, b, np.random.default_rng(0).uniform(0, np.log(10), b.max() + 1))
    fits = seconds / best_time(partial(fastbtl.fit, *played.counts, method="lsq"))
    angles = [np.pi * np.arange(side) / side for side in shape]
    rows, columns = (np.cos(np.outer(np.arange(len(each)) + 0.5, each)) ** 2 for each in angles)
    eigenvalues = np.add.outer(*(2 - 2 * np.cos(each) for each in angles))
    eigenvalues[0, 0] = np.inf
    exact = np.sqrt(rows / rows.sum(axis=0) @ (1 / eigenvalues) @ (columns / columns.sum(axis=0)).T).ravel()
    miss = np.quantile(np.abs(job().stderr() / exact - 1), 0.95)
    report(seconds=seconds, fits=fits, percent_off_at_95th=100 * miss)
    assert miss <= 0.03
    assert fits <= 12


@pytest.mark.parametrize("model", ["probit", "davidson", "rao_kupper"])
def test_models_in_logit_fits(model, in_turns, report):
    played = problem("random")
    games = fastbtl.Comparisons.from_counts(*played.counts, ties=np.random.default_rng(0).poisson(4, len(played.a)))
    seconds, logit = in_turns(partial(fastbtl.fit, games, model=model), partial(fastbtl.fit, games, method="mle"))
    report(seconds=seconds, fits=seconds / logit)
    assert seconds / logit <= (2 if model == "probit" else 4)


@pytest.mark.long
def test_clustered_errors(stderr_time, report):
    played = problem("random")
    job = partial(fastbtl.fit, *played.counts, cluster=np.random.default_rng(0).integers(5000, size=len(played.a)))
    cluster = stderr_time(job, kind="cluster")
    sandwich = min(best_time(partial(job().stderr, kind="sandwich"), 1) for _ in range(2))
    report(seconds=cluster, sandwiches=cluster / sandwich)
    assert cluster / sandwich <= 2


@pytest.mark.parametrize("prior", ["firth", "estimate"])
def test_priors_in_mle_fits(prior, tennis, in_turns, report):
    job = partial(fastbtl.fit, *tennis, method="mle")
    seconds, mle = in_turns(partial(job, prior=prior), partial(job, prior=0.25), 2)
    report(seconds=seconds, fits=seconds / mle)
    assert seconds / mle <= (32 if prior == "firth" else 12)


@pytest.mark.parametrize("method", ["lsq", "wls", "mle", "rank_centrality", "asr"])
def test_tennis_held_out(method, tennis, once, report):
    held = np.random.default_rng(0).random(len(tennis[0])) < 0.1
    options = {"method": method, "prior": "auto" if method == "mle" else 0, "items": range(np.max(tennis) + 1)}
    result, _ = once(partial(fastbtl.fit, *(side[~held] for side in tennis), **options))
    loss = -np.nanmean(np.log(result.predict(*(side[held] for side in tennis))))
    report(log_loss=loss)
    assert loss < np.log(2)


@pytest.mark.long
@pytest.mark.parametrize("family", ["grid2d", "random", "ladder"])
def test_average_resistance(family, timed, report):
    played = problem(family)
    graph, n = fastbtl.Comparisons.from_counts(*played.counts), len(played.scores)
    job = partial(fastbtl.resistance.average, graph)
    fits = timed(job) / best_time(partial(fastbtl.fit, *played.counts, method="lsq"))
    if family == "grid2d":
        side = 2 - 2 * np.cos(np.pi * np.arange(round(n**0.5)) / n**0.5)
        reference = np.sum(1 / np.add.outer(side, side).ravel()[1:]) / n
    else:  # exact diagonal entries of the pseudo-inverse, sampled evenly along the slowest direction
        rng = np.random.default_rng(1)
        solver = fastbtl.LaplacianSolver.from_edges(played.a, played.b)
        order = np.argsort(solver.solve(solver.solve(rng.standard_normal(n)).x).x)
        sample, reference = order[((np.arange(512) + rng.random(512)) * n / 512).astype(int)], 0.0
        for block in sample.reshape(-1, 16):
            reference += (
                np.trace(solver.solve(sp.eye_array(n, format="csc")[:, block].toarray(), rtol=1e-6).x[block]) / 512
            )
    miss = abs(job() / reference - 1)
    report(items=n, pairs=len(played.a), fits=fits, percent_off=100 * miss)
    assert miss <= 0.05
    assert fits <= 30


@pytest.mark.parametrize("method", ["rank_centrality", "asr"])
def test_markov_methods(method, timed, report):
    played = problem("random")
    job = partial(fastbtl.fit, *played.counts, method=method)
    error = fastbtl.sin_error(job().strengths, np.exp(played.scores))
    report(seconds=timed(job), error=error)
    assert error < 0.2
