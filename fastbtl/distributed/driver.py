"""The steps of a distributed fit, as the driver sees them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import NamedTuple, cast

import numpy as np
from distributed import Client, Future

from fastbtl.compute.arrays import NO_INDICES, Floats, Ints, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.pairs import Pairs, merged
from fastbtl.data.rows import Ledger, Rows, ledger_of, report_pairs
from fastbtl.distributed.cluster import Rounds, refusal
from fastbtl.distributed.existence import extremes_on_workers, forest_of, joined_forests, strong_components_on_workers
from fastbtl.distributed.objective import ShardedPosterior
from fastbtl.distributed.shards import coalesce, dated_ledger, joined, shuffle, survey
from fastbtl.distributed.sources import readers
from fastbtl.errors import DataError
from fastbtl.estimators.automatic_prior import fit_with_automatic_prior
from fastbtl.estimators.default_method import PairSummary, summarise
from fastbtl.estimators.estimate import Estimate, Fitted, Settings
from fastbtl.estimators.fading import without_faded
from fastbtl.estimators.least_squares import warn_if_compressed
from fastbtl.estimators.maximum_likelihood import settle_prior
from fastbtl.estimators.methods import METHODS
from fastbtl.estimators.newton import Guess, minimise
from fastbtl.estimators.schedule import Schedule
from fastbtl.fitting.options import FitOptions, spec_for
from fastbtl.fitting.run import TUNABLE, fit_rows, solver_settings
from fastbtl.laplacian.graph.components import Components, connected
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.building import build_problem
from fastbtl.model.likelihoods.likelihood import Likelihood
from fastbtl.model.spec import Spec
from fastbtl.reading.request import Request, requested
from fastbtl.reading.rows.checked import report
from fastbtl.reading.rows.lookalikes import warn_of_lookalikes
from fastbtl.result import Result
from fastbtl.results.fit import Fit, Info
from fastbtl.results.view import View, Viewed
from fastbtl.support.checks import MAX_VERTICES, require_count, require_within
from fastbtl.support.progress import Stopwatch
from fastbtl.support.wording import by_interface, offering, option

MAX_LOCAL_PAIRS = 20_000_000
# These keywords need more than merged pairs.
_BY_ROW = (
    "covariates",
    "home_advantage",
    "group",
    "judge",
    "cluster",
    "sampling_weights",
    "name_a",
    "members",
    "event",
    "matrix",
)


def fit_on(
    client: Client,
    source: object,
    columns: Mapping[str, object],
    options: FitOptions,
    tell_layout: Callable[[str], None],
    max_local_pairs: int = MAX_LOCAL_PAIRS,
) -> Result:
    stopwatch = Stopwatch(announce=options.progress)
    request = requested(columns)
    options.check()
    require_count(max_local_pairs=max_local_pairs)
    _refuse_unsupported(request, options)
    rounds = Rounds(client)
    games = _sharded_games(rounds, source, request, stopwatch, tell_layout)
    with using_threads(options.threads):
        if games.pairs <= max_local_pairs:
            pairs = merged(joined(*client.gather(games.shards)))
            rows = replace(games.rows, games=pairs, keywords=request.as_keywords())
            return Result(View(fit_rows(rows, options, stopwatch, rounds.count + 1)))
        games = games._replace(shards=coalesce(client, games.shards, games.pairs))
        with offering(*TUNABLE):
            return Result(View(_fit_on_workers(rounds, _with_ledger(rounds, games), options, stopwatch)))


def _refuse_unsupported(request: Request, options: FitOptions) -> None:
    if METHODS[options.method or "lsq"].loss is None:
        raise refusal(option("method", options.method))
    for name in _BY_ROW:
        if getattr(request, name):
            raise refusal(option(name))
    for name in ("drift", "features"):
        if getattr(options, name) is not None:
            raise refusal(option(name))
    if options.model == "margin":
        raise refusal(option("model", "margin"))
    if len(request.roles.get("a", ())) > 1 or len(request.roles.get("b", ())) > 1:
        raise refusal(f"a table of teams, with several columns for {option('a')} or {option('b')},")


class _ShardedGames(NamedTuple):
    """Merged pairs on the workers: so many `pairs`, of which some are `one_sided`. `rows` has all but the games."""

    rows: Rows
    shards: list[Future]
    pairs: int
    one_sided: int


def _sharded_games(
    rounds: Rounds, source: object, request: Request, stopwatch: Stopwatch, tell_layout: Callable[[str], None]
) -> _ShardedGames:
    """Read the rows and merge them into pairs. The workers can drop the rows once this returns."""
    stopwatch.begin("read")
    partitions = readers(rounds.client, source, request)
    found = survey(rounds, partitions)
    for layout in found.layouts:
        tell_layout(layout.describe())
    report(found.notes, found.skipped)
    if not len(found.items):
        raise DataError("there are no games")
    require_within(MAX_VERTICES, len(found.items), "items")
    warn_of_lookalikes(found.items, categories={})

    stopwatch.begin("assemble")
    shards = shuffle(rounds, partitions, found)
    counted = dated_ledger(rounds, partitions, found) if request.date else None
    pairs, one_sided = rounds.reduce(np.add, rounds.map(_count_pairs, shards)).tolist()
    report_pairs(pairs, found.selves)
    unequal = _is_spread(found.weight_range) or (request.half_life is not None and _is_spread(found.day_range))
    no_games = Pairs(Edges(NO_INDICES, NO_INDICES, len(found.items)), np.empty((0, 2)))
    rows = Rows(read_only(found.items), no_games, whole=found.whole, unequal_weights=unequal, counted=counted)
    return _ShardedGames(rows, shards, pairs, one_sided)


def _is_spread(least_and_most: Floats) -> bool:
    return bool(len(least_and_most) and least_and_most[0] < least_and_most[1])


def _with_ledger(rounds: Rounds, games: _ShardedGames) -> _ShardedGames:
    if games.rows.counted is not None:
        return games
    ledger = rounds.reduce(Ledger.plus, rounds.map(ledger_of, games.shards))
    return games._replace(rows=replace(games.rows, counted=ledger))


def _count_pairs(pairs: Pairs) -> Ints:
    return np.array([len(pairs.tally), pairs.one_sided])


def _fit_on_workers(rounds: Rounds, games: _ShardedGames, options: FitOptions, stopwatch: Stopwatch) -> Fit:
    rows, shards = games.rows, games.shards
    spec = spec_for(rows, options, lambda: rounds.reduce(PairSummary.plus, rounds.map(summarise, shards)))
    settings = solver_settings(rows, options, stopwatch)
    if spec.prior in ("firth", "estimate"):
        raise refusal(
            f"{option('prior', spec.prior)} with {by_interface('more than max_local_pairs', 'this many')} pairs"
        )
    if isinstance(options.fixed, Viewed):
        raise refusal("a Result as fixed, with more than max_local_pairs pairs,")
    schedule = _schedule(rounds, shards, len(rows.items), spec.fixed.positions)
    if METHODS[spec.method].is_exact:
        spec = settle_prior(rows, spec, schedule)
    else:
        warn_if_compressed(games.one_sided, games.pairs)
        spec = spec.with_numbers(prior=spec.precision)
    settings.begin("setup")
    solver = _Solver(rounds, shards, rows, settings)
    settings.begin("solve")
    if spec.prior == "auto":
        spec, problem, estimate = fit_with_automatic_prior(rows, spec, schedule, solver.solve)
    else:
        spec, problem, estimate = solver.solve(spec, None)
    info = Info.of(estimate, stopwatch.finish(), rounds.count)
    fit = Fit(rows, spec, problem, estimate.theta, solver.components, info, options.preconditioner, options.threads)
    fit.warn_of_doubts()
    return fit


def _schedule(rounds: Rounds, shards: list[Future], n: int, fixed: Ints) -> Schedule:
    return Schedule(
        total=partial(_total, rounds, shards),
        extremes=partial(extremes_on_workers, rounds, shards, n, fixed),
        tiers=partial(strong_components_on_workers, rounds, shards, n, fixed),
        recent_tiers=cache(lambda: strong_components_on_workers(rounds, rounds.map(without_faded, shards), n, fixed)),
    )


def _total(rounds: Rounds, shards: list[Future], function: Callable[..., Floats], *arguments: object) -> Floats:
    return rounds.reduce(np.add, rounds.map(function, shards, shared=arguments))


@dataclass
class _Solver:
    """It fits over the shards; `rows` has no games of its own. `components` are known once it has solved."""

    rounds: Rounds
    shards: list[Future]
    rows: Rows
    settings: Settings
    components: Components = field(init=False)

    @cached_property
    def _linked_by_games(self) -> Components:
        return connected(self.rounds.reduce(joined_forests, self.rounds.map(forest_of, self.shards)))

    def solve(self, spec: Spec, guess: Floats | None) -> Fitted:
        settings = self.settings
        # The prior's mean depends on which items the shards link to the fixed ones.
        linked = self._linked_by_games.label if len(spec.fixed.positions) else None
        problem = build_problem(self.rows, spec, linked)
        loss_for = cast(Callable[[Likelihood], Likelihood], METHODS[spec.method].loss)
        loss = loss_for(problem.observations.likelihood)
        objective = ShardedPosterior(self.rounds, self.shards, problem, loss, settings, spec.pseudo_games)
        if guess is None and settings.start is not None:
            guess = objective.stand_in.admissible(settings.start(problem))
        found = minimise(objective, None if guess is None else Guess(guess), settings.rtol, settings.max_iter)
        self.components = objective.stand_in.graph.components
        steps = 0 if loss.is_quadratic else found.steps
        estimate = Estimate.of(found.theta, objective.hessian.stand_in.system, found.iterations, found.residual, steps)
        return Fitted(spec, problem, estimate)
