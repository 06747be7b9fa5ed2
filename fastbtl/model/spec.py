"""The choices that define a fit."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, cast

from fastbtl.compute.arrays import Floats
from fastbtl.data.features import FeatureTable
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.priors.pseudo_games import PseudoGames

MethodName = Literal["lsq", "wls", "mle", "rank_centrality", "asr"]
ModelName = Literal["logit", "probit", "davidson", "rao_kupper", "margin"]
PriorChoice = float | Literal["auto", "firth", "estimate"]
Scale = float | Literal["estimate"]


class Spec(NamedTuple):
    """A fit as it was asked for, or as it was made. By then each word that stood for a number has been replaced.

    Attributes
    ----------
    method, model, prior
        As for `fit`. The prior is still "auto" in a fit that used pseudo-games.
    scales
        The standard deviation of each term that was asked for beside the scores, by the term's name.
    fixed
        The items whose scores are given.
    above_mean
        How far each fixed score is above the mean of a Gaussian prior. With None, the fixed items are average.
    pseudo_games
        Those of the automatic prior, if it added any.
    margin_sd, features
        As for `fit`, or None where they do not apply.
    coef, parameter
        The coefficients that are given, by name, and the likelihood's parameter if that is.
    fixed_later
        The given scores of items that have no games yet, by label.
    automatic
        Which of "method", "prior" and "margin_sd" the fit was left to choose.
    at_limit
        The settings whose estimates stopped at a limit, since the games told nothing of them.
    estimated_from
        For "margin_sd" and "group_sd", which are estimated by default, the number of rows that an estimate rests on.
    """

    method: MethodName = "lsq"
    model: ModelName = "logit"
    prior: PriorChoice = "auto"
    scales: Mapping[str, Scale] = {}
    fixed: Fixed = Fixed()
    above_mean: Floats | None = None
    pseudo_games: PseudoGames | None = None
    margin_sd: Scale | None = None
    features: FeatureTable | None = None
    coef: Mapping[str, float] = {}
    parameter: Floats | None = None
    fixed_later: Mapping[Any, float] = {}
    automatic: tuple[str, ...] = ()
    at_limit: tuple[str, ...] = ()
    estimated_from: Mapping[str, int] = {}

    @property
    def feature_names(self) -> list[str]:
        return [] if self.features is None else self.features.names

    @property
    def precision(self) -> float:
        """The precision of the Gaussian prior on the scores, which is 0 while `prior` is a word."""
        return 0.0 if isinstance(self.prior, str) else self.prior

    @property
    def has_separate_groups(self) -> bool:
        """Whether each group is also fitted by itself, apart from the fit of all the games."""
        return self.scales.get("group_sd") == float("inf")

    @property
    def to_estimate(self) -> list[str]:
        """The names of the settings that are still "estimate"."""
        settings = {"prior": self.prior, **self.scales, "margin_sd": self.margin_sd}
        return [name for name, value in settings.items() if value == "estimate"]

    def scale(self, name: str) -> float:
        """Return a term's scale, or "margin_sd", which must be a number by now."""
        return cast(float, self.margin_sd if name == "margin_sd" else self.scales[name])

    def with_numbers(self, **numbers: float) -> "Spec":
        """Set the prior's precision, "margin_sd", or the scales of terms, by name."""
        prior = numbers.pop("prior", self.prior)
        margin_sd = numbers.pop("margin_sd", self.margin_sd)
        return self._replace(prior=prior, margin_sd=margin_sd, scales={**self.scales, **numbers})

    def unfixed(self) -> "Spec":
        return self._replace(fixed=Fixed(), above_mean=None)
