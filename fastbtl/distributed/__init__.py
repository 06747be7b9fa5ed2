"""Fit data larger than one machine, on Dask. Needs the `dask` extra."""

from __future__ import annotations

from typing import Any

from fastbtl.errors import missing_extra
from fastbtl.fitting.options import FitOptions
from fastbtl.result import Result
from fastbtl.support.options import take_options

try:
    import dask.dataframe  # noqa: F401
    from distributed import Client
except ImportError:
    raise missing_extra("fastbtl.distributed", "dask") from None

from fastbtl.distributed.cluster import connect
from fastbtl.distributed.driver import MAX_LOCAL_PAIRS, fit_on

__all__ = ["fit"]


def fit(
    data: object, /, *, client: Client | None = None, max_local_pairs: int = MAX_LOCAL_PAIRS, **options: Any
) -> Result:
    """`fastbtl.fit` for rows that stay on a Dask cluster. Only the items must fit on this machine.

    Parameters
    ----------
    data : Dask DataFrame, path or list of paths
        Parquet or CSV files, folders of them or glob patterns, at the same path on every worker.
    client : distributed.Client, optional
        By default the current client; with none, a cluster on this machine for the length of the call.
    max_local_pairs : int, optional
        Up to this many distinct pairs are gathered and fitted here. Past it they stay on the workers, and the
        result has no standard errors.
    **options
        The keyword arguments of `fastbtl.fit` and the column names of `fastbtl.read`. Whatever needs only merged
        pairs works, and the rest is refused by name.

    Returns
    -------
    Result

    Raises
    ------
    DataError
        For a bad row, with its file or partition, and for an option that is not supported.
    """
    chosen, columns = take_options(FitOptions, options)
    with connect(client) as connected:
        return fit_on(connected, data, columns, chosen, lambda used: None, max_local_pairs)
