"""Columns of NumPy arrays, as a data frame of the user's library."""

from importlib import import_module
from types import ModuleType
from typing import Any, Literal, get_args

import numpy as np

from fastbtl.errors import DataError

Backend = Literal["polars", "pandas"]
Table = dict[str, np.ndarray]


def as_frame(table: Table, backend: Backend = "polars") -> Any:
    """Make a frame in which masked values are missing."""
    if backend not in get_args(Backend):
        raise DataError(f'backend must be "polars" or "pandas", not {backend!r}')
    library = import_module(backend)
    return library.DataFrame({name: _column(values, library) for name, values in table.items()})


def _column(values: np.ndarray, library: ModuleType) -> object:
    is_polars = library.__name__ == "polars"
    if isinstance(values, np.ma.MaskedArray):
        return library.Series(values.tolist(), dtype=library.Int64 if is_polars else "Int64")
    if values.dtype.kind not in "OU":
        return values
    labels = values.tolist()
    if is_polars and all(label is None for label in labels):  # Polars would give such a column no type
        return library.Series(labels, dtype=library.String)
    return labels
