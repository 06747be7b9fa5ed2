"""The choices that define a fit."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, cast

from fastbtl.compute.arrays import Floats
from fastbtl.model.priors.gaussian import Fixed
from fastbtl.model.priors.pseudo_games import PseudoGames

MethodName = Literal["lsq", "wls", "mle", "rank_centrality", "asr"]
ModelName = Literal["logit", "probit", "davidson", "rao_kupper"]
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
    leads
        How far each fixed score is above the mean of a Gaussian prior. With None, the fixed items are average.
    pseudo_games
        Those of the automatic prior, if it added any.
    """

    method: MethodName = "lsq"
    model: ModelName = "logit"
    prior: PriorChoice = "auto"
    scales: Mapping[str, Scale] = {}
    fixed: Fixed = Fixed()
    leads: Floats | None = None
    pseudo_games: PseudoGames | None = None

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
        return [name for name, value in {"prior": self.prior, **self.scales}.items() if value == "estimate"]

    def scale(self, name: str) -> float:
        """Return a term's scale, which must be a number by now."""
        return cast(float, self.scales[name])

    def with_numbers(self, **numbers: float) -> "Spec":
        """Set the prior's precision, or the scales of terms, by name."""
        prior = numbers.pop("prior", self.prior)
        return self._replace(prior=prior, scales={**self.scales, **numbers})

    def unfixed(self) -> "Spec":
        return self._replace(fixed=Fixed(), leads=None)
