"""`fit`: from whatever the user has to a Result."""

from typing import Any

import numpy as np

from fastbtl.choices import Choices
from fastbtl.comparisons import Comparisons, data_of
from fastbtl.compute.threads import using_threads
from fastbtl.data.rows import Data, Rows, rows_of
from fastbtl.errors import DataError
from fastbtl.fitting.anchors import Fixed
from fastbtl.fitting.run import Options, fit_rows
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.model.spec import MethodName, ModelName, PriorChoice, Scale
from fastbtl.results.result import Result
from fastbtl.results.view import View
from fastbtl.support.progress import Stopwatch
from fastbtl.support.text import Paths, is_paths


def fit(
    *data: Any,
    method: MethodName | None = None,
    model: ModelName = "logit",
    prior: PriorChoice = "auto",
    fixed: Fixed = None,
    drift: Scale = None,
    group_sd: Scale = None,
    preconditioner: PreconditionerName = "auto",
    rtol: float = 1e-8,
    max_iter: int | None = None,
    init: Result | None = None,
    threads: int | None = None,
    progress: bool = False,
    **columns: Any,
) -> Result:
    """Estimate Bradley-Terry-Luce scores, under which P(i beats j) = w_i / (w_i + w_j) and a score is log w.

    Parameters
    ----------
    *data
        ``a, b, wins_a, wins_b``, rows of counts; or ``winners, losers``, one row a game; or one `Comparisons`,
        `Choices`, data frame, path, list of paths, or square matrix with W[i, j] the times that i beat j.
    method : {"lsq", "wls", "mle", "rank_centrality", "asr"}, optional
        Log-ratio least squares, its weighted form, exact maximum likelihood, or a Markov chain's stationary law.
        By default "lsq" for plain counts that are large and about even, where it is as accurate, and otherwise "mle".
    model : {"logit", "probit", "davidson", "rao_kupper"}, optional
        The first two count a draw as half a win each, and the others model draws.
    prior : float, "auto", "firth" or "estimate", optional
        The precision of a zero-mean Gaussian on each score; for "lsq", a ridge. "auto" is none, unless the
        likelihood has no maximum: then unbeaten and winless items get pseudo-games against their own opponents, and
        so does every item if those are common. It is 0.25 for data as thin as a knock-out's, and under `drift` or a
        `group` except on a ladder. "firth" is Jeffreys' penalty, and "estimate" maximises the marginal likelihood.
    fixed : mapping or Result, optional
        Scores that are given, by label; or a board whose items all keep their scores.
    drift : float or "estimate", optional
        Each score is a random walk with this standard deviation a year. It needs each game's `date`.
    group_sd : float or "estimate", optional
        How far an item's score in a `group` strays from its overall score; by default estimated. With infinity, each
        group is fitted alone.
    preconditioner : {"auto", "amg", "jacobi", "direct"}, optional
    rtol : float, optional
        Bound on the true residual (for "mle", the gradient), relative to its value at zero scores.
    max_iter : int, optional
        The most conjugate gradient steps, over the whole fit.
    init : Result, optional
        An earlier fit to start from, matched by label. It saves time, and adds no games.
    threads : int, optional
        By default, the cores available. Results do not depend on it.
    progress : bool, optional
        Report each stage on stderr.
    **columns
        With a frame or a path, the column names and options of `read`. With arrays, the keyword arguments of
        `Comparisons.from_counts`, `from_games` or `from_matrix`.

    Returns
    -------
    Result

    Raises
    ------
    DataError
        For input that cannot be used, with the row and the cause.
    ConvergenceError
        If `rtol` is missed.

    Examples
    --------
    >>> fit(["A", "B"], ["B", "C"], [2, 3], [1, 1]).rank
    array([1, 2, 3])
    """
    options = Options(
        method, model, prior, fixed, drift, group_sd, preconditioner, rtol, max_iter, init, threads, progress
    )
    options.check()
    stopwatch = Stopwatch(announce=progress)
    with using_threads(threads):
        stopwatch.begin("assemble")
        return Result(View(fit_rows(as_rows(data, columns), options, stopwatch)))


