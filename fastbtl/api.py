"""`fit` and `read`, which start from whatever data the user has."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbtl.choices import Choices
from fastbtl.comparisons import Comparisons, data_of
from fastbtl.compute.threads import using_threads
from fastbtl.data.rows import Data, Rows, rows_of
from fastbtl.errors import DataError
from fastbtl.fitting.options import FitOptions
from fastbtl.fitting.run import fit_rows
from fastbtl.reading.request import Request
from fastbtl.results.result import Result
from fastbtl.results.view import View
from fastbtl.support.options import options_of, take_options, with_options
from fastbtl.support.progress import Stopwatch
from fastbtl.support.text import Paths, is_paths


@with_options(FitOptions, others="columns")
def fit(*data: Any, **keywords: Any) -> Result:
    """Estimate Bradley-Terry-Luce scores, under which P(i beats j) = w_i / (w_i + w_j) and a score is log w.

    Parameters
    ----------
    *data
        ``a, b, wins_a, wins_b``, rows of counts; or ``winners, losers``, one row a game; or one `Comparisons`,
        `Choices`, data frame, path, list of paths, or square matrix with W[i, j] the times that i beat j.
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


def as_rows(data: tuple[Any, ...], columns: dict[str, Any], *, keep_rows: bool = False) -> Rows:
    """Turn the arguments of `fit` into rows of games. With `keep_rows`, a table's games are not merged."""
    if len(data) == 2:
        return _from_arrays(Comparisons.from_games, data, columns)
    if len(data) == 4:
        return _from_arrays(Comparisons.from_counts, data, columns)
    if len(data) != 1:
        raise TypeError("fit takes (a, b, wins_a, wins_b), (winners, losers), or one set of data")
    (source,) = data
    if isinstance(source, Data):
        if columns:
            raise TypeError(f"fit got unexpected keyword arguments with {type(source).__name__}: {', '.join(columns)}")
        return rows_of(source)
    is_array = hasattr(source, "tocoo") or isinstance(source, np.ndarray | list | tuple)
    if is_paths(source) or not is_array:
        from fastbtl.reading.reader import read_source  # which loads Polars

        return read_source(source, columns, keep_rows=keep_rows)
    if not (columns.pop("matrix", False) or _is_clearly_a_matrix(source)):
        raise DataError(
            "this could be a list of games or a win matrix: "
            "pass it to Comparisons.from_pairs for (winner, loser) rows, or to Comparisons.from_matrix"
        )
    return _from_arrays(Comparisons.from_matrix, data, columns)


def _from_arrays(build: Callable[..., Comparisons], arrays: tuple[Any, ...], columns: dict[str, Any]) -> Rows:
    try:
        return rows_of(build(*arrays, **columns))
    except TypeError:
        for_tables = (columns.keys() & options_of(Request).keys()) - inspect.signature(build).parameters.keys()
        if not for_tables:
            raise
        raise TypeError(f"{min(for_tables)} is for a frame or a file, and not for these arrays") from None


def _is_clearly_a_matrix(source: object) -> bool:
    """Accept a sparse matrix or a square array. But one of two rows may be two games, unless its diagonal is 0."""
    if hasattr(source, "tocoo"):
        return True
    if not isinstance(source, np.ndarray) or source.ndim != 2 or len(source) != source.shape[1]:
        return False
    return len(source) != 2 or not np.diagonal(source).any()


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
