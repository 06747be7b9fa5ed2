"""The preconditioners as stages, from cheap to robust. A solve moves to the next when one stalls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastbtl.compute.jit import Array
from fastbtl.errors import DataError
from fastbtl.laplacian.aggregation import Aggregates
from fastbtl.laplacian.cg import Jacobi, Outcome, Patience, Preconditioner, conjugate_gradients
from fastbtl.laplacian.direct import SparseDirect, dense_cholesky
from fastbtl.laplacian.graph import Operator, weigh
from fastbtl.laplacian.multigrid import Cycle, Hierarchy
from fastbtl.laplacian.randomized import randomized_cholesky
from fastbtl.laplacian.reduction import ReducedProblem, Reduction
from fastbtl.laplacian.topology import DENSE_SIZE, Topology

PRECONDITIONERS = ("auto", "amg", "jacobi", "direct")

PATIENCE = {"jacobi": Patience(5, 40, 4), "amg": Patience(12, 15, 13)}

_DEEP = 40  # Jacobi needs at least one iteration for each breadth-first level
_LEAST_REDUCED = 0.2  # share of the vertices whose removal repays a product in two passes
_DENSE_DIRECT_SIZE = 600
_WIDEST_DIRECT = 5_000  # a level this wide fills in as a dense block


def check_preconditioner(name: str) -> None:
    if name not in PRECONDITIONERS:
        raise DataError(f"unknown preconditioner {name!r}; choose from {', '.join(PRECONDITIONERS)}")


def choose_stages(preconditioner: str, topology: Topology, *, wide: bool) -> list[str]:
    """The stages to try, in order."""
    check_preconditioner(preconditioner)
    if preconditioner == "amg":
        return ["amg", "randomized"]
    if preconditioner != "auto":
        return [preconditioner]
    if len(topology.core_vertices) <= DENSE_SIZE:
        return ["direct"]
    return ["amg", "randomized"] if wide or topology.search.depth > _DEEP else ["jacobi", "amg", "randomized"]


class Stage(NamedTuple):
    """The core's matrix and a preconditioner for it. Row i of both is the graph's vertex `vertices[i]`."""

    name: str
    operator: Operator
    vertices: Array
    setup: Hierarchy | Preconditioner
    reduction: Reduction | None = None

    @property
    def aggregates(self) -> list[Aggregates]:
        return [level.aggregates for level in self.setup.levels] if isinstance(self.setup, Hierarchy) else []

    def preconditioner(self, like: Array, dtype: Any = np.float64, *, linear: bool = False) -> Preconditioner:
        return Cycle(self.setup, like, dtype, linear=linear) if isinstance(self.setup, Hierarchy) else self.setup

    def iterate(self, r: Array, target: Any, max_iter: int, patience: Patience | None, dtype: Any) -> Outcome:
        """Run CG on the core, leaving the residual in `r`."""
        if self.reduction is None:
            return conjugate_gradients(
                self.operator, self.preconditioner(r, dtype), r, target, max_iter, patience=patience, dtype=dtype
            )
        problem, scaling = ReducedProblem(self.reduction, r), Jacobi(self.reduction.inverse_diagonal)
        outcome = conjugate_gradients(problem, scaling, problem.rhs, target, max_iter, patience=patience)
        return outcome._replace(x=problem.complete(outcome.x))


def build_stage(name: str, topology: Topology, conductance: Array, shift: Array, reused: Sequence[Aggregates]) -> Stage:
    """Set up one stage for the core's conductances and every vertex's shift."""
    if name in ("amg", "randomized"):
        pattern, split, vertices = topology.local
        graph = weigh(pattern, conductance, shift[vertices] if len(shift) else shift)
        setup = Hierarchy(graph, split, reused) if name == "amg" else randomized_cholesky(graph)
        return Stage(name, Operator(graph), vertices, setup)
    vertices = topology.core_vertices
    operator = Operator(weigh(topology.pattern, conductance, shift[vertices] if len(shift) else shift))
    if name == "direct":
        return Stage(name, operator, vertices, _exact_factor(operator, topology))
    inverse, reducible = operator.inverse_diagonal(), topology.independent > _LEAST_REDUCED * operator.size
    reduction = Reduction(operator, inverse, topology.independent) if reducible else None
    return Stage(name, operator, vertices, Jacobi(inverse), reduction)


def _exact_factor(operator: Operator, topology: Topology) -> Preconditioner:
    if operator.size <= _DENSE_DIRECT_SIZE:
        return dense_cholesky(operator.graph)
    if topology.search.width > _WIDEST_DIRECT:
        raise DataError(
            f'preconditioner="direct" takes graphs up to {_WIDEST_DIRECT:,} vertices across, '
            f'and this one is {topology.search.width:,}; use "auto"'
        )
    return SparseDirect(operator.graph, topology.search.components)