def as_rows(data: tuple[Any, ...], columns: dict[str, Any], *, keep_rows: bool = False) -> Rows:
    """With `keep_rows`, a table's games are not merged."""
    if len(data) in (2, 4):
        return rows_of((Comparisons.from_games if len(data) == 2 else Comparisons.from_counts)(*data, **columns))
    if len(data) != 1:
        raise TypeError("fit takes (a, b, wins_a, wins_b), (winners, losers), or one set of data")
    (source,) = data
    if isinstance(source, Data):
        if columns:
            raise TypeError(f"fit got unexpected keyword arguments with {type(source).__name__}: {', '.join(columns)}")
        return rows_of(source)
    if is_paths(source) or not (hasattr(source, "tocoo") or isinstance(source, np.ndarray | list | tuple)):
        from fastbtl.reading.reader import read_source  # which loads Polars

        return read_source(source, columns, keep_rows=keep_rows)
    square = isinstance(source, np.ndarray) and source.ndim == 2 and len(source) == source.shape[1]
    is_clear = hasattr(source, "tocoo") or (square and not (len(source) == 2 and np.diagonal(source).any()))
    if not (columns.pop("matrix", False) or is_clear):
        raise DataError(
            "this could be a list of games or a win matrix: "
            "pass it to Comparisons.from_pairs for (winner, loser) rows, or to Comparisons.from_matrix"
        )
    return rows_of(Comparisons.from_matrix(source, **columns))


def read(path_or_paths: Paths, **columns: object) -> Comparisons | Choices:
    """Read CSV, TSV, Parquet, JSON, JSON Lines, xlsx, PGN or PrefLib files. Common layouts need no column names.

    Parameters
    ----------
    path_or_paths : path or list of paths
        They may be compressed with gzip, bzip2, xz or zip; "-" is standard input.
    a, b : str, optional
        The columns of the two items. With no result column, a won. In JSON, any column may be a dotted path.
    outcome, winner, score, score_a, score_b, wins_a, wins_b : str, optional
        The result: a's share or a word; the winner's label; both sides' points in one cell, or in two; or two counts.
    codes : mapping, optional
        What each outcome means: "a", "b", "draw" or "skip". Numbers between a's and b's are shares. Beside a column of
        winners' labels, it explains the other words.
    draw, ties : str, or for `ties` a list of str, optional
        A column that is true where the game was drawn; columns that count draws.
    event, entrant, position : str, optional
        For a table with one row a finisher.
    chosen, shown : str, and a list of str, optional
        For a table with one row a choice: the label chosen, and the columns that hold the labels on offer.
    matrix : bool, optional
        The table holds wins, row over column.
    name_a, name_b : str, optional
        Names to show for ids.
    weights, sampling_weights : str, optional
        How many games each row stands for; how important it is. A column with a name such as "count" is taken as
        `weights`, unless that is False.
    covariates : str or list of str, optional
        Columns that enter the log-odds in a's favour.
    home_advantage : bool, optional
        Add the covariate "home", which is 1 except where the column `neutral` is true.
    date, group, judge, cluster : str, optional
        Each row's day, category and judge, and a value shared by rows that are not independent. Errors are clustered
        by `cluster`, or else by `judge`.
    half_life : float, optional
        Halve a row's weight for every so many days by which its date precedes the latest.
    where : mapping, optional
        Keep only the rows whose columns hold these values, or any of a list.
    date_format, decimal, encoding, header, separator, records : optional
        For a file that does not settle them: strptime codes or "excel"; "." or ","; by default UTF-8; False for
        columns named 1, 2, ...; one character; the list inside a JSON object.

    Returns
    -------
    Comparisons or Choices

    Raises
    ------
    DataError
        With the file, the line and the cause.
    """
    from fastbtl.reading.reader import read_source  # which loads Polars

    return data_of(read_source(path_or_paths, columns))
