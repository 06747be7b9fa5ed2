"""Check columns of numbers."""

import numpy as np

from fastbtl.compute.arrays import Floats
from fastbtl.data.coded import Coded, is_missing
from fastbtl.data.labels import same_length
from fastbtl.errors import RowError
from fastbtl.support.checks import real_array, require_valid


def number_column(values: object, name: str, rows: int) -> Floats:
    """Read `rows` numbers in double precision, with NaN where one is missing."""
    given = same_length(values, name, rows)
    column = given.values[given.codes] if isinstance(given, Coded) else given
    if column.dtype.kind in "biuf" or (column.dtype == object and set(map(type, column)) <= {int, float}):
        return real_array(column, name)
    numbers = np.full(rows, np.nan)
    for row, value in enumerate(column.tolist()):
        try:
            numbers[row] = np.nan if is_missing(value) else float(value)
        except (TypeError, ValueError):
            raise RowError(row, f"{name} is {value!r}, which is not a number") from None
    return numbers


def counts_column(values: object, name: str, rows: int) -> Floats:
    """Read finite numbers from 0 up."""
    return require_valid(number_column(values, name, rows), name)


def covariate_column(values: object, name: str, rows: int) -> Floats:
    """Read finite numbers of either sign."""
    column = number_column(values, f"covariate {name!r}", rows)
    require_valid(np.abs(column), f"covariate {name!r}")
    return column
