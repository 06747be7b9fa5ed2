"""Turn whatever data a user has into rows."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fastbtl.comparisons import Comparisons
from fastbtl.data.rows import Data, Rows, rows_of
from fastbtl.errors import DataError
from fastbtl.reading.request import Request
from fastbtl.support.options import options_of
from fastbtl.support.text import is_paths


def is_table(data: tuple[Any, ...]) -> bool:
    """Tell whether the arguments of `fit` are a frame, or paths."""
    if len(data) != 1 or isinstance(data[0], Data):
        return False
    is_array = hasattr(data[0], "tocoo") or isinstance(data[0], np.ndarray | list | tuple)
    return is_paths(data[0]) or not is_array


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
    if is_table(data):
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
