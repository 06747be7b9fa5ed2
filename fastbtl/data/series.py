"""Columns of pandas, Arrow, NumPy or Python as Polars series, and the distinct values of a series."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Ints
from fastbtl.data.coded import Coded, factor, factor_by_hash, is_missing, objects, plain_text

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}


def series_of(values: Any, name: str) -> pl.Series:
    """Convert any one-dimensional collection."""
    if isinstance(values, pl.Series) or type(values).__module__.startswith("pyarrow"):
        return pl.Series(name, values)
    if hasattr(values, "iloc"):
        return _from_pandas(values, name)
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
        return pl.Series(name, values.astype("datetime64[D]") if values.dtype.kind == "M" else values)
    return _from_python(values.tolist() if hasattr(values, "tolist") else list(values), name)


def _from_python(values: Sequence[object], name: str) -> pl.Series:
    """Convert values of one plain type. Those of mixed types stay objects, where Polars would change them."""
    kinds = set(map(type, values)) - {type(None)}
    kind = next(iter(kinds), str)
    if len(kinds) <= 1 and kind in _PLAIN_TYPES:
        with suppress(OverflowError, TypeError, UnicodeError):
            return pl.Series(name, values, _PLAIN_TYPES[kind])
    return pl.Series(name, values, pl.Object)


def _from_pandas(series: "pd.Series", name: str) -> pl.Series:
    """Convert without pyarrow, which Polars' own conversion needs and pandas does not."""
    if series.dtype.kind == "M" and not str(series.dtype).endswith("[pyarrow]"):
        return series_of(series.dt.tz_localize(None).to_numpy(), name)
    if isinstance(series.dtype, np.dtype):
        return series_of(series.to_numpy(), name)
    codes, uniques = series.factorize()
    values = uniques.tolist()
    if str(series.dtype).lower().startswith(("float32", "float[")):
        values = list(map(np.float32, values))
    return _from_python([*values, None], name).gather(codes)  # a missing value has the code -1


def distinct(series: pl.Series) -> Coded:
    """Factor a series of single values."""
    if series.dtype == pl.Object:
        return factor(objects(series.to_list()))

    def gives_series_back(examples: Ints, codes: Ints) -> bool:
        agrees = pl.lit(series.gather(examples)).gather("code").eq_missing(pl.col("value")).all()
        rows = pl.LazyFrame({"value": series, "code": codes})
        return rows.select(agrees).collect(engine="streaming").item()  # which uses every core

    examples, codes = factor_by_hash(len(series), lambda seed: series.hash(seed).to_numpy(), gives_series_back)
    values = series.gather(examples)
    if series.dtype == pl.String:  # so that Python, which is slower, finds little left to sort
        order = values.arg_sort()
        values = values.gather(order)
        codes = order.arg_sort().to_numpy().astype(codes.dtype)[codes]
    # Narrow floats keep their type, which says up to where they are exact.
    return Coded(objects(list(values.to_numpy()) if series.dtype == pl.Float32 else values.to_list()), codes)


def as_text(series: pl.Series) -> pl.Series:
    """Spell each value as a file would, with empty text for one that is missing."""
    if series.dtype == pl.String:
        return series.fill_null("")
    values, codes = distinct(series)
    spelled = ["" if is_missing(value) else plain_text(value) for value in values]
    return pl.Series(series.name, spelled, pl.String).gather(codes)
