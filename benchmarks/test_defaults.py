"""What a fit with no options costs and gives, beside the explicit choices."""

from datetime import date, timedelta
from functools import partial

import numpy as np
import pytest

import fastbtl
from benchmarks.measure import MILLION
from fastbtl.simulate import comparisons


@pytest.mark.long  # so fine a ratio needs a quiet machine
@pytest.mark.parametrize("family", ["random", "grid2d", "ladder", "power_law"])
@pytest.mark.parametrize(("games", "method"), [(300, "lsq"), (3, "mle")])
def test_choosing_the_method(family, games, method, in_turns, report):
    job = partial(fastbtl.fit, *comparisons(family, MILLION, games=games).counts)
    default, named = in_turns(job, partial(job, method=method), 15)
    report(seconds=default, ratio=default / named)
    assert job().method == method
    assert default / named <= 1.15


def test_the_automatic_prior_on_tennis(data_folder, in_turns, report):
    job = partial(fastbtl.fit, fastbtl.read(data_folder / "tennis_atp.csv.gz"))
    automatic, gaussian = in_turns(job, partial(job, prior=0.25))
    report(seconds=automatic, fits=automatic / gaussian)
    assert automatic / gaussian <= 2


@pytest.mark.long
@pytest.mark.parametrize("half_life", [90, 365, 1460])
def test_tennis_forecasts_with_a_half_life(half_life, data_folder, once, report):
    """Each of eight four-week periods is predicted from all earlier matches."""
    games = fastbtl.read(data_folder / "tennis_atp.csv.gz", date="tourney_date", half_life=half_life)
    starts = [date(year, month, 1) for year in (2023, 2024) for month in (2, 5, 8, 11)]

    def log_loss(prior):
        periods = [fastbtl.evaluate(games, start=start, end=start + timedelta(27), prior=prior) for start in starts]
        return np.average([each.log_loss for each in periods], weights=[each.games for each in periods])

    automatic, _ = once(partial(log_loss, "auto"))
    gaussian = log_loss(0.25)
    report(periods=len(starts), automatic=automatic, gaussian=gaussian)
    assert automatic <= gaussian + 0.003
