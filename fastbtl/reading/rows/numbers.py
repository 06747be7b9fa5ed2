"""Read a column of numbers, whichever marks it has for decimals and thousands."""

import numpy as np
import polars as pl

from fastbtl.compute.arrays import Floats
from fastbtl.data.series import as_text
from fastbtl.errors import RowError
from fastbtl.support.wording import option

BLANKS = {"", "na", "n/a", "#n/a", "nan", "null", "*", "-", "tbd"}
NUMBER = r"[-+]?[0-9]*[.,]?[0-9]+(?:e[-+]?[0-9]+)?"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"  # which may stand between thousands


def numbers(series: pl.Series, decimal: str | None = None, *, has_decimal_commas: bool = False) -> Floats:
    """Give doubles, with NaN for a blank. The whole column must settle what its commas and points mean."""
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series.cast(float).to_numpy()
    text = as_text(series)
    plain = text.cast(float, strict=False).to_numpy()
    if decimal != "," and not has_decimal_commas and np.isfinite(plain).all():
        return plain
    text = text.str.strip_chars().str.to_lowercase().str.replace("\N{MINUS SIGN}", "-")
    text = text.replace(dict.fromkeys(BLANKS) | {"true": "1", "false": "0"})
    if decimal:
        marks = [decimal]
    elif has_decimal_commas or text.str.contains(",").any():
        marks = [".", ","]
    else:
        marks = ["."]
    best, *others = sorted((_with_mark(text, mark) for mark in marks), key=pl.Series.null_count)
    is_faulty = best.is_null() & text.is_not_null()
    if is_faulty.any():
        row = is_faulty.arg_true()[0]
        beside = " like the rest of its column" if best.count() else ""
        raise RowError(row, f"{series.name} is {series[row]!r}, which is not a number{beside}")
    if others and others[0].count() == best.count():
        _require_same_numbers(series, best, others[0])
    return best.to_numpy()


def _require_same_numbers(series: pl.Series, one: pl.Series, other: pl.Series) -> None:
    """Refuse a column that can be read under both decimal marks, unless they give the same numbers."""
    differs = one != other
    if differs.any():
        row = differs.arg_true()[0]
        doubt = f"which may be thousands or a decimal; pass {option('decimal')}"
        raise RowError(row, f"{series.name} is {series[row]!r}, {doubt}")


def _with_mark(text: pl.Series, decimal: str) -> pl.Series:
    """Read text under one decimal mark. What is then no number becomes null."""
    thousands = f"[{'.' if decimal == ',' else ','}{_SPACERS}]"
    is_grouped = text.str.contains(rf"^[-+]?[1-9]\d?\d?({thousands}\d\d\d)+([{decimal}]\d*)?$")
    digits = text.str.replace_all(thousands, "").str.replace(",", ".")
    is_number = (is_grouped | ~text.str.contains(thousands)) & digits.str.contains(r"\d")
    return pl.select(pl.when(is_number).then(digits.cast(float, strict=False))).to_series()
