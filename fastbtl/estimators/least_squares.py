"""Log-ratio least squares (Hendrickx, Olshevsky and Saligrama, 2019): B'CB z = B'C log(wins_a / wins_b)."""

from fastbtl.data.log_ratios import equations
from fastbtl.data.pairs import Pairs
from fastbtl.errors import warn
from fastbtl.estimators.estimate import Estimate, Settings
from fastbtl.model.problem import Problem
from fastbtl.support.wording import option

_COMPRESSING = 0.2  # share of one-sided pairs; at a quarter, real leagues' scores are 0.75 of their size


def is_compressed(one_sided: float, pairs: int) -> bool:
    return one_sided >= _COMPRESSING * pairs


def warn_if_compressed(one_sided: int, pairs: int) -> None:
    if is_compressed(one_sided, pairs):
        warn(
            f"{one_sided / pairs:.0%} of the pairs are one-sided, so least squares compresses the scores; "
            f"use {option('method', 'mle')}"
        )


def least_squares(problem: Problem, pairs: Pairs, settings: Settings, *, weighted: bool) -> Estimate:
    """The loss is quadratic, so one solve from the origin is the whole fit."""
    drop, conductance, one_sided = equations(pairs.tally, weighted=weighted)
    warn_if_compressed(one_sided, len(drop))
    settings.begin("setup")
    laplacian = problem.laplacian(conductance, settings.preconditioner)
    settings.begin("solve")
    guess = settings.guess(problem)
    origin = pull = None
    if problem.prior.mean is not None:  # some scores are fixed, so the origin is not 0
        origin = problem.origin()
        drop -= laplacian.drops(origin)
        _, pull = problem.prior.pull(origin)
        guess = None if guess is None else guess - origin
    found = laplacian.solve_drops(drop, pull, rtol=settings.rtol, x0=guess, max_iter=settings.max_iter)
    theta = found.x if origin is None else origin + laplacian.free_part(found.x)
    return Estimate.of(theta, laplacian.system, found.iterations, found.residual)
