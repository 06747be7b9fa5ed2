"""The options of a fit, and the Spec that they come to for some games."""

from collections.abc import Callable
from numbers import Real
from typing import Annotated, NamedTuple, TypeVar, cast

import numpy as np

from fastbtl.data.features import FeatureTable
from fastbtl.data.rows import Rows
from fastbtl.errors import DataError
from fastbtl.estimators.default_method import PairSummary
from fastbtl.estimators.methods import check_method
from fastbtl.fitting.anchors import GivenScores, check_fixed, with_anchors
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.model.building import TERMS
from fastbtl.model.spec import MethodName, ModelName, PriorChoice, Scale, Spec
from fastbtl.results.view import Viewed, view_of
from fastbtl.support.checks import LARGEST, require_choice, require_count, require_fraction
from fastbtl.support.options import About, options_of
from fastbtl.support.wording import by_interface, option

_Setting = TypeVar("_Setting", bound=float | str)

# Pairs of extras that cannot be combined, by their names in `_extras`.
_CLASHES = [
    ("firth", "term"),
    ("firth", "model"),
    ("model", "choices"),
    ("firth", "choices"),
    ("firth", "teams"),
    ("firth", "features"),
    ("fixed", "features"),
]
_ESTIMATED_BY_DEFAULT = ("margin_sd", "group_sd")
_SET_BY_PRIOR = ("term", "teams", "features")  # under each of these, a prior sets the level of the scores


class FitOptions(NamedTuple):
    """The keywords of `fit`."""

    method: Annotated[
        MethodName | None,
        About(
            "How to estimate the scores.",
            "These are log-ratio least squares, its weighted form, exact maximum likelihood, and two Markov chains' "
            'stationary laws. The default is "lsq" for plain counts that are large and about even, where it is as '
            'accurate, and otherwise "mle".',
        ),
    ] = None
    model: Annotated[
        ModelName,
        About(
            "The law of a game's result.",
            'The first two count a draw as half a win each, and the next two model draws. "margin" fits '
            "a's points less b's, and its scores are in points.",
        ),
    ] = "logit"
    prior: Annotated[
        PriorChoice,
        About(
            "The precision of a Gaussian prior on each score.",
            'For "lsq" it is a ridge. "auto" is none, unless the likelihood has no maximum: then unbeaten and winless '
            "items get pseudo-games against their own opponents, and so does every item if those are common. It is "
            "0.25 for data as thin as a knock-out's, and under `drift` or a `group` except on a ladder. With teams "
            'or `features` it is 1. "firth" is '
            'Jeffreys\' penalty, and "estimate" maximises the marginal likelihood.',
            metavar="P",
        ),
    ] = "auto"
    fixed: Annotated[
        GivenScores,
        About(
            "Scores that are given, and not fitted.",
            "A mapping gives them by label. With a Result, all of its items keep their scores, and its coefficients "
            "and draw parameter stay too.",
            of_flag="Give a file that --save wrote, or a board with the column score, or elo.",
            metavar="FILE",
            type_name="mapping or Result",
        ),
    ] = None
    drift: Annotated[
        Scale | None,
        About(
            "How far a score moves in a year.",
            "Each score is a random walk with this standard deviation. It needs each game's `date`.",
            metavar="SD",
        ),
    ] = None
    group_sd: Annotated[
        Scale | None,
        About(
            "How far an item's score in a group strays from its overall score; by default estimated.",
            "Under `drift`, that offset is constant in time. With infinity, each group is fitted alone.",
            of_flag="With inf, each group is fitted alone.",
            metavar="SD",
        ),
    ] = None
    margin_sd: Annotated[
        Scale | None,
        About("How far a margin strays from its forecast, under the model margin; by default estimated.", metavar="SD"),
    ] = None
    features: Annotated[
        object,
        About(
            "A table with the column item, and numbers that predict an item's score.",
            "Each gets a coefficient, and `prior` applies to the part of a score that they leave over.",
            metavar="FILE",
            type_name="data frame or path",
        ),
    ] = None
    preconditioner: Annotated[PreconditionerName, About("How the solver iterates.", flag=False)] = "auto"
    rtol: Annotated[
        float,
        About('A bound on the residual (for "mle", the gradient), relative to its value at zero scores.', flag=False),
    ] = 1e-8
    max_iter: Annotated[int | None, About("The most conjugate gradient steps, over the whole fit.", flag=False)] = None
    init: Annotated[
        Viewed | None,
        About(
            "An earlier fit to start from, matched by label. It saves time, and adds no games.",
            flag=False,
            type_name="Result",
        ),
    ] = None
    threads: Annotated[
        int | None, About("By default, the cores available. Results do not depend on it.", flag=False)
    ] = None
    progress: Annotated[bool, About("Report each stage on stderr.", flag=False)] = False

    def given_scales(self) -> dict[str, Scale]:
        """Return the options that are the scales of terms, and were given."""
        return {name: value for name, value in self._asdict().items() if name in TERMS and value is not None}

    def check(self) -> None:
        """Refuse what is wrong whatever the data."""
        if self.method is not None:
            _require_word("method", self.method)
        _require_word("model", self.model)
        _require_word("preconditioner", self.preconditioner)
        _require_number_or_word("prior", self.prior)
        for name, scale in self.given_scales().items():
            fits_groups_alone = name == "group_sd" and np.array_equal(scale, np.inf)
            if not fits_groups_alone:
                _require_number_or_word(name, scale)
        if self.init is not None and not isinstance(self.init, Viewed):
            raise DataError(f"init must be an earlier Result, not {type(self.init).__name__}")
        self._check_margin_sd()
        check_fixed(self.fixed, self.model)
        require_fraction(rtol=self.rtol)
        require_count(max_iter=self.max_iter)

    def _check_margin_sd(self) -> None:
        if self.margin_sd is None:
            return
        if self.model != "margin":
            raise DataError(
                f"{option('margin_sd')} needs {option('model', 'margin')}, not {option('model', self.model)}"
            )
        _require_number_or_word("margin_sd", self.margin_sd)
        if not isinstance(self.margin_sd, str) and self.margin_sd < 1 / LARGEST:
            raise DataError(f"{option('margin_sd')} must be above 0")


