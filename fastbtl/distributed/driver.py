"""The steps of a distributed fit, as the driver sees them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from distributed import Client, Future

from fastbtl.api import check_options, starting_point
from fastbtl.compute.jit import Array
from fastbtl.compute.threads import using_threads
from fastbtl.data.comparisons import Comparisons, report_pairs
from fastbtl.data.pairs import Counts, Pairs
from fastbtl.data.tables.layouts import requested
from fastbtl.data.tables.pooling import warn_of_lookalikes, warn_of_missing_results
from fastbtl.distributed.cluster import Rounds
from fastbtl.distributed.existence import find_extremes
from fastbtl.distributed.objective import estimate_on_workers
from fastbtl.distributed.shards import coalesce, joined, shuffle, survey
from fastbtl.distributed.sources import readers
from fastbtl.errors import DataError, require_count, require_within
from fastbtl.estimators.existence import prior_for
from fastbtl.estimators.least_squares import warn_if_compressed
from fastbtl.laplacian.edges import MAX_VERTICES
from fastbtl.methods import METHODS, warn_of_unequal_weights
from fastbtl.progress import Stopwatch
from fastbtl.result import Result, build_result

MAX_LOCAL_PAIRS = 20_000_000
OPTIONS = ("method", "prior", "preconditioner", "rtol", "max_iter", "init", "threads", "progress")


def fit_on(
    client: Client,
    source: Any,
    columns: dict[str, Any],
    tell_layout: Callable[[str], None],
    *,
    max_local_pairs: int = MAX_LOCAL_PAIRS,
    method: str = "lsq",
    prior: float | str = "auto",
    preconditioner: str = "auto",
    rtol: float = 1e-8,
    max_iter: int | None = None,
    init: Result | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Result:
    stopwatch, request, rounds = Stopwatch(announce=progress), requested(columns), Rounds(client)
    settings = check_options(method, prior, preconditioner, rtol, max_iter, init, stopwatch)
    require_count(max_local_pairs=max_local_pairs)
    if method not in ("lsq", "wls", "mle"):
        raise DataError(f'method={method!r} is not supported on a cluster; use "lsq", "wls" or "mle"')
    for name in ("covariates", "home_advantage"):
        if getattr(request, name):
            raise DataError(f"{name} is not supported on a cluster; use fastbtl.fit, or leave out --scheduler")

    stopwatch.begin("read")
    partitions = readers(client, source, request)
    found = survey(rounds, partitions)
    items, n = found.items, len(found.items)
    for layout in found.layouts:
        tell_layout(layout.describe())
    warn_of_missing_results(found.layouts, found.skipped)
    if not n:
        raise DataError("there are no games")
    require_within(MAX_VERTICES, n, "items")
    warn_of_lookalikes(items)

    stopwatch.begin("assemble")
    shards = shuffle(rounds, partitions, found)
    del partitions  # lets the workers drop the rows
    pairs, one_sided = rounds.reduce(np.add, rounds.map(_count_pairs, shards)).tolist()
    report_pairs(pairs, found.selves)
    if method == "lsq" and any(len(ends) and ends[0] < ends[1] for ends in (found.weight_range, found.day_range)):
        warn_of_unequal_weights()

    settings = settings._replace(start=starting_point(init, items, []))
    with using_threads(threads):
        if pairs <= max_local_pairs:
            estimate, model = METHODS[method](_gathered(client, shards, items), settings, prior == "auto")
            return build_result(items, method, model.prior, estimate, model, [], stopwatch.finish(), rounds.count + 1)
        shards = coalesce(client, shards, pairs)
        if method != "mle":
            warn_if_compressed(one_sided, pairs)
        elif not settings.prior:
            extremes = find_extremes(rounds, shards, n)
            settings = settings._replace(prior=prior_for(extremes, items, automatic=prior == "auto"))
        estimate = estimate_on_workers(rounds, shards, n, method, settings)
    return build_result(items, method, settings.prior, estimate, None, [], stopwatch.finish(), rounds.count)


def _count_pairs(pairs: Pairs) -> Array:
    return np.array([len(pairs.tally), np.count_nonzero((pairs.wins_a == 0) | (pairs.wins_b == 0))])


def _gathered(client: Client, shards: list[Future], items: Array) -> Comparisons:
    pairs = joined(*client.gather(shards))
    return Comparisons._build(items, pairs.edges, Counts(pairs.wins_a, pairs.wins_b, pairs.draw_mass), None)
