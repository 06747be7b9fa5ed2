"""What tells one game from another between the same two items: covariates, dates, weights and categories."""

from collections.abc import Mapping, Sequence, Sized
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbtl.compute.arrays import INDEX, Floats, Ints, Mask
from fastbtl.data.coded import Coded, concatenated, factor, is_missing, objects, plain_text
from fastbtl.data.labels import plain_label, same_length, sorted_labels
from fastbtl.data.numbers import counts_column, covariate_column
from fastbtl.data.pairs import is_uneven
from fastbtl.errors import DataError, RowError
from fastbtl.support.checks import require_positive
from fastbtl.support.wording import option

YEAR = 365.25  # days
CATEGORIES = ("group", "judge", "cluster")
_MAY_BE_MISSING = ("group", "judge")


class Columns(NamedTuple):
    """What is known of each row beside its result.

    Attributes
    ----------
    covariates
        The values of each covariate, by its name.
    numbers
        Any of "date" in days since 1970, "half_life" and the "decay" that it gives, "sampling_weights", the
        "margin" of a's points over b's, and "row", which is each row's number in what the user gave.
    categories
        Any of `CATEGORIES`. A missing value has the code len(values).
    """

    covariates: Mapping[str, Floats] = {}
    numbers: Mapping[str, Floats] = {}
    categories: Mapping[str, Coded] = {}

    def __contains__(self, name: object) -> bool:
        return name in self.numbers or name in self.categories

    @property
    def decays_unevenly(self) -> bool:
        """Whether a half-life gives some rows less weight than others."""
        return "decay" in self.numbers and is_uneven(self.numbers["decay"])

    @property
    def is_empty(self) -> bool:
        """Whether there are no columns at all, so that nothing tells two games of one pair apart."""
        return not (self.covariates or self.numbers or self.categories)

    def select(self, which: Mask | Ints) -> "Columns":
        """Keep some of the rows. A category keeps all its values, so that its codes do not change."""
        return Columns(
            {name: column[which] for name, column in self.covariates.items()},
            {name: column[which] for name, column in self.numbers.items()},
            {name: Coded(values, codes[which]) for name, (values, codes) in self.categories.items()},
        )

    def decayed(self, latest: float = -np.inf) -> "Columns":
        """Add each row's decay, if there is a half-life. Ages run to the last day, or to `latest` if that is later."""
        if "half_life" not in self.numbers:
            return self
        days = self.numbers["date"]
        age = days.max(initial=latest) - days
        decay = 0.5 ** (age / self.numbers["half_life"])
        return self.with_numbers(decay=decay)

    def numbered(self, size: int) -> "Columns":
        """Add a column that numbers the rows, unless there is one. It keeps them from being merged."""
        return self if "row" in self.numbers else self.with_numbers(row=np.arange(float(size)))

    def with_numbers(self, **numbers: Floats) -> "Columns":
        return self._replace(numbers={**self.numbers, **numbers})


def category(column: Coded, name: str) -> Coded:
    """Recode a column so that its values are sorted. They are integers if all are, and otherwise text."""
    given = column.values.tolist()
    is_blank = np.array([is_missing(value) for value in given], bool)
    if name not in _MAY_BE_MISSING and is_blank[column.codes].any():
        raise RowError(column.first_row(is_blank), f"the {name} is missing")
    present = list(compress(given, ~is_blank))
    labels = [plain_label(value) for value in present]
    if not all(isinstance(label, int) for label in labels):
        labels = [plain_text(value) for value in present]
    values = sorted_labels(labels)
    position = {value: at for at, value in enumerate(values)}
    new_code = np.full(len(given), len(values), INDEX)
    new_code[~is_blank] = [position[label] for label in labels]
    return Coded(objects(values), new_code[column.codes])


def days_of(dates: object, name: str = "date") -> Floats:
    """Convert one date or many, as text, date objects or NumPy's, to days since 1970 in the same shape."""
    from fastbtl.data.dates import days  # these load Polars
    from fastbtl.data.series import series_of

    if isinstance(dates, str) or not isinstance(dates, Sized):
        try:
            return days(series_of([dates], name)).reshape(())
        except RowError as error:
            raise DataError(f"{option(name)}: {error.cause}") from None
    return days(series_of(dates, name))


def as_dates(days: Floats) -> NDArray[np.datetime64]:
    """Convert days since 1970 to NumPy's dates, with NaT where there is no day."""
    is_known = np.isfinite(days)
    dates = np.where(is_known, days, 0).astype(np.int64).astype("datetime64[D]")
    return np.where(is_known, dates, np.datetime64("NaT", "D"))


def columns_of(
    size: int,
    covariates: Mapping[str, ArrayLike] | None = None,
    *,
    date: ArrayLike | None,
    half_life: float | None = None,
    sampling_weights: ArrayLike | None = None,
    **categories: ArrayLike | None,
) -> Columns:
    """Check the arrays that a user gave beside the games, each of which must have `size` rows."""
    if covariates is not None and not isinstance(covariates, Mapping):
        raise DataError("covariates must map each name to one number a row")
    numbers = {}
    if date is not None:
        _require_a_date_a_row(date, size)
        numbers["date"] = days_of(date)
    if half_life is not None:
        if date is None:
            raise DataError("half_life needs date")
        require_positive(half_life=half_life)
        numbers["half_life"] = np.full(size, float(half_life))
    if sampling_weights is not None:
        numbers["sampling_weights"] = counts_column(sampling_weights, "sampling_weights", size)
    checked = {name: covariate_column(values, name, size) for name, values in (covariates or {}).items()}
    coded = {}
    for name, values in categories.items():
        if values is not None:
            coded[name] = category(factor(same_length(values, name, size)), name)
    return Columns(checked, numbers, coded).decayed()


def _require_a_date_a_row(dates: ArrayLike, size: int) -> None:
    """Check the length on an empty array, since the dates themselves are slow to convert."""
    stand_in = dates if isinstance(dates, str) else np.empty(np.shape(dates)[:1])
    same_length(stand_in, "date", size)


def joined_columns(parts: Sequence[Columns], sizes: Sequence[int]) -> Columns:
    """Put the rows of two parts one after another, with their ages counted from the last day of all."""
    _require_same_columns(*parts)
    covariates = {name: np.concatenate([part.covariates[name] for part in parts]) for name in parts[0].covariates}
    names = {name for part in parts for name in part.numbers} - {"decay", "row"}
    if not all("margin" in part for part in parts):
        names.discard("margin")
    numbers = {}
    for name in sorted(names):
        # Only a half-life can be missing from a part, which is the same as an infinite one.
        columns = [part.numbers.get(name, np.full(size, np.inf)) for part, size in zip(parts, sizes, strict=True)]
        numbers[name] = np.concatenate(columns)
    categories = {name: _joined_category(parts, name) for name in parts[0].categories}
    return Columns(covariates, numbers, categories).decayed()


def _require_same_columns(first: Columns, second: Columns) -> None:
    optional = {"decay", "half_life", "margin", "row"}
    for kind, of_first, of_second in zip(("covariates", "columns", "columns"), first, second, strict=True):
        one = sorted(of_first.keys() - optional)
        other = sorted(of_second.keys() - optional)
        if one != other:
            raise DataError(f"cannot pool {kind} {one} with {other}")


def _joined_category(parts: Sequence[Columns], name: str) -> Coded:
    columns = [part.categories[name] for part in parts]
    with_missing = [Coded(objects([*values, None]), codes) for values, codes in columns]  # None takes the spare code
    return category(concatenated(with_missing), name)
