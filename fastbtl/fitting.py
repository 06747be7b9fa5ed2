"""From rows and options to the record of a fit. The local and the distributed entry points share it."""

from numbers import Real
from typing import Literal, NamedTuple, get_args

import numpy as np

from fastbtl.checks import LARGEST, require_choice, require_count, require_fraction
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.estimators.estimate import Settings
from fastbtl.estimators.methods import METHODS, check_method
from fastbtl.laplacian.escalation import Choice
from fastbtl.model.spec import MethodName, Spec
from fastbtl.progress import Stopwatch
from fastbtl.results.fit import Fit, Info
from fastbtl.results.result import Result, fit_of
from fastbtl.wording import offering, option

TUNABLE = ("max_iter", "rtol", "preconditioner", "prior")


class Options(NamedTuple):
    """The keywords of `fit`."""

    method: MethodName = "lsq"
    prior: float | Literal["auto"] = "auto"
    preconditioner: Choice = "auto"
    rtol: float = 1e-8
    max_iter: int | None = None
    init: Result | None = None
    threads: int | None = None
    progress: bool = False

    def check(self) -> None:
        """Before any data is read."""
        require_choice(METHODS, method=self.method)
        require_choice(get_args(Choice), preconditioner=self.preconditioner)
        prior = self.prior
        if not (prior == "auto" if isinstance(prior, str) else isinstance(prior, Real) and 0 <= prior <= LARGEST):
            raise DataError(f'{option("prior")} must be "auto" or a finite number from 0 up, not {prior!r}')
        if self.init is not None and not isinstance(self.init, Result):
            raise DataError(f"init must be an earlier Result, not {type(self.init).__name__}")
        require_fraction(rtol=self.rtol)
        require_count(max_iter=self.max_iter)

    def spec(self, rows: Rows) -> Spec:
        return Spec(self.method, self.prior if isinstance(self.prior, str) else float(self.prior))

    def settings(self, rows: Rows, stopwatch: Stopwatch) -> Settings:
        if self.init is None:
            return Settings(self.preconditioner, self.rtol, self.max_iter, None, stopwatch.begin)
        earlier = fit_of(self.init)
        stalled = self.preconditioner == "auto" and earlier.info.preconditioner == "amg"  # and Jacobi would stall again
        position = earlier.index.find(rows.items)
        scores = np.where(position >= 0, np.nan_to_num(self.init.scores)[position], 0.0)
        start = np.r_[scores, [earlier.coef.get(name, 0.0) for name in rows.columns.covariates]]
        return Settings("amg" if stalled else self.preconditioner, self.rtol, self.max_iter, start, stopwatch.begin)


def fit_rows(rows: Rows, options: Options, stopwatch: Stopwatch, rounds: int = 0) -> Fit:
    spec = options.spec(rows)
    with offering(*TUNABLE):
        spec, problem, estimate = check_method(rows, spec).run(rows, spec, options.settings(rows, stopwatch))
    info = Info.of(estimate, stopwatch.finish(), rounds)
    fit = Fit(rows, spec, problem, estimate.theta, problem.components, info, options.preconditioner, options.threads)
    fit.warn_if_disconnected()
    return fit
