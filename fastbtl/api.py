"""`fit` and `read`, which start from whatever data the user has."""

from __future__ import annotations

from typing import Any

from fastbtl.choices import Choices
from fastbtl.comparisons import Comparisons, data_of
from fastbtl.compute.threads import using_threads
from fastbtl.fitting.inputs import as_rows
from fastbtl.fitting.options import FitOptions
from fastbtl.fitting.run import fit_rows
from fastbtl.reading.request import Request
from fastbtl.result import Result
from fastbtl.results.view import View
from fastbtl.support.options import take_options, with_options
from fastbtl.support.progress import Stopwatch
from fastbtl.support.text import Paths


@with_options(FitOptions, others="columns")
def fit(*data: Any, **keywords: Any) -> Result:
    """Estimate Bradley-Terry-Luce scores, under which P(i beats j) = w_i / (w_i + w_j) and a score is log w.

    Parameters
    ----------
    *data
        ``a, b, wins_a, wins_b``, rows of counts; or ``winners, losers``, one row a game; or one `Comparisons`,
        `Choices`, data frame, path, list of paths, or square matrix with W[i, j] the times that i beat j. A side
        may be a team, with a sequence of members in each row.
    {options}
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
    options, columns = take_options(FitOptions, keywords)
    options.check()
    stopwatch = Stopwatch(announce=options.progress)
    with using_threads(options.threads):
        stopwatch.begin("assemble")
        return Result(View(fit_rows(as_rows(data, columns), options, stopwatch)))


@with_options(Request)
def read(path_or_paths: Paths, **columns: object) -> Comparisons | Choices:
    """Read CSV, TSV, Parquet, JSON, JSON Lines, xlsx, PGN or PrefLib files. Common layouts need no column names.

    Parameters
    ----------
    path_or_paths : path or list of paths
        They may be compressed with gzip, bzip2, xz or zip; "-" is standard input. In JSON, a column's name may be a
        dotted path.
    {options}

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
