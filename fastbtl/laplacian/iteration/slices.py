"""Short rows stored side by side, and the flows out of a tile of rows (SELL-C-sigma, of Kreutzer et al.).

A slice is WIDTH rows, padded to one length and interleaved, so that each lane sums one row and no branch is
mispredicted. Long rows fill the lanes by themselves, so they are read from the graph, where they need no copy.
"""

from typing import NamedTuple

import numpy as np

from fastbtl.compute.arrays import INDEX, Floats, Ints
from fastbtl.compute.hints import BAND_AHEAD, STREAM_AHEAD, later, prefetch, prefetch_row, successor
from fastbtl.compute.jit import inlined, kernel
from fastbtl.compute.lanes import WIDTH, aligned_empty, load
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
from fastbtl.laplacian import tuning
from fastbtl.laplacian.graph.weighted import Graph, conductance_at

_ENTRIES_AHEAD = 32  # how far on a block's rows are prefetched


class Slices(NamedTuple):
    """Slice s has the tiles from start[s] to start[s + 1] of the other two arrays; none, if its rows are long."""

    start: Ints
    neighbour: Ints
    conductance: Floats


@inlined
def entries_of(start: Ints, row: int) -> tuple[int, int]:
    """Return where a row begins and ends. The spare rows of a tiled vector have no entries."""
    if row + 1 >= len(start):
        return 0, 0
    return np.int64(start[np.uint64(row)]), np.int64(start[np.uint64(row + 1)])  # type: ignore[return-value]


@kernel
def _lay_out(row_start: Ints, short_row: int, start: Ints) -> None:
    """Give each slice of short rows as many tiles as its longest row has entries, and any other slice none."""
    start[0] = 0
    for s in range(len(start) - 1):
        longest = 0
        entries = 0
        i = s * WIDTH
        while i < (s + 1) * WIDTH:
            k, end = entries_of(row_start, i)
            longest = max(longest, end - k)
            entries += end - k
            i = successor(i)
        is_short = entries <= short_row * WIDTH and (longest - tuning.MOST_PADDING) * WIDTH <= entries
        is_short |= entries <= SPAN  # a row is read by itself in spans, so a graph shorter than one must be sliced
        start[s + 1] = start[s] + longest * is_short


@kernel
def _interleave(first: int, stop: int, graph: Graph, spare: int, slices: Slices) -> None:
    """Copy rows into their slices. Padding points at the `spare` row, or if that is negative, at its own."""
    for i in range(first * WIDTH, stop * WIDTH):
        k, row_end = entries_of(graph.start, i)
        t, slice_end = entries_of(slices.start, i // WIDTH)
        filler = i if spare < 0 else spare
        while t < slice_end:
            slot = np.uint64(t * WIDTH + i % WIDTH)
            entry = np.uint64(k * (k < row_end))  # one is read either way, since a branch would be mispredicted
            neighbour = graph.neighbour[entry]
            slices.neighbour[slot] = neighbour if k < row_end else filler
            if len(graph.conductance):
                slices.conductance[slot] = graph.conductance[entry]
            k += 1
            t = successor(t)


def slice_rows(graph: Graph, short_row: int = tuning.SHORT_ROW, spare: int | None = None) -> Slices:
    """Copy into slices the rows whose mean length is up to `short_row`.

    Padding carries no flow: it points at its own row, or at a `spare` one that holds 0.
    """
    start = np.empty(tile_count(len(graph.start) - 1) + 1, INDEX)
    _lay_out(graph.start, short_row, start)
    slots = int(start[-1]) * WIDTH
    conductance = aligned_empty(slots if len(graph.conductance) else 0, graph.conductance.dtype)
    slices = Slices(start, aligned_empty(slots, INDEX), conductance)
    blocks = balanced_blocks(start, width=WIDTH)
    run(_interleave, blocks, graph, -1 if spare is None else spare, slices)
    return slices


@inlined
def _fetch_ahead(neighbour: Ints, conductance: Floats, entry: int) -> None:
    """Prefetch the entries. The scattered reads keep the processor from fetching them by itself in time."""
    prefetch(neighbour, entry + STREAM_AHEAD)
    if len(conductance):
        prefetch(conductance, entry + STREAM_AHEAD)


@inlined
def _span_flows(graph: Graph, x_i: float, x: Floats, first: int) -> Floats:
    _fetch_ahead(graph.neighbour, graph.conductance, first)
    drops = x_i - gathered_span(x, graph.neighbour, first)
    return span(graph.conductance, first) * drops if len(graph.conductance) else drops


@inlined
def _row_outflow(graph: Graph, x: Floats, i: int) -> float:
    k, end = entries_of(graph.start, i)
    if k == end:
        return 0.0
    x_i = load(x, i)
    # A row of 19 entries is two whole spans, and a `rest` of 3. Those are read in a `window` that takes in other rows'
    # entries too, and is moved back if it would pass the end of the array. `_lay_out` sees to it that one span fits.
    rest = end - (end - k - 1) % SPAN - 1
    window = min(rest, len(graph.neighbour) - SPAN)
    flows = only_lanes(_span_flows(graph, x_i, x, window), rest - window, end - window)
    while k < rest:
        flows += _span_flows(graph, x_i, x, k)
        k = successor(k + SPAN - 1)
    return lane_sum(flows)


@inlined
def outflows(graph: Graph, slices: Slices, x: Floats, t: int) -> Floats:
    """Sum c_ij (x_i - x_j) for each row i of tile t. Differences keep a heavy edge from swamping a light one."""
    x_i = tile(x, t)
    total = zero_tile()
    if x.ndim == 2:
        k, end = entries_of(graph.start, t)
        while k < end:
            prefetch_row(x, graph.neighbour[later(k, _ENTRIES_AHEAD, len(graph.neighbour))])
            total += conductance_at(graph, k) * (x_i - gathered_tile(x, graph.neighbour, k))
            k = successor(k)
        return total
    k, end = entries_of(slices.start, t)
    if k == end:  # the rows are long, or all empty
        for lane in range(WIDTH):
            total = with_lane(total, lane, _row_outflow(graph, x, t * WIDTH + lane))
    while k < end:
        _fetch_ahead(slices.neighbour, slices.conductance, k * WIDTH)
        prefetch(x, slices.neighbour[np.uint64(k * WIDTH)] + BAND_AHEAD)
        drops = x_i - gathered_tile(x, slices.neighbour, k)
        total += tile(slices.conductance, k) * drops if len(slices.conductance) else drops
        k = successor(k)
    return total
