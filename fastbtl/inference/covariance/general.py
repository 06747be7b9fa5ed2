"""Variances in a large fit whose Hessian is no Laplacian. The scores that are asked for are probed directly."""

from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastbtl.compute.arrays import Floats, Ints, Mask
from fastbtl.compute.lanes import WIDTH
from fastbtl.inference.covariance import settling
from fastbtl.inference.covariance.covariance import Covariance, Origin, Variances
from fastbtl.model.contrast import Contrast
from fastbtl.model.curvature.curvature import Curvature

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_FEW_SCORES = 128  # so few, less their own mean, take hundreds of probes, and a solve each is cheaper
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
        """With further terms, such as groups, there are many boards, and the probes that are kept serve them all."""
        return 0 if len(self._further_unknowns) else _FEW_SCORES

    @property
    def _further_unknowns(self) -> Ints:
        """Those past the scores' own nodes."""
        return np.arange(self.curvature.system.edges.n, self.inner_size)

    def _of_scores_at_scale(self, scores: Contrast, origin: Origin | None, wanted: Mask) -> Variances:
        """Average the squares of the errors that come from afar. The variance of the local ones is known."""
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
            if _is_enough(block * WIDTH, variance[wanted], error_of_mean[wanted]):
                break
        return Variances(variance if origin is None else variance * (origin.weights != 1), are_probed=True)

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
        needed = np.union1d(scores.index, self._further_unknowns)  # the scores in any other group need no others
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