def _require_word(name: str, value: object) -> None:
    require_choice(options_of(FitOptions)[name].words, **{name: value})


def _require_number_or_word(name: str, value: object) -> None:
    words = options_of(FitOptions)[name].words
    is_valid = value in words if isinstance(value, str) else isinstance(value, Real) and 0 <= float(value) <= LARGEST
    if not is_valid:
        quoted = ", ".join(by_interface(f'"{word}"', word) for word in words)
        raise DataError(f"{option(name)} must be {quoted} or a finite number from 0 up, not {value!r}")


def spec_for(rows: Rows, options: FitOptions, summary: Callable[[], PairSummary]) -> Spec:
    """Settle the defaults, and refuse what cannot be combined. `summary` describes the pairs, wherever they are.

    Any `features` among the options must have been read.
    """
    extras = _extras(rows, options)
    _refuse_clashes(rows, options, extras)
    method = options.method or _default_method(rows, options, extras, summary)
    spec = Spec(method, options.model, _plain(options.prior), _scales(rows, options))
    spec = spec._replace(
        margin_sd=_margin_sd(options),
        features=cast(FeatureTable | None, options.features),
        automatic=_automatic(options),
    )
    by_default = [name for name in spec.to_estimate if name in _ESTIMATED_BY_DEFAULT]
    spec = spec._replace(estimated_from=dict.fromkeys(by_default, rows.size))
    spec = with_anchors(spec, rows, options.fixed)
    if options.method is not None:  # the default was chosen to suit the games and their weights
        check_method(rows, spec, extras)
    return spec


