"""The steps of a distributed fit, as the driver sees them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import cast

import numpy as np
from distributed import Client, Future

from fastbtl.checks import MAX_VERTICES, require_count, require_within
from fastbtl.compute.arrays import NO_INDICES, NO_VALUES, Ints, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.pairs import Pairs, merged
from fastbtl.data.rows import Rows, report_pairs
from fastbtl.data.tables.pooling import report, warn_of_lookalikes
from fastbtl.data.tables.request import requested
from fastbtl.distributed.cluster import Rounds, refusal
from fastbtl.distributed.existence import extremes_on_workers
from fastbtl.distributed.objective import ShardedPosterior
from fastbtl.distributed.shards import coalesce, joined, shuffle, survey
from fastbtl.distributed.sources import readers
from fastbtl.errors import DataError
from fastbtl.estimators.estimate import Estimate
from fastbtl.estimators.existence import prior_for
from fastbtl.estimators.least_squares import warn_if_compressed
from fastbtl.estimators.methods import METHODS, check_method
from fastbtl.estimators.newton import minimise
from fastbtl.fitting import TUNABLE, Options, fit_rows
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.spec import build_problem
from fastbtl.progress import Stopwatch
from fastbtl.results.fit import Fit, Info
from fastbtl.results.result import Result
from fastbtl.wording import offering, option

MAX_LOCAL_PAIRS = 20_000_000
_BY_ROW = (
    "covariates",
    "home_advantage",
    "group",
    "judge",
    "cluster",
    "sampling_weights",
    "name_a",
    "event",
    "matrix",
)  # these need more than merged pairs


def fit_on(
    client: Client,
    source: object,
    columns: Mapping[str, object],
    options: Options,
    tell_layout: Callable[[str], None],
    max_local_pairs: int = MAX_LOCAL_PAIRS,
) -> Result:
    stopwatch, request, rounds = Stopwatch(announce=options.progress), requested(columns), Rounds(client)
    options.check()
    require_count(max_local_pairs=max_local_pairs)
    if METHODS[options.method].loss is None:
        raise refusal(option("method", options.method))
    for name in _BY_ROW:
        if getattr(request, name):
            raise refusal(option(name))

    stopwatch.begin("read")
    partitions = readers(client, source, request)
    found = survey(rounds, partitions)
    for layout in found.layouts:
        tell_layout(layout.describe())
    report(found.notes, found.skipped)
    if not len(found.items):
        raise DataError("there are no games")
    require_within(MAX_VERTICES, len(found.items), "items")
    warn_of_lookalikes(found.items)

    stopwatch.begin("assemble")
    shards = shuffle(rounds, partitions, found)
    del partitions  # lets the workers drop the rows
    pairs, one_sided = rounds.reduce(np.add, rounds.map(_count_pairs, shards)).tolist()
    report_pairs(pairs, found.selves)
    unequal = any(
        len(ends) and ends[0] < ends[1]
        for ends in (found.weight_range, found.day_range if request.half_life else NO_VALUES)
    )
    nothing = Pairs(Edges(NO_INDICES, NO_INDICES, len(found.items)), np.empty((0, 2)))
    rows = Rows(read_only(found.items), nothing, whole=found.whole, unequal_weights=unequal)
    with using_threads(options.threads):
        if pairs <= max_local_pairs:
            rows = replace(rows, games=merged(joined(*client.gather(shards))))
            return Result(fit_rows(rows, options, stopwatch, rounds.count + 1))
        shards = coalesce(client, shards, pairs)
        with offering(*TUNABLE):
            return Result(_fit_on_workers(rounds, shards, rows, options, stopwatch, (one_sided, pairs)))


def _count_pairs(pairs: Pairs) -> Ints:
    return np.array([len(pairs.tally), pairs.one_sided])


def _fit_on_workers(
    rounds: Rounds, shards: list[Future], rows: Rows, options: Options, stopwatch: Stopwatch, one_sided: tuple[int, int]
) -> Fit:
    spec, settings = options.spec(rows), options.settings(rows, stopwatch)
    method, precision = check_method(rows, spec), spec.precision
    if not method.is_exact:
        warn_if_compressed(*one_sided)
    elif not precision:
        precision = prior_for(
            extremes_on_workers(rounds, shards, len(rows.items)), rows.items, automatic=spec.prior == "auto"
        )
    spec = spec._replace(prior=precision)
    settings.begin("setup")
    problem = build_problem(rows, spec)
    loss = cast(Callable[[Likelihood], Likelihood], method.loss)(problem.observations.likelihood)
    objective = ShardedPosterior(rounds, shards, problem, loss, settings)
    settings.begin("solve")
    start = None if settings.start is None else objective.stand_in.admissible(settings.start)
    found = minimise(objective, start, settings.rtol, settings.max_iter)
    steps = 0 if loss.is_quadratic else found.steps
    estimate = Estimate.of(found.theta, objective.hessian.stand_in.system, found.iterations, found.residual, steps)
    info = Info.of(estimate, stopwatch.finish(), rounds.count)
    fit = Fit(
        rows, spec, problem, found.theta, objective.stand_in.components, info, options.preconditioner, options.threads
    )
    fit.warn_if_disconnected()
    return fit
