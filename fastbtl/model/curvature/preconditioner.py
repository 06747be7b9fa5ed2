"""The preconditioner of a general Hessian: a Laplacian for the graph's long paths, plus each item's own block."""

from collections.abc import Callable
from functools import cached_property

from fastbtl.compute.arrays import Floats
from fastbtl.laplacian.escalation import changed_unevenly
from fastbtl.model.curvature.item_blocks import ItemBlocks
from fastbtl.model.curvature.laplacian import LaplacianCurvature
from fastbtl.model.curvature.structure import Structure

_STALE = 30  # uneven change in the conductances, past which a new preconditioner repays its set-up


class Preconditioner:
    """It is set up for one `conductance` and `shift`. `laplacian` is their matrix on the graph of the scores' nodes."""

    def __init__(self, structure: Structure, conductance: Floats, shift: Floats, laplacian: LaplacianCurvature) -> None:
        self._structure = structure
        self._conductance = conductance
        self._shift = shift
        self.laplacian = laplacian

    def suits(self, conductance: Floats, shift: Floats) -> bool:
        return shift is self._shift and not changed_unevenly(self._conductance, conductance, _STALE)

    def reweighted(self, conductance: Floats, shift: Floats) -> "Preconditioner":
        laplacian = self.laplacian.reweighted(*self._structure.on_graph(conductance, shift))
        return Preconditioner(self._structure, conductance, shift, laplacian)

    @cached_property
    def _blocks(self) -> ItemBlocks:
        return ItemBlocks(self._structure, self._conductance, self._shift)

    @cached_property
    def _solve_nodes(self) -> Callable[[Floats], Floats]:
        return self.laplacian.system.linear_inverse()

    def apply(self, residual: Floats) -> Floats:
        if self._structure.nodes == len(residual):
            return self._solve_nodes(residual.copy())
        return self._blocks.solve(residual, self._solve_nodes)
