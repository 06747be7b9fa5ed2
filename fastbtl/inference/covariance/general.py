"""Variances in a large fit whose Hessian is no Laplacian. The scores that are asked for are probed directly."""

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints
from fastbtl.compute.lanes import WIDTH
from fastbtl.inference.covariance import settling
from fastbtl.inference.covariance.covariance import Covariance, Origin
from fastbtl.model.contrast import Contrast
from fastbtl.model.curvature.curvature import Curvature

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_PROBES_FOR_FEW = 128  # that a board of few items needs at least, since their errors come from afar
_WHOLE_BYTES = 128 * 2**20  # of probes that are kept whole, and so serve the boards of every day and group
_KEPT_BYTES = 256 * 2**20  # of those and of parts of further ones, which serve every group on one day


class _Probes(NamedTuple):
    """A block of errors, and of their local parts, at some of the `unknowns`."""

    unknowns: Ints
    error: Floats
    local_error: Floats

    @property
    def bytes(self) -> int:
        return self.error.nbytes + self.local_error.nbytes

    def holds(self, unknowns: Ints) -> bool:
        return bool(np.isin(unknowns, self.unknowns, kind="table").all())


class GeneralCovariance(Covariance):
    def __init__(self, curvature: Curvature, factor: "csc_array | None" = None) -> None:
        super().__init__(curvature, factor)
        self._kept: dict[int, _Probes] = {}

    @property
    def _rows_worth_solving(self) -> int:
        has_further_terms = self.inner_size > self.curvature.system.edges.n
        return 0 if has_further_terms else _PROBES_FOR_FEW  # one set of probes serves the boards of all the groups

    def _of_scores_at_scale(self, scores: Contrast, origin: Origin | None) -> Floats:
        """Average the squares of the errors that come from afar. The variance of the local ones is known."""
        self.has_probed = True
        local = self.curvature.local_part(scores) if self.factor is None else None
        known = 0.0 if local is None else self._known_part(scores, local, origin)
        moments = np.zeros((2, len(scores)))
        for block, probes in enumerate(self._probes_for(scores), start=1):
            from_afar = scores.among(probes.unknowns).times(probes.error)
            if origin is not None:
                from_afar = origin.subtracted_from(from_afar)
            if local is not None:
                from_afar -= local.among(probes.unknowns).times(probes.local_error)
            moments += np.sum(from_afar**2, axis=1), np.sum(from_afar**4, axis=1)
            mean, error_of_mean = settling.mean_and_error(moments, block * WIDTH)
            variance = (known + mean).clip(min=0)
            if _is_enough(block * WIDTH, variance[scores.exists], error_of_mean[scores.exists]):
                break
        return variance if origin is None else variance * (origin.weights != 1)

    def _known_part(self, scores: Contrast, local: Contrast, origin: Origin | None) -> Floats:
        curvature = self.curvature
        known = curvature.local_variances(local)
        absorbed = scores.times(curvature.absorbed.T)
        if origin is not None:
            mean = curvature.free_part(scores.weighted_sum(origin.weights, self.inner_size))
            known -= 2 * local.times(curvature.local_solve(mean))
            absorbed = origin.subtracted_from_each(absorbed.T).T
        return known + self.through_border(absorbed.T)

    def _probes_for(self, scores: Contrast) -> Iterator[_Probes]:
        """Yield blocks of probes that cover these scores. Every caller gets the same ones, kept or solved again."""
        everything = np.arange(self.inner_size)
        further = everything[self.curvature.system.edges.n :]  # the scores in any other group need only these too
        needed = np.union1d(scores.index, further)
        for block in count():
            if block in self._kept and self._kept[block].holds(needed):
                yield self._kept[block]
                continue
            noise, error = next(self.draws(seed=block))
            probes = _Probes(everything, error, self.curvature.local_solve(noise))
            if probes.bytes * (block + 1) > _WHOLE_BYTES:
                probes = _Probes(needed, probes.error[needed], probes.local_error[needed])
            self._keep(block, probes)
            yield probes

    def _keep(self, block: int, probes: _Probes) -> None:
        kept = self._kept | {block: probes}
        if sum(each.bytes for each in kept.values()) <= _KEPT_BYTES:
            self._kept = kept


def _is_enough(probes: int, variance: Floats, error: Floats) -> bool:
    if probes < settling.FEWEST_PROBES:
        return False
    accurate = settling.chance_within(settling.COSTLY_ACCURACY, variance, error).sum()
    return probes >= settling.MOST_PROBES or bool(accurate >= settling.SHARE_OF_CORRELATED * len(variance))
