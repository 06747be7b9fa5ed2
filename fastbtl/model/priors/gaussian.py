"""A Gaussian prior as a graph: shifts tie unknowns to their means, and springs tie them to each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints, Mask, read_only
from fastbtl.compute.jit import plain_kernel
from fastbtl.compute.threads import even_blocks, run
from fastbtl.compute.vectors import dot
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges


class Fixed(NamedTuple):
    """The positions of some items or unknowns, and the values that they are given."""

    positions: Ints = NO_INDICES
    values: Floats = NO_VALUES


@plain_kernel
def _stretch(first: int, stop: int, springs: Edges, stiffness: Floats, theta: Floats, tension: Floats) -> float:
    work = 0.0
    for s in range(np.uint64(first), np.uint64(stop)):
        shortening = theta[springs.b[s]] - theta[springs.a[s]]
        tension[s] = stiffness[s] * shortening
        work += stiffness[s] * shortening * shortening
    return work / 2


class Gaussian(NamedTuple):
    """A prior on `size` unknowns. Its loss is half the sum of shift (theta - mean)^2 and of stiffness stretch^2.

    A spring hangs an unknown, its end a, on an earlier one, its end b. Each unknown hangs on at most one spring, and
    the springs are listed in the order of those unknowns. A `shift` of zeros is left empty, as the solver takes it.
    """

    size: int
    shift: Floats = NO_VALUES
    mean: Floats | None = None
    springs: Edges = Edges(NO_INDICES, NO_INDICES, 0)
    stiffness: Floats = NO_VALUES
    fixed: Fixed = Fixed()

    def pull(self, theta: Floats) -> tuple[float, Floats]:
        """Return the shift's part of the loss, and minus its gradient."""
        if not len(self.shift):
            return 0.0, np.zeros(self.size)
        away = theta[: self.size] if self.mean is None else theta[: self.size] - self.mean
        push = self.shift * away
        loss = float(dot(push, away)) / 2
        return loss, np.negative(push, out=push)

    def stretch(self, theta: Floats, tension: Floats) -> float:
        """Return the springs' part of the loss, and put minus its slope in each spring's stretch into `tension`."""
        blocks = even_blocks(len(tension))
        return float(sum(run(_stretch, blocks, self.springs, self.stiffness, read_only(theta), tension)))

    def is_even_on(self, components: Components) -> Mask:
        """Tell the components in which it treats every unknown alike, and so leaves them a mean of 0."""
        uneven = np.zeros(self.size) if self.mean is None else np.abs(self.mean)
        if len(self.shift):
            uneven += components.spread(components.largest(self.shift)) - self.shift
        return components.totals(uneven) == 0


def independent(priors: Sequence[Gaussian]) -> Gaussian:
    """Join the priors of consecutive blocks into one."""
    if len(priors) == 1:
        return priors[0]
    *starts, size = np.cumsum([0, *(prior.size for prior in priors)]).tolist()

    def renumbered(positions: list[Ints]) -> Ints:
        return np.concatenate([each + start for each, start in zip(positions, starts, strict=True)]).astype(INDEX)

    shift = np.concatenate([prior.shift if len(prior.shift) else np.zeros(prior.size) for prior in priors])
    mean = np.concatenate([np.zeros(prior.size) if prior.mean is None else prior.mean for prior in priors])
    children = renumbered([prior.springs.a for prior in priors])
    parents = renumbered([prior.springs.b for prior in priors])
    stiffness = np.concatenate([prior.stiffness for prior in priors])
    fixed = renumbered([prior.fixed.positions for prior in priors])
    values = np.concatenate([prior.fixed.values for prior in priors])
    return Gaussian(size, shift, mean, Edges(children, parents, size), stiffness, Fixed(fixed, values))