def _automatic(options: FitOptions) -> tuple[str, ...]:
    is_automatic = {
        "method": options.method is None,
        "prior": options.prior == "auto",
        "margin_sd": _margin_sd(options) == "estimate",
    }
    return tuple(name for name, answer in is_automatic.items() if answer)


def _margin_sd(options: FitOptions) -> Scale | None:
    """By default it is estimated, unless it comes with a frozen board."""
    if options.model != "margin":
        return None
    if options.margin_sd is not None:
        return _plain(options.margin_sd)
    return view_of(options.fixed).fit.spec.margin_sd if isinstance(options.fixed, Viewed) else "estimate"


def _extras(rows: Rows, options: FitOptions) -> dict[str, str]:
    """List what was asked for beyond a plain fit, each as the user spelled it."""
    extras = {}
    if rows.columns.covariates:
        extras["covariates"] = f"covariates ({', '.join(map(repr, rows.columns.covariates))})"
    if options.model != "logit":
        extras["model"] = option("model", options.model)
    if options.prior in ("firth", "estimate"):
        extras[str(options.prior)] = option("prior", options.prior)
    if options.fixed is not None:
        extras["fixed"] = option("fixed")
    if rows.teams is not None:
        extras["teams"] = "a fit of teams"
    if options.features is not None:
        extras["features"] = option("features")
    if first_term := next(iter(_scales(rows, options)), None):
        extras["term"] = option("group" if first_term == "group_sd" else first_term)
    return extras | {name: option(name) for name in ("cluster", "sampling_weights") if name in rows.columns}


def _refuse_clashes(rows: Rows, options: FitOptions, extras: dict[str, str]) -> None:
    if rows.sets is not None:
        extras = extras | {"choices": "choices and rankings"}
    for one, other in _CLASHES:
        if one in extras and other in extras:
            raise DataError(f"{extras[one]} cannot be combined with {extras[other]}")
    if options.prior == 0 and (setting := next((extras[name] for name in _SET_BY_PRIOR if name in extras), None)):
        raise DataError(f"{option('prior', 0)} cannot be combined with {setting}, under which the prior sets the level")
    if options.model == "margin" and "margin" not in rows.columns:
        points = by_interface("points_a and points_b, or in a table score_a and score_b", "--score-a and --score-b")
        raise DataError(f"{option('model', 'margin')} needs both sides' points in every game; give {points}")
    if options.drift is not None and "date" not in rows.columns:
        raise DataError(f"{option('drift')} needs {option('date')}, the day of each game")
    if options.group_sd is not None and "group" not in rows.columns:
        raise DataError(f"{option('group_sd')} needs {option('group')}, the category of each game")
    if options.group_sd == np.inf and options.fixed is not None:  # groups fitted alone share no scale
        raise DataError(f"{option('fixed')} cannot be combined with {option('group_sd', np.inf)}")


def _default_method(
    rows: Rows, options: FitOptions, extras: dict[str, str], summary: Callable[[], PairSummary]
) -> MethodName:
    """Choose least squares where it is as good as maximum likelihood: on plain counts that are large and about even."""
    is_plain = not extras and rows.sets is None and "judge" not in rows.columns and options.prior in ("auto", 0)
    return "lsq" if is_plain and summary().suits_least_squares(len(rows.items)) else "mle"


def _scales(rows: Rows, options: FitOptions) -> dict[str, Scale]:
    """List the terms that were asked for, each with its scale."""
    scales = {name: _plain(scale) for name, scale in options.given_scales().items()}
    if "group" in rows.columns:
        scales.setdefault("group_sd", "estimate")
    return scales


def _plain(setting: _Setting) -> _Setting:
    """Turn NumPy's numbers into Python's, which a saved result can hold."""
    return setting if isinstance(setting, str) else cast(_Setting, float(setting))
