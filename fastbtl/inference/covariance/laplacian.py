"""Variances in a large fit whose Hessian is a Laplacian. They are found for all the nodes at once."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Mask, inverted
from fastbtl.compute.jit import kernel
from fastbtl.compute.lanes import load
from fastbtl.compute.threads import run
from fastbtl.compute.tiles import lane_sum
from fastbtl.compute.vectors import row_blocks
from fastbtl.inference.covariance import settling
from fastbtl.inference.covariance.covariance import Covariance, Origin, Variances
from fastbtl.inference.covariance.sample import Sample
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.laplacian.inverse.small import variances_in_small_components
from fastbtl.model.contrast import Contrast
from fastbtl.model.curvature.laplacian import LaplacianCurvature

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_FEWEST_SINGLE_PROBES = 12  # under drift all but a few percent of a variance is known, and needs no probe
_PROBES_BEFORE_EXACT = 96
_SMALL_COMPONENT = 200  # nodes; smaller components are solved exactly, or else judged together


class _Estimate(NamedTuple):
    """The nodes' variances after so many probes, and the standard error of each."""

    variance: Floats
    error: Floats
    probes: int


class LaplacianCovariance(Covariance):
    curvature: LaplacianCurvature

    def __init__(self, curvature: LaplacianCurvature, factor: "csc_array | None" = None) -> None:
        super().__init__(curvature, factor)
        self._inverse = curvature.inverse
        self._has_springs = curvature.system.topology.bundles is not None

    @property
    def _rows_worth_solving(self) -> int:
        """A probe costs about a solve. Single probes mostly stop at their fewest, and blocks go on for longer."""
        return _FEWEST_SINGLE_PROBES if self._inverse.probes_singly else _PROBES_BEFORE_EXACT

    def _of_scores_at_scale(self, scores: Contrast, origin: Origin | None, wanted: Mask) -> Variances:
        """Find those of all the nodes, whether they are wanted or not."""
        if origin is None:
            of_nodes = self._of_nodes
        else:
            parts = Components(origin.parts.label[self.curvature.item], origin.parts.count)
            of_nodes = self._less_mean(Origin(parts, scores.weighted_sum(origin.weights, self.inner_size)))
        is_interpolated = len(scores.index) > 1
        of_springs = self._of_springs if is_interpolated else None
        values = self.curvature.along_springs(scores, of_nodes.values, of_springs).clip(min=0)
        return Variances(values, of_nodes.are_probed or of_springs is not None)

    @cached_property
    def _of_nodes(self) -> Variances:
        return self._less_mean(None)

    @cached_property
    def _of_springs(self) -> Floats | None:
        """The variance of each node less its parent. Nearly all of that is local, so one block of probes suffices."""
        bundles = self.curvature.system.topology.bundles
        if bundles is None:
            return None
        springs = Edges(np.arange(self.inner_size), bundles.parent, self.inner_size)
        return Sample(self, next(self.draws())).within_items(Contrast.across(springs))

    def _less_mean(self, origin: Origin | None) -> Variances:
        """Find the nodes' variances: exactly if the graph is thin or defeats a few probes, and otherwise by probing."""
        if self._inverse.is_thin and (exact := self._exactly(origin)) is not None:
            return Variances(exact)
        fewest = _FEWEST_SINGLE_PROBES if self._inverse.probes_singly else settling.FEWEST_PROBES
        for variance, error, probes in self._estimates(origin):
            if probes >= settling.MOST_PROBES or (probes >= fewest and self._is_settled(variance, error)):
                break
            if probes >= _PROBES_BEFORE_EXACT and (exact := self._exactly(origin)) is not None:
                return Variances(exact)
        return self._with_small_components_exact(variance, origin)

    def _exactly(self, origin: Origin | None) -> Floats | None:
        if self.factor is not None or self._inverse.exact_diagonal is None:
            return None
        return self._from_diagonal(self._inverse.exact_diagonal, origin)

    def _with_small_components_exact(self, probed: Floats, origin: Origin | None) -> Variances:
        """Probes cannot average over a few nodes. A sandwich stays probed if an origin or a border couples them."""
        is_coupled = self.factor is not None and (origin is not None or self.size > self.inner_size)
        components = self.curvature.components
        is_small = components.spread(components.sizes < _SMALL_COMPONENT) > 0
        if is_coupled or not is_small.any():
            return Variances(probed, are_probed=True)
        diagonal = variances_in_small_components(self.curvature.system, is_small, self.factor)
        exact = self._from_diagonal(diagonal, origin) if self.factor is None else self.curvature.free_part(diagonal)
        return Variances(np.where(is_small, exact, probed), are_probed=not is_small.all())

    def _from_diagonal(self, diagonal: Floats, origin: Origin | None) -> Floats:
        """Go from the diagonal of the Laplacian's inverse to the variances under the model."""
        variance = self.curvature.free_part(diagonal)
        if origin is None:
            return variance + self._through_border_less_mean(origin)
        with_mean = self._inverse.solve(self.curvature.free_part(origin.weights)[:, None])[:, 0]
        variance = variance - 2 * with_mean + origin.mean_of(with_mean) + self._through_border_less_mean(origin)
        return variance.clip(min=0) * (origin.weights != 1)

    def _through_border_less_mean(self, origin: Origin | None) -> Floats:
        absorbed = self.curvature.absorbed
        if origin is not None:
            absorbed = origin.subtracted_from_each(absorbed)
        return self.through_border(absorbed)

    def _known_part(self, origin: Origin | None) -> Floats:
        """Return the variance that a node's own noise causes, which needs no probe."""
        free_part = self.curvature.free_part
        if self.factor is None:
            local = self._inverse.local_variance(None if origin is None else free_part(origin.weights))
            return free_part(local) + self._through_border_less_mean(origin)
        if self._has_springs:  # what the noise of a whole bundle would cause is not known
            return np.zeros(self.inner_size)
        gain = free_part(inverted(self.curvature.diagonal))
        return gain * gain * self.factor.power(2).sum(axis=1)[: self.inner_size]

    def _estimates(self, origin: Origin | None) -> Iterator[_Estimate]:
        """Yield ever better variances, from the known part and the mean square of the rest of the error."""
        under_model = self.factor is None
        known = self._known_part(origin)
        is_uncertain = True if origin is None else origin.weights != 1
        moments = np.zeros((2, self.inner_size))
        probes = 0
        for noise, error in self.draws(single=self._inverse.probes_singly):
            if origin is not None:
                error = origin.subtracted_from(error)
            local = self._inverse.local(noise) if under_model or not self._has_springs else np.zeros(noise.shape)
            contiguous = np.ascontiguousarray(error), np.ascontiguousarray(local)
            run(_add_samples, row_blocks(error), *contiguous, under_model, moments)
            probes += error.size // self.inner_size
            if error.ndim == 2 or probes % _FEWEST_SINGLE_PROBES == 0:
                mean, error_of_mean = settling.mean_and_error(moments, probes)
                yield _Estimate((known + mean).clip(min=0) * is_uncertain, error_of_mean, probes)

    def _is_settled(self, variance: Floats, error: Floats) -> bool:
        """Tell whether each large component is accurate enough, and the small ones taken together."""
        accuracy = settling.COSTLY_ACCURACY if self._has_springs else settling.ACCURACY
        chance = settling.chance_within(accuracy, variance, error)
        components = self.curvature.components
        accurate = components.totals(chance)
        needed = settling.SHARE_WITHIN * components.sizes
        is_small = components.sizes < _SMALL_COMPONENT
        are_large_settled = np.all(is_small | (accurate >= needed))
        are_small_settled = accurate[is_small].sum() >= needed[is_small].sum() - _SMALL_COMPONENT
        return bool(are_large_settled and are_small_settled) and self._are_roots_settled(chance, is_small)

    def _are_roots_settled(self, chance: Floats, is_small: Mask) -> bool:
        """Judge the roots of springs by themselves. They may be few among the nodes, and yet the scores on a board."""
        bundles = self.curvature.system.topology.bundles
        if bundles is None:
            return True
        roots = bundles.roots[~is_small[self.curvature.components.label[bundles.roots]]]
        return bool(chance[roots].sum() >= settling.SHARE_OF_CORRELATED * len(roots))


@kernel
def _add_samples(first: int, stop: int, errors: Floats, locals_: Floats, under_model: bool, moments: Floats) -> None:
    """Under the model the local error is independent of the rest. In a sandwich its square is just subtracted."""
    for i in range(first, stop):
        error, local = load(errors, i), load(locals_, i)
        sample = (error - local) * (error - local if under_model else error + local)
        moments[0, i] += lane_sum(sample)
        moments[1, i] += lane_sum(sample * sample)
