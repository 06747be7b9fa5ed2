"""What every estimator takes and gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastbtl.compute.jit import NO_VALUES, Array
from fastbtl.laplacian.components import Components
from fastbtl.laplacian.system import System


class Settings(NamedTuple):
    """`start` holds scores and then coefficients. `begin` is told the name of each stage as it starts."""

    prior: float
    preconditioner: str
    rtol: float
    max_iter: int | None
    start: Array | None
    begin: Callable[[str], None]


class Estimate(NamedTuple):
    """Scores centred in each component; an item with no games is a component of its own."""

    scores: Array
    components: Components
    iterations: int
    residual: float
    preconditioner: str
    levels: int
    newton_steps: int = 0
    coefficients: Array = NO_VALUES

    @classmethod
    def of(cls, scores: Array, system: System, iterations: int, residual: float) -> "Estimate":
        stage, components = system.stage, system.components
        return cls(components.centre(scores), components, iterations, residual, stage.name, len(stage.aggregates) + 1)


def uniform_shift(prior: float, n: int) -> Array:
    return np.full(n, prior) if prior else NO_VALUES
