"""The likelihood that each name of a model stands for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.model.likelihoods.davidson import Davidson
from fastbtl.model.likelihoods.draws import DrawLikelihood
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.likelihoods.logit import Logit
from fastbtl.model.likelihoods.margin import Margin
from fastbtl.model.likelihoods.probit import Probit
from fastbtl.model.likelihoods.rao_kupper import RaoKupper
from fastbtl.model.spec import Spec
from fastbtl.support.wording import option

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "logit": Logit,
    "probit": Probit,
    "davidson": Davidson,
    "rao_kupper": RaoKupper,
    "margin": Margin,
}
_ALL = 1 - 1e-12  # of the games, give or take rounding


def has_draw_parameter(model: str) -> bool:
    return issubclass(LIKELIHOODS[model], DrawLikelihood)


def likelihood_for(rows: Rows, spec: Spec) -> Likelihood:
    """Build the likelihood of a Spec's model."""
    build: Callable[..., Any] = LIKELIHOODS[spec.model]
    if spec.margin_sd is not None:
        return build(spec.margin_sd)
    return _with_draws(build, rows, spec) if has_draw_parameter(spec.model) else build()


def _with_draws(build: Callable[..., DrawLikelihood], rows: Rows, spec: Spec) -> Likelihood:
    """With no draws at all, either draw model is the logit one."""
    model = spec.model
    if not _are_whole_games(rows):
        raise DataError(
            f"{option('model', model)} needs every game to be a win, a draw or a loss, and these hold other shares; "
            f"beside counts, give the draws as {option('ties')}"
        )
    if spec.parameter is not None:
        return build(drawn=0.5).fixed_at(spec.parameter) if len(spec.parameter) else Logit()
    results = rows.games.wins if len(rows.games.wins) else rows.ledger  # the games may be on a cluster
    drawn = results.draws.sum() / results.games.sum()
    if drawn >= _ALL:
        raise DataError(f"every game is a draw, so {option('model', model)} has no finite fit; all the items are equal")
    return build(drawn) if drawn else Logit()


def _are_whole_games(rows: Rows) -> bool:
    if rows.whole is not None:
        return rows.whole
    wins = rows.games.wins
    return not any(np.any((side - wins.draws / 2) % 1) for side in (wins.of_a, wins.of_b))
