"""Short rows stored side by side, and the flows out of a tile of rows (SELL-C-sigma, of Kreutzer et al.).

A slice is WIDTH rows, padded to one length and interleaved, so that each lane sums one row and no branch is
mispredicted. Long rows fill the lanes by themselves, so they are read from the graph, where they need no copy.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.jit import inlined, kernel
from fastbtl.compute.lanes import WIDTH, aligned_zeros, prefetch, prefetch_row, successor
from fastbtl.compute.threads import balanced_blocks, run
from fastbtl.compute.tiles import (
    SPAN,
    gathered_span,
    gathered_tile,
    lane_sum,
    only_lanes,
    span,
    tile,
    tile_count,
    with_lane,
    zero_tile,
)
from fastbtl.compute.vectors import STREAM_AHEAD, later
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph, conductance_at

_ENTRIES_AHEAD = 32


class Slices(NamedTuple):
    """Slice s is the tiles from start[s] to start[s + 1] of `neighbour` and `conductance`; none, if its rows are long."""

    start: Ints
    neighbour: Ints
    conductance: Floats


@kernel
def _lay_out(row_start: Ints, start: Ints) -> None:
    rows = len(row_start) - 1
    start[0] = 0
    for s in range(len(start) - 1):
        first, stop = s * WIDTH, min(s * WIDTH + WIDTH, rows)
        longest = 0
        for i in range(first, stop):
            longest = max(longest, np.int64(row_start[i + 1] - row_start[i]))
        mean = (row_start[stop] - row_start[first]) / WIDTH
        is_short = mean <= tuning.SHORT_ROW and longest <= mean + tuning.MOST_PADDING
        start[s + 1] = start[s] + (longest if is_short else 0)


@kernel
def _interleave(first: int, stop: int, graph: Graph, spare: int, slices: Slices) -> None:
    rows = len(graph.start) - 1
    for s in range(first, stop):
        begin, end = np.int64(slices.start[s]), np.int64(slices.start[s + 1])
        for lane in range(WIDTH if end > begin else 0):
            i = s * WIDTH + lane
            k, row_end = np.uint64(graph.start[min(i, rows)]), graph.start[min(i + 1, rows)]
            filler = np.uint32(i if spare < 0 else spare)
            for t in range(begin, end):
                slot = np.uint64(t * WIDTH + lane)
                is_entry = k < row_end
                entry = k if is_entry else np.uint64(0)  # read either way, since a branch would be mispredicted
                slices.neighbour[slot] = graph.neighbour[entry] if is_entry else filler
                if len(graph.conductance):
                    slices.conductance[slot] = graph.conductance[entry]
                k = successor(k)


def slice_rows(graph: Graph, spare: int | None = None) -> Slices:
    """Padding carries no flow: it points at its own row, or at a `spare` one that holds 0."""
    start = np.empty(tile_count(len(graph.start) - 1) + 1, INDEX)
    _lay_out(graph.start, start)
    slots = int(start[-1]) * WIDTH
    conductance = aligned_zeros(slots if len(graph.conductance) else 0, graph.conductance.dtype)
    slices = Slices(start, aligned_zeros(slots, INDEX), conductance)
    blocks = balanced_blocks(start, width=WIDTH)
    run(_interleave, blocks, graph, -1 if spare is None else spare, slices)
    return slices


@inlined
def _fetch_ahead(neighbour: Ints, conductance: Floats, entry: int) -> None:
    """The scattered reads keep the processor from fetching these streams by itself in time."""
    prefetch(neighbour, entry + STREAM_AHEAD)
    if len(conductance):
        prefetch(conductance, entry + STREAM_AHEAD)


@inlined
def _span_flows(graph: Graph, own: float, x: Floats, first: int) -> Floats:
    _fetch_ahead(graph.neighbour, graph.conductance, first)
    drops = own - gathered_span(x, graph.neighbour, first)
    return span(graph.conductance, first) * drops if len(graph.conductance) else drops


@inlined
def _row_outflow(graph: Graph, own: float, x: Floats, i: int) -> float:
    k, end = np.int64(graph.start[i]), np.int64(graph.start[i + 1])
    if k == end:
        return 0.0
    # The last, part-filled span overlaps its neighbours, and must not run off the array.
    rest = end - (end - k - 1) % SPAN - 1
    window = min(rest, len(graph.neighbour) - SPAN)
    flows = only_lanes(_span_flows(graph, own, x, window), rest - window, end - window)
    while k < rest:
        flows += _span_flows(graph, own, x, k)
        k = successor(k + SPAN - 1)
    return lane_sum(flows)


@inlined
def outflows(graph: Graph, slices: Slices, x: Floats, t: int, from_zero: bool) -> Floats:
    """sum_j c_ij (x_i - x_j) for the rows i of tile t, with 0 in place of x_i if `from_zero`.

    Taking differences keeps a heavy edge from swamping a light one.
    """
    rows = len(graph.start) - 1
    own = zero_tile() if from_zero else tile(x, t)
    total = zero_tile()
    if x.ndim == 2:
        k, end = np.uint64(graph.start[min(t, rows)]), graph.start[min(t + 1, rows)]
        while k < end:
            prefetch_row(x, graph.neighbour[later(k, _ENTRIES_AHEAD, len(graph.neighbour))])
            total += conductance_at(graph, k) * (own - gathered_tile(x, graph.neighbour, k))
            k = successor(k)
        return total
    k, end = np.uint64(slices.start[t]), slices.start[t + 1]
    if k == end:
        for i in range(t * WIDTH, min(t * WIDTH + WIDTH, rows)):
            total = with_lane(total, i - t * WIDTH, _row_outflow(graph, 0.0 if from_zero else x[np.uint64(i)], x, i))
    while k < end:
        _fetch_ahead(slices.neighbour, slices.conductance, np.int64(k) * WIDTH)
        drops = own - gathered_tile(x, slices.neighbour, k)
        total += tile(slices.conductance, k) * drops if len(slices.conductance) else drops
        k = successor(k)
    return total
