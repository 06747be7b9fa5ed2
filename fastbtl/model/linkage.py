"""Which items a fit ranks together."""

import numpy as np

from fastbtl.compute.arrays import INDEX, Ints
from fastbtl.compute.jit import kernel
from fastbtl.data.coded import factor
from fastbtl.data.rows import Rows
from fastbtl.laplacian.graph.components import Components, connected
from fastbtl.laplacian.graph.edges import Edges, root_of, with_ring
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec


@kernel
def _unite_participants(start: Ints, member: Ints, parent: Ints) -> None:
    for row in range(len(start) - 1):
        root = root_of(parent, member[start[row]])
        for k in range(start[row] + 1, start[row + 1]):
            if parent[member[k]] != root:  # which is soon rare
                other = root_of(parent, member[k])
                parent[max(root, other)] = min(root, other)
                root = min(root, other)


def links_of(rows: Rows) -> Edges:
    """Return edges that connect all who take part in one row."""
    if rows.teams is None:
        return rows.games.edges
    participants = rows.participants
    parent = np.arange(len(rows.items), dtype=INDEX)
    _unite_participants(participants.start, participants.member, parent)
    return Edges(np.arange(len(parent), dtype=INDEX), parent, len(parent))


def ranked_together(rows: Rows, spec: Spec, problem: Problem) -> Components:
    """Games link items, and so do fixed scores and features. Items of different roles are ranked apart.

    No race can tell whether all the drivers are better than all the cars.
    """
    if rows.teams is None and spec.features is None:
        return problem.graph.item_components
    components = connected(with_ring(links_of(rows), _on_one_scale(rows, spec)))
    if rows.roles is None:
        return components
    roles, role = factor(rows.roles)
    kinds, label = np.unique(components.label.astype(np.int64) * len(roles) + role, return_inverse=True)
    return Components(label.astype(INDEX), len(kinds))


def _on_one_scale(rows: Rows, spec: Spec) -> Ints:
    if spec.features is None:
        return spec.fixed.positions
    return np.flatnonzero(spec.features.lists(rows.items) | (rows.ledger.games > 0)).astype(INDEX)
